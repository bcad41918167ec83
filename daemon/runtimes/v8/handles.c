#include "daemon/runtimes/v8/handles.h"
#include "daemon/unwind/code.h"

// These offsets are part of the ABI of libuv 1.
enum {
	LOOP_HANDLES = 16,
	HANDLE_LOOP = 8,
	HANDLE_TYPE = 16,
	HANDLE_LINK = 32,
	HANDLE_FLAGS = 88,
	STREAM_UNSENT_BYTES = 96,
	STREAM_CONNECT_REQUEST = 120,
	STREAM_FD = 184,
	STREAM_ON_CONNECTION = 224,

	CLOSING = 3,
	ACTIVE = 4,
	REFERENCED = 8,

	MOST_VARIABLE_BYTES = 4 << 20,
};

static const struct kind {
	const char *name;
	enum task_wait wait; // TASK_READ for a stream.
	const char *reason;
} kinds[] = {
	[1] = { "[worker or message port]", TASK_IDLE, "message" },
	[3] = { "[file watcher]", TASK_IDLE, "change" },
	[4] = { "[file watcher]", TASK_IDLE, "change" },
	[7] = { "[pipe]", TASK_READ, "read" },
	[8] = { "[polled descriptor]", TASK_IDLE, "poll" },
	[10] = { "[child process]", TASK_IDLE, "exit" },
	[12] = { "[TCP socket]", TASK_READ, "read" },
	[13] = { "[timers]", TASK_SLEEPING, "timeout" },
	[14] = { "[terminal]", TASK_READ, "read" },
	[15] = { "[UDP socket]", TASK_IDLE, "receive" },
};

// A loop's list of handles leads to one that names the loop.
static bool is_loop(struct remote *remote, uint64_t loop, uint64_t first_link)
{
	return first_link >> 16 && !(first_link >> 48) && first_link % sizeof(uint64_t) == 0 &&
	       remote_word(remote, first_link - HANDLE_LINK + HANDLE_LOOP) == loop &&
	       remote_word(remote, first_link + sizeof(uint64_t)) == loop + LOOP_HANDLES;
}

// The variable is not exported. Other loops are on the heap.
uint64_t libuv_find_loop(struct host *host, const struct mapping *libuv)
{
	FOR_EACH(segment, &code_image(libuv->module->code)->segments) {
		size_t size = segment->p_memsz - segment->p_filesz;
		if (segment->p_type != PT_LOAD || !size || size > MOST_VARIABLE_BYTES)
			continue;
		uint64_t start =
			(libuv->bias + segment->p_vaddr + segment->p_filesz) & -sizeof start;
		AUTO(free) uint64_t *words = xmalloc(size);
		if (!remote_fetch(host->remote, start, words, size))
			continue;
		for (size_t i = 0; i < size / sizeof *words; i++) {
			uint64_t loop = start + i * sizeof *words - LOOP_HANDLES;
			if (is_loop(host->remote, loop, words[i]))
				return loop;
		}
	}
	return 0;
}

// NULL if the loop would not wait for this handle.
static const char *describe(struct remote *remote, uint64_t handle, struct runtime_task *task)
{
	uint64_t type = remote_uint(remote, handle + HANDLE_TYPE, 4);
	uint64_t flags = remote_uint(remote, handle + HANDLE_FLAGS, 4);
	if (type >= ARRAY_SIZE(kinds) || flags & CLOSING)
		return NULL;
	const struct kind *kind = &kinds[type];
	const char *name = kind->name;
	*task = (struct runtime_task){ handle, .wait = kind->wait, .reason = kind->reason };
	if (kind->wait == TASK_READ) {
		task->fd = (int)remote_uint(remote, handle + STREAM_FD, 4);
		task->has_fd = task->fd >= 0;
		bool connecting = remote_word(remote, handle + STREAM_CONNECT_REQUEST);
		if (connecting || remote_word(remote, handle + STREAM_UNSENT_BYTES)) {
			task->wait = TASK_WRITE;
			task->reason = connecting ? "connect" : "write";
			return name;
		}
		if (remote_word(remote, handle + STREAM_ON_CONNECTION)) {
			*task = (struct runtime_task){ handle, .wait = TASK_IDLE,
						       .reason = "accept" };
			name = "[listening socket]";
		}
	}
	return flags & ACTIVE && flags & REFERENCED ? name : NULL;
}

bool libuv_list_handles(struct host *host, uint64_t loop, struct task_sink *sink)
{
	struct remote *remote = host->remote;
	uint64_t head = loop + LOOP_HANDLES;
	for (uint64_t before = head, link; (link = remote_word(remote, before)) != head;
	     before = link) {
		// A handle that has been freed meanwhile ends the reading, and so does a circle.
		uint64_t handle = link - HANDLE_LINK;
		if (remote_word(remote, handle + HANDLE_LOOP) != loop ||
		    remote_word(remote, link + sizeof link) != before)
			return false;
		struct runtime_task task;
		const char *name = describe(remote, handle, &task);
		if (!name)
			continue;
		AUTO(label_unref) struct label *label = label_new(name, NULL, 0);
		struct frame frame = { .place = tasks_place(sink, label) };
		task.frames = &(struct frames){ &frame, 1, 1 };
		if (!tasks_add(sink, &task))
			return false;
	}
	return true;
}
