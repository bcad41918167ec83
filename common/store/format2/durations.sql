-- A histogram of how long the calls took that finished in a bucket. pmpd counts a call before its
-- function has a name, so the row holds an address in that function. Readers add the rows up by the
-- function's name and file, which outlast a release.
CREATE TABLE duration(
	bucket INTEGER NOT NULL REFERENCES bucket ON DELETE CASCADE,
	process INTEGER NOT NULL REFERENCES process,
	location INTEGER NOT NULL REFERENCES location,
	under_us INTEGER NOT NULL,      -- the upper bound of this bar
	n INTEGER NOT NULL,
	total_us INTEGER NOT NULL,
	PRIMARY KEY(bucket, process, location, under_us)) WITHOUT ROWID;
