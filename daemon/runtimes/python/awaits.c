// Every wait in asyncio is for a future. What the future stands for is told by the function of
// asyncio that made it or, failing that, by what kind of future it is.
#include "daemon/runtimes/python/awaits.h"
#include "common/hash.h"
#include "common/text.h"

enum {
	MOST_CHILDREN = 1024, // That are searched for some that have not finished.
	HASHED_FRAMES = 16,
	AWAITER_REFERENCES = 2, // To a future: the task's, and that of the iterator over it.
	UVLOOP_HANDLE = 24,
	UV_STREAM_FD = 184,
};

// clang-format off
static const struct known_wait {
	const char *file, *function;
	enum task_wait wait;
	const char *reason;
	const char *queue; // The attribute of `self` in which its waiters line up.
} known_waits[] = {
	{ "/asyncio/tasks.py",           "sleep",          TASK_SLEEPING, "sleep" },
	{ "/asyncio/queues.py",          "get",            TASK_IDLE,     "queue get" },
	{ "/asyncio/queues.py",          "put",            TASK_WRITE,    "queue put", "_putters" },
	{ "/asyncio/locks.py",           "acquire",        TASK_LOCK,     "acquire",   "_waiters" },
	{ "/asyncio/locks.py",           "wait",           TASK_WAITING,  "event" },
	{ "/asyncio/streams.py",         "_wait_for_data", TASK_READ,     "read" },
	{ "/asyncio/streams.py",         "_drain_helper",  TASK_WRITE,    "drain" },
	{ "/asyncio/tasks.py",           "_wait",          TASK_SELECT,   "wait" },
	{ "/asyncio/taskgroups.py",      "_?(_)aexit*",    TASK_RESULT,   "task group" },
	{ "/asyncio/base_events.py",     "serve_forever",  TASK_IDLE,     "serve" },
	{ "/asyncio/base_subprocess.py", "_wait",          TASK_RESULT,   "process" },
	{ "/asyncio/selector_events.py", "sock_accept",    TASK_IDLE,     "accept" },
	{ "/asyncio/selector_events.py", "sock_recv*",     TASK_READ,     "read" },
	{ "/asyncio/selector_events.py", "sock_send*",     TASK_WRITE,    "write" },
	{ "/asyncio/selector_events.py", "sock_connect",   TASK_WRITE,    "connect" },
};
// clang-format on

struct future awaits_read_future(struct heap *heap, uint64_t address)
{
	struct future future = { address };
	if (object_is_a(heap, address, "_asyncio.Future")) {
		future.is_task = object_is_a(heap, address, "_asyncio.Task");
		future.is_pending =
			!remote_uint(heap->remote, address + heap->layout.task.state, 4);
		future.loop = object_field(heap, address, FUTURE_LOOP);
		uint64_t fields[3] = { 0 };
		if (future.is_task)
			remote_read(heap->remote, address + heap->layout.task.waiter, fields,
				    sizeof fields);
		future.waiter = fields[0];
		future.coroutine = fields[1];
		future.name = fields[2];
	} else if (object_is_a(heap, address, "Future")) {
		AUTO(free)
		char *state = object_text(heap, object_attribute(heap, address, "_state"));
		future.is_task = object_is_a(heap, address, "Task");
		future.is_pending = !state || text_equal(state, "PENDING");
		future.loop = object_attribute(heap, address, "_loop");
		future.waiter = object_attribute(heap, address, "_fut_waiter");
		future.coroutine = object_attribute(heap, address, "_coro");
		future.name = object_attribute(heap, address, "_name");
	}
	future.waiter = future.waiter == heap->none ? 0 : future.waiter;
	return future;
}

int64_t awaits_task_number(struct heap *heap, const struct future *task)
{
	int64_t number;
	if (object_integer(heap, task->name, &number)) // The text is made when it is asked for.
		return number;
	AUTO(free) char *name = object_text(heap, task->name);
	if (!name || !text_starts_with(name, "Task-"))
		return 0;
	char *end;
	number = strtoll(name + strlen("Task-"), &end, 10);
	return *end ? 0 : number;
}

