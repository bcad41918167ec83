#include "cli/formats/import/reader.h"
#include "cli/formats/import/builder.h"
#include "cli/formats/import/scan.h"
#include "cli/query/names.h"

enum {
	DEEPEST_STACK = 100000,
	LONGEST_WRAPPED = 4096,
};

struct waiter {
	const char *functions; // Extended globs, separated by |.
	struct state state;
};

// Only as much is said of the state as the rules need to tell the kinds of wait apart.
static const struct waiter waiters[] = {
	{ "futex_wait*|futex_abstimed_wait*|futex_reltimed_wait*|do_futex_wait*|lll_*lock_wait*|"
	  "pthread_cond_*wait*|new_sem_wait_slow*|sem_*wait|pthread_*join*|pthread_barrier_wait|"
	  "runtime.futex",
	  { "sleeping", "futex" } },
	{ "epoll_*wait*|runtime.epollwait|sun.nio.ch.EPoll*.?(epollW|w)ait|*.epollWait*",
	  { "sleeping", "epoll_wait" } },
	{ "?(p)poll|?(p)select*([0-9])|sun.nio.ch.*.poll?(0)|sun.nio.ch.WEPoll.wait",
	  { "sleeping", "poll" } },
	{ "?(clock_|runtime.)@(nano|u|)sleep", { "sleeping", "nanosleep" } },
	{ "pause|sigsuspend|?(do_)sig?(timed)wait?(info)", { "sleeping", "pause" } },
	{ "accept?(4)|sun.nio.ch.*.accept?(0)|java.net.*.socketAccept", { "sleeping", "accept" } },
	{ "wait@(|3|4|id|pid)|java.lang.*.waitForProcessExit*", { "sleeping", "wait4" } },
	{ "read?(v)|recv?(from|msg|mmsg)|msgrcv|java.net.*.@(socketRead0|receive0)|"
	  "sun.nio.ch.@(Socket|Datagram)*.@(read|receive)0|java.io.FileInputStream.read@(0|Bytes)",
	  { "sleeping", "read" } },
	{ "write?(v)|send?(to|msg|mmsg|file)|java.net.*.socketWrite0", { "sleeping", "write" } },
	{ "connect|sun.nio.ch.Net.connect0|java.net.*.socketConnect", { "sleeping", "connect" } },
	{ "flock|lockf?(64)|sun.nio.ch.*.lock0", { "sleeping", "flock" } },
	{ "f?(data)sync|msync|sun.nio.ch.*.force0", { "sleeping", "fsync" } },
	{ "pread?(v)?(64)|pwrite?(v)?(64)", { "disk" } },
	{ "syscall|sem?(timed)op|io_getevents|*.misc.Unsafe.park|java.lang.Object.wait?(0)|"
	  "java.lang.*.@(waitForReferencePendingList|takeVirtualThreadListToUnblock)|"
	  "java.lang.Thread.sleep*|java.lang.VirtualThread.park*|jdk.internal.vm.Continuation."
	  "yield*|"
	  "java.lang.Thread.@(getStackTrace|dumpThreads)*|jdk.internal.vm.ThreadSnapshot.create|"
	  "sun.management.ThreadImpl.@(dumpThreads0|getThreadInfo1)",
	  { "sleeping" } },
};

// These wait only if they are seen to have called something.
static const struct waiter lockers = { "pthread_@(mutex|rwlock)_*lock", { "sleeping", "futex" } };

// The C library's way into the kernel, which has no name when the library is stripped.
static bool is_plumbing(const struct printed_frame *frame)
{
	if (!frame->function)
		return !frame->module || strstr(frame->module, "libc") ||
		       strstr(frame->module, "libpthread");
	return strstr(frame->function, "syscall_cancel") || strstr(frame->function, "_vsyscall");
}

// Most tools do not say whether a thread was running. It was, unless its stack ends in a function
// that is known to wait.
static struct state guess_state(const struct printed_frames *frames)
{
	const struct state running = { "running" };
	size_t depth = 0;
	while (depth < frames->count && is_plumbing(&frames->items[depth]))
		depth++;
	if (depth == frames->count || !frames->items[depth].function)
		return running;

	// "read" for the C library's aliases, such as "__GI___libc_read" and "__read_nocancel".
	static const char *const prefixes[] = { "GI_", "libc_", "" };
	const char *alias = frames->items[depth].function;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		alias += strspn(alias, "_");
		alias += scan_word(alias, prefixes[i]) ? strlen(prefixes[i]) : 0;
	}
	const char *suffix = scan_suffix(alias, "_nocancel");
	AUTO(free)
	char *name = xstrndup(alias, suffix ? (size_t)(suffix - alias) : strcspn(alias, "@"));
	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++)
		if (scan_matches(waiters[i].functions, name))
			return waiters[i].state;
	return depth && scan_matches(lockers.functions, name) ? lockers.state : running;
}

struct input_line reader_peek(const struct reader *reader, size_t ahead)
{
	size_t position = reader->position + ahead;
	return position < reader->input->lines.count ? reader->input->lines.items[position]
						     : (struct input_line){ "" };
}

