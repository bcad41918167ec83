-- Which variables of a lasting call have changed, from its first look to its last. It has their
-- names, and nothing of their values. The call is the frame at `depth` of `stack`, and was last on
-- the thread `tid`.
--
-- `variables` is a JSON array with an array for each:
--   its name;
--   the lines of the inlined calls that it is in, outermost first, as in "12/40/", or "";
--     or "*" for a global of native code, whose name is its symbol;
--   when it last had another value, in microseconds after start_us, or null;
--   whether enough looks since then have shown it to keep its value;
--   when it last may have had another, by a reading that is in doubt, or null.
CREATE TABLE variable_fact(
	process INTEGER NOT NULL REFERENCES process,
	end_us INTEGER NOT NULL,
	key INTEGER NOT NULL,
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	start_us INTEGER NOT NULL,
	tid INTEGER NOT NULL,
	stack INTEGER NOT NULL REFERENCES stack,
	depth INTEGER NOT NULL,
	variables TEXT NOT NULL,
	PRIMARY KEY(process, end_us, key)) WITHOUT ROWID;
