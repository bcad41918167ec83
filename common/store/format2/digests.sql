-- The sample rows of all the buckets that begin in one hour, added up, so that a report on days need
-- not read each of them. It is only a shortcut. A reader takes it if `bucket` and `covered_us` still
-- describe that hour, and then those buckets keep its threads, stacks and states from the sweep.
CREATE TABLE digest(
	bucket INTEGER NOT NULL REFERENCES bucket ON DELETE CASCADE, -- the one with the highest id
	covered_us INTEGER NOT NULL,    -- their lengths added up, each at least 1
	thread INTEGER NOT NULL,
	stack INTEGER NOT NULL,
	state INTEGER NOT NULL,
	n INTEGER NOT NULL,
	wall_us INTEGER NOT NULL,
	cpu_us INTEGER NOT NULL,
	PRIMARY KEY(bucket, covered_us, thread, stack, state)) WITHOUT ROWID;
