// A JVM's thread dump, from jstack, `jcmd Thread.print`, SIGQUIT or ThreadMXBean:
//
//	"clerk" #14 prio=5 tid=0x00007fac1c001ae0 nid=0x5935 waiting for monitor entry
//	   java.lang.Thread.State: BLOCKED (on object monitor)
//		at Ledger.post(Ledger.java:19)
//		- waiting to lock <0x000000069ee06ae0> (a java.lang.Object)
//
// `jcmd Thread.dump_to_file` has virtual threads too, as JSON or like this. It numbers threads as
// Java does, and before JDK 25 it has no states, no locks and no "at".
//
//	#14 "clerk" BLOCKED 2025-01-31T03:00:00.215770273Z
//	    at Ledger.post(Ledger.java:19)
//	    - waiting to lock <java.lang.Object@5459eccd>
#include "cli/formats/import/reader.h"
#include "cli/formats/import/scan.h"
#include "common/hash.h"

static const char stateless[] = "This dump has no thread states, so a thread that seems to run may "
				"be blocked on a monitor. `jcmd PID Thread.print` has them.";

// A RUNNABLE thread may be waiting in a native method, so its state is left to be guessed.
static void set_state(struct reader *reader, const char *text)
{
	if (strstr(text, "BLOCKED"))
		reader->trace.state = (struct state){ "sleeping", .object = "mutex" };
	else if (strstr(text, "WAITING"))
		reader->trace.state = (struct state){ "sleeping" };
	reader->trace.record.lock.is_timed |= strstr(text, "TIMED_WAITING") != NULL;
}

// An object is "<0x69ee06ae0> (a Class)" or "Class@5459eccd", which may be in angle brackets.
static const char *object_key(struct reader *reader, const char *text)
{
	text += strspn(text, " <");
	return reader_text(reader, text, text + strcspn(text, ">, "));
}

static void wait_for(struct reader *reader, const char *object, bool is_monitor)
{
	const char *key = object_key(reader, object), *class = scan_past(object, "(a ") ?: scan_past(object, ", a ") ?: key;
	// A thread also parks on conditions, latches and pools, which nobody holds.
	if (!key || (!is_monitor && !strstr(class, "Lock$") && !strstr(object, "owner")))
		return;
	set_state(reader, "BLOCKED");
	AUTO(free)
	char *name = xasprintf("%s%.*s %s", is_monitor ? "the monitor of a " : "a ",
			       (int)strcspn(class, is_monitor ? "@)" : "@)$"), class,
			       scan_past(key, "@") ?: key);
	struct printed_lock *lock = &reader->trace.record.lock;
	lock->key = key;
	lock->name = reader_text(reader, name, NULL);
	const char *owner = scan_past(object, "owner #") ?: scan_past(object, "\" t@");
	lock->holder.id = scan_id(owner) ?: lock->holder.id;
}

// Object.wait() lets go of its monitor, though a dump still lists that as locked.
static void hold(struct reader *reader, const char *object)
{
	const char *key = object_key(reader, object);
	const struct printed_frames *frames = &reader->trace.frames;
	// The JVM does not always know which it is. It is then the innermost.
	if (!reader->trace.released && frames->count &&
	    scan_word(frames->items->function, "java.lang.Object.wait"))
		reader->trace.released = key;
	if (key != reader->trace.released && key != reader->trace.record.lock.key)
		reader_hold(reader, key, reader->last_thread);
}

static void begin(struct reader *reader, struct printed_task thread, uint64_t key)
{
	reader_begin_trace(reader, &dialect_jstack, thread, key);
	reader->process.name = reader_text(reader, "java", NULL);
}

static bool read_heading(struct reader *reader, const char *line)
{
	if (*line == '"' && !scan_suffix(line, "\":"))
		line = reader_unwrap(reader, line, "\"*\" * nid=*") ?: line;
	const char *end = scan_last(line, "\" "), *owned = strstr(line, " owned by \"");
	if (owned && strstr(line, "\" ") < owned)
		end = strstr(line, "\" ");
	const char *nid = scan_past(end, " nid=");
	// ThreadMXBean has no nid, and each tool that is built on it writes Java's number its own
	// way.
	const char *serial = scan_past(end, " Id=") ?: scan_word(end, "\" id=");
	serial = serial ? serial : scan_word(end, "\" - Thread t@");
	if (!nid && !(*line == '"' && (scan_digits(serial) || scan_past(end, " prio="))))
		return false;
	// The carrier of a virtual thread has its id only in brackets, as in `"name" #24 [8696]`.
	nid = nid ? nid : scan_word(scan_digits(scan_word(end, "\" #")), " [");
	struct printed_task thread = { scan_id(nid ?: serial),
				       reader_text(reader, line + (*line == '"'), end) };
	begin(reader, thread, thread.id ? 0 : hash_text(0, thread.name));
	const char *cpu = scan_past(end, " cpu=");
	reader->trace.record.cpu_us = scan_id(cpu) * MILLISECOND_US + (cpu != NULL);
	if (strstr(end, " waiting for monitor entry")) // Before Java 6 no line gives the state.
		set_state(reader, "BLOCKED");
	if (serial) {
		set_state(reader, serial);
		reader->trace.record.lock.holder.id = scan_id(scan_past(owned, "\" Id="));
	}
	return true;
}

