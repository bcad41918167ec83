// A scope from a symbol worker that has been taken over, or from hostile DWARF: its locations are
// evaluated and its types printed, over memory that is the input again.
#include "daemon/locals/print.h"
#include "tests/fuzz/fuzz.h"

enum {
	LONGEST_VALUE = 16 << 10
};

static size_t read_input(struct target *target, const struct iovec *pieces, size_t count,
			 void *buffer)
{
	const struct cursor *input = target->self;
	for (size_t i = 0; i < pieces->iov_len; i++)
		((uint8_t *)buffer)[i] =
			input->at[((uintptr_t)pieces->iov_base + i) % cursor_left(input)];
	return pieces->iov_len;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	AUTO(module_unref) struct module *module = module_named("[fuzz]");
	AUTO(scope_unref) struct scope *scope = scope_new(module, 0, true);
	scope_parse(scope, memcpy(xmalloc(size), data, size), size);
	struct cursor input = cursor_over(data, size);
	struct target target = { &(struct target_ops){ read_input }, &input };
	struct range stack = { 0x7000, size, .bytes = (uint8_t *)data };
	struct value_frame frame = { .cfa = stack.start + size / 2,
				     .stack = &stack,
				     .red_zone = &(struct range){ 0 },
				     .target = &target };
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		registers_set(&frame.registers, i, stack.start + i);
	FOR_EACH(variable, &scope->variables) {
		struct value value = value_find(&frame, scope, variable);
		AUTO(free) char *text = print_value(scope, variable->type, &value);
		if (strlen(text) > LONGEST_VALUE)
			abort();
	}
	return 0;
}
