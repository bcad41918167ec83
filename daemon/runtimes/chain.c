#include "daemon/runtimes/chain.h"
#include "common/hash.h"
#include <sys/param.h>

void chain_make_tokens(struct chain *chain)
{
	uint64_t callers = 0;
	for (size_t i = chain->calls.count; i--;) {
		struct interpreted_call *call = &chain->calls.items[i];
		call->token = hash_word(hash_word(callers, call->address), call->code) | 1;
		callers = hash_word(hash_word(call->token, call->offset), call->locals_hash);
	}
}

size_t chain_shared(const struct chain *a, const struct chain *b)
{
	size_t count = 0;
	while (count < MIN(a->calls.count, b->calls.count) &&
	       a->calls.items[a->calls.count - 1 - count].token ==
		       b->calls.items[b->calls.count - 1 - count].token)
		count++;
	return count;
}

void chain_keep_outermost(struct chain *chain, size_t count)
{
	size_t dropped = chain->calls.count - count;
	for (size_t i = 0; i < dropped; i++)
		label_unref(chain->calls.items[i].label);
	if (count)
		memmove(chain->calls.items, chain->calls.items + dropped,
			count * sizeof *chain->calls.items);
	chain->calls.count = count;
}

struct chain chain_copy(const struct chain *chain)
{
	struct chain copy = *chain;
	memset(&copy.calls, 0, sizeof copy.calls);
	FOR_EACH(call, &chain->calls) {
		label_ref(call->label);
		PUSH(&copy.calls, *call);
	}
	return copy;
}

void chain_clear(struct chain *chain)
{
	chain_keep_outermost(chain, 0);
	free(chain->calls.items);
	*chain = (struct chain){ 0 };
}