// Notes the tasks in a list or a set that have not finished. Returns one such member, or 0.
static uint64_t await_members(struct heap *heap, uint64_t container, struct runtime_task *out)
{
	struct objects members = { 0 };
	object_members(heap, container, MOST_CHILDREN, &members);
	uint64_t pending = 0;
	for (size_t i = 0, count = 0; i < members.count && count < TASK_MOST_AWAITED; i++) {
		struct future member = awaits_read_future(heap, members.items[i]);
		pending = member.is_pending ? member.address : pending;
		if (member.is_pending && member.is_task)
			out->awaited[count++] = member.address;
	}
	free(members.items);
	return pending;
}

// What a StreamReader or one of the loop's sock_recv() methods reads from, or -1.
static int64_t find_fd(struct heap *heap, const struct still_frame *frame)
{
	uint64_t socket = values_local(heap, frame, 1);
	if (object_is_a(heap, socket, "_socket.socket"))
		return (int32_t)object_field(heap, socket, OBJECT_BODY);
	uint64_t transport = object_attribute(heap, values_local(heap, frame, 0), "_transport");
	if (object_is_a(heap, transport, "uvloop.loop.UVStream")) {
		// A handle of libuv begins with a pointer to its owner.
		uint64_t handle = object_field(heap, transport, UVLOOP_HANDLE);
		return heap_word(heap, handle) == transport
			       ? (int32_t)heap_word(heap, handle + UV_STREAM_FD)
			       : -1;
	}
	uint64_t tls = object_attribute(heap, transport, "_ssl_protocol");
	transport = tls ? object_attribute(heap, tls, "_transport") : transport;
	int64_t fd;
	return object_integer(heap, object_attribute(heap, transport, "_sock_fd"), &fd) ? fd : -1;
}

// It changes as a StreamWriter's peer takes data. The buffer is a bytearray, or a deque of views.
static uint64_t hash_unsent(struct heap *heap, const struct still_frame *drain)
{
	uint64_t transport = object_attribute(heap, values_local(heap, drain, 0), "_transport");
	uint64_t buffer = object_attribute(heap, transport, "_buffer");
	uint64_t first = object_first_in_deque(heap, buffer);
	if (object_is_a(heap, first, "memoryview"))
		return object_field(heap, first, MEMORYVIEW_START);
	return buffer ? object_field(heap, buffer, OBJECT_SIZE) : 0;
}

static uint64_t describe_known(struct heap *heap, const struct known_wait *known,
			       const struct still_frame *frame, const struct still_frame *caller,
			       struct runtime_task *out)
{
	out->wait = known->wait;
	out->reason = known->reason;
	if (known->wait == TASK_READ) {
		out->fd = (int)find_fd(heap, frame);
		out->has_fd = out->fd >= 0;
	}
	if (text_equal(known->reason, "drain") && caller)
		out->progress = hash_word(out->progress, hash_unsent(heap, caller));
	if (known->wait == TASK_RESULT)
		await_members(heap, object_attribute(heap, values_local(heap, frame, 0), "_tasks"),
			      out);
	if (!known->queue)
		return 0;
	// A long line that keeps moving, as before a semaphore that limits downloads, is no hang.
	uint64_t self = values_local(heap, frame, 0);
	out->progress =
		hash_word(out->progress,
			  object_first_in_deque(heap, object_attribute(heap, self, known->queue)));
	return object_is_a(heap, self, "Lock") ? self : 0;
}

// Whether asyncio has tied it to another, as for run_in_executor() and shield(). That comes before
// any task can await it.
static bool is_chained(struct python *python, uint64_t future, int64_t now_us)
{
	struct heap *heap = &python->heap;
	if (!object_is_a(heap, future, "_asyncio.Future")) {
		uint64_t callbacks = object_attribute(heap, future, "_callbacks");
		return object_is(heap, callbacks, heap->types.list) &&
		       object_field(heap, callbacks, OBJECT_SIZE) > 1;
	}
	uint64_t callback = object_field(heap, future, FUTURE_CALLBACK);
	if (!object_is_a(heap, callback, "function"))
		return false;
	const struct python_function *function = functions_find(
		&python->functions, heap, heap_word(heap, callback + heap->layout.function_code),
		now_us, now_us);
	return function && strstr(function->file, "/asyncio/");
}

