// A goroutine that is not running has saved its SP and PC, and the table of frame sizes leads from
// there to its first function. It may wake, or have its stack moved, at any moment. So the stack
// counts only if the goroutine is unchanged in a copy that is made just after it.
#include "daemon/runtimes/go/goroutines.h"
#include "common/clock.h"
#include "common/goroutine_wait.h"
#include "common/hash.h"
#include "common/text.h"
#include <sys/param.h>

// Collections are at most this far apart.
#define COLLECTION_PERIOD_US (125 * SECOND_US)
enum {
	WORD = sizeof(uint64_t),
	MOST_STACK_BYTES = 64 << 10,
	MOST_ATTEMPTS = 3,
	KEPT_FRAMES = 1024,
	FIRST_FEW = 64, // The collector's own goroutines are among them.
	POLL_FRAMES = 3, // gopark, netpollblock and runtime_pollWait.
	POLL_FD = 1, // These two count the words of a pollDesc.
	POLL_WORDS = 6,
	RECEIVE_FRAMES = 3, // gopark, chanrecv, and chanrecv1 or 2.
	CHANNEL_CAPACITY = 1, // These three count the words of an hchan.
	CHANNEL_ITEM_BYTES = 3,
	CHANNEL_WORDS,
	TIME_BYTES = 24,
};

enum status {
	STATUS_RUNNABLE = 1,
	STATUS_RUNNING,
	STATUS_SYSCALL,
	STATUS_WAITING,
	STATUS_COPYING = 8,
	STATUS_PREEMPTED,
	STATUS_LEAKED, // Waiting, and found by a leak profile.
	STATUS_SCANNED = 0x1000, // A flag.
};

struct goroutine {
	uint64_t address;
	uint8_t bytes[GO_LARGEST_G];
};

struct reading {
	struct host *host;
	const struct mapping *code;
	const struct go_frames *table;
	const struct g_layout *layout;
	struct task_sink *sink;
	int64_t collected_ns; // The latest time that any goroutine was stamped with.
	struct frames frames;
	struct {
		uint64_t address;
		struct go_frame frame;
	} kept[KEPT_FRAMES];
	uint8_t stack[MOST_STACK_BYTES + GO_LARGEST_G];
	uint64_t sp; // Where that copy is from.
	size_t stack_size;
	uint64_t places[64]; // Hashes of stacks that have been met.
};

static uint64_t word_at(const uint8_t *bytes)
{
	uint64_t word;
	return memcpy(&word, bytes, sizeof word), word;
}

#define FIELD(g, field) word_at((g)->bytes + reading->layout->offsets[field])
#define SECOND_WORD(g, field) word_at((g)->bytes + reading->layout->offsets[field] + WORD)

static enum status status_of(const struct reading *reading, const struct goroutine *g)
{
	enum status status = (uint32_t)FIELD(g, G_STATUS) & ~STATUS_SCANNED;
	return status == STATUS_LEAKED ? STATUS_WAITING : status;
}

// Nothing in it changes when the collector scans or moves the stack.
static uint64_t progress_of(const struct reading *reading, const struct goroutine *g)
{
	uint64_t hash = HASH(FIELD(g, G_ID), status_of(reading, g));
	hash = hash_word(hash,
			 (uint8_t)FIELD(g, G_SWITCHES) << 8 | (uint8_t)FIELD(g, G_WAIT_REASON));
	hash = hash_word(hash, SECOND_WORD(g, G_STACK) - FIELD(g, G_SCHED));
	return hash_word(hash_word(hash, SECOND_WORD(g, G_SCHED)), FIELD(g, G_RUNNABLE_TIME)) | 1;
}

static struct go_frame frame_at(struct reading *reading, uint64_t address)
{
	size_t slot = address % KEPT_FRAMES;
	if (reading->kept[slot].address != address) {
		reading->kept[slot].address = address;
		reading->kept[slot].frame = go_frames_find(reading->table, address);
	}
	return reading->kept[slot].frame;
}

// False if it has changed since `g` was read, which is then brought up to date.
static bool copy_stack(struct reading *reading, struct goroutine *g, uint64_t sp)
{
	struct target *target = reading->host->target;
	uint64_t low = FIELD(g, G_STACK), high = SECOND_WORD(g, G_STACK),
		 before = progress_of(reading, g);
	size_t size = reading->stack_size =
		sp >= low && sp < high ? MIN(high - sp, MOST_STACK_BYTES) : 0;
	reading->sp = sp;
	struct iovec pieces[] = { { (void *)sp, size },
				  { (void *)g->address, reading->layout->size } };
	if (target->ops->read(target, pieces, 2, reading->stack) != size + reading->layout->size)
		return false;
	memcpy(g->bytes, reading->stack + size, reading->layout->size);
	return size && progress_of(reading, g) == before && SECOND_WORD(g, G_STACK) == high;
}

