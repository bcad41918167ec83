pmp-db(5)

# NAME

pmp-db - the database of pmp, and its SQL views

# DESCRIPTION

*pmpd*(8) records into one SQLite file, which *pmp*(1) reads. Six views give
the same data to *sqlite3*(1) and to any program with SQLite 3.38 or later.

The views are stable: later versions may add columns, but no column goes or
changes its meaning. The tables under them are private and may change.

Open the file with *sqlite3 -readonly*. That is safe while *pmpd* writes, but do
not leave a transaction open. The log cannot shrink until it ends, so *pmpd* will
in time overwrite what it is reading, and its later results may be wrong. See
*WHEN THE DATABASE FAILS* in *pmpd*(8).

To copy a database that is being written, use *pmp export --format sqlite* and not
*cp*(1): the newest samples are in the _-wal_ file beside it.

# VIEWS

Times are UTC, as text that compares with SQLite's *datetime()*; the columns
that end in *\_us* have them as microseconds since 1970. What is unknown is NULL.
Tasks such as goroutines are only in *pmp_durations*: use *pmp dump --json*.

## pmp_samples

The time that one thread spent in one stack and state during one period. A
period is ten seconds or less, longer for old data, or one whole long sleep.

*since*, *until*, *since_us*, *until_us*
	The period.

*pid*, *process*, *tid*, *thread*
	The ids and names. *tid* is NULL for the sum of short threads or children.

*state*, *syscall*, *wchan*
	*running*, *sleeping*, *disk*, *stopped*, *traced* or *frozen*; and for a
	wait, its system call and kernel function.

*stack*
	A key into *pmp_stacks* and *pmp_frames*.

*samples*, *wall_seconds*, *cpu_seconds*
	Sum the seconds and not the samples, since rates can differ. They are what
	*--mode wall* and *--mode cpu* count. There is no column for *--mode
	active*, because *pmp* decides which waits are idle each time it is asked.

*queued*
	*throttled* or *crowded* if the state is *running* but the thread had no CPU,
	and otherwise NULL. Such rows have no CPU time.

*peer*, *peer_name*
	The other end of a wait on a file, or on a connection that the process made: its
	path or address, and the program or unit that is there. Past 32 of them in a
	minute, a process has only their folders and ports.

## pmp_stacks

Each stack. Two that differ only in their addresses have the same text.

*stack*
	Its key.

*function*
	The innermost function.

*folded*
	The functions from the outermost, joined by semicolons.

*cut*
	1 if frames are missing.

## pmp_frames

Each frame of each stack.

*stack*
	Its stack.

*depth*, *inline_depth*
	Both are 0 in the innermost frame. Functions that were inlined into each
	other share a *depth*, and *inline_depth* orders them.

*function*
	The symbol as it is in the binary, so C++ and Rust names are mangled: pipe
	the output through *c++filt*(1). Otherwise _module_*+0x*_start_, *[cut]* or
	*[lost]*.

*module*, *file*, *line*
	The path of the binary, and the place in the source.

*address*
	The ELF virtual address. In a caller it is inside the call instruction.

## pmp_threads

Each thread's newest capture.

*pid*, *process*, *tid*, *thread*, *state*, *syscall*, *wchan*, *stack*
	As in *pmp_samples*.

*captured*
	When it was taken. A sleeping thread is not captured again until it moves.

*exited*
	1 if the thread is known to be gone.

## pmp_coverage

When each process was being recorded. Outside these periods nothing is known.

*since*, *until*, *since_us*, *until_us*
	The period.

*host*, *pid*, *process*, *command*
	Where it ran, and what it was.

*rate_hz*
	Samples a second.

## pmp_durations

How long calls and waits took, as a histogram for each day. It counts only those
that a sample saw and that finished, so most that are shorter than a tick are
missing. See *pmp-stuck*(7).

*day*, *process*
	The date, and the name of the processes. Their ids are not kept.

*kind*
	*call* or *wait*.

*function*, *module*, *file*
	For a call, the function and where it is defined, or NULL if it has no name.
	For a wait, only the innermost function.

*stack*
	For a wait, a key into *pmp_stacks* and *pmp_frames*.

*under_seconds*, *count*
	One bar of the histogram: *count* of them each took at most *under_seconds*.

# EXAMPLES

The functions that used the most CPU themselves in the last hour:

```
SELECT function, round(sum(cpu_seconds), 2) AS seconds
FROM pmp_samples JOIN pmp_stacks USING (stack)
WHERE until > datetime('now', '-1 hour')
GROUP BY function ORDER BY seconds DESC LIMIT 10;
```

CPU time with callees, counting a recursive function once in each stack:

```
SELECT function, round(sum(seconds), 2) AS seconds
FROM (SELECT stack, sum(cpu_seconds) AS seconds FROM pmp_samples GROUP BY stack)
JOIN (SELECT DISTINCT stack, function FROM pmp_frames) USING (stack)
GROUP BY function ORDER BY seconds DESC LIMIT 10;
```

CPU time of each process by the minute, in local time:

```
SELECT strftime('%H:%M', since, 'localtime') AS minute, process,
    round(sum(cpu_seconds), 1) AS seconds
FROM pmp_samples WHERE cpu_seconds > 0
GROUP BY since_us / 60000000, process;
```

What threads waited in:

```
SELECT thread, syscall, round(sum(wall_seconds), 1) AS seconds
FROM pmp_samples WHERE state <> 'running'
GROUP BY thread, syscall ORDER BY seconds DESC;
```

The functions whose calls have taken longest:

```
SELECT process, function, max(under_seconds) AS seconds, sum(count) AS seen
FROM pmp_durations WHERE kind = 'call'
GROUP BY process, function ORDER BY seconds DESC LIMIT 10;
```

The classic poor man's profile of the threads that are left:

```
SELECT count(*) AS threads, folded
FROM pmp_threads JOIN pmp_stacks USING (stack)
WHERE NOT exited GROUP BY folded ORDER BY threads DESC;
```

# SECURITY

The views return names as the recorded program chose them, with any control
characters and bytes that are not UTF-8. *sqlite3 -json* escapes them for a
terminal.

A view is code, and is stored in the file. *pmp* never runs the views, triggers
or virtual tables of a file that it opens. Before you query a file from someone
else, pass it through *pmp export --format sqlite*, which copies only rows into
a new file with its own schema.

The database holds paths, network addresses, command lines, and the names of threads,
functions and variables. It never holds stack memory, registers or the environment.
Command lines are without their values, unless *pmpd* had *--whole-commands* or the
rows are from format 1. *pmp export* makes a copy without those values.

# FORMAT

*PRAGMA application_id* is 0x706d7064, and *PRAGMA user_version* is the format,
now 2. *pmp* reads a file of an older format without changing it. *pmpd* upgrades
one when it opens it, in a single transaction, but refuses while an older *pmpd*
is recording to it. Older versions cannot open the file afterwards.

# SEE ALSO

*pmp*(1), *pmpd*(8), *sqlite3*(1)
