-- A row of `thread` is a kernel thread, unless it has a row here. Then it is a runtime's task, such
-- as a goroutine, or a group of equal ones: its tid is 0, and its start_ticks is any number that
-- tells it from the others in its process. So samples, spans and facts serve for tasks as they are.
-- A group's samples hold the time of all its members.
CREATE TABLE task(
	thread INTEGER PRIMARY KEY REFERENCES thread ON DELETE CASCADE,
	runtime TEXT NOT NULL,
	creator INTEGER REFERENCES stack, -- where it was created
	-- These two are as of its newest capture.
	carrier_tid INTEGER,            -- the kernel thread that was running it
	count INTEGER NOT NULL DEFAULT 1);
