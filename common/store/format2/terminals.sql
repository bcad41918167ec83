-- The processes that had a controlling terminal when pmpd met them.
CREATE TABLE terminal(
	process INTEGER PRIMARY KEY REFERENCES process ON DELETE CASCADE);
