// Python's faulthandler, which pytest, Django's test runner and PYTHONFAULTHANDLER turn on:
//
//	Thread 0x00007f9210bb46c0 [auditor] (most recent call first):
//	  File "ledger.py", line 12 in audit
#include "cli/formats/import/reader.h"
#include "cli/formats/import/scan.h"
#include "common/hash.h"

// It shows no native calls, so only the standard library's own waits can be told from running.
static const char waiters[] =
	"*/threading.py:@(wait|join|_wait_for_tstate_lock|_shutdown)|*/selectors.py:select|"
	"*/socket.py:@(accept|readinto)|*/ssl.py:@(read|do_handshake)|*/futures/thread.py:_worker|"
	"*/subprocess.py:_try_wait|*/multiprocessing/*.py:@(_recv|poll|__enter__)";

static bool read_heading(struct reader *reader, const char *line)
{
	const char *id = scan_word(line, "Thread 0x") ?: scan_word(line, "Current thread 0x");
	if (!scan_hex(id) && !scan_word(line, "Stack (most recent"))
		return false;
	const char *whole = reader_unwrap(reader, line, "*(most recent call first):");
	if (!whole)
		return false;
	const char *name = id ? scan_past(whole, " [") : NULL;
	struct printed_task thread = { .name = name ? reader_text(reader, name, strrchr(name, ']'))
					       : id ? reader_text(reader, id - 2, scan_hex(id))
						    : NULL };
	reader_begin_trace(reader, &dialect_faulthandler, thread,
			   id ? hash_bytes(0, id, scan_hex(id) - id) : 0);
	reader->process.name = reader_text(reader, "python", NULL);
	reader->trace.state.kind = "running";
	reader->trace.record.caveat =
		"faulthandler shows no native calls, so a thread that seems to "
		"run may be asleep in one, such as a lock's acquire().";
	return true;
}

static bool read_frame(struct reader *reader, const char *line)
{
	// A traceback's frames have a comma before "in".
	if (scan_word(line, "File") && !strstr(line, ", in "))
		line = reader_unwrap(reader, line, "File \"*\", line *[0-9?] in ?*");
	const char *file = scan_word(line, "File \""), *end = scan_last(file, "\", line ");
	const char *number = scan_word(end, "\", line ");
	const char *name = scan_word(scan_some(number, "0123456789?"), " in ");
	if (!name || !*name)
		return false;
	struct printed_frame frame = { reader_text(reader, name, NULL),
				       reader_text(reader, "[python]", NULL),
				       reader_text(reader, file, end), scan_id(number) };
	AUTO(free) char *place = xasprintf("%s:%s", frame.file ?: "", name);
	if (!reader->trace.frames.count && scan_matches(waiters, place))
		reader->trace.state.kind = "sleeping";
	reader_add_frame(reader, frame);
	return true;
}

static bool read_line(struct reader *reader, const char *line)
{
	if (scan_digits(scan_word(line, "Timeout (")) || scan_word(line, "Fatal Python error: ")) {
		reader_end_dump(reader);
		return true;
	}
	if (read_heading(reader, line))
		return true;
	if (!reader_is_in(reader, &dialect_faulthandler))
		return false;
	if (text_equal(line, "...")) // After 100 frames.
		return reader->trace.cut = true;
	return read_frame(reader, line);
}

const struct dialect dialect_faulthandler = { "faulthandler", read_line };
