#include "daemon/runtimes/python/layout.h"
#include <string.h>

// clang-format off
static const struct python_layout layouts[] = {
	{ .minor = 9,
	  .runtime = { .interpreters = 32, .gil = 352 },
	  .interpreter = { .next = 0, .threads = 8, .modules = 856 },
	  .thread = { .next = 8, .interpreter = 16, .pthread = 176, .frame = 24 },
	  .frame = { .previous = 24, .code = 32, .instruction = 104, .locals = 360,
		     .globals = 48, .block_count = 112, .blocks = 120 },
	  .code = { .file = 104, .name = 112, .lines = 120, .first_line = 40,
		    .argument_count = 16, .local_count = 28, .stack_size = 32 },
	  .generator = { .frame = 16, .state = 116, .running = 1 },
	  .task = { .state = 80, .waiter = 144 },
	  .function_code = 16, .ascii_data = 48, .compact_data = 72 },
	{ .minor = 10,
	  .runtime = { .interpreters = 32, .gil = 352 },
	  .interpreter = { .next = 0, .threads = 8, .modules = 856 },
	  .thread = { .next = 8, .interpreter = 16, .pthread = 176, .frame = 24 },
	  .frame = { .previous = 24, .code = 32, .instruction = 96, .locals = 352,
		     .globals = 48, .block_count = 104, .blocks = 112 },
	  .code = { .file = 104, .name = 112, .lines = 120, .first_line = 40,
		    .argument_count = 16, .local_count = 28, .stack_size = 32 },
	  .generator = { .frame = 16, .state = 108 },
	  .task = { .state = 88, .waiter = 152 },
	  .function_code = 48, .ascii_data = 48, .compact_data = 72 },
	{ .minor = 11,
	  .runtime = { .interpreters = 40, .gil = 360 },
	  .interpreter = { .next = 0, .threads = 16, .modules = 888 },
	  .thread = { .next = 8, .interpreter = 16, .pthread = 152, .tid = 160,
		      .c_frame = 56, .frame = 8 },
	  .frame = { .previous = 48, .code = 32, .instruction = 56, .locals = 72, .globals = 8,
		     .is_entry = 68 },
	  .code = { .file = 112, .name = 120, .lines = 136, .first_line = 72,
		    .argument_count = 56, .local_count = 80, .bytecode = 184,
		    .stack_size = 68, .slot_count = 76, .handlers = 40 },
	  .generator = { .frame = 80, .state = 75 },
	  .task = { .state = 88, .waiter = 128 },
	  .function_code = 48, .ascii_data = 48, .compact_data = 72, .shared_keys = 872 },
	{ .minor = 12,
	  .runtime = { .interpreters = 40 },
	  .interpreter = { .next = 0, .threads = 72, .modules = 944, .gil = 384 },
	  .thread = { .next = 8, .interpreter = 16, .pthread = 136, .tid = 144,
		      .c_frame = 56, .frame = 0 },
	  .frame = { .previous = 8, .code = 0, .instruction = 56, .locals = 72, .globals = 24,
		     .owner = 70 },
	  .code = { .file = 112, .name = 120, .lines = 136, .first_line = 68,
		    .argument_count = 52, .local_count = 80, .bytecode = 192,
		    .stack_size = 64, .slot_count = 72, .handlers = 40 },
	  .generator = { .frame = 72, .state = 67 },
	  .task = { .state = 88, .waiter = 128 },
	  .function_code = 48, .ascii_data = 40, .compact_data = 56, .shared_keys = 880 },
	// The rest of these comes from the process.
	{ .minor = 13,
	  .frame = { .globals = 24 },
	  .code = { .local_count = 80, .stack_size = 64, .slot_count = 72, .handlers = 40 },
	  .generator = { .frame = 72, .state = 67 },
	  .task = { .state = 96, .waiter = 112 },
	  .function_code = 48, .compact_data = 56, .shared_keys = 880 },
	{ .minor = 14,
	  .frame = { .globals = 24 },
	  .code = { .local_count = 80, .stack_size = 64, .slot_count = 72, .handlers = 40 },
	  .generator = { .frame = 72, .state = 67 },
	  .task = { .state = 104, .waiter = 120, .node = 152 },
	  .function_code = 48, .compact_data = 56, .shared_keys = 880 },
	{ .minor = 15,
	  .frame = { .globals = 24 },
	  .code = { .local_count = 80, .stack_size = 64, .slot_count = 72, .handlers = 40 },
	  .generator = { .frame = 72, .state = 67, .running = 4 },
	  .task = { .state = 104, .waiter = 120, .node = 152 },
	  .function_code = 48, .compact_data = 56, .shared_keys = 888 },
};

