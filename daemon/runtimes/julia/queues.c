// Every lock, channel, timer and stream has a condition, and a task that waits for one points to
// that condition's queue. Nothing points back from the queue. But the task will need the object
// when it wakes, so some word of its stack points to it: the one whose condition has this very
// queue.
//
// Julia's types describe their own fields, so these are found by name.
#include "daemon/runtimes/julia/queues.h"
#include <string.h>

enum {
	WORD = sizeof(uint64_t),
	FARTHEST_QUEUE = 128, // In any of the types below.
	MOST_FIELDS = 32,
	LOWEST_OBJECT = 1 << 20,
	SYMBOL_TEXT = 24,
	TYPE_LAYOUT = 40,
	LAYOUT_FLAGS = 18,
	LAYOUT_FIELDS = 20,
};

static const struct {
	const char *type, *condition;
	enum task_wait kind;
	const char *reason;
} owners[] = {
	{ "ReentrantLock", "cond_wait", TASK_LOCK, "ReentrantLock" },
	{ "Semaphore", "cond_wait", TASK_LOCK, "Semaphore" },
	{ "Channel", "cond_take", TASK_WAITING, "Channel take!" },
	{ "Channel", "cond_wait", TASK_WAITING, "Channel wait" },
	{ "Channel", "cond_put", TASK_WAITING, "Channel put!" },
	{ "Event", "notify", TASK_WAITING, "Event" },
	{ "Timer", "cond", TASK_SLEEPING, "Timer" },
	{ "AsyncCondition", "cond", TASK_IDLE, "AsyncCondition" },
	{ "Process", "exitnotify", TASK_RESULT, "Process" },
	{ "TCPServer", "cond", TASK_IDLE, "accept" },
	{ "PipeServer", "cond", TASK_IDLE, "accept" },
	{ "TTY", "cond", TASK_IDLE, "terminal" },
	{ "TCPSocket", "cond", TASK_READ, "TCPSocket" },
	{ "PipeEndpoint", "cond", TASK_READ, "Pipe" },
};

static bool symbol_is(struct remote *remote, uint64_t symbol, const char *name)
{
	char text[32];
	size_t size = strlen(name) + 1;
	return remote_read(remote, symbol + SYMBOL_TEXT, text, size) && !memcmp(text, name, size);
}

// The first word of that field, or 0 if there is none.
static uint64_t read_field(struct remote *remote, const struct julia_layout *layout,
			   uint64_t object, const char *name)
{
	uint64_t type = julia_tag(remote, object);
	uint64_t names = remote_word(remote, remote_word(remote, type) + layout->field_names);
	uint64_t fields = remote_word(remote, type + TYPE_LAYOUT);
	// Each field has a size and then an offset, both of this width.
	size_t width = 1 << (remote_uint(remote, fields + LAYOUT_FLAGS, 2) >> 1 & 3);
	for (size_t i = 0; i < remote_word(remote, names) && i < MOST_FIELDS; i++) {
		if (!symbol_is(remote, remote_word(remote, names + (i + 1) * WORD), name))
			continue;
		uint64_t offset =
			remote_uint(remote, fields + LAYOUT_FIELDS + (2 * i + 1) * width, width);
		return remote_word(remote, object + offset);
	}
	return 0;
}

static bool has_word(struct remote *remote, uint64_t object, uint64_t word)
{
	for (size_t at = 0; at < FARTHEST_QUEUE; at += WORD)
		if (remote_word(remote, object + at) == word)
			return true;
	return false;
}

static bool explain(struct remote *remote, const struct julia_layout *layout, uint64_t queue,
		    uint64_t object, struct julia_wait *out)
{
	uint64_t type = julia_tag(remote, object);
	if (type == JULIA_TASK_TAG) {
		*out = (struct julia_wait){ TASK_RESULT, "Task", object, object, -1 };
		return remote_word(remote, remote_word(remote, object + JULIA_TASK_DONENOTIFY)) ==
		       queue;
	}
	if (!type || !has_word(remote, object, queue))
		return false;
	uint64_t name = remote_word(remote, remote_word(remote, type));
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++) {
		if (!symbol_is(remote, name, owners[i].type) ||
		    read_field(remote, layout, object, owners[i].condition) != queue)
			continue;
		*out = (struct julia_wait){ owners[i].kind, owners[i].reason, object, 0, -1 };
		uint64_t holder = read_field(remote, layout, object, "locked_by");
		if (julia_tag(remote, holder) == JULIA_TASK_TAG)
			out->awaited = holder;
		uint64_t handle = read_field(remote, layout, object, "handle");
		if (out->kind == TASK_READ && handle)
			out->fd =
				(int)remote_uint(remote, handle + JULIA_UV_STREAM_FD, sizeof(int));
		return true;
	}
	return false;
}

struct julia_wait julia_queue_explain(struct remote *remote, const struct julia_layout *layout,
				      uint64_t queue, const uint64_t *words, size_t count)
{
	struct julia_wait wait;
	for (const uint64_t *word = words; word < words + count; word++)
		if (*word >= LOWEST_OBJECT && *word % WORD == 0 &&
		    explain(remote, layout, queue, *word, &wait))
			return wait;
	return (struct julia_wait){ TASK_WAITING, "Condition", .fd = -1 };
}