const char *reader_unwrap(struct reader *reader, const char *line, const char *glob)
{
	if (!fnmatch(glob, line, 0))
		return line;
	AUTO(free) char *text = xstrdup(line);
	for (size_t ahead = 1; ahead <= MOST_WRAPS && strlen(text) < LONGEST_WRAPPED; ahead++) {
		// A line that is whole by itself continues nothing.
		const char *next = reader_peek(reader, ahead).text;
		if (!*next || !fnmatch(glob, next, 0))
			break;
		AUTO(free) char *before = text;
		text = xasprintf("%s %s", before, next);
		if (fnmatch(glob, text, 0))
			continue;
		reader->position += ahead;
		return builder_text(reader->builder, text, NULL);
	}
	return NULL;
}

json_object *reader_json(struct reader *reader)
{
	json_tokener *parser = json_tokener_new();
	json_object *value = NULL;
	size_t line = reader->position;
	for (; line < reader->input->lines.count; line++) {
		const char *text = reader->input->lines.items[line].text;
		value = json_tokener_parse_ex(parser, text, (int)strlen(text));
		if (json_tokener_get_error(parser) != json_tokener_continue)
			break;
		json_tokener_parse_ex(parser, " ", 1); // For a string that was wrapped.
	}
	json_tokener_free(parser);
	// What was damaged is passed over too, but not the line at which that showed.
	reader->position = value ? line : MAX(line, reader->position + 1) - 1;
	return value;
}

int64_t reader_interval_us(const struct reader *reader, int64_t usual_us)
{
	return reader->options->interval_us ? reader->options->interval_us : usual_us;
}

const char *reader_text(struct reader *reader, const char *start, const char *end)
{
	return builder_text(reader->builder, start, end);
}

const char *reader_symbol(struct reader *reader, const char *start, const char *end)
{
	const char *printed = reader_text(reader, start, end);
	if (!printed || text_equal(printed, "??") || text_equal(printed, "[unknown]"))
		return NULL;
	if (reader->options->full_names)
		return printed;
	const char **known = map_get(&reader->short_names, &printed, sizeof printed, sizeof *known);
	if (*known)
		return *known;

	// Tools print a C++ name with its parameters, and a template's with its return type too.
	AUTO(free) char *name = name_short(printed);
	start = name;
	end = scan_suffix(name, " const");
	end = end ? end : strchr(name, '\0');
	if (scan_suffix(name, ")") && !strstr(name, "operator"))
		end = strchrnul(name + 1, '(');
	bool has_type = *printed != '<' && strchr(printed, '(') &&
			(strstr(printed, ">(") || strstr(printed, ">::"));
	for (const char *at = name; has_type && at < end && !scan_word(at, "operator"); at++)
		if (*at == ' ')
			start = at + 1;
	return *known = start < end ? reader_text(reader, start, end) : printed;
}

// The colon before the number that ends the text, or NULL.
static const char *number_suffix(const char *start, const char *end)
{
	const char *at = end;
	while (at > start && scan_is_digit(at[-1]))
		at--;
	return at < end && at - start > 1 && at[-1] == ':' ? at - 1 : NULL;
}

bool reader_place(struct reader *reader, const char *start, const char *end,
		  struct printed_frame *frame)
{
	const char *colon = number_suffix(start, end ? end : strchr(start, '\0'));
	if (!colon)
		return false;
	const char *earlier = number_suffix(start, colon);
	colon = earlier ? earlier : colon;
	frame->file = reader_text(reader, start, colon);
	frame->line = scan_id(colon + 1);
	return true;
}

void reader_set_clock(struct reader *reader, int64_t at_us)
{
	reader->clock_us = at_us;
	reader->first_date_us = reader->first_date_us ?: at_us;
	reader->has_date = true;
}

void reader_set_time(struct reader *reader, const char *text)
{
	int64_t at_us = prefix_time_us(text, reader->input->modified_us);
	if (at_us)
		reader_set_clock(reader, at_us);
}

// In a log, a dump is written at once. It has the time of its first line, unless it gives its own.
static void follow_log(struct reader *reader)
{
	struct prefix now = reader_peek(reader, 0).prefix, before = reader->logged;
	int64_t modified_us = reader->input->modified_us;
	if (now.stamp && !text_equal(now.stamp, before.stamp)) {
		if (prefix_time_us(now.stamp, modified_us) >
		    prefix_time_us(before.stamp, modified_us) + 10 * SECOND_US)
			reader_end_dump(reader);
		if (reader->dump_start == reader->records.count && !reader->has_date)
			reader_set_time(reader, now.stamp);
	}
	reader->logged = now;
}

void reader_hold(struct reader *reader, const char *key, struct printed_task holder)
{
	struct printed_task *noted =
		key ? MAP_GET(&reader->holders, key, struct printed_task) : NULL;
	if (noted && (holder.id || !noted->id))
		*noted = holder;
}

