-- Format 1. Times named *_us are UTC microseconds, derived from the monotonic clock and the
-- start of their run, so that differences within a run are exact. Text from a target is raw.
-- Every database starts like this, and format2/ then changes it. references.h says what REFERENCES
-- means here; files of the first release lack those clauses, and need none.

-- Tells this database from every other, also from an earlier one at the same path.
CREATE TABLE origin(id INTEGER NOT NULL);
INSERT INTO origin VALUES(random());

-- A stretch of unbroken sampling by one pmpd. A stall, a suspend or a clock step starts another.
CREATE TABLE run(
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	host TEXT NOT NULL,
	boot_id TEXT NOT NULL,
	pid INTEGER NOT NULL,           -- of pmpd; for display only
	kind TEXT NOT NULL,             -- watch, sample or import
	capture TEXT NOT NULL,          -- auto, ptrace or no-stop
	rate_hz REAL NOT NULL,
	start_us INTEGER NOT NULL,
	start_mono_us INTEGER NOT NULL,
	alive_us INTEGER NOT NULL,      -- the heartbeat: everything up to here is stored
	ended INTEGER NOT NULL DEFAULT 0);

-- What pmpd counted about its own work in a run.
CREATE TABLE counter(
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	name TEXT NOT NULL,
	value INTEGER NOT NULL,
	PRIMARY KEY(run, name)) WITHOUT ROWID;

-- What pmpd remembers between runs, such as how much history was asked for.
CREATE TABLE setting(
	name TEXT PRIMARY KEY,
	value INTEGER NOT NULL) WITHOUT ROWID;

-- One program image in one process: an exec makes a new row.
CREATE TABLE process(
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	boot_id TEXT NOT NULL,
	pid INTEGER NOT NULL,
	start_ticks INTEGER NOT NULL,
	image INTEGER NOT NULL,         -- a hash that differs after exec
	parent_pid INTEGER,
	uid INTEGER,
	name TEXT NOT NULL,
	executable TEXT,
	command TEXT,                   -- arguments joined by spaces
	cgroups TEXT,                   -- its cgroup path in each hierarchy, a line each
	exited_us INTEGER,              -- when it was seen to exit or exec
	UNIQUE(boot_id, pid, start_ticks, image));

-- When a run had a process under observation. Outside these rows nothing is known.
CREATE TABLE watch(
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	process INTEGER NOT NULL REFERENCES process,
	start_us INTEGER NOT NULL,
	end_us INTEGER,                 -- NULL: until the run's heartbeat
	PRIMARY KEY(run, process, start_us)) WITHOUT ROWID;
CREATE INDEX watch_by_process ON watch(process);

-- A process's command line from this time on, for servers that rewrite it.
CREATE TABLE title(
	process INTEGER NOT NULL REFERENCES process ON DELETE CASCADE,
	at_us INTEGER NOT NULL,
	text TEXT NOT NULL,
	PRIMARY KEY(process, at_us)) WITHOUT ROWID;

-- Something the reader should know about a process's stacks, such as a runtime switch that is off.
CREATE TABLE notice(
	process INTEGER NOT NULL REFERENCES process ON DELETE CASCADE,
	text TEXT NOT NULL,
	PRIMARY KEY(process, text)) WITHOUT ROWID;

CREATE TABLE thread(
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	process INTEGER NOT NULL REFERENCES process,
	tid INTEGER NOT NULL,
	start_ticks INTEGER NOT NULL,
	name TEXT NOT NULL,
	exited_us INTEGER,
	UNIQUE(process, tid, start_ticks));

-- Anyone can forge a build-id, so the file's owner is part of a module's identity.
CREATE TABLE module(
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	build_id TEXT NOT NULL,         -- hex; "hash:" and hex without one; the path if not a file
	owner_uid INTEGER NOT NULL,
	path TEXT NOT NULL,             -- "[vdso]", "[python]", "[anon]" and the like if not a file
	is_elf INTEGER NOT NULL,        -- 0: addresses are only keys, and mean nothing to a reader
	symbol_quality INTEGER NOT NULL DEFAULT 0, -- 0 none, 1 exported names, 2 all names, 3 lines
	note TEXT,                      -- why its names are poorer than they could be
	UNIQUE(build_id, owner_uid));

-- An ELF virtual address. In a caller it is the return address less one, inside the call.
CREATE TABLE location(
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	module INTEGER NOT NULL REFERENCES module,
	address INTEGER NOT NULL,
	symbol_quality INTEGER NOT NULL DEFAULT -1, -- as in module; -1 until it is named
	UNIQUE(module, address));
CREATE INDEX location_by_quality ON location(module, symbol_quality);

-- A function with no symbol has raw_name '' and is known by its start.
CREATE TABLE function(
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	module INTEGER NOT NULL REFERENCES module,
	raw_name TEXT NOT NULL,
	file TEXT NOT NULL,             -- where it is defined, or ''
	start INTEGER NOT NULL,         -- 0 if it has a name
	UNIQUE(module, raw_name, file, start));

-- Depth 0 is the innermost; all but the deepest row were inlined. No rows: not named yet.
CREATE TABLE symbol(
	location INTEGER NOT NULL REFERENCES location ON DELETE CASCADE,
	inline_depth INTEGER NOT NULL,
	function INTEGER NOT NULL REFERENCES function,
	file TEXT,
	line INTEGER,
	PRIMARY KEY(location, inline_depth)) WITHOUT ROWID;

-- Each distinct stack, once. A capture that failed is the empty stack, shown as [lost].
CREATE TABLE stack(
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	hash INTEGER NOT NULL UNIQUE,
	cut INTEGER NOT NULL,           -- 1 if frames are missing
	-- A JSON array, innermost first; 0 marks frames left out.
	locations TEXT NOT NULL REFERENCES location);

