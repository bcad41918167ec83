-- The stable interface for people who use SQL; pmp-db(5) describes it. Columns may be added, but
-- none changes its meaning. They are made again after each migration. pmp itself never runs a
-- view, because the file that holds it may come from anyone.

DROP VIEW IF EXISTS pmp_frames;
CREATE VIEW pmp_frames AS SELECT
	stack.id AS stack,
	coalesce(step.key, 0) AS depth,
	coalesce(inline_depth, 0) AS inline_depth,
	CASE
		WHEN step.key IS NULL THEN '[lost]'
		WHEN step.value = 0 THEN '[cut]'
		WHEN raw_name <> '' THEN raw_name
		WHEN module.path = '' THEN '[unknown]'
		-- rtrim leaves the folder, so this is the last part of the path.
		ELSE substr(module.path,
			1 + length(rtrim(module.path, replace(module.path, '/', '')))) ||
			CASE WHEN is_elf OR start THEN printf('+0x%x', coalesce(start, address)) ELSE '' END
	END AS function,
	nullif(module.path, '') AS module,
	symbol.file AS file,
	nullif(line, 0) AS line,
	CASE WHEN is_elf THEN address END AS address
FROM stack
LEFT JOIN json_each(stack.locations) AS step
LEFT JOIN location ON location.id = step.value
LEFT JOIN module ON module.id = location.module
LEFT JOIN symbol ON symbol.location = location.id
LEFT JOIN function ON function.id = symbol.function;

DROP VIEW IF EXISTS pmp_stacks;
CREATE VIEW pmp_stacks AS SELECT
	id AS stack,
	(SELECT function FROM pmp_frames AS frame
		WHERE frame.stack = whole.id AND depth = 0 AND inline_depth = 0) AS function,
	(SELECT group_concat(name, ';') FROM (
		SELECT replace(replace(function, ';', ':'), char(10), '\x0a') AS name
		FROM pmp_frames AS frame WHERE frame.stack = whole.id
		ORDER BY depth DESC, inline_depth DESC)) AS folded,
	cut
FROM stack AS whole;

DROP VIEW IF EXISTS pmp_samples;
CREATE VIEW pmp_samples AS SELECT
	strftime('%Y-%m-%d %H:%M:%f', since_us / 1e6, 'unixepoch') AS since,
	strftime('%Y-%m-%d %H:%M:%f', until_us / 1e6, 'unixepoch') AS until,
	since_us,
	until_us,
	nullif(process.pid, 0) AS pid,
	process.name AS process,
	nullif(tid, 0) AS tid,
	nullif(thread.name, '') AS thread,
	state.kind AS state,
	nullif(syscall, '') AS syscall,
	nullif(wchan, '') AS wchan,
	spent.stack AS stack,
	n AS samples,
	wall_us / 1e6 AS wall_seconds,
	cpu_us / 1e6 AS cpu_seconds,
	nullif(queued, '') AS queued,
	nullif(peer, '') AS peer,
	nullif(peer_name, '') AS peer_name
FROM (
	SELECT start_us AS since_us, start_us + length_us AS until_us, thread, stack, state,
		n, wall_us, cpu_us
	FROM bucket JOIN sample ON sample.bucket = bucket.id
	UNION ALL
	SELECT span.start_us, coalesce(end_us, alive_us), thread, stack, state,
		(coalesce(end_us, alive_us) - span.start_us) * rate_hz / 1e6,
		coalesce(end_us, alive_us) - span.start_us, 0
	FROM run JOIN span ON span.run = run.id
	WHERE coalesce(end_us, alive_us) > span.start_us) AS spent
JOIN thread ON thread.id = spent.thread
JOIN process ON process.id = thread.process
LEFT JOIN state ON state.id = spent.state
WHERE state.kind IS NOT 'task';

DROP VIEW IF EXISTS pmp_threads;
CREATE VIEW pmp_threads AS SELECT
	nullif(process.pid, 0) AS pid,
	process.name AS process,
	nullif(tid, 0) AS tid,
	nullif(thread.name, '') AS thread,
	state.kind AS state,
	nullif(syscall, '') AS syscall,
	nullif(wchan, '') AS wchan,
	latest.stack AS stack,
	strftime('%Y-%m-%d %H:%M:%f', at_us / 1e6, 'unixepoch') AS captured,
	coalesce(thread.exited_us, process.exited_us) IS NOT NULL AS exited
FROM latest
JOIN thread ON thread.id = latest.thread
JOIN process ON process.id = thread.process
LEFT JOIN state ON state.id = latest.state;

DROP VIEW IF EXISTS pmp_coverage;
CREATE VIEW pmp_coverage AS SELECT
	strftime('%Y-%m-%d %H:%M:%f', watch.start_us / 1e6, 'unixepoch') AS since,
	strftime('%Y-%m-%d %H:%M:%f', coalesce(end_us, alive_us) / 1e6, 'unixepoch') AS until,
	watch.start_us AS since_us,
	coalesce(end_us, alive_us) AS until_us,
	nullif(host, '') AS host,
	nullif(process.pid, 0) AS pid,
	process.name AS process,
	command,
	rate_hz
FROM watch
JOIN run ON run.id = watch.run
JOIN process ON process.id = watch.process;

DROP VIEW IF EXISTS pmp_durations;
CREATE VIEW pmp_durations AS SELECT
	date(day_us / 1000000, 'unixepoch') AS day,
	program AS process,
	iif(duration.stack, 'wait', 'call') AS kind,
	iif(duration.stack,
		(SELECT function FROM pmp_stacks WHERE pmp_stacks.stack = duration.stack),
		nullif(raw_name, '')) AS function,
	nullif(module.path, '') AS module,
	nullif(function.file, '') AS file,
	nullif(duration.stack, 0) AS stack,
	under_us / 1e6 AS under_seconds,
	sum(n) AS count
FROM duration
LEFT JOIN symbol ON symbol.location = duration.location AND inline_depth =
	(SELECT max(inline_depth) FROM symbol WHERE symbol.location = duration.location)
LEFT JOIN function ON function.id = symbol.function
LEFT JOIN module ON module.id = function.module
GROUP BY day_us, program, function.id, duration.stack, under_us;
