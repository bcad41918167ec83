// bash keeps its call stack in three arrays that scripts can read too, and the current line in a
// variable. It exports all of them, for the sake of loadable builtins.
#include "common/hash.h"
#include "common/text.h"
#include "daemon/runtimes/exports.h"
#include "daemon/runtimes/provider.h"

// From variables.h, hashlib.h and array.h. They have been the same since 4.0.
enum {
	CONTEXT_TABLE = 32,
	TABLE_SIZE = 8,
	BUCKET_KEY = 8,
	BUCKET_DATA = 16,
	VARIABLE_VALUE = 8,
	ELEMENT_VALUE = 8,
	ELEMENT_NEXT = 16,
	LAST_HEAD = 32, // Where an array has the head of its list does vary.
	MOST_VARIABLES = 1 << 15,
	LONGEST_NAME = 1024,
};

enum array {
	FUNCTIONS,
	FILES,
	CALL_LINES, // Of each function, in its caller.
	ARRAY_COUNT
};
static const char *const array_names[] = { "FUNCNAME", "BASH_SOURCE", "BASH_LINENO" };

struct bash {
	struct pc_range evaluator, own;
	uint64_t globals, line; // The addresses of two variables.
	uint64_t variables[ARRAY_COUNT]; // Of the shell's, once they have been found.
};

static void *detect(struct host *host)
{
	const struct mapping *binary = host_find_exporter(host, "bash", "execute_command_internal");
	if (!binary)
		return NULL;
	struct export evaluator = exports_find(binary, "execute_command_internal");
	struct bash *bash = NEW(struct bash);
	*bash = (struct bash){ { evaluator.address, evaluator.address + evaluator.size },
			       { binary->start, binary->end },
			       exports_find(binary, "global_variables").address,
			       exports_find(binary, "line_number").address };
	return bash;
}

static enum role role(void *self, const struct frame *frame)
{
	const struct bash *bash = self;
	if (pc_range_has(bash->evaluator, frame))
		return ROLE_EVALUATOR;
	return pc_range_has(bash->own, frame) ? ROLE_INTERNAL : ROLE_FOREIGN;
}

static void find_variables(struct bash *bash, struct remote *remote)
{
	uint64_t table = remote_word(remote, remote_word(remote, bash->globals) + CONTEXT_TABLE);
	uint64_t buckets = remote_word(remote, table),
		 count = remote_uint(remote, table + TABLE_SIZE, 4);
	int left = MOST_VARIABLES;
	for (uint64_t i = 0; i < count && i < MOST_VARIABLES; i++) {
		for (uint64_t at = remote_word(remote, buckets + 8 * i); at && left-- > 0;
		     at = remote_word(remote, at)) {
			AUTO(free)
			char *name = remote_text(remote, remote_word(remote, at + BUCKET_KEY), 16);
			for (size_t j = 0; j < ARRAY_COUNT; j++)
				if (text_equal(name, array_names[j]))
					bash->variables[j] = remote_word(remote, at + BUCKET_DATA);
		}
	}
}

// An array is a ring, whose head is no element and has the index -1. Returns that, or 0.
static uint64_t find_head(struct remote *remote, uint64_t variable, const char *name)
{
	AUTO(free) char *actual = remote_text(remote, remote_word(remote, variable), 16);
	uint64_t array = remote_word(remote, variable + VARIABLE_VALUE);
	for (uint64_t at = 16; text_equal(actual, name) && at <= LAST_HEAD; at += 8) {
		uint64_t head = remote_word(remote, array + at);
		if (head > REMOTE_PAGE && remote_word(remote, head) == UINT64_MAX)
			return head;
	}
	return 0;
}

static bool find_heads(const struct bash *bash, struct remote *remote, uint64_t heads[ARRAY_COUNT])
{
	for (size_t i = 0; i < ARRAY_COUNT; i++) {
		heads[i] = find_head(remote, bash->variables[i], array_names[i]);
		if (!heads[i])
			return false;
	}
	remote->failed = false;
	return true;
}

static bool calls(void *self, struct host *host, struct chain *out)
{
	struct bash *bash = self;
	struct remote *remote = host->remote;
	uint64_t heads[ARRAY_COUNT], at[ARRAY_COUNT];
	if (!find_heads(bash, remote, heads)) {
		if (!out->search)
			return true;
		find_variables(bash, remote);
		remote_forget(remote);
		if (!find_heads(bash, remote, heads))
			return true;
	}
	memcpy(at, heads, sizeof at);
	int line = (int)remote_uint(remote, bash->line, 4);
	// A script's own level is called "main", and was called from line 0. Commands given with -c
	// have no such element.
	while (line > 0 && !out->cut) {
		AUTO(free) char *function = NULL, *file = NULL, *call_line = NULL;
		char **const texts[] = { &function, &file, &call_line };
		size_t ended = 0;
		for (size_t i = 0; i < ARRAY_COUNT; i++) {
			at[i] = remote_word(remote, at[i] + ELEMENT_NEXT);
			ended += at[i] == heads[i];
			if (at[i] != heads[i])
				*texts[i] = remote_text(remote,
							remote_word(remote, at[i] + ELEMENT_VALUE),
							LONGEST_NAME);
		}
		if (remote->failed || (ended && ended < ARRAY_COUNT))
			return false;
		struct label *label = label_new(function ?: "main", file ?: "-c", line);
		PUSH(&out->calls, { label, at[FUNCTIONS], hash_text(0, function), line });
		line = call_line ? (int)strtol(call_line, NULL, 10) : 0;
		out->cut = out->calls.count == (out->skim ? CHAIN_SKIMMED : CHAIN_LONGEST);
	}
	// Commands nest in the evaluator whether they are calls or not, so its innermost takes all.
	if (out->calls.count)
		out->calls.items[out->calls.count - 1].is_entry = true;
	return true;
}

const struct provider bash_provider = {
	.detect = detect,
	.close = free,
	.module = "[bash]",
	.role = role,
	.calls = calls,
};