-- What the kernel said a thread was doing. Unknown parts are ''.
CREATE TABLE state(
	id INTEGER PRIMARY KEY,
	kind TEXT NOT NULL,             -- running, sleeping, disk, stopped, traced or frozen
	syscall TEXT NOT NULL,
	wchan TEXT NOT NULL,
	object TEXT NOT NULL,           -- mutex, rwlock, thread, pipe, socket, file or terminal
	UNIQUE(kind, syscall, wchan, object));

-- At most 10 s, never across a multiple of 10 s, until age merges it into a longer one.
CREATE TABLE bucket(
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	run INTEGER NOT NULL REFERENCES run,
	start_us INTEGER NOT NULL,
	length_us INTEGER NOT NULL);
CREATE INDEX bucket_by_time ON bucket(start_us);

-- A thread's time is in either sample or span, never both.
CREATE TABLE sample(
	bucket INTEGER NOT NULL REFERENCES bucket ON DELETE CASCADE,
	thread INTEGER NOT NULL REFERENCES thread,
	stack INTEGER NOT NULL REFERENCES stack,
	state INTEGER NOT NULL REFERENCES state,
	n INTEGER NOT NULL,
	wall_us INTEGER NOT NULL,
	cpu_us INTEGER NOT NULL,
	PRIMARY KEY(bucket, thread, stack, state)) WITHOUT ROWID;

-- One long sleep. It stands for a sample at every tick of its run.
CREATE TABLE span(
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	start_us INTEGER NOT NULL,
	thread INTEGER NOT NULL REFERENCES thread,
	stack INTEGER NOT NULL REFERENCES stack,
	state INTEGER NOT NULL REFERENCES state,
	end_us INTEGER,                 -- NULL: until the run's heartbeat
	PRIMARY KEY(run, start_us, thread)) WITHOUT ROWID;
-- Only these few can reach into a window from more than ten minutes before it.
CREATE INDEX long_span ON span(run, start_us) WHERE end_us IS NULL OR end_us - start_us > 600000000;

-- Each thread's newest capture. A sleeper's row stays true for as long as its watch lasts.
CREATE TABLE latest(
	thread INTEGER PRIMARY KEY REFERENCES thread,
	run INTEGER NOT NULL REFERENCES run,
	stack INTEGER NOT NULL REFERENCES stack,
	state INTEGER NOT NULL REFERENCES state,
	at_us INTEGER NOT NULL,
	cpu_ns INTEGER NOT NULL,        -- these three count from the thread's start
	switches INTEGER NOT NULL,
	io_bytes INTEGER NOT NULL);

-- What has been true of a thread, for `pmp stuck` to judge. Rows with ended_us 0 hold for as long
-- as the thread's watch lasts. When one that lasted 2 s stops holding, the whole set is kept.
--   call    the frame at `depth` has not returned. count: the stack's depth; hits: its first depth
--   wait    one wait. count: how often it was woken for nothing
--   awake   it has not slept. count and hits: its sleeps, and pmpd's stops; time_us: CPU used
--   quiet   it has moved no data
--   repeat  its state recurs. count: tests; hits: those that found an earlier state
--   home    it keeps going back to this wait, from a loop at `depth`. count: sleeps; hits: 1 if it
--           has found work there; time_us: slept; kept_depth: frames that lasted since visit_us
CREATE TABLE evidence(
	thread INTEGER NOT NULL REFERENCES thread,
	ended_us INTEGER NOT NULL,
	position INTEGER NOT NULL,
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	kind TEXT NOT NULL,
	stack INTEGER NOT NULL REFERENCES stack,
	state INTEGER NOT NULL REFERENCES state,
	depth INTEGER NOT NULL,         -- locations, from the outermost
	kept_depth INTEGER NOT NULL,
	start_us INTEGER NOT NULL,      -- no sample since has contradicted it, perhaps in earlier runs
	observed_us INTEGER,            -- counters or a call watch cover it since then
	visit_us INTEGER,
	count INTEGER NOT NULL,
	hits INTEGER NOT NULL,
	time_us INTEGER NOT NULL,
	PRIMARY KEY(thread, ended_us, position)) WITHOUT ROWID;

-- What a lasting wait was for, with a row for each thing and holder. common/ends.h has the numbers
-- for `kind` and `flags`. Unknown ids are 0.
CREATE TABLE other_end(
	thread INTEGER NOT NULL REFERENCES thread,
	start_us INTEGER NOT NULL,      -- the first look that found this
	position INTEGER NOT NULL,
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	end_us INTEGER,                 -- NULL: until the run's heartbeat
	checked_us INTEGER NOT NULL,    -- the last look
	steady_us INTEGER,              -- the thread has not run since the look at this time
	moved_us INTEGER,               -- the last look that showed a write getting on
	kind INTEGER NOT NULL,
	flags INTEGER NOT NULL,
	name TEXT,                      -- a path, a peer's address, a lock's address, a kernel stack
	variable INTEGER REFERENCES stack, -- a stack whose one location is the lock
	holder_pid INTEGER NOT NULL,
	holder_tid INTEGER NOT NULL,
	holder_name TEXT,
	unread_bytes INTEGER NOT NULL,  -- queued towards the thread
	unsent_bytes INTEGER NOT NULL,  -- written by it, and not yet read
	sent_us INTEGER,
	received_us INTEGER,
	progress INTEGER NOT NULL,      -- changes when data moves
	PRIMARY KEY(thread, start_us, position)) WITHOUT ROWID;
