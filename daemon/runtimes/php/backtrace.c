// PHP's frames are a list, with internal functions among them. A generator that is running is
// linked to whoever resumed it, and a fiber likewise.
#include "common/hash.h"
#include "daemon/runtimes/php/php.h"
#include <sys/param.h>

enum {
	LONGEST_NAME = 1024,
	CALLS_WITH_VALUES = 3,
	MOST_VARIABLES = 256,
	HASHED_PROPERTIES = 8,
	MOST_DELEGATES = 256,
};

struct reader {
	struct php *php;
	struct host *host;
	struct remote *remote;
	struct chain *chain;
};

struct call {
	uint64_t address;
	struct php_frame frame;
	uint8_t function[FUNCTION_LARGEST_SIZE];
};

static uint64_t field(const struct call *call, size_t offset, size_t size)
{
	uint64_t value = 0;
	memcpy(&value, call->function + offset, size);
	return value;
}

static bool is_internal(const struct call *call)
{
	return call->function[0] == FUNCTION_INTERNAL;
}

static bool has_op(const struct php_layout *layout, const struct call *call, uint64_t op)
{
	uint64_t offset = op - field(call, layout->ops, 8);
	return offset % OP_SIZE == 0 && offset / OP_SIZE < field(call, layout->op_count, 4);
}

// The name of an anonymous class goes on after a NUL, with where it was declared.
static char *text_of(struct remote *remote, uint64_t string)
{
	return remote_text(remote, string + STRING_TEXT, LONGEST_NAME);
}

// The code of a file is named after the statement that runs it.
static const char *name_file_level(struct remote *remote, const struct call *call)
{
	static const char *const kinds[] = { "eval", "include", "include_once", "require",
					     "require_once" };
	if (!call->frame.previous)
		return "{main}";
	struct php_frame caller = { 0 };
	remote_read(remote, call->frame.previous, &caller, sizeof caller);
	if (!caller.function || remote_uint(remote, caller.function, 1) == FUNCTION_INTERNAL ||
	    remote_uint(remote, caller.op + OP_CODE, 1) != OP_INCLUDE_OR_EVAL)
		return "include";
	unsigned kind = ffs((int)remote_uint(remote, caller.op + OP_EXTENDED_VALUE, 4)) - 1;
	return kind < ARRAY_SIZE(kinds) ? kinds[kind] : "include";
}

static char *name_function(struct remote *remote, const struct call *call)
{
	uint64_t string = field(call, FUNCTION_NAME, 8), scope = field(call, FUNCTION_SCOPE, 8);
	if (!string)
		return xstrdup(is_internal(call) ? "{fiber}" : name_file_level(remote, call));
	AUTO(free) char *name = text_of(remote, string);
	if (!scope)
		return TAKE(name);
	AUTO(free) char *class = text_of(remote, remote_word(remote, scope + CLASS_NAME));
	return class && name ? xasprintf("%s::%s", class, name) : NULL;
}

// NULL if something could not be read. `op` is 0 if that is not known.
static struct label *label_call(const struct reader *reader, const struct call *call, uint64_t op)
{
	struct php *php = reader->php;
	struct remote *remote = reader->remote;
	uint64_t key = hash_bytes(HASH(op), call->function, sizeof call->function);
	// Without opcache, each request compiles its code into the memory of the last.
	if (!is_internal(call) && !(field(call, FUNCTION_FLAGS, 4) & FUNCTION_IS_IMMUTABLE))
		key = hash_word(key, remote_word(remote, php->sapi_globals + SAPI_REQUEST_TIME));
	struct label *known = labels_find(&php->labels, key, reader->host->now_us);
	if (known)
		return known;
	AUTO(free) char *name = name_function(remote, call);
	AUTO(free)
	char *file = is_internal(call) ? xstrdup("[internal function]")
				       : text_of(remote, field(call, php->layout->file, 8));
	int line = op ? (int)remote_uint(remote, op + OP_LINE, 4) : 0;
	if (remote->failed || !name || !*name || line < 0)
		return NULL;
	return labels_add(&php->labels, key, label_new(name, file, line));
}

// The evaluator keeps its place in a register, and saves it only where an error could be raised.
static uint64_t find_op(const struct reader *reader, const struct call *call)
{
	const struct php_layout *layout = reader->php->layout;
	const struct capture *capture = reader->host->capture;
	bool is_running = !reader->chain->calls.count;
	if (is_running && capture && registers_have(&capture->registers, PHP_REGISTER_OP) &&
	    has_op(layout, call, capture->registers.value[PHP_REGISTER_OP]))
		return capture->registers.value[PHP_REGISTER_OP];
	// It is elsewhere in a call that has just begun, or that an exception is leaving.
	return has_op(layout, call, call->frame.op) ? call->frame.op : 0;
}

