pmp(1)

# NAME

pmp - show where a process spends its time, or is stuck

# SYNOPSIS

*pmp* _COMMAND_ [_TARGET_...] [_OPTION_...]++
*pmp* _COMMAND_ _DUMP_... [_OPTION_...]++
*pmp* *dump*|*stuck*|*report* _CORE_ [*--exe* _FILE_] [*--sysroot* _DIR_] [_OPTION_...]

# DESCRIPTION

*pmp* reports on the stacks that *pmpd*(8) records. It reads only the database,
so it answers the same after the process has gone, or on another machine.

*top*, *stuck*, *dump* and *report* need no set-up. If nothing is recording the
_TARGET_, and neither *--db* nor a time is given, *pmp* says so and runs *pmpd* on a
temporary database. Ctrl-C shows what there is so far. If the _TARGET_ cannot be
recorded now but was earlier, *pmp* says that, and shows the earlier recording.

If something is hung, start with *pmp stuck* _TARGET_. If it is slow, start with
*pmp top* _TARGET_. *COMMON OPTIONS* says how to choose processes and times.

# COMMANDS

## pmp top [_TARGET_...]

Shows where the time goes. It opens with what the processes mostly do, on which of
your lines, and what is unusual:

```
$ pmp top gunicorn --since 00:24:20 -n 3
2 gunicorn processes are mostly waiting for replies (100%), with 1.99 active
threads on average; all 2 workers busy, 1 connection queued on 127.0.0.1:57727.
100% of the time is waiting for postgres in buy shop.py:37.
Against the 48s before, waiting for postgres in buy shop.py:37 rose from 0.00 to
1.99 threads, and waiting for postgres in report shop.py:31 fell from 0.43 to
0.00.
shop.db, 00:24:20 to 00:24:30 (11s), 361 samples

  SELF      TIME   TOTAL      TIME    FUNCTION OR WAIT
100.0% ±1.1  22s  100.0% ±1.1  22s  * reply in buy shop.py:37 -> postgres
  0.0% ±1.1   0s  100.0% ±1.1  22s  * buy
* is your own code.
```

_All workers busy_ means that the threads that serve requests were all busy for nine
tenths of the time.

The last sentence compares the window with up to an hour that was recorded before it, also
across a restart. It tells of a change only if that exceeds the margin of error, a fifth of
the two amounts together, and 0.05 threads.

A row is either a function that runs, or a wait. A wait is shown at your own line that
made it, with the program that it waits for.

*SELF* is the time in which a function was the innermost frame, as a share of
all the time that counts in this mode, and in seconds. *TOTAL* is the time in
which it was anywhere in the stack; a recursive function counts once per stack.
An inlined function counts like any other. Times are summed over threads, so
they can exceed the window.

The figure after a share is its 95% margin in percentage points: the distance
to the farther end of the Wilson interval, on the effective number of samples.
With under 50 samples *top* says how long to record. If every thread was idle it
says so, and shows where they waited.

*--by* _WHAT_
	What a row is:

	- *place*: a function or a wait, as above. This is the default in text.
	- *function*, *line*, *module*: a wait counts in its innermost frame, such as the
	  C library's. *function* is the default in JSON.
	- *thread*, *process*, *host*.
	- *wait*: the kind of wait, the system call and the kernel function.
	- *stack*: the classic poor man's profile, of whole stacks with their counts.
	- *peer*: the other end of a wait. That is a file, or a program or unit with its
	  address.
	- *site*: your own line, past the runtime and libraries, whether it runs or waits.
	- *unit*, *container*, *name*: for a whole host. Those in which something is stuck
	  come first, in a table of their own, which in JSON is *stuck*. A process with no
	  unit goes by its name, and one in no container is *[host]*.

*--sort* *self*|*total*
	The order of the rows.

*-n*, *--rows* _ROWS_
	How many rows to show; 0 is all. The default is 20, or 10 stacks, and in
	JSON all.

*--for* _DURATION_
	How long to record if nothing else is. The default is 5s.

*--once*
	Print the table even on a terminal.

*--threshold* _DURATION_
	When the live screen calls a thread stuck, as for *stuck*. The default is
	30s, and 0 turns the banner off.

On a terminal, while *pmpd* is recording the _TARGET_, *top* is a live screen
that is refreshed every second. *--once*, *--json*, *--until*, *--at* or a pipe
prints the table instead. *--since* sets the length of its moving window.

