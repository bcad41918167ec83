// What the parser of each format works with.
//
// A trace is one thread's stack. A dump is the traces taken at one moment, and ends by itself when
// a thread appears again. Dumps follow each other an interval apart, unless a line gives the time.
#pragma once
#include "cli/formats/import/builder.h"
#include "cli/formats/import/input.h"
#include "cli/render/document.h"
#include "common/map.h"
#include "common/text.h"

enum {
	MOST_WRAPS = 12 // How many lines a mail program may have added to one.
};

struct reader;

struct dialect {
	const char *name;
	// Returns whether it understood the line. Every dialect is offered each line until one
	// does, so it takes a line that could be anything only while reader_is_in() says so.
	bool (*read_line)(struct reader *reader, const char *line);
	// If set, its traces are samples, and this gives the records their times and weights.
	void (*finish)(struct reader *reader);
	// If set, its lines look so much like chatter that it gets a file only if no other dialect
	// found a stack there. This counts the frames on a line, but no further than 2.
	size_t (*frames_in)(const char *line);
};

extern const struct dialect dialect_gdb, dialect_eu_stack, dialect_jstack, dialect_py_spy,
	dialect_faulthandler, dialect_go, dialect_ruby, dialect_perf, dialect_pt_pmp,
	dialect_folded;

struct trace {
	const struct dialect *dialect; // NULL if none is open.
	struct record record;
	struct printed_frames frames;
	struct state state; // With no kind, it is guessed from the frames.
	bool cut;
	size_t printed_callers; // How many frames at the start are the callers of those after them.
	long next_number; // In formats that number their frames.
	const char *released; // The key of a lock that it is listed with, but has let go of.
	bool is_bare; // Its frames have nothing before them.
};

struct reader {
	const struct input *input;
	const struct import_options *options;
	struct builder *builder;
	size_t position; // Of the current line. A dialect that uses the next ones too advances it.

	struct trace trace;
	struct printed_task process; // Of the current dump. It may be set until the dump ends.
	VEC(struct record) records;
	size_t dump_start; // Index of the current dump's first record.
	size_t dumps;
	int64_t clock_us, first_date_us;
	bool has_date; // A line has given the time of the coming dump.
	struct prefix logged; // Of the last trace.
	struct printed_task last_thread; // Of the last trace, even if that has ended.
	bool is_deadlocked; // The runtime says so of the current dump.
	struct map holders; // In the current dump, by the key of the lock.

	long gdb_thread; // The number of the last one.
	const char *gdb_printed; // The expression of the last print command.
	struct map gdb_mutexes; // The keys of those that are wanted, by waiter and by address.
	int gdb_selected; // The thread that it was switched to.
	struct java_summary {
		bool is_alone; // No dump came before it.
		size_t first; // Of its records.
	} java_summary;
	const char *ruby_error; // The line of a deadlock, until its main thread has been read.
	const char *go_function; // Whose place is yet to come.
	const char *perf_event; // The first one. Samples of others would not add up with it.
	struct map threads, short_names;
};

// The line `ahead` lines after the current one, or a blank one past the end.
struct input_line reader_peek(const struct reader *reader, size_t ahead);
// `line` if it matches the glob. Otherwise it with as few of the next lines as make it match, which
// a mail program wrapped and which then count as read; or NULL.
const char *reader_unwrap(struct reader *reader, const char *line, const char *glob);
// The JSON value that begins on this line, whose other lines then count as read; or NULL.
json_object *reader_json(struct reader *reader);
static inline bool reader_is_in(const struct reader *reader, const struct dialect *dialect)
{
	return reader->trace.dialect == dialect;
}

bool reader_has_thread(struct reader *reader, int id, uint64_t key); // In the current dump.
// Ends the open trace and opens another. `key` is for a thread that has no id.
void reader_begin_trace(struct reader *reader, const struct dialect *dialect,
			struct printed_task thread, uint64_t key);
void reader_add_frame(struct reader *reader, struct printed_frame frame);
// Reverses the order of the frames from `first` up to `end`.
void reader_reverse(struct reader *reader, size_t first, size_t end);
// Notices frames that are missing. False for a number that is out of turn.
bool reader_count_frame(struct reader *reader, long number);
// A trace with no frames is dropped, unless it is `cut`.
void reader_end_trace(struct reader *reader);
void reader_end_dump(struct reader *reader);
// Notes who holds a lock in the current dump. The holder needs only an id or a name.
void reader_hold(struct reader *reader, const char *key, struct printed_task holder);
// Dates the coming dump, if the text is a time.
void reader_set_time(struct reader *reader, const char *text);
void reader_set_clock(struct reader *reader, int64_t at_us);

int64_t reader_interval_us(const struct reader *reader, int64_t usual_us);
// As builder_text.
const char *reader_text(struct reader *reader, const char *start, const char *end);
// The same for a native function, which is shortened as pmp shortens its own. NULL for "??".
const char *reader_symbol(struct reader *reader, const char *start, const char *end);
// Sets the frame's file and line from "file:line" or "file:line:column", if that is what it is.
bool reader_place(struct reader *reader, const char *start, const char *end,
		  struct printed_frame *frame);
