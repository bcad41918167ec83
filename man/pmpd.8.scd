pmpd(8)

# NAME

pmpd - record the stacks of running processes

# SYNOPSIS

*pmpd watch* [_OPTION_...] _TARGET_...++
*pmpd watch* [_OPTION_...] *--all* [*--exclude* _WHAT_]...++
*pmpd watch* [_OPTION_...] *--* _COMMAND_ [_ARG_...]++
*pmpd watch* [_OPTION_...] *--config* _FILE_++
*pmpd sample* [_OPTION_...] _TARGET_...++
*pmpd stop* [_TARGET_...]++
*pmpd prune* [*--keep* _DURATION_] [*--max-size* _SIZE_]++
*pmpd symbolize* [*--debug-dir* _DIR_] [*--debuginfod*]++
*pmpd core* _CORE_ *--db* _FILE_ [*--exe* _FILE_] [*--sysroot* _DIR_]++
*pmpd probe* [_TARGET_...]

# DESCRIPTION

*pmpd* samples the stack of every thread of its targets, names the frames, and
stores them in a database for *pmp*(1) to report on. Samples can be read within
two seconds. It never wakes a sleeping thread and never writes to a target's
memory. Stack contents, registers and the environment are not stored.

# VERBS

*watch*
	Record until *--for* runs out or a signal arrives. If all targets were given
	as PIDs, it also ends when they have exited. On a terminal it shows one
	status line.

*sample*
	Record one silent burst, of 2 seconds unless *--for* says otherwise. A
	process that another *pmpd* is recording is passed over. For cron.

*stop*
	End each *pmpd* that records one of the targets to this database, or all of
	them if there is no target, and wait until they have stored everything. They
	are found by the locks they hold. A _COMMAND_ keeps running.

*prune*
	Merge and delete old history now. *watch* and *sample* do this by themselves.

*symbolize*
	Name stored addresses again, with debug files that were not at hand when they
	were recorded.

*core*
	Record a core file as one snapshot, in a new database. *pmp dump* _CORE_ and
	*pmp stuck* _CORE_ run it; see *pmp*(1) for the options. The database has
	the stacks and none of the core's data, so it can be shared in its place.

*probe*
	Try what this host allows. *pmp doctor* runs it and explains the result; its
	own output is not a stable interface.

# TARGETS

A bare number is a PID, and any other word is a name. Targets may be repeated and
mixed. All but a PID keep matching, so *watch* waits for a service that is not
running and picks it up again after a restart. A process stays a target until it exits.

A new process is noticed within 0.2 s, and a new pidfile within 1 to 5 s. An old process
that comes to match is noticed within 15 s, or on a large host within a minute for each
thousand processes.

*-p*, *--pid* _PID_
	That process, and never a later one that gets the same id.

*--name* _NAME_
	Every process with this name as *ps*(1) shows it, or whose executable has
	this file name or path. It may be longer than the 15 characters that the
	kernel keeps.

*--pidfile* _FILE_
	The process whose id is on the first line. A file that is more than 10
	seconds older than that process is stale, and selects nothing.

*--unit* _UNIT_
	Every process of a systemd unit. *.service* may be left out.

*--cgroup* _PATH_
	Every process in or below a cgroup, version 1 or 2. _PATH_ is as in
	_/proc/PID/cgroup_, or the folder under _/sys/fs/cgroup_.