// Enough of a value to tell that a loop has changed it.
static uint64_t hash_value(struct remote *remote, struct zval it)
{
	struct zval properties[HASHED_PROPERTIES] = { 0 };
	switch ((uint8_t)it.info) {
	case ZVAL_LONG:
	case ZVAL_DOUBLE:
	case ZVAL_RESOURCE:
		return it.value;
	case ZVAL_STRING:
		return HASH(remote_word(remote, it.value + STRING_LENGTH),
			    remote_word(remote, it.value + STRING_TEXT));
	case ZVAL_ARRAY:
		return HASH(it.value, remote_uint(remote, it.value + ARRAY_COUNT, 4));
	case ZVAL_OBJECT:
		remote_read(remote, it.value + OBJECT_PROPERTIES, properties, sizeof properties);
		return hash_bytes(HASH(it.value), properties, sizeof properties);
	default:
		return (uint8_t)it.info;
	}
}

// Returns a hash of what stands still while the function makes a call.
static uint64_t read_variables(const struct reader *reader, const struct call *call)
{
	struct chain *chain = reader->chain;
	struct remote *remote = reader->remote;
	struct zval all[MOST_VARIABLES];
	size_t count = MIN(field(call, reader->php->layout->variable_count, 4), MOST_VARIABLES);
	if (!remote_read(remote, call->address + sizeof call->frame, all, count * sizeof *all))
		return 0;
	// Any function can change a file's variables, through $GLOBALS.
	bool is_function = field(call, FUNCTION_NAME, 8);
	uint64_t still = is_function ? hash_bytes(0, all, count * sizeof *all) : 0;
	if (chain->calls.count >= CALLS_WITH_VALUES && is_function)
		return still;
	bool may_count = !chain->values_hash; // It is the innermost that has variables.
	size_t arguments = field(call, FUNCTION_ARGUMENT_COUNT, 4);
	uint64_t hash = hash_word(chain->values_hash, hash_value(remote, call->frame.this));
	for (size_t i = 0; i < count; i++) {
		if ((uint8_t)all[i].info == ZVAL_REFERENCE)
			remote_read(remote, all[i].value + REFERENCE_VALUE, &all[i], sizeof *all);
		hash = hash_word(hash, hash_value(remote, all[i]));
		if (may_count && (uint8_t)all[i].info == ZVAL_LONG &&
		    i - arguments < CHAIN_INTEGERS) {
			chain->integers[i - arguments] = (int64_t)all[i].value;
			chain->is_integer |= 1U << (i - arguments);
		}
	}
	chain->values_hash = hash | 1;
	remote->failed = false; // A value that has just been freed costs no frame.
	return still;
}

static bool add_call(const struct reader *reader, uint64_t address, const struct php_frame *frame)
{
	struct call call = { address, *frame };
	unsigned type = remote_uint(reader->remote, frame->function, 1);
	size_t size =
		type == FUNCTION_INTERNAL ? FUNCTION_COMMON_SIZE : reader->php->layout->file + 16U;
	if (!type || type > FUNCTION_EVAL ||
	    !remote_read(reader->remote, frame->function, call.function, size))
		return false;
	if (reader->chain->skim)
		return true;
	struct interpreted_call found = { .address = address, .code = frame->function };
	found.label = label_call(reader, &call, is_internal(&call) ? 0 : find_op(reader, &call));
	if (!found.label)
		return false;
	found.is_inline = is_internal(&call);
	if (!is_internal(&call)) {
		found.offset = (int64_t)frame->op;
		found.is_entry = frame->this.info & CALL_IS_TOP;
		found.locals_hash = read_variables(reader, &call);
	}
	PUSH(&reader->chain->calls, found);
	return true;
}

// Of generators that delegate with `yield from`, only the one that runs is in the list. A frame
// with no function stands for the rest, and has the outermost.
static bool add_delegating(const struct reader *reader, uint64_t generator)
{
	struct remote *remote = reader->remote;
	uint64_t frames[MOST_DELEGATES], inner;
	size_t count = 0;
	for (; count < MOST_DELEGATES &&
	       (inner = remote_word(remote, generator + GENERATOR_DELEGATE));
	     generator = inner)
		frames[count++] = remote_word(remote, generator + GENERATOR_FRAME);
	while (count--) {
		struct php_frame frame;
		if (!remote_read(remote, frames[count], &frame, sizeof frame))
			return false;
		frame.this.info &= ~CALL_IS_TOP; // It has no evaluator now.
		if (!add_call(reader, frames[count], &frame))
			return false;
	}
	return true;
}

bool php_read_frames(struct php *php, struct host *host, struct chain *out)
{
	const struct reader reader = { php, host, host->remote, out };
	uint64_t address = remote_word(host->remote, php->globals + php->layout->current_frame);
	for (size_t left = out->skim ? CHAIN_SKIMMED : CHAIN_LONGEST;
	     address && left && out->calls.count < CHAIN_LONGEST; left--) {
		struct php_frame frame;
		if (address % 8 || !remote_read(host->remote, address, &frame, sizeof frame) ||
		    frame.previous == address)
			return false;
		if (frame.function && !add_call(&reader, address, &frame))
			return false;
		if (!frame.function && (uint8_t)frame.this.info == ZVAL_OBJECT &&
		    !add_delegating(&reader, frame.this.value))
			return false;
		address = frame.previous;
	}
	out->cut = address;
	return !host->remote->failed;
}