A strip above the table covers the last hour, or back to the window. Its bars are
the active threads. Under them, *!* marks where something was stuck, *~* a shorter
stall, and a line the window that is shown.

*Up*, *Down*, *PgUp*, *PgDn*, *Home*, *End*
	Move; also *k* and *j*.

*Enter*, *Esc*
	Open a row, and go back. A function opens to its callers, callees and hot
	lines, a thread to its stack, and any other row to its heaviest stacks.

*t*, *!*
	Show the threads; show what is stuck. A banner appears while anything is.

*/*
	Show only the rows whose name contains what you type. *Esc* clears it.

*s*, *m*, *b*, *B*
	Change *--sort*, *--mode*, and *--by* forward or back.

*p*, *Space*
	Pause, or return to the present.

*Left*, *Right*, *<*, *>*
	Step through time by ten seconds, or by a whole window.

*e*, *E*
	Go back to the stall before, or on to the next.

*-*, *+*
	Shorten or lengthen the window.

*?*, *q*
	List the keys; quit.

## pmp stuck [_TARGET_...]

Finds the threads that are deadlocked, spinning, in a call that does not return,
blocked or stopped, and says why. It is a monitoring plugin. *pmp-stuck*(7) has
its options, verdicts, output and exit statuses.

## pmp dump [_TARGET_...]

Shows every thread's state, wait and newest stack, innermost frame first.
Threads with equal stacks are grouped, idle ones come last, and recursion is
folded. Processes that have exited are shown only if no others are left.

Tasks such as goroutines follow, in groups, with how long the oldest is known to
have waited and where they were created.

With *--at* or *--until* it shows the threads at that moment. One that was moving
then shows its commonest stack of the surrounding seconds.

## pmp calls [_FUNCTION_] [_TARGET_...]

Shows the call tree, from the outermost frames or from _FUNCTION_ down. A
function that calls only one other has it directly below. Recursion is folded:
calls that repeat one after another appear once, marked *(recursive)*.

_FUNCTION_ is a whole name, or else the end of a qualified one (*push* for
*Queue::push*), or else a _REGEX_. It is the first argument that is neither a
PID nor the name of a recorded process.

*--callers*
	Turn the tree round, to show who calls _FUNCTION_, or who calls the
	innermost frames.

*--min* _PERCENT_
	Leave out branches below this share of the tree. The default is 1.
	A tree ends after 2,000 levels, or with the level that takes it past 100,000
	branches, and a note says so.

## pmp source _FUNCTION_ [_TARGET_...]

Shows the source of _FUNCTION_, which is found as for *calls*. *SELF* is the
share of all time that was spent on a line itself, and *TOTAL* includes what the
line calls or inlines. If the file is missing, it shows the line numbers alone.

*--source-dir* _DIR_
	Look here first, for ever shorter endings of the recorded path. It may be
	repeated.

## pmp timeline [_TARGET_...]

Shows how many threads were active in each interval, on average, and your line that had
the most time. Time that was not sampled is shown as a gap, and never as a quiet spell.
*--at* shows the five minutes around a moment.

There is a column for each activity: running (*CPU*), throttled (*QUOTA*), crowded
(*CROWD*), stopped, and waiting for a reply, a lock, the disk or something else that should
be short. *--mode wall* adds idle threads. Where the columns do not fit, *ALL* is their sum,
and the letters in the bar tell them apart.

*+* marks a row in which all workers were busy, or connections were queued. *\** marks a
restart, which is listed below the table. A restart is a main process that takes the place
of another with the same pidfile, or else the same name and cgroup. A new worker is not one.
On a whole host it has to be a service's or a container's, and to have been up for longer
than it was down.

*--interval* _DURATION_
	The length of a row. The default is a round one that gives up to about 30 rows,
	and is at least 10s. For a short window you can give as little as 1s.

*--threshold* _DURATION_
	Rows in which a thread was stuck are marked *!*, and the episodes are listed
	below. This is how long one must last, as for *stuck*. The default is 30s,
	and 0 leaves them out.

## pmp diff [_OLD.db_ [_NEW.db_]] [_TARGET_...]

Says how the load has changed from a baseline, and which functions and waits take
more or less time, beyond the margin of error. Amounts are threads on average, or
total times if both sides are of processes that have ended.

The table compares shares. Rows are matched by name and by the end of the file's path, so
the two sides may be different builds and processes, and a wait whose line has moved stays
one row. The unnamed functions of a module that was rebuilt are one row. If the baseline does
not have a PID that you give, it uses that process's name.

*CHANGE* is in percentage points. It is marked as *noise* unless it exceeds the
two sides' margins added together.

*--baseline* _DURATION_|_TIME_|_FILE_
	The same window that much earlier; a window of the same length from that
	time; or another database, in which the window is the one given, or else
	its own last five minutes. Give it twice for a time in another database.
	The default window is shortened to _DURATION_ if that is less. _OLD.db_ and
	_NEW.db_ are short for *--baseline* and *--db*.

*--by*, *--sort*, *-n*
	As for *top*. *--sort total* compares total shares instead of self.

## pmp flame [_TARGET_...] -o _FILE_

Draws a flame graph. A frame's width is its total time, and its colour is the
state in which most of that time was spent.

The HTML page is one file that uses no network, with callers above callees.
Point at a frame, or tap it, for its hot lines and their source. Click it, or tap
it again, to zoom. Drag over the timeline to select a range; times are in the zone
that *pmp* ran in. *Inverted* starts from the innermost functions. The view is in
the page's address, so it can be shared, and Back undoes a step.

The search looks in function and file names, ignoring case, and shows the share of
the stacks that match. If the text is not found as it is, and has *^*, *$*, *|*, a backslash
or *.\**, it is tried as a regular expression.

The keys are */* to search, *i* to invert, and the arrows and *Enter* to zoom.
*Esc* clears the search, then the zoom, the range and the thread. *Tab* reaches
the timeline, where the arrows choose a time and with *Shift* a range.