*--container* _ID_|_NAME_
	Every process in a container of Docker, Podman, containerd or CRI-O. An _ID_
	may be cut to 4 digits. Under Kubernetes the name is _POD_*/*_CONTAINER_, and
	either half will do. The id comes from the cgroup and the name from the
	runtime's files; its socket is never used.

*--match* _REGEX_
	Every process whose command line matches this extended regular expression,
	except the ancestors of *pmpd* and other *pmp* or *pmpd* commands that have
	a *--match*.

*--all*
	Every process on the host. One that cannot be inspected is counted and passed
	over. A new one is recorded once it is 0.25 s old, or 2 s while many are
	starting; see *SHORT THREADS AND PROCESSES*. A kernel thread is recorded only
	while it is in a long uninterruptible wait.

	A process is sampled less often, down to once in 10 s, if it would cost more
	than a quarter of *--max-cpu*, or if reading it blocks.

	The symbols of a program that only waits for events or a timer are not
	loaded until it runs, *pmp* is asked about it, or the recording ends. With
	*--no-idle-names* they are not loaded at the end either.

*--exclude* _WHAT_
	Never record these, whatever selects them. _WHAT_ is a name, a PID, a unit
	with its type as in *cron.service*, or one of *unit=*, *cgroup=*,
	*container=* and *match=* with a value. It may be repeated. Descendants that
	do not match are still recorded.

*--children*, *--no-children*
	By default a target includes its descendants, present and future. Forks are
	polled for every 0.2 s until there has been one, and then every 15 to 50 ms.
	A child that lives less than that may be missed, as may one whose parent exits
	at once.

*--follow-waits*
	Also the processes that a recorded thread is found waiting for: a child, the
	holder of a lock or of a pipe's other end, or a local server that owes a
	reply. Each is recorded until it exits. It goes at most 16 processes deep, and
	into 64 at a time, and says so when it stops there. It never follows a wait
	into PID 1 or an ancestor of *pmpd*. With *--for*, as in any *sample*,
	recording goes on for up to 5 seconds more while a wait's other end is being
	looked for.

A process that cannot be inspected is a warning, unless no target is left.

# RUNNING A COMMAND

With *--* _COMMAND_, *pmpd* starts the command, records it and all its
descendants, orphans included, and exits as it does. Signals that are sent to
*pmpd* are passed on. If recording ends first, *pmpd* waits for the command.
If it cannot record at all, it warns and still runs the command.

*--timeout* _DURATION_
	After this long, store the last stacks of the whole process tree, send it
	SIGTERM, and 2 seconds later SIGKILL. Then exit 124. Standard error gets the
	report of *pmp stuck*, in a screenful: the verdict, and the tree of processes
	with each one's line and what it waits for. For that, *pmp* must be beside *pmpd*
	or on *$PATH*. If a process cannot be ended, as under *sudo*, *pmpd* names it.

# OPTIONS

A _DURATION_ is written like 500ms, 30s, 1h30m or 2d; a bare number is seconds. In
a _SIZE_, K, M, G, T and KiB to TiB are powers of 1024, and KB to TB powers of
1000.

*-r*, *--rate* _HZ_
	Samples a second for each thread, from 0.001 to 10000. The default is 19. The
	intervals are jittered.

*--for* _DURATION_
	Stop recording after this long. 0 takes a single snapshot.

*--max-cpu* _PERCENT_
	Lower the rate, to no less than 0.5 Hz, while *pmpd* uses more than this
	share of one core. Samples are weighted by time, so shares and seconds stay
	right. The default is 2%, 1% on a whole host, and no limit (0) if any rate is given.

*--capture* auto|ptrace|no-stop
	How a running thread is captured; see *CAPTURE*. *auto* stops only a thread
	that does nothing but compute, and only for what perf cannot give. *no-stop*
	never stops one. *ptrace* stops running threads for each sample, which can make a
	large write return a short count and, on aarch64, a wait fail with *EINTR*.

*--whole-commands*
	Store command lines whole, with any secrets in them. See *COMMAND LINES*.

*--locals*
	When *watch* or *core* ends, print the values of each thread's variables on
	standard output, and nowhere else. They may be secrets. *pmp --locals* reads
	this output, which is lines of JSON and is not a stable interface.

*--no-titles*
	Store no command lines at all. *pmp --match* then sees only process names.

*--detach*
	Go into the background once recording has begun. Later warnings go to syslog,
	or to standard error if that is a file.

*-c*, *--config* _FILE_
	Read targets and settings from _FILE_; see *pmpd.conf*(5). Options on the
	command line win. *stop*, *prune* and *symbolize* read only its settings.

*--check*
	Check the configuration, and exit.

*--db* _FILE_
	The database. See *FILES*.

*--keep* _DURATION_, *--max-size* _SIZE_
	How much history to keep: 14d and 1G by default. Both need a unit, and minutes
	are *min*: *6m* is refused, since it might mean months. See *RETENTION*.

*--debug-dir* _DIR_
	Also look for debug files here. May be repeated.

*--debuginfod*
	Fetch debug files from the servers in *DEBUGINFOD_URLS*. Without it, *pmpd*
	never uses the network.

*-q*, *--quiet*
	Print only warnings and errors.

*-h*, *--help*, *--version*
	Show help, for *pmpd* or for a verb, or the version.

# CAPTURE

A sleeping thread is read from _/proc_ and never woken. A running thread is sampled
with perf events, which do not stop it. An interpreter's frames are read from
memory. Among dozens of idle processes, or hundreds of idle threads, one that wakes
after a long sleep may be noticed up to half a second late, or up to 5 seconds while
*--max-cpu* lowers the rate. Its CPU time still counts.

Time that has no stack is reported as *[lost]*, with the command that would get
it. There are two causes, and *pmp doctor* says which applies:

- With *kernel.perf_event_paranoid* at 2, an ordinary user cannot sample a thread
  while it is in the kernel.
- perf is refused, as in most containers, or its timers are unsafe on this kernel.
  Then only a thread that does nothing but compute is stopped to be sampled. Other
  threads keep their CPU time, their sleeping stacks and their interpreter's frames.

## When a thread is stopped

A stop cuts short a large *write*, *send* or *read* that is under way. So a thread is
stopped only after a stretch of pure computing, with no sleep, no I/O and no work in the
kernel. In CPU time, that stretch must have lasted both:

- 1 s, or 20 ms if the thread has hardly ever done anything else; and
- four times as long as its longest earlier stretch, up to a minute.

A thread that has written more than 4 KB at once is never stopped for its stack.
The few stops that confirm a spin follow the same rules, but allow calls that
neither sleep nor move data, and a large write that was 10 s of CPU time ago.
For them, a stretch that an earlier burst saw counts too, if the kernel's counters show
that it went on.

A stop also makes *epoll_wait*, *semop*, *sigtimedwait* and a socket with a timeout
fail with *EINTR*. On x86-64 *pmpd* restarts the call. On aarch64 it cannot, so there
a sleep in one of these, or on any socket, counts as a large write.

One risk remains without perf. If a thread that has only ever computed begins its
first large transfer within some 50 microseconds of a stop, that call is cut
short: one chance in a thousand at 19 Hz. *--capture no-stop* rules it out.

A stop lasts some tens of microseconds and copies at most 1 MB. It is made at
real-time priority if that is allowed, and not at all while *pmpd* is short of
CPU. It has no hard limit: it lasts longer if *pmpd* loses the CPU in the middle,
or if the stack cannot be read just then. After one of over 5 ms, *pmpd* makes
none for 20 times as long. *pmp status* shows the longest.

If *pmpd* is killed during a stop, the kernel lets the thread go. If it is sent
SIGSTOP, it continues by itself within 5 ms.

## Deep stacks, and reads that block

perf copies 64 KB of one stack. The rest is read from memory before and after the
sample, and the stack is *[cut]* where the two readings differ.

If reading a process blocks, as on a dead file server, that process has a gap until
the read returns. The others are delayed by half a second. If a FUSE server hangs
while *pmpd* has a binary of its open, *pmpd* still finishes the recording, in up to
45 s, but the kernel does not report its exit until that server answers or dies.

# SHORT THREADS AND PROCESSES

CPU time adds up to the kernel's, however briefly threads and children live. The time of
those that come and go between samples is recorded with the process that started them. It
appears under threads that have no id, named after each command, or *[short threads]* and
*[short processes]*. Time with no stack appears as a function of the same name.

A new child is recorded as a process of its own at once if children are few. After
16 in quick succession it must first be 0.25 s old, and after 16 more, 2 s.

While short threads and children use over 2% of a core, *pmpd* gets their stacks from perf
events that they inherit. It does so for up to 8 processes at once, and closes the events
5 s after the need ends. The limits are:

- Without perf the time has no stack, nor has an ordinary user's time in the kernel. An
  interpreter's short threads keep their lines either way.
- Short processes have only native frames, from 15 KB of stack. Their waits are not seen,
  not even those for a CPU.
- The events add about 4 µs for each CPU of the host to starting a thread or a process. If
  that is over a tenth of what each one uses, they are open for only a second or two in 30,
  and most of the time has no stack.

The kernel does not add up the time of children whose parent ignores SIGCHLD or
has exited. If they end before they are recorded, it is missing here too. A child
that *pmpd* may not inspect counts when it ends, for at most 10 s on each CPU.

# RETENTION

History has a resolution of 10 seconds for two days. After that it is merged into
periods of 10 minutes, and after four days into hours, with the same totals.
Each hour is also added up once it is over, so that reports on days are quick.
History older than *--keep* is deleted, with the stacks and names that only it
used. While recording, history may outlast *--keep* by up to 1%.

*--max-size* covers the database and its log. Near it, detail older than an hour
is merged early, and then the oldest history is deleted. If one second's new
stacks would take over 3% of it, the rest keep only their innermost frame, and
the reports say so. The empty tables take about 200K, so a cap under 1M may keep no
more than the last few seconds.

The database remembers the limits that it was last recorded with. A *pmpd* that is
given none uses those if they are higher than the defaults, so a quick *pmpd
watch* does not delete what a service was told to keep. The limits given to
*prune* apply once.

# WHEN THE DATABASE FAILS

If the disk is full or another program has locked the database, *pmpd* warns once
and holds up to a minute of samples in memory. Beyond that it drops them.
Meanwhile *pmp status* gives the cause and the number, and *pmp stuck* says
UNKNOWN. It recovers by itself.

A reader cannot stop the recording. If its open transaction makes the log reach its share
of *--max-size*, *pmpd* waits for 15 seconds. Then it warns, and overwrites the data that
the reader is using. *pmp* notices that and fails. Other SQLite clients
do not, so do not trust a transaction that was open at the warning; run long
queries on a copy from *pmp export*.

If the database is moved, deleted or emptied, *pmpd* says so and starts a new one
at the same path. A file that was moved keeps its samples. A copy of the main file alone
lacks up to 10 seconds, and that is what *mv*(1) between file systems and logrotate's
*copytruncate* make. Emptying the _-wal_ file loses as much.

A file that is corrupt, in a newer format or not a pmp database is reported and left as
it is. After SIGKILL the database is whole and lacks at most 2 seconds;
after a power failure it is whole, but may lack more.

Several *pmpd* may share a database, but only one at a time records a process.

# LIMITS

[[ Limit
:[ Value
:[ Past it
|[ Processes
:  10,000
:  a warning; the rest are left out
|  Threads in a process
:  100,000
:  a warning; the rest are left out
|  Frames in a stack
:  8,192
:  frames are left out, and the stack says so
|  Function or file name
:  32 KiB; 2 KiB from a JIT; 1,024 characters in Python
:  it ends in *...[cut]*, and *pmp top* says so
|  Command line
:  64 KiB
:  the same; *--match* sees only what is kept

*pmpd* raises its limit on open files to the hard limit.

# COMMAND LINES

A command line is stored without anything that may be a value:

```
mysql -uroot -pSECRET shop           mysql -u*** -p***
python3 app.py serve --token=SECRET  python3 app.py serve --token=***
java -Dkey=SECRET -jar shop.jar      java -Dkey=*** -jar shop.jar
sh -c 'backup SECRET'                sh -c ***
```

What stays is the program; the script, module, jar or main class; the names of
options; the sub-command, if the program or the word is a well-known one; and
the titles of PostgreSQL, nginx, php-fpm, sshd, gunicorn, puma, unicorn, Sidekiq,
uWSGI and Redis. Those titles include user names, database names and addresses.
Paths of programs and names of threads are stored as they are. So is the path or
address in a system call that a loop keeps failing.

*--match* selects running processes by their whole line. If the stored line would
no longer match, it gets a tag such as *[match:1a2b]*, by which the same pattern
finds it in *pmp*. Any other pattern sees only what is stored.

# SIGNALS

*SIGINT*, *SIGTERM*, *SIGQUIT*
	Store and name everything, and exit 0.

*SIGHUP*
	With *--config*, reload the file, and keep the old configuration if the new
	one is bad. Otherwise as SIGTERM, unless under *nohup*(1).

# EXIT STATUS

0 on success; 1 on failure, which includes a target that never ran and a *stop*
that finds no recorder; 2 for wrong usage.

With a _COMMAND_: its status, or 128 plus the signal that ended it; 124 after
*--timeout*; 126 if it cannot be run; 127 if it is not found.

# ENVIRONMENT

*PMP_DB*
	The database, if neither *--db* nor the configuration names one.

*NOTIFY_SOCKET*, *WATCHDOG_USEC*
	Set by systemd. *pmpd* reports readiness, reloads and health there.

# FILES

_/var/lib/pmp/pmp.db_
	Root's default database. It is created with mode 0640 and the group *pmp*,
	whose members can query it.

_$XDG_STATE_HOME/pmp/pmp.db_
	The default for other users, under _~/.local/state_ if the variable is unset.
	This and any other database is created with mode 0600.

_DATABASE_-wal, _DATABASE_-shm, _DATABASE_-lock
	Its log and locks. Only those who may write the database can open the last.
	Once no *pmpd* or reader has it open, the main file alone is a complete copy.

The database, the configuration and pidfiles must be regular files. On the way to
them, root follows only symlinks that belong to root.

# EXAMPLES

Record a server and its workers in the background, look, and stop:

```
pmpd watch --pidfile /run/nginx.pid --detach
pmp top
pmpd stop
```

Record the whole host, but for one program:

```
pmpd watch --all --exclude vault --detach
```

Have the log of a CI job say where it hung:

```
pmpd watch --timeout 20m -- make check
```

A burst every minute, from a crontab:

```
* * * * * pmpd sample postgres
```

# SEE ALSO

*pmp*(1), *pmpd.conf*(5)
