-- A group of a runtime's tasks, such as goroutines, that are in the same wait at the same place.
-- common/task_group.h says what each column means. A row with end_us 0 holds for as long as the
-- process's watch lasts. It is kept, with an end, when a wait that may have been a hang is over.
--
-- The time that tasks spend waiting is in `sample`, in states of the kind 'task', under a thread
-- whose tid is 0.
CREATE TABLE task(
	process INTEGER NOT NULL REFERENCES process,
	end_us INTEGER NOT NULL,
	key INTEGER NOT NULL,
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	start_us INTEGER NOT NULL,      -- checked_us, if the age of the wait is not known
	observed_us INTEGER,
	checked_us INTEGER NOT NULL,
	noun TEXT NOT NULL,
	stack INTEGER NOT NULL REFERENCES stack,
	creator INTEGER REFERENCES stack,
	state INTEGER NOT NULL REFERENCES state,
	count INTEGER NOT NULL,
	oldest INTEGER NOT NULL,        -- the id that the runtime has for it
	progress INTEGER NOT NULL,
	name TEXT,
	carrier_tid INTEGER,
	timed INTEGER NOT NULL,
	object TEXT,
	asked_us INTEGER,
	awaited TEXT NOT NULL,          -- ids, in hex
	awaited_tid INTEGER,
	growth_start_us INTEGER,
	growth_last_us INTEGER,
	growth_first_count INTEGER NOT NULL,
	growth_rises INTEGER NOT NULL,
	call_depth INTEGER NOT NULL,
	tests INTEGER NOT NULL,
	matches INTEGER NOT NULL,
	quiet_us INTEGER,
	PRIMARY KEY(process, end_us, key)) WITHOUT ROWID;