static void begin_numbered(struct reader *reader, int number, const char *name, const char *state)
{
	begin(reader, (struct printed_task){ number, name ?: reader_text(reader, "unnamed", NULL) },
	      0);
	set_state(reader, state);
	reader->trace.is_bare = !strpbrk(state, "ABEINTW");
	reader->trace.record.caveat = reader->trace.is_bare ? stateless : NULL;
}

static bool read_numbered(struct reader *reader, const char *line)
{
	const char *name = scan_word(scan_digits(scan_word(line, "#")), " \"");
	line = name ? reader_unwrap(reader, line, "#* \"*\"*") : NULL;
	name = scan_past(line, "\"");
	const char *end = scan_last(name, "\"");
	if (end)
		begin_numbered(reader, scan_id(line + 1), reader_text(reader, name, end), end);
	return end;
}

// Past "java.base@17.0.15/" or "app//". The slash in the name of a lambda is not one of those.
static const char *skip_java_module(const char *start, const char *end)
{
	for (const char *at = start; at < end; at++)
		if (*at == '/' && !scan_is_digit(at[1]))
			start = at + 1;
	return start;
}

static bool read_frame(struct reader *reader, const char *name)
{
	const char *open = scan_last(name, "("), *close = open ? strchr(open, ')') : NULL;
	if (!close || memchr(name, ' ', open - name - (open > name)))
		return false;
	struct printed_frame frame = { reader_text(reader, skip_java_module(name, open), open),
				       reader_text(reader, "[java]", NULL) };
	reader_place(reader, skip_java_module(open + 1, close), close, &frame);
	if (!reader->trace.frames.count)
		reader->trace.record.may_sleep = strstr(open, "Native Method");
	reader_add_frame(reader, frame);
	return true;
}

static void read_lock(struct reader *reader, const char *line)
{
	line = reader_unwrap(reader, line, "- *[<@]*") ?: line;
	if (strstr(line, "<0x"))
		line = reader_unwrap(reader, line, "- *>*)") ?: line;
	const char *object = strchr(line, '<') ?: strrchr(line, ' ');
	if (scan_word(line, "- locked "))
		hold(reader, object);
	else if (scan_word(line, "- parking to wait for") ||
		 (scan_word(line, "- waiting on ") && reader->trace.record.lock.holder.id))
		wait_for(reader, object, false);
	else if (scan_matches("- @(waiting to ?(re-)lock|blocked on) *", line))
		wait_for(reader, object, true);
	else if (scan_word(line, "- waiting on ") && !strstr(line, "<no object"))
		reader->trace.released = object_key(reader, object);
}

static bool read_body(struct reader *reader, const char *line)
{
	const char *state = scan_word(line, "java.lang.Thread.State: ");
	if (state)
		set_state(reader, state);
	if (scan_word(line, "Mounted virtual thread #"))
		reader->trace.printed_callers = reader->trace.frames.count;
	// Stacks further on, of a deadlock's summary or of exceptions in a log, are not this one's.
	if (*line == '"' || (!*line && !scan_word(reader_peek(reader, 1).text, "at ")) ||
	    scan_word(line, "JNI global ref"))
		reader_end_trace(reader);
	if (scan_word(line, "- ")) {
		read_lock(reader, line);
		return true;
	}
	if (scan_word(line, "at ") || text_equal(line, "at"))
		return read_frame(reader,
				  scan_word(reader_unwrap(reader, line, "at *(*)*"), "at "));
	return state || strstr(line, " virtual thread #") ||
	       (reader->trace.is_bare && strchr(line, '(') &&
		read_frame(reader, reader_unwrap(reader, line, "*(*)")));
}

