-- What a thread was doing. Unknown parts are ''. Samples and spans are kept apart by state, so they
-- are split by the peer of a wait and by time in the run queue without a column of their own.
CREATE TABLE new_state(
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	kind TEXT NOT NULL,             -- running, sleeping, disk, stopped, traced or frozen
	syscall TEXT NOT NULL,
	wchan TEXT NOT NULL,
	object TEXT NOT NULL,           -- mutex, rwlock, thread, pipe, socket, file or terminal
	peer TEXT NOT NULL DEFAULT '',  -- the other end of the wait: an address or a path
	peer_name TEXT NOT NULL DEFAULT '', -- the program or unit that is there
	queued TEXT NOT NULL DEFAULT '', -- why a running thread had no CPU: crowded or throttled
	asked INTEGER NOT NULL DEFAULT 0, -- 1 if the peer has been sent something, and has not answered
	UNIQUE(kind, syscall, wchan, object, peer, peer_name, queued, asked));

INSERT INTO new_state(id, kind, syscall, wchan, object)
SELECT id, kind, syscall, wchan, object FROM state;
DROP TABLE state;
ALTER TABLE new_state RENAME TO state;