The SVG is a still picture with tooltips and no script, with callers below.

*-o*, *--output* _FILE_
	The default is standard output. See *OUTPUT FILES*.

*--format* *html*|*svg*
	The default is *svg* if _FILE_ ends in _.svg_, and otherwise *html*.
	A picture holds about 50,000 frames. Beyond that it leaves out those below
	0.1%, and then the deepest rows, which it says. A page holds them all.

*--baseline* _DURATION_|_TIME_|_FILE_
	As for *diff*. Red frames take more time than in the baseline, and blue ones
	less. Grey ones differ by no more than the margins or 5%. Time is compared per
	second recorded, or in total if both sides are of processes that have ended.
	The page can also colour by either, or by share.

	A frame's width is the mean of its two shares, so code that has vanished is
	drawn too. The page can also show either side's widths. A range on the timeline
	does not apply to the baseline.

*--source-dir* _DIR_
	As for *source*. The page has the text of lines with 0.05% or more of the
	time, from files that are named like source or begin with "#!".

	A file outside _DIR_ is read only if the process ran on this machine since it
	booted, was allowed to read the file, and started after the file last changed.
	So another tool's dump or another host's database gets source only from _DIR_.

*--no-source*
	Put no source in the page.

## pmp report [_TARGET_...] -o _FILE_

Writes one HTML file about an incident, to attach to a ticket. It uses no network,
and holds:

- the opening sentences and the first rows of *top*;
- the findings of *stuck*, also those that ended in the window, with up to 12
  chains of waits drawn;
- the timeline and the flame graph, which show idle time if there is no other;
- the hot lines of your five heaviest functions;
- every thread and task, at the end of the window, or in the middle of the longest
  episode if all have ended.

If nothing is recording the _TARGET_, it records as *stuck* does, and for at least
5s. A core file or another tool's dump has no timeline. The exit status does not
depend on the findings. The page never has the values of variables, but it does have
lines of source.

It takes *--threshold* as *stuck* does, and *-o*, *--source-dir* and *--no-source* as
*flame* does.

## pmp export [_TARGET_...]

Writes the window in another tool's format. The times are those of *top* with
the same options.

*--format* _FORMAT_
	One of those below. The default goes by the name of _FILE_ (_.pprof_,
	_.pb.gz_, _.json_, _.csv_, _.db_, _.sqlite_), and is otherwise *folded*.

*-o*, *--output* _FILE_
	The default is standard output. The file is no more readable than the
	database. See *OUTPUT FILES*.

