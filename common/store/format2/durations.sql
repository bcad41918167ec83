-- How long calls and waits took, as a histogram for each day. Only those that a sample saw, and
-- that were seen to finish, are counted. A row belongs to a program and not to a process, so that
-- workers share it and a restart carries it on.
--
-- pmpd counts a call before its function has a name, so the row holds an address in that function.
-- Readers add the rows up by name, which outlasts a release.
CREATE TABLE duration(
	day_us INTEGER NOT NULL,        -- midnight UTC
	program TEXT NOT NULL,          -- the name of the process
	location INTEGER NOT NULL REFERENCES location, -- of a call, or 0
	stack INTEGER NOT NULL REFERENCES stack,       -- of a wait, or 0
	under_us INTEGER NOT NULL,      -- none of them can have taken longer
	n INTEGER NOT NULL,
	total_us INTEGER NOT NULL,      -- each from the sample that first saw it to the first without it
	last_us INTEGER NOT NULL,       -- when the row was last added to: it expires by that
	PRIMARY KEY(day_us, program, location, stack, under_us)) WITHOUT ROWID;