// Servers keep their first task alive with a future that nobody else has, or that a signal is to
// resolve. And libraries build waits of every kind on futures, so there it takes a rule to tell.
static bool is_due(struct heap *heap, const struct future *task, uint64_t future,
		   const struct still_frame *frame, bool is_outermost)
{
	const char *file = frame->label->file ?: "";
	if (strstr(file, "/asyncio/") || strstr(file, "-packages/") ||
	    object_references(heap, future) <= AWAITER_REFERENCES)
		return false;
	if (awaits_task_number(heap, task) != 1)
		return true;
	uint64_t handlers = object_attribute(heap, task->loop, "_signal_handlers");
	return !is_outermost && !(object_is(heap, handlers, heap->types.dict) &&
				  object_field(heap, handlers, OBJECT_SIZE));
}

uint64_t awaits_describe(struct python *python, const struct future *task,
			 const struct still_frames *frames, int64_t now_us,
			 struct runtime_task *out)
{
	struct heap *heap = &python->heap;
	const struct still_frame *frame = frames->items, *last = frame + frames->count - 1;
	struct future future = awaits_read_future(heap, task->waiter);
	if (!future.is_pending) {
		out->wait = TASK_READY;
		out->reason = "ready";
		return 0;
	}
	// A future outlives the step that it wakes, so the next one has another address.
	out->progress = hash_word(1, future.address);
	frame += frame < last && values_frame_is(frame, "/asyncio/futures.py", "__await__");
	// A loop that is run now and then has tasks left over in between.
	if (object_attribute(heap, task->loop, "_thread_id") == heap->none) {
		out->wait = TASK_IDLE;
		out->reason = "loop stopped";
		return 0;
	}
	const struct known_wait *known = known_waits, *end = known + ARRAY_SIZE(known_waits);
	while (known < end && !values_frame_is(frame, known->file, known->function))
		known++;
	if (known == end || (known->wait != TASK_SLEEPING && known->wait != TASK_IDLE))
		for (size_t i = 0; i < HASHED_FRAMES && frame + i <= last; i++)
			out->progress = hash_word(out->progress, values_hash(heap, frame + i));
	if (frame < last && values_frame_is(frame + 1, "/asyncio/queues.py", "join")) {
		uint64_t queue = values_local(heap, frame + 1, 0);
		int64_t left = 0;
		object_integer(heap, object_attribute(heap, queue, "_unfinished_tasks"), &left);
		out->progress = hash_word(out->progress, (uint64_t)left);
		out->wait = TASK_REPLY;
		out->reason = "queue join";
		return 0;
	}
	if (known < end)
		return describe_known(heap, known, frame, frame < last ? frame + 1 : NULL, out);

	// Up to 3.11 this awaits a future of its own, which stands for its first argument.
	if (frame < last && values_frame_is(frame, "/asyncio/tasks.py", "wait_for")) {
		struct future inner = awaits_read_future(heap, values_local(heap, frame++, 0));
		future = inner.is_pending ? inner : future;
	}
	if (object_is_a(heap, future.address, "_GatheringFuture")) {
		uint64_t children = object_attribute(heap, future.address, "_children");
		uint64_t child = await_members(heap, children, out);
		out->wait = TASK_RESULT;
		out->reason = "gather";
		if (out->awaited[0] || !child)
			return 0;
		future = awaits_read_future(heap, child);
	}
	out->reason = future.is_task ? "task" : "future";
	out->awaited[0] = future.is_task ? future.address : 0;
	if (future.is_task || is_chained(python, future.address, now_us))
		out->wait = TASK_RESULT;
	else
		out->wait = is_due(heap, task, future.address, frame, frame == last) ? TASK_REPLY
										     : TASK_WAITING;
	return 0;
}
