-- Whether a configured target had a process, from this time in the run on.
CREATE TABLE target(
	run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
	name TEXT NOT NULL,             -- its section, or the unit or pidfile on the command line
	at_us INTEGER NOT NULL,
	pid INTEGER,                    -- one of its processes; NULL if it is down
	PRIMARY KEY(run, name, at_us)) WITHOUT ROWID;