// The summary of a deadlock repeats threads of the dump, and adds who holds a ReentrantLock. People
// often pass on nothing else. Then its threads are read, and numbered as they come.
static bool read_summary(struct reader *reader, const char *line)
{
	struct java_summary *summary = &reader->java_summary;
	if (strstr(line, "Found one Java-level deadlock")) {
		reader_end_trace(reader);
		bool is_empty = reader->dump_start == reader->records.count;
		*summary = (struct java_summary){ is_empty || summary->is_alone,
						  reader->records.count };
		return true;
	}
	if (summary->is_alone && strstr(line, "Java stack information")) {
		reader_end_trace(reader);
		reader->records.count = MAX(
			summary->first, reader->dump_start); // They come again, with their stacks.
		map_clear(&reader->threads);
		return true;
	}
	const char *end = *line == '"' ? scan_suffix(line, "\":") : NULL;
	if (summary->is_alone && end) {
		reader_end_trace(reader);
		int number = (int)(reader->records.count - reader->dump_start) + 1;
		begin(reader, (struct printed_task){ number, reader_text(reader, line + 1, end) },
		      0);
		return true;
	}
	bool is_monitor = scan_word(line, "waiting to lock ");
	if (!is_monitor && !scan_word(line, "waiting for ownable "))
		return false;
	line = reader_unwrap(reader, line, "waiting * held by \"*\"");
	const char *name = scan_past(line, "held by \"");
	const char *object = scan_past(line, is_monitor ? "bject" : "synchronizer");
	if (!object || !name)
		return false;
	object += strspn(object, " @");
	reader_hold(reader, object_key(reader, object),
		    (struct printed_task){ .name = reader_text(reader, name, strrchr(name, '"')) });
	if (reader_is_in(reader, &dialect_jstack)) {
		wait_for(reader, object, is_monitor);
		reader->trace.cut = true;
	}
	return true;
}

static void read_json_thread(struct reader *reader, json_object *thread)
{
	begin_numbered(reader, scan_id(scan_member(thread, "tid")),
		       reader_text(reader, scan_member(thread, "name"), NULL),
		       scan_member(thread, "state"));
	json_object *frames = json_object_object_get(thread, "stack");
	for (size_t i = 0; i < scan_length(frames); i++)
		read_frame(reader, scan_element(frames, i));
	json_object *blocker = json_object_object_get(thread, "parkBlocker");
	reader->trace.record.lock.holder.id = scan_id(scan_member(blocker, "owner"));
	wait_for(reader, scan_member(blocker, "object"), false);
	wait_for(reader, scan_member(thread, "blockedOn"), true);
	reader->trace.released = object_key(reader, scan_member(thread, "waitingOn"));
	json_object *owned = json_object_object_get(thread, "monitorsOwned");
	for (size_t i = 0; i < scan_length(owned); i++) {
		json_object *locks =
			json_object_object_get(json_object_array_get_idx(owned, i), "locks");
		for (size_t j = 0; j < scan_length(locks); j++)
			hold(reader, scan_element(locks, j));
	}
}

static bool read_json(struct reader *reader, const char *line)
{
	const char *key =
		text_equal(line, "{") ? reader_peek(reader, 1).text : scan_word(line, "{");
	AUTO(json_object_put)
	json_object *root = scan_word(key, "\"threadDump\"") ? reader_json(reader) : NULL;
	json_object *dump = json_object_object_get(root, "threadDump");
	json_object *containers = json_object_object_get(dump, "threadContainers");
	if (!containers)
		return false;
	reader_end_dump(reader);
	reader_set_time(reader, scan_member(dump, "time"));
	reader->process.id = scan_id(scan_member(dump, "processId"));
	for (size_t i = 0; i < scan_length(containers); i++) {
		json_object *threads =
			json_object_object_get(json_object_array_get_idx(containers, i), "threads");
		for (size_t j = 0; j < scan_length(threads); j++)
			read_json_thread(reader, json_object_array_get_idx(threads, j));
	}
	reader_end_dump(reader);
	return true;
}

// jcmd begins with the pid, and then the date.
static bool is_pid(const struct reader *reader, const char *line)
{
	if (text_equal(scan_digits(line), ":"))
		return scan_word(reader_peek(reader, 2).text, "Full thread dump ");
	return text_equal(scan_digits(line), "") &&
	       scan_word(scan_digits(scan_word(reader_peek(reader, 4).text, "#")), " \"");
}

static bool read_line(struct reader *reader, const char *line)
{
	if (is_pid(reader, line)) {
		reader_end_dump(reader);
		reader->process.id = scan_id(line);
		return true;
	}
	if (scan_word(line, "Full thread dump ")) {
		reader_end_dump(reader);
		return true;
	}
	// The holder of a ReentrantLock lists it after its stack.
	if (scan_word(line, "- <0x")) {
		hold(reader, line + strlen("- "));
		return true;
	}
	return read_summary(reader, line) || read_json(reader, line) ||
	       read_numbered(reader, line) || read_heading(reader, line) ||
	       (reader_is_in(reader, &dialect_jstack) && read_body(reader, line));
}

const struct dialect dialect_jstack = { "jstack", read_line };