*--count* *auto*|*us*|*samples*
	What *folded* counts. Microseconds give the shares of *top* exactly; samples
	are rounded. *auto* is samples if they all weigh the same, as after most
	imports, and otherwise microseconds.

*folded*
	A line for each stack, from the outermost function, for *flamegraph.pl* and
	most other viewers.

*pprof*
	For *go tool pprof*, with lines and inlined functions. The values are
	samples and nanoseconds, and the labels are *process*, *pid*, *thread*,
	*tid* and *activity*.

*speedscope*
	A profile for each thread. The order of its samples is not that of time.

*csv*
	A row for each thread, stack and wait, heaviest first: *pid*, *process*,
	*tid*, *thread*, *activity*, *wait*, the innermost *function*, *module*,
	*file* and *line*, *samples*, *seconds* in this mode, *wall_seconds*,
	*cpu_seconds*, and the folded *stack*.

*sqlite*
	A consistent copy in one file, to attach to a ticket. It holds the chosen
	processes, threads and stacks in every mode, and its default window is the
	one that was exported. Of other processes it holds only the state of those
	that the chosen ones wait for, which *stuck* needs. It includes command
	lines. The copy is built in memory.

## pmp import [_FILE_...] --db _NEW_

Makes a database from what other tools printed. It reads standard input if
_FILE_ is *-* or absent. It says how many lines of each file it read and
skipped. If it finds no stack at all, or _NEW_ exists, it writes nothing and
fails. The default window of the result is all of it.