// Returns whether any frame is from outside the runtime.
static bool unwind(struct reading *reading, uint64_t pc, uint64_t link, bool is_new,
		   struct runtime_task *task)
{
	bool is_users = false, is_exact = is_new;
	struct go_range mutex = go_frames_landmark(reading->table, GO_AWAITS_MUTEX);
	reading->frames.count = 0;
	task->frames = &reading->frames;
	task->cut = true;
	for (size_t offset = 0; reading->frames.count <= TASK_DEEPEST;) {
		uint64_t address = pc - reading->code->bias - !is_exact;
		struct go_frame frame = frame_at(reading, address);
		if (frame.kind == GO_NONE)
			break;
		PUSH(&reading->frames, { .pc = pc,
					 .sp = reading->sp + offset,
					 .interrupted = is_exact,
					 .place = { reading->code->module, address } });
		is_users |= !frame.is_runtime;
		// It was preempted if it stopped by a signal, or in a function's prologue.
		bool in_prologue = reading->frames.count == 1 && !frame.size && !is_new;
		if (task->wait == TASK_READY && (frame.kind == GO_PREEMPTING || in_prologue))
			task->wait = TASK_RUNNING;
		// Before 1.20, the runtime has one word for a lock and for other semaphores.
		if (task->wait == TASK_WAITING && address >= mutex.start && address < mutex.end)
			task->wait = TASK_LOCK;
		if (frame.kind == GO_OUTERMOST) {
			task->cut = false;
			break;
		}
		struct go_caller caller = go_caller_of(frame);
		if (offset + caller.sp > reading->stack_size)
			break;
		const uint8_t *bytes = reading->stack + offset;
		pc = caller.pc == GO_NOT_SAVED ? link : word_at(bytes + caller.pc);
		link = caller.link == GO_NOT_SAVED ? 0 : word_at(bytes + caller.link);
		is_exact = caller.was_interrupted;
		offset += caller.sp;
	}
	return is_users || task->cut;
}

// The first goroutine of a reading at each place speaks for those whose waits are as new.
static bool is_first_here(struct reading *reading)
{
	uint64_t hash = 0;
	FOR_EACH(frame, &reading->frames)
		hash = hash_word(hash, frame->place.address);
	uint64_t *seen = &reading->places[hash % ARRAY_SIZE(reading->places)];
	bool is_first = *seen != hash;
	*seen = hash;
	return is_first;
}

// One of the innermost frames holds the pollDesc, which names the goroutine as its reader or
// writer.
static void find_descriptor(struct reading *reading, uint64_t g, struct runtime_task *task)
{
	const struct frames *frames = &reading->frames;
	size_t end = frames->count > POLL_FRAMES + 1
			     ? frames->items[POLL_FRAMES + 1].sp - reading->sp
			     : 0;
	for (size_t at = 0; at + WORD <= MIN(end, reading->stack_size); at += WORD) {
		uint64_t words[POLL_WORDS], pointer = word_at(reading->stack + at);
		if (pointer % WORD || pointer <= UINT32_MAX ||
		    !remote_read(reading->host->remote, pointer, words, sizeof words) ||
		    words[POLL_FD] > INT32_MAX)
			continue;
		// Its lock and other small fields come between, and the first word is a link.
		for (size_t i = POLL_FD + 2; i < POLL_WORDS; i++)
			if (words[i] == g && words[0] != g) {
				task->has_fd = true;
				task->fd = (int)words[POLL_FD];
				return;
			}
	}
}

// The runtime has one word for a receive from a timer and from any other channel. A timer's has
// room for one time.Time, and the frames of the receive point to it.
static bool awaits_timer(struct reading *reading)
{
	const struct frames *frames = &reading->frames;
	size_t end =
		frames->count > RECEIVE_FRAMES ? frames->items[RECEIVE_FRAMES].sp - reading->sp : 0;
	for (size_t at = 0; at + WORD <= MIN(end, reading->stack_size); at += WORD) {
		uint64_t words[CHANNEL_WORDS], pointer = word_at(reading->stack + at);
		if (pointer % WORD == 0 && pointer > UINT32_MAX &&
		    remote_read(reading->host->remote, pointer, words, sizeof words) &&
		    words[CHANNEL_CAPACITY] == 1 &&
		    (uint16_t)words[CHANNEL_ITEM_BYTES] == TIME_BYTES)
			return true;
	}
	return !end;
}

// A collection stamps each waiter that it is the first to find, with the time of the one before.
static int64_t age_us_of(struct reading *reading, const struct goroutine *g)
{
	int64_t stamp_ns = (int64_t)(FIELD(g, G_WAIT_SINCE) & INT64_MAX);
	reading->collected_ns = MAX(reading->collected_ns, stamp_ns);
	return stamp_ns ? MAX((reading->collected_ns - stamp_ns) / 1000 - COLLECTION_PERIOD_US, 0)
			: 0;
}

