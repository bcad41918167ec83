-- What has been true of a thread, for `pmp stuck` to judge. common/facts.h says what each column
-- means. The rows with one thread and end_us are a set, which held together. The set with end_us 0
-- holds for as long as the thread's watch lasts. When a fact that lasted 2 s stops holding, the
-- whole set is kept.
CREATE TABLE call_fact(
	thread INTEGER NOT NULL REFERENCES thread,
	end_us INTEGER NOT NULL,
	position INTEGER NOT NULL,      -- innermost first
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	start_us INTEGER NOT NULL,
	observed_us INTEGER,
	stack INTEGER NOT NULL REFERENCES stack,
	depth INTEGER NOT NULL,
	frames INTEGER NOT NULL,
	first_frames INTEGER NOT NULL,
	PRIMARY KEY(thread, end_us, position)) WITHOUT ROWID;

CREATE TABLE wait_fact(
	thread INTEGER NOT NULL REFERENCES thread,
	end_us INTEGER NOT NULL,
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	start_us INTEGER NOT NULL,
	observed_us INTEGER,
	stack INTEGER NOT NULL REFERENCES stack,
	state INTEGER NOT NULL REFERENCES state,
	wakes INTEGER NOT NULL,
	met_us INTEGER,
	wakers INTEGER NOT NULL DEFAULT 0,
	PRIMARY KEY(thread, end_us)) WITHOUT ROWID;

-- With the quiet and repeat facts, which hold only of a thread that is awake.
CREATE TABLE awake_fact(
	thread INTEGER NOT NULL REFERENCES thread,
	end_us INTEGER NOT NULL,
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	start_us INTEGER NOT NULL,
	observed_us INTEGER,
	cpu_us INTEGER NOT NULL,
	voluntary_switches INTEGER NOT NULL,
	quiet_start_us INTEGER,
	repeat_start_us INTEGER,
	repeat_tests INTEGER NOT NULL,
	repeat_matches INTEGER NOT NULL,
	repeat_complete INTEGER NOT NULL,
	no_io_us INTEGER,
	PRIMARY KEY(thread, end_us)) WITHOUT ROWID;

CREATE TABLE home_fact(
	thread INTEGER NOT NULL REFERENCES thread,
	end_us INTEGER NOT NULL,
	position INTEGER NOT NULL,
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	start_us INTEGER NOT NULL,
	last_us INTEGER NOT NULL,
	stack INTEGER NOT NULL REFERENCES stack,
	state INTEGER NOT NULL REFERENCES state,
	loop_depth INTEGER NOT NULL,
	kept_depth INTEGER NOT NULL,
	sleeps INTEGER NOT NULL,
	slept_us INTEGER NOT NULL,
	found_work INTEGER NOT NULL,
	PRIMARY KEY(thread, end_us, position)) WITHOUT ROWID;

CREATE TABLE retry_fact(
	thread INTEGER NOT NULL REFERENCES thread,
	end_us INTEGER NOT NULL,
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	start_us INTEGER NOT NULL,
	observed_us INTEGER,
	last_us INTEGER NOT NULL,
	every_us INTEGER NOT NULL,
	work INTEGER NOT NULL,
	kind INTEGER NOT NULL,
	syscall TEXT NOT NULL,
	error TEXT NOT NULL,
	subject TEXT NOT NULL,          -- a path or an address
	PRIMARY KEY(thread, end_us)) WITHOUT ROWID;

CREATE TABLE stream_fact(
	thread INTEGER NOT NULL REFERENCES thread,
	end_us INTEGER NOT NULL,
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	start_us INTEGER NOT NULL,
	last_us INTEGER NOT NULL,
	PRIMARY KEY(thread, end_us)) WITHOUT ROWID;

-- How late the pmpd of a run may have been in noticing things.
CREATE TABLE latency(
	run INTEGER PRIMARY KEY REFERENCES run ON DELETE CASCADE,
	repeat_us INTEGER NOT NULL,
	recheck_parts INTEGER NOT NULL);

INSERT INTO call_fact
SELECT thread, ended_us, position, run, start_us, observed_us, stack, depth, count, hits
FROM evidence WHERE kind = 'call';

INSERT OR IGNORE INTO wait_fact
SELECT thread, ended_us, run, start_us, observed_us, stack, state, count, start_us, 0
FROM evidence WHERE kind = 'wait';

-- Format 1 did not tell a complete repeat from one without stops, and judged both as complete.
INSERT OR IGNORE INTO awake_fact
SELECT a.thread, a.ended_us, a.run, a.start_us, a.observed_us, a.time_us, a.count + a.hits,
	q.start_us, r.start_us, ifnull(r.count, 0), ifnull(r.hits, 0), r.start_us IS NOT NULL,
	q.start_us
FROM evidence a
LEFT JOIN evidence q ON q.thread = a.thread AND q.ended_us = a.ended_us AND q.kind = 'quiet'
LEFT JOIN evidence r ON r.thread = a.thread AND r.ended_us = a.ended_us AND r.kind = 'repeat'
WHERE a.kind = 'awake';

INSERT INTO home_fact
SELECT thread, ended_us, position, run, start_us, ifnull(visit_us, start_us), stack, state, depth,
	kept_depth, count, time_us, hits
FROM evidence WHERE kind = 'home';

INSERT INTO latency SELECT id, 1500000, 8 FROM run;

DROP TABLE evidence;