[[ *Format*
:< *From*
|  *gdb*
:  *bt* and *thread apply all bt*, also *full*; pstack and gstack
|  *eu-stack*
:  eu-stack
|  *jstack*
:  jstack, SIGQUIT, *jcmd Thread.print*, *Thread.dump_to_file* as text or JSON
|  *py-spy*
:  *py-spy dump*
|  *faulthandler*
:  Python's faulthandler
|  *go*
:  SIGQUIT, a panic, _/debug/pprof/goroutine?debug=2_
|  *ruby*
:  "No live threads left", sigdump, *pumactl thread-backtraces*, Sidekiq's TTIN
|  *perf*
:  *perf script*; of several events, the first, on every kind of core
|  *pt-pmp*
:  pt-pmp's summary
|  *folded*
:  folded stacks

A file may hold many dumps, and other text around them. A JVM's summary of a deadlock is
enough by itself. The file may be:

- in gzip, or have CRLF or colours;
- quoted with ">" and wrapped by a mail program;
- a log from the journal, syslog, Docker, Compose or Kubernetes, or from a logger that
  writes a time and a level, or has the dump as one string. Each process in it is read
  separately.

Text is UTF-8 unless a byte order mark says otherwise. A file is refused if it has a NUL
byte, a line of over 16 MiB, over 50 million lines, or over 2 GiB of text. A stack is cut at
100,000 frames, and a name at 64 KiB. Folded stacks and pt-pmp's need *--format* if they
are under 1% of the lines.

A log's timestamp, or a line with a date as from *date*(1) or jstack, gives the time of the
dumps after it. Dumps with no date end when the file was last written.

Most tools do not say whether a thread was running. One whose innermost function is a known
wait counts as waiting, and any other as using a CPU. Folded stacks and perf's samples all
count as running. Threads from *Thread.dump_to_file* and ThreadMXBean have Java's numbers in
place of the kernel's.

*--format* _FORMAT_
	Read only this format. The default is *auto*.

*--interval* _DURATION_
	The time that one dump or count stands for. The default is 1s, 10ms for
	folded stacks, and for perf its sampling period.

*--full-names*
	Keep the parameters and template arguments of native functions. They are
	otherwise dropped for good.

## pmp push --to _URL_

Sends the samples, sleeps, stacks, names and findings that are new since the last
push to ClickHouse's HTTP interface, and creates its tables on first use. It
prints nothing when it works, and is safe to repeat or to kill. It takes *--db*
and *--credentials*.

*--to* _URL_
	May be repeated. The first that answers is used, and missing tables are
	created on all.

*--cluster* _NAME_
	Make new tables distributed over this cluster.

*--label* _KEY_=_VALUE_
	Tag the data. May be repeated.

*--host* _NAME_
	Use this name instead of the one that was recorded. Under a new name, the
	whole database is pushed again.

## pmp status [_TARGET_...]

Shows the database and its size, the running recorders, and the processes that
are and were recorded. Its window is the whole database unless one is given. The
figures are sums over each run of *pmpd* that recorded one of those processes:

*Samples*
	How many were taken, how many are *[lost]* or *[cut]*, and how many ticks
	came late.

*Routes*
	How the stacks were obtained: kept, for a sleeper that had not run; read
	while it slept; by perf; or by ptrace, the only one that stops a thread.

*Failing*, *Dropped*
	Why *pmpd* cannot store samples now, as on a full disk, and how many it could
	not store. That includes up to a minute of them that it still holds, and will
	store if the cause is removed. These lines appear only after a failure.

*Stopped*
	For how long ptrace held threads.

*pmpd CPU*
	What recording cost.

*-a*, *--all*
	List every process, and not only the 20 most recent.

## pmp doctor [_TARGET_...]

Says what this user can do on this host, and how to fix each lack. It has *pmpd*
try ptrace, perf events, call watches and kernel stacks on processes of its own,
and checks Yama, other users' processes and the database. With a _TARGET_ it also
records half a second into a temporary database, and shows which of the modules
met there lack symbols.

A check is *ok*, *limited* (recording works, but gives less or costs more) or
*failed*. The exit status is 1 if any failed.

# COMMON OPTIONS

## Which processes

_TARGET_ is a PID, or a name, which means every process of that name. With no
_TARGET_, a report covers every recorded process.

Every target includes its descendants, so a master means its workers too, in every
command. The exception is *--from*: the fleet does not know whose child a process is.

*--no-children*
	Only the very processes that the targets name.

*-p*, *--pid* _PID_
	The same as a bare PID.

*--pidfile* _FILE_
	The process whose PID is in _FILE_ now, and those that *pmpd* recorded
	through the same file before a restart. The file may be gone.

*--unit* _UNIT_
	The processes of a systemd unit.

*--cgroup* _PATH_
	The processes in a cgroup.

*--container* _ID_|_NAME_
	The processes in a container. See *pmpd*(8) for the runtimes and their names.

*--host-wide*
	Every process on this host, from *pmpd watch --all* if that is running, and
	otherwise from a recording made for the purpose. In a report on a whole host,
	*top* begins with what is stuck and names the program of each row, and a job in a
	terminal counts as idle while it is stopped or its pipe is full.

*--match* _REGEX_
	Processes whose command line matches. Every _REGEX_ is a POSIX extended
	one, and matches anywhere unless it is anchored. A recording has command
	lines without their values, but the pattern that *pmpd* was given still
	finds its processes. See *COMMAND LINES* in *pmpd*(8).

*--whole-commands*
	Keep the values in command lines, which may be secrets. Without it they are
	dropped from all that *pmp* prints, exports or pushes, even if the database
	has them.

*--db* _FILE_
	The database. The default is *$PMP_DB*, or else whichever of the two under
	*FILES* is readable and has the newer data on the _TARGET_.

## Which hosts

*--from* _URL_
	Ask the ClickHouse that *pmp push* fills, instead of a database. Every
	report but *status* takes it. _docs/fleet.md_ says where answers differ.
	The JSON of *stuck* then also has *silent_hosts*, each a *host* and its last
	sample, *at*.

*--host* _NAME_, *--label* _KEY_=_VALUE_
	Only any of these hosts, and only what was pushed with all of these labels.
	Both may be repeated.

*--credentials* _FILE_
	Its first line is _USER_:_PASSWORD_. Comments and quotes are as in
	*pmpd.conf*(5): quote a password that has a space at an end, or before *#*
	or *;*.

## Which time

The default window is the five minutes up to the newest sample. A report names
the database and the part of the window that was recorded, and says if that has gaps.

*--since* _TIME_, *--until* _TIME_
	The start and the end of the window. *--since* alone runs to the newest
	sample, and *--until* alone covers five minutes.

*--at* _TIME_
	The ten seconds that contain _TIME_.

A _TIME_ is *10m* (ago), *now*, *03:00*, *3pm*, *yesterday 03:00*, *20250131*,
ISO 8601 such as *2025-01-31T03:00:00Z*, or *@*_epoch_. Any other bare number is
refused: write *60s*. A _TIME_ is local unless it names a zone, and a time of day
more than an hour ahead means yesterday's. A _DURATION_ is *500ms*, *30s*,
*5 min*, *1h30m* or *2d*; there a bare number is seconds.

Samples are stored as sums over ten seconds. The sums cover one second in the first minute
of *pmpd watch*, and longer periods as they age. A window that cuts through a sum gets its
part in proportion.

## Which samples

*--mode* *active*|*cpu*|*wall*
	Which time counts. *cpu* is CPU time, and *wall* is every thread's elapsed time.
	*active*, the default, is *wall* less idle waits (see *pmp-rules*(5)). It keeps
	running, locks, disk, waits for a reply, and every wait inside a request, a job
	or a query.

	A thread that is ready to run and has no CPU is not *running*. It is
	*throttled* if a CPU quota is holding up its cgroup or one above it, and
	otherwise *crowded*. If that is under a tenth of its running time, it counts as
	running.

	Tasks such as goroutines count in *active* while they wait for a reply or in a
	request, and so do an event loop's connections. Their other waits count only
	with *wall*, in *top --by stack* and *flame*. Add *--thread goroutines* to see
	only the goroutines' waits.

*--thread* _REGEX_, *--tid* _TID_
	Only threads whose name matches, or only this one.

*--focus* _REGEX_
	Only stacks with a function whose name matches. Shares are then shares of
	what is left.

*--rules* _FILE_
	More rules, from a file or from a folder of _\*.ini_ files. It may be
	repeated.

## Output

*--full-names*
	Keep parameters, template arguments and suffixes such as *.isra.0*. Without
	it, overloads and instances of a template count as one function.

*--json*
	Print one JSON object. See *JSON*.

*-h*, *--help*
	Show a command's options, with examples. *pmp --version* shows the version.

*\** marks your own code: a named function that is not in a runtime, a package or a
system library (see *pmp-rules*(5)).

Tables fit the terminal, or *$COLUMNS*: they drop columns of detail first, and then
shorten names. In a pipe they drop details to fit 80 columns, but keep names and command
lines whole. JSON has everything.

A function with no symbol is shown as _module_*+0x*_start_, in *top* with its
nearest named caller after "<"; *pmpd symbolize* can name it later. *[lost]* is a
sample whose stack could not be captured, and *[cut]* stands where frames are
missing. Control characters and bytes that are not UTF-8 are shown as *\\x*_NN_.

# OTHER TOOLS' DUMPS

Every report but *status* takes files in the formats of *import* in place of a
database, and *-* for standard input: *pmp stuck jstack1.txt jstack2.txt*. An argument
is taken for such a file, and not for a process name, if the file exists and:

- its name ends in _.txt_, _.log_, _.out_, _.json_, _.dump_, _.tdump_, _.eml_ or _.folded_;
- it is given as a path, and is not a program, a core or a database; or
- it contains a dump.

Use *--match* for a process with such a name. Reports on one dump count threads, and in
JSON each thread is one second. Goroutines count as threads.

From one dump, *stuck* reports only these, and otherwise has status 3:

- a cycle of Java's locks. A *ReentrantLock*'s holder is known only from
  *jstack -l* or the JVM's own summary of a deadlock.
- a cycle of mutexes in gdb, given glibc's debug symbols, if the session goes on
  to print each mutex or its *\_\_owner*.
- a goroutine that has waited for minutes, unless it waits for work.
- a deadlock that Go or Ruby declared.

From several dumps of a process it also reports, as suspected, a thread that is
in the same wait or runs in the same function for the threshold, or in all the
dumps if they span less. Waits for work do not count, nor does a Java thread
that has used CPU between two waits.

# CORE FILES

*dump*, *stuck* and *report* take a core file in place of a _TARGET_: the kernel's,
*gcore*'s, or one that systemd-coredump has compressed with zstd, xz or lz4. That
is unpacked into a nameless file in *$TMPDIR* or _/var/tmp_. Write _./NAME_ if a
process has the same name. _core.NAME_ always means a file; use *--match* for a
process of such a name.

A core is one instant. *stuck* reports a cycle of mutexes, rwlocks and joins as
*deadlock*, and the threads behind it as *blocked*. Otherwise it says UNKNOWN.
A core has no thread names, only 80 bytes of the command line, and nothing about
files, sockets or other processes. Names from perf maps and jitdump files are
not used.

The program and its libraries are looked for where they were, and beside the core. A file
is used only if it has the build-id that is in the core. If none does, *pmp* says so, and
stacks end there.

A file with no build-id must have the same first page, and be no newer than the core, so
copy it with *cp -p*. An older build that differs only after that page is accepted by mistake.

A core that was cut short gets a warning and shows what is left, or an error if its list of
threads is lost.

*--exe* _FILE_
	The program. It is an error if this is another build.

*--sysroot* _DIR_
	Look first for _DIR/usr/lib/libx.so_ and then _DIR/libx.so_, and for debug
	files in _DIR/usr/lib/debug_. For a core from a container or another host,
	give its root or a folder with copies of the files.

# VARIABLES

*--locals*
	With *dump* or *stuck*, show each frame's arguments and local variables. The
	values may be secrets. They are shown only with this option, and are never
	stored, exported or pushed. So *pmp* looks at the process itself, even if it is
	being recorded, and needs the right to. A core file will do too.

```
  * find_free               pool.c:8
        pool = 0x5650734fc2a0 -> {size = 64, used = 64, mode = STRICT}
        owner = 0x56503d6f2004 "orders"
        tries = 1
```

This works for Python, and for C, C++, Rust, Go and Julia with full debug
information. It stops no thread that would not be stopped without it.

A value is *<optimised out>* if the compiler has not kept it. It is *<unavailable>*
if it exists but cannot be read: it is in a vector register, as an optimised float
often is, or in a register of a sleeping thread, which only a core file shows.

Strings are cut at 120 bytes, containers at 8 items and structs at about 240
characters. Values are shown for a thread's innermost 128 frames, for 32 frames of the
oldest task in a group, and for the innermost call of a folded recursion. Those of the C
library and of a language's native runtime are only in JSON.

Registers and the stack are of one instant, but what they point to is read a moment later.

# UNTRUSTED NAMES

A recorded program chooses the names of its threads, functions and files, and
they stay plain text in every output. In flame graphs and exports, as on a
terminal, control characters and bytes that are not UTF-8 become *\\x*_NN_, and
markup is escaped. Folded stacks have no escapes, so a semicolon in a name
becomes a colon, and a space before a number that ends the stack becomes an
underscore. In CSV, text that begins with *=*, *+*, *-* or *@* gets an apostrophe
before it. Only the database and its SQL views keep names as they were: see
*pmp-db*(5).

# JSON

Stacks are innermost first, *address* is the ELF virtual address in hex, times
are ISO 8601 in UTC, and unknown values are null. Keys and the values of
enumerations may be added.

Every report
	*version* (1), *window* {*since*, *until*}, *coverage_percent*

A frame
	*function*, *module*, *file*, *line*, *address*, *inlined*, and
	*raw_function*: the symbol before it was shortened. With *--locals* it has
	*locals*, a list of *name*, *argument*, *optimised_out* and *value*, which is text or null.

*top*
	*mode*, *by*, *samples*, *seconds*, *lost_percent* (the time with no stack),
	*activity_seconds* (for each activity, *throttled* and *crowded* included),
	*notes*, and *rows* of *function*,
	*module*, *file*, *line*, *samples*, *self_percent*, *self_seconds*,
	*self_margin*, *total_percent*, *total_seconds*, *total_margin*,
	*raw_function*, and *named_caller* for a function with no symbol.

	With *--by*, a row adds:

	- thread: *pid*, *tid*, *name*, *host*
	- process: *pid*, *name*, *command*, *host*
	- wait: *activity*, *wait*, *syscall*, *wchan*
	- stack: *stack*, *truncated*
	- host, unit, container, name or place: a key of that name
	- peer or site: *activity*, *site*, *peer* (an address or path), *peer_name*

	By unit, container or name, *stuck* has rows like those of *pmp stuck --by*.

	*waits* lists the heaviest waits: *site*, *peer*, *peer_name*, *seconds*, *percent*.
	*pool* is null, or has *busy_workers*, *queued_connections* and *address*.

*dump*
	*at*, and *threads* of *pid*, *tid*, *name*, *process*, *host*, *at*, *state*,
	*activity*, *wait*, *syscall*, *wchan*, *asleep_seconds*, *truncated*,
	*stack*. *state* is the kernel's: *running*, *sleeping*, *disk*, *stopped*,
	*traced* or *frozen*. *activity* is what the rules make of it: *running*,
	*reply*, *lock*, *disk*, *other*, *stopped* or *idle*; *wait* names the rule.

	*tasks* has a group in each entry: *kind* (such as *goroutine*), *count*, *pid*,
	*process*, *at*, *state* (the runtime's word), *activity*, *wait*, *truncated*,
	*stack*, *created_by* (a stack), and the oldest's *id*, *name*, *seconds*, *peer* and
	*carrier_tid*.

*calls*
	As *top*, with *direction*, and *rows* in the order of the text: *depth*,
	*function*, *module*, *file*, *recursive*, *total_percent*, *total_margin*,
	*total_seconds*, *self_percent*, *self_seconds*.

*source*
	As *top*, with *rows* for the sampled lines: *function*, *module*, *file*, *line*,
	*text*, *self_percent*, *self_margin*, *self_seconds*, *total_percent*,
	*total_margin*, *total_seconds*.

*timeline*
	As *top*, with *interval_seconds*, and *rows* of *since*, *until*,
	*coverage_percent*, *threads* (an average for each activity), *function*,
	*function_percent*, *site*, *peer*, *peer_name*, *pool*. A gap is one row, with a coverage of 0 and nulls.
	*episodes* holds findings like those of *stuck*. Each of *restarts* has *at*,
	*process*, *pid*, *previous_pid* and *down_seconds*.

*diff*
	As *top*, with *sort*, the same keys again under *baseline*, and *rows* of
	*name*, *function*, *file*, *module*, *change_percent*, *margin*, *noise*,
	*before_percent*, *before_seconds*, *after_percent*, *after_seconds*. Each of
	*changed_waits* has *site*, *peer*, *peer_name*, *before_threads* and *after_threads*.

*import*
	*files* of *file*, *format*, *dumps*, *samples*, *read_lines*,
	*skipped_lines*.

*status*
	*database*, *database_bytes*, *recorders* of *pid*, *capture*, *rate_hz*,
	*since*; *processes* of *pid*, *name*, *state*, *since*, *until*,
	*seconds*, *command*, *host*; *samples*, *routes* {*kept*, *asleep*,
	*perf*, *ptrace*}, *lost*, *cut*, *dropped*, *failure*, *ticks*, *late_ticks*, *stopped_seconds*,
	*longest_stop_seconds*, *pmpd_cpu_seconds*, *pmpd_cpu_percent*.

*doctor*
	*checks* of *name*, *status*, *detail*, *fix*.

# EXIT STATUS

0 for success, 1 for failure, 2 for wrong usage. *pmp-stuck*(7) has those of *pmp stuck*.
A window in which nothing was sampled is a success, with a coverage of 0. A _TARGET_ that
was never recorded is a failure.

# OUTPUT FILES

*-o* replaces its file in one step. It refuses a core file, a database, a
database's _-wal_, _-shm_, _-journal_ or _-lock_ file, and a link to any of these.
Only an export to sqlite may replace an earlier one.

Any other symlink is replaced, not followed. As root, *pmp* does not go through
another user's symlink to a folder, or wait on their pipe.

# ENVIRONMENT

*PMP_DB*
	The same as *--db*, which overrides it. Until the file exists, *top*, *stuck*,
	*dump* and *report* record a running _TARGET_ by themselves.

*PMP_FLEET_CREDENTIALS*, *PMP_FLEET_USER*, *PMP_FLEET_PASSWORD*
	The file for *--credentials*, or else the login itself.

*PMP_FLEET_CA*
	A file of certificate authorities to trust instead of the system's.

*NO_COLOR*
	If it is not empty, there are no colours. There are none in a pipe either.

*COLUMNS*
	The width to fit, in a pipe too. See *Output* under *COMMON OPTIONS*.

*TMPDIR*
	Where temporary recordings go.

# FILES

_/var/lib/pmp/pmp.db_
	Where root records.

_$XDG_STATE_HOME/pmp/pmp.db_
	Where other users record; by default under _~/.local/state_.

_/etc/pmp/rules.d/\*.ini_
	Your own rules; see *pmp-rules*(5).

# SEE ALSO

*pmpd*(8), *pmp-db*(5), *pmp-stuck*(7), *pmp-rules*(5)