enum outcome {
	GO_ON,
	TRY_AGAIN,
	STOP,
};

static enum outcome add_goroutine(struct reading *reading, struct goroutine *g)
{
	enum status status = status_of(reading, g);
	uint64_t bias = reading->code->bias, creator = FIELD(g, G_CREATOR) - bias - 1;
	if ((status < STATUS_RUNNABLE || status > STATUS_WAITING) && status != STATUS_PREEMPTED)
		return status == STATUS_COPYING ? TRY_AGAIN : GO_ON;
	struct runtime_task task = {
		.id = FIELD(g, G_ID),
		.wait = status == STATUS_RUNNABLE ? TASK_READY : TASK_RUNNING,
		.reason = status == STATUS_RUNNABLE  ? "runnable"
			  : status == STATUS_SYSCALL ? "syscall"
						     : NULL,
		.progress = progress_of(reading, g),
		.stack_start = FIELD(g, G_STACK),
		.stack_end = SECOND_WORD(g, G_STACK),
	};
	enum task_news news = TASK_CHANGED;
	if (status == STATUS_WAITING) {
		task.age_us = age_us_of(reading, g);
		news = tasks_keep(reading->sink, task.id, task.progress);
		if (news == TASK_KEPT)
			return GO_ON;
		uint8_t reason = (uint8_t)FIELD(g, G_WAIT_REASON);
		task.reason = reading->layout->reasons[reason < GO_MOST_REASONS ? reason : 0];
		task.wait = goroutine_wait(task.reason);
	} else if (status == STATUS_RUNNING || status == STATUS_SYSCALL) {
		task.carrier = (pid_t)remote_word(reading->host->remote,
						  FIELD(g, G_M) + reading->layout->m_thread_id);
	}
	if (task.id != 1 && frame_at(reading, creator).kind != GO_NONE)
		task.creator = (struct place){ reading->code->module, creator };

	bool is_users = task.id == 1 || !frame_at(reading, FIELD(g, G_START) - bias).is_runtime;
	if (status != STATUS_RUNNING) {
		bool in_call = status == STATUS_SYSCALL;
		uint64_t pc = in_call ? FIELD(g, G_SYSCALL_PC) : SECOND_WORD(g, G_SCHED);
		if (!copy_stack(reading, g, in_call ? FIELD(g, G_SYSCALL_SP) : FIELD(g, G_SCHED)))
			return TRY_AGAIN;
		uint64_t link = word_at(g->bytes + reading->layout->link);
		is_users = unwind(reading, pc, link, pc == FIELD(g, G_START), &task);
		if (task.wait == TASK_RUNNING && !in_call)
			task.reason = NULL;
	}
	if (!is_users)
		return GO_ON;
	if (task.wait == TASK_READ && (is_first_here(reading) || news == TASK_OLDEST))
		find_descriptor(reading, g->address, &task);
	task.timed = text_equal(task.reason, "chan receive") && awaits_timer(reading);
	return tasks_add(reading->sink, &task) ? GO_ON : STOP;
}

// The list only grows, and when it is moved the old copy stays as it was until a collection.
static bool add_all(struct reading *reading)
{
	struct remote *remote = reading->host->remote;
	const struct g_layout *layout = reading->layout;
	uint64_t list = remote_word(remote, layout->all),
		 count = remote_word(remote, layout->all + WORD);
	struct goroutine g = { 0 };
	for (uint64_t i = 0; i < MIN(count, FIRST_FEW); i++)
		if (remote_read(remote, remote_word(remote, list + i * WORD), g.bytes,
				layout->size))
			age_us_of(reading, &g);
	uint64_t addresses[REMOTE_PAGE / WORD];
	for (uint64_t i = 0; i < count; i++) {
		size_t at = i % ARRAY_SIZE(addresses);
		if (!at && !remote_fetch(remote, list + i * WORD, addresses,
					 MIN((count - i) * WORD, sizeof addresses)))
			return false;
		g.address = addresses[at];
		if (!remote_read(remote, g.address, g.bytes, layout->size))
			return false;
		enum outcome outcome = TRY_AGAIN;
		for (int attempt = 0; attempt < MOST_ATTEMPTS && outcome == TRY_AGAIN; attempt++)
			outcome = remote_charge(remote, 64) ? add_goroutine(reading, &g) : STOP;
		if (outcome == STOP)
			return false;
	}
	return count;
}

bool goroutines_list(struct host *host, const struct mapping *code, const struct go_frames *frames,
		     const struct g_layout *layout, struct task_sink *sink)
{
	AUTO(free) struct reading *reading = NEW(struct reading);
	reading->host = host;
	reading->code = code;
	reading->table = frames;
	reading->layout = layout;
	reading->sink = sink;
	bool is_whole = add_all(reading);
	free(reading->frames.items);
	return is_whole;
}