// Gives each lock that is waited for the id and the name of its holder.
static void find_holders(struct reader *reader)
{
	AUTO(map_clear) struct map by_id = { 0 }, by_name = { 0 };
	struct record *first = reader->records.items + reader->dump_start;
	struct record *end = reader->records.items + reader->records.count;
	for (const struct record *record = first; record < end; record++) {
		*MAP_GET(&by_id, record->thread.id, const char *) = record->thread.name;
		// Of threads with one name, only one that waits can be on a cycle.
		int *id = MAP_GET(&by_name, record->thread.name, int);
		if (record->lock.key)
			*id = *id ? -1 : record->thread.id;
	}
	for (struct record *record = first; record < end; record++) {
		struct printed_task *holder = &record->lock.holder;
		const struct printed_task *noted = MAP_FIND(&reader->holders, record->lock.key);
		if (noted && !holder->id)
			holder->id = noted->id ?: MAX(*MAP_GET(&by_name, noted->name, int), 0);
		if (holder->id)
			holder->name = *MAP_GET(&by_id, holder->id, const char *);
	}
	map_clear(&reader->holders);
}

// A log's tag, such as "app[812]" or "pid=812", tells its processes apart.
static struct printed_task find_process(struct reader *reader)
{
	struct printed_task process = reader->process;
	const char *source = reader->logged.source;
	if (process.id || !source)
		return process;
	process.id = scan_id(scan_past(source, "[") ?: scan_word(source, "pid="));
	if (!scan_word(source, "pid="))
		process.name = reader_text(reader, source, process.id ? strchr(source, '[') : NULL);
	return process;
}

bool reader_has_thread(struct reader *reader, int id, uint64_t key)
{
	uint64_t identity[] = { id, key };
	return MAP_FIND(&reader->threads, identity);
}

void reader_begin_trace(struct reader *reader, const struct dialect *dialect,
			struct printed_task thread, uint64_t key)
{
	uint64_t identity[] = { thread.id, key };
	reader_end_trace(reader);
	size_t count = reader->records.count;
	if (count > reader->dump_start && (reader->records.items[count - 1].dialect != dialect ||
					   reader_has_thread(reader, thread.id, key)))
		reader_end_dump(reader);
	if (!dialect->finish) {
		follow_log(reader);
		MAP_INSERT(&reader->threads, identity);
	}
	reader->last_thread = thread;
	reader->trace.dialect = dialect;
	reader->trace.record = (struct record){ .thread = thread, .thread_key = key, .n = 1 };
}

void reader_add_frame(struct reader *reader, struct printed_frame frame)
{
	if (reader->trace.frames.count < DEEPEST_STACK)
		PUSH(&reader->trace.frames, frame);
	else
		reader->trace.cut = true;
}

void reader_reverse(struct reader *reader, size_t first, size_t end)
{
	struct printed_frame *frames = reader->trace.frames.items;
	for (; first + 1 < end; first++, end--) {
		struct printed_frame frame = frames[first];
		frames[first] = frames[end - 1];
		frames[end - 1] = frame;
	}
}

bool reader_count_frame(struct reader *reader, long number)
{
	if (number < reader->trace.next_number)
		return false;
	if (number > reader->trace.next_number)
		reader_add_frame(reader, (struct printed_frame){ .is_gap = true });
	reader->trace.next_number = number + 1;
	return true;
}

void reader_end_trace(struct reader *reader)
{
	struct trace *trace = &reader->trace;
	if (trace->printed_callers) {
		reader_reverse(reader, 0, trace->printed_callers);
		reader_reverse(reader, trace->printed_callers, trace->frames.count);
		reader_reverse(reader, 0, trace->frames.count);
	}
	if (trace->dialect && (trace->frames.count || trace->cut)) {
		struct state state = trace->state.kind ? trace->state : guess_state(&trace->frames);
		trace->record.stack = builder_stack(reader->builder, &trace->frames, trace->cut);
		trace->record.state = builder_state(reader->builder, &state);
		trace->record.is_running = text_equal(state.kind, "running");
		trace->record.dialect = trace->dialect;
		PUSH(&reader->records, trace->record);
		if (trace->dialect->finish)
			reader->dump_start = reader->records.count;
	}
	trace->frames.count = 0;
	*trace = (struct trace){ .frames = trace->frames };
}

void reader_end_dump(struct reader *reader)
{
	reader_end_trace(reader);
	if (reader->dump_start == reader->records.count)
		return;
	int64_t interval_us = reader_interval_us(reader, SECOND_US);
	struct printed_task process = find_process(reader);
	find_holders(reader);
	for (; reader->dump_start < reader->records.count; reader->dump_start++) {
		struct record *record = &reader->records.items[reader->dump_start];
		record->is_dated = reader->first_date_us;
		record->is_dump = true;
		record->is_deadlocked = reader->is_deadlocked;
		record->process = process;
		record->window =
			(struct window){ reader->clock_us, reader->clock_us + interval_us };
		record->watched_since_us = reader->clock_us;
		record->weight_us = (double)interval_us;
	}
	reader->clock_us += interval_us;
	reader->dumps++;
	reader->process = (struct printed_task){ 0 };
	reader->gdb_thread = reader->gdb_selected = 0;
	reader->has_date = reader->is_deadlocked = reader->java_summary.is_alone = false;
	map_clear(&reader->threads);
}
