// Ruby's threads. Each tool has its own heading, and then prints Thread#backtrace:
//
//	* #<Thread:0x00007f55@clerk bank.rb:12 sleep_forever>       "No live threads left"
//	Thread #<Thread:0x00007f55 sleep> status=sleep priority=0   sigdump
//	Thread TID-gxa clerk                                        Sidekiq, on SIGTTIN
//	Thread: TID-u0 clerk                                        Puma, also as JSON
//	    bank.rb:8:in 'Thread::Mutex#synchronize'
#include "cli/formats/import/reader.h"
#include "cli/formats/import/scan.h"
#include "common/hash.h"

// Methods in C that wait, which are innermost in the backtrace. From 3.4 they have their class.
static const char lockers[] = "?(*Mutex#|Monitor#)@(lock|synchronize|enter|mon_enter)";
static const char waiters[] =
	"?(*[#.])@(sleep|join|value|pop|deq|shift|wait|wait2|waitpid|waitpid2|wait_for_cond|select|"
	"wait_readable|wait_writable|accept|sysaccept|read|readpartial|sysread|gets|recv|recvfrom|"
	"system|stop|backtrace)";

static void begin(struct reader *reader, const char *id, const char *id_end, const char *name)
{
	uint64_t key = hash_bytes(1, id, id_end - id);
	struct trace *trace = &reader->trace;
	// Some versions of Sidekiq repeat the heading on every line.
	if (reader_is_in(reader, &dialect_ruby) && trace->record.thread_key == key && !name)
		return;
	reader_begin_trace(reader, &dialect_ruby,
			   (struct printed_task){ .name = name ?: reader_text(reader, id, id_end) },
			   key);
	reader->process.name = reader->process.name ?: reader_text(reader, "ruby", NULL);
}

static bool read_frame(struct reader *reader, const char *line)
{
	line = scan_word(line, "from ") ?: line;
	const char *in = strstr(line, ":in "), *end = scan_suffix(line, "'");
	struct trace *trace = &reader->trace;
	if (!in || !end || !strchr("`'", in[strlen(":in ")]))
		return false;
	struct printed_frame frame = { reader_text(reader, in + strlen(":in `"), end),
				       reader_text(reader, "[ruby]", NULL) };
	if (!frame.function)
		return false;
	if (!reader_place(reader, line, in, &frame))
		frame.file = reader_text(reader, line, in);
	if (trace->cut) { // All that it had was where it was created.
		trace->cut = false;
		trace->frames.count = 0;
	}
	if (!trace->frames.count) {
		bool is_lock = scan_matches(lockers, frame.function);
		if (is_lock || scan_matches(waiters, frame.function)) {
			trace->state =
				(struct state){ "sleeping", .object = is_lock ? "mutex" : NULL };
			frame.file = reader_text(reader, "<built-in>", NULL);
			frame.line = 0;
		}
		trace->state.kind = trace->state.kind ?: "running";
	}
	reader_add_frame(reader, frame);
	return true;
}

// As Thread#inspect has it: #<Thread:0x00007f55@clerk bank.rb:12 sleep_forever>
static bool read_inspected(struct reader *reader, const char *line)
{
	if (!scan_word(line, "* #<") && !scan_word(line, "Thread #<"))
		return false;
	line = reader_unwrap(reader, line, "*#<*:0x* *>*");
	const char *id = scan_past(line, ":"), *close = scan_last(id, ">");
	id = id ? strstr(id, "0x") : NULL;
	const char *rest = scan_hex(scan_word(id, "0x"));
	const char *status = rest && close > rest ? memrchr(rest, ' ', close - rest) : NULL;
	if (!status)
		return false;
	const char *place = memrchr(rest, ' ', status - rest) ?: rest;
	struct printed_frame block = { reader_text(reader, reader->ruby_error ? "<main>" : "block",
						   NULL),
				       reader_text(reader, "[ruby]", NULL) };
	bool has_place = place < status && reader_place(reader, place + 1, status, &block);
	reader_end_trace(reader);
	begin(reader, id, rest,
	      reader_text(reader, scan_word(rest, "@"), has_place ? place : status));
	reader->trace.state.kind = scan_word(status, " sleep") ? "sleeping" : NULL;
	reader->trace.cut = true;
	// Ruby may print no backtraces. Then there is where each thread began, and the error's
	// line.
	const char *error = TAKE(reader->ruby_error);
	if (has_place || (error && reader_place(reader, error, strstr(error, ":in "), &block)))
		reader_add_frame(reader, block);
	return true;
}

static bool read_tid(struct reader *reader, const char *line)
{
	const char *id = scan_word(line, "Thread ") ?: scan_word(line, "Thread: ");
	if (!scan_word(id, "TID-"))
		return false;
	const char *end = strchrnul(id, ' '), *rest = end + strspn(end, " ");
	bool has_frame = strstr(rest, ":in ");
	if (!has_frame)
		reader_end_trace(reader);
	begin(reader, id, end, has_frame ? NULL : reader_text(reader, rest, NULL));
	return !has_frame || read_frame(reader, rest);
}

// What `pumactl thread-backtraces` prints.
static bool read_puma(struct reader *reader, const char *line)
{
	AUTO(json_object_put)
	json_object *threads = scan_word(line, "[{\"name\":\"Thread:") ? reader_json(reader) : NULL;
	if (!threads)
		return false;
	reader_end_dump(reader);
	for (size_t i = 0; i < scan_length(threads); i++) {
		json_object *thread = json_object_array_get_idx(threads, i);
		json_object *frames = json_object_object_get(thread, "backtrace");
		if (!read_tid(reader, scan_member(thread, "name")))
			continue;
		for (size_t j = 0; j < scan_length(frames); j++)
			read_frame(reader, scan_element(frames, j));
	}
	reader_end_dump(reader);
	return true;
}

static bool read_body(struct reader *reader, const char *line)
{
	if (scan_word(line, "rb_thread_t:") || scan_word(line, "depended by:") ||
	    scan_word(line, "status=") || scan_word(line, "priority=")) {
		if (strstr(line, " mutex:"))
			reader->trace.state.object = "mutex";
		return true;
	}
	// What follows the list of threads is the backtrace of the error that it is part of.
	bool is_error = reader->is_deadlocked && scan_word(line, "from ");
	bool is_cut_short = strstr(line, ":in") || !strchr(line, ' ');
	const char *whole = is_cut_short ? reader_unwrap(reader, line, "*:in [`']*'") : NULL;
	if (whole && !is_error && read_frame(reader, whole))
		return true;
	// A backtrace is written in one piece, so a later one in a log is not this thread's.
	if (is_error || (reader->trace.frames.count && !reader->trace.cut))
		reader_end_trace(reader);
	return false;
}

static bool read_line(struct reader *reader, const char *line)
{
	const char *date = scan_word(line, "Sigdump at "), *pid = scan_past(date, " process ");
	bool is_deadlock = strstr(line, "No live threads left");
	if (pid || is_deadlock) {
		reader_end_dump(reader);
		reader->is_deadlocked = is_deadlock;
		reader->ruby_error = is_deadlock ? line : NULL;
		reader->process.id = scan_id(pid);
		if (pid)
			reader_set_time(reader,
					reader_text(reader, date, pid - strlen(" process ")));
		return true;
	}
	return read_inspected(reader, line) || read_tid(reader, line) || read_puma(reader, line) ||
	       (reader_is_in(reader, &dialect_ruby) && read_body(reader, line));
}

const struct dialect dialect_ruby = { "ruby", read_line };
