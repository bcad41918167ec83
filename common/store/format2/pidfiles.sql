-- The pidfile by which pmpd found a process, so that the same file still selects it after a restart.
CREATE TABLE pidfile(
	process INTEGER PRIMARY KEY REFERENCES process ON DELETE CASCADE,
	path TEXT NOT NULL);            -- absolute, and without symlinks