// _Py_DebugOffsets is an array of words, whose order is fixed within a minor version.
#define FIELD(name) offsetof(struct python_layout, name)
static const struct {
	size_t field;
	uint8_t word[3]; // In 3.13, 3.14 and 3.15; or 0.
} described[] = {
	{ FIELD(runtime.interpreters), {  5,   5,   5 } },
	{ FIELD(interpreter.next),     {  8,   8,   8 } },
	{ FIELD(interpreter.threads),  {  9,   9,   9 } },
	{ FIELD(interpreter.modules),  { 11,  12,  12 } },
	{ FIELD(interpreter.gil),      { 14,  15,  15 } },
	{ FIELD(thread.next),          { 21,  24,  24 } },
	{ FIELD(thread.interpreter),   { 22,  25,  25 } },
	{ FIELD(thread.frame),         { 23,  26,  26 } },
	{ FIELD(thread.pthread),       { 24,  27,  30 } },
	{ FIELD(thread.tid),           { 25,  28,  31 } },
	{ FIELD(frame.previous),       { 29,  32,  40 } },
	{ FIELD(frame.code),           { 30,  33,  41 } },
	{ FIELD(frame.instruction),    { 31,  34,  42 } },
	{ FIELD(frame.locals),         { 32,  35,  43 } },
	{ FIELD(frame.owner),          { 33,  36,  44 } },
	{ FIELD(frame.copy_index),     {  0,  38,  46 } },
	{ FIELD(code.file),            { 35,  40,  48 } },
	{ FIELD(code.name),            { 36,  41,  49 } },
	{ FIELD(code.lines),           { 38,  43,  51 } },
	{ FIELD(code.first_line),      { 39,  44,  52 } },
	{ FIELD(code.argument_count),  { 40,  45,  53 } },
	{ FIELD(code.bytecode),        { 43,  48,  56 } },
	{ FIELD(code.copies),          {  0,  49,  57 } },
	{ FIELD(ascii_data),           { 70,  80,  92 } },
};

// The fields of objects that it leaves out, which move with the header.
static const size_t undescribed[] = {
	FIELD(code.local_count), FIELD(code.stack_size), FIELD(code.slot_count),
	FIELD(code.handlers), FIELD(generator.frame), FIELD(generator.state), FIELD(task.state),
	FIELD(task.waiter), FIELD(task.node), FIELD(function_code), FIELD(compact_data),
	FIELD(shared_keys),
};
// clang-format on

enum {
	FIRST_DESCRIBED = 13,
	WORD_COOKIE = 0,
	WORD_FREE_THREADED = 2,
	FREE_THREADED_EXTRA = 16,
	LARGEST_OFFSET = 1 << 20,
};

static bool read_description(struct remote *remote, uint64_t runtime, struct python_layout *layout)
{
	uint64_t words[128];
	if (!remote_read(remote, runtime, words, sizeof words) ||
	    memcmp(&words[WORD_COOKIE], "xdebugpy", sizeof *words) != 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(described); i++) {
		size_t word = described[i].word[layout->minor - FIRST_DESCRIBED];
		size_t offset = word ? words[word] : 0;
		if (offset > LARGEST_OFFSET)
			return false;
		memcpy((char *)layout + described[i].field, &offset, sizeof offset);
	}
	layout->extra_header = words[WORD_FREE_THREADED] ? FREE_THREADED_EXTRA : 0;
	for (size_t i = 0; i < ARRAY_SIZE(undescribed); i++) {
		size_t *offset = (size_t *)((char *)layout + undescribed[i]);
		*offset += *offset ? layout->extra_header : 0;
	}
	return true;
}

bool python_layout_find(int minor, struct remote *remote, uint64_t runtime,
			struct python_layout *out)
{
	if (minor < PYTHON_OLDEST || minor > PYTHON_NEWEST)
		return false;
	*out = layouts[minor - PYTHON_OLDEST];
	return minor < FIRST_DESCRIBED || read_description(remote, runtime, out);
}
