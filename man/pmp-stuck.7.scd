pmp-stuck(7)

# NAME

pmp-stuck - tell a hung thread from a slow or an idle one

# SYNOPSIS

*pmp stuck* [_TARGET_...] [_OPTION_...]

# DESCRIPTION

*pmp stuck* says which threads are hung, on which line, since when, and who they
are waiting for. It is safe to run on a production process. Run it before you
restart anything, and keep its output.

```
$ sudo pmp stuck 11652 --threshold 5s
WARNING: 1 blocked

waiting 7.6s     python3 11652, thread 11732 "auditor"
  waiting in clock_nanosleep (sleep) for at least 7.6s, since 01:15:19
  (observed)
  holds threading.Lock 0x7fc0fcf04700, wanted by 1 thread
  audit ledger.py:5
  behind it, blocked 7.3s: python3 11652 "MainThread"
    waiting in futex (Python lock) for 7.3s, since 01:15:19 (observed)
    waits for threading.Lock 0x7fc0fcf04700, held by thread 11732 "auditor"
    transfer ledger.py:7 < <module> ledger.py:11
  next: run `pmp dump 11652` to see why thread 11732 does not let go
```

Each paragraph is one problem. The cause comes first, even if it is healthy in itself,
like this thread that sleeps while it holds a lock. The threads that it holds up follow
under *behind it*. Each has a verdict and its age, the evidence, and the stack from the
line to look at outwards. The last line says what to do.

A thread is stuck when it has got nowhere for the _threshold_, 30 s by default.

If nothing is recording the _TARGET_, *pmp* records it, its children and the
processes that they wait for, for the threshold and 1.5 s more, or on a crowded
machine up to 15 s beyond that. Ctrl-C shows what
there is so far. It returns within about 2 s if it finds a deadlock, or if the kernel
shows that a wait is already older than the threshold or that no thread has run for that long.
An old wait alone does not end it while another thread may be stuck too: one that spins,
retries, or waits with a timeout for a lock whose holder is not known.

With *pmpd*(8) running, the answer is immediate, and is as of the newest sample.
If nothing is stuck now, it lists the _stalls_ of the last five minutes, or of the window
that you give. A stall is anything that got nowhere for 2 s or more. Stalls do not
change the exit status, and a window of over an hour shows only the longer ones.

# VERDICTS

A thread gets the first of these that applies.

## deadlock (critical)

Threads or processes wait for each other in a cycle, for locks, joins, children
or pipes. The report draws the cycle, with the line at which each one waits.
Or a thread waits for a lock that it holds itself.

*Next:* it will not recover. Keep the report, which has the lines to fix, and
restart the process.

## stopped (warning)

A signal, a debugger or a frozen cgroup has stopped the thread. The report says
which.

*Next:* run *kill -CONT* _PID_, detach the debugger, or thaw the container.

## blocked (warning)

The thread is waiting, and the fault is usually with what it waits for. It is one of
these:

- in a wait that should be short: for a lock, the disk, a connection, a reply, room in a
  pipe or socket, or anything inside a request;
- waiting for a future, a queue or a join that no thread is left to end;
- sleeping and retrying a system call that fails every time. The report names the call,
  its path or address, and the error;
- a worker of nginx whose every connection to an upstream is refused.

*Next*, by what the report names:

- Another process: run *pmp stuck* on that one.
- Another thread: its stack is in the same paragraph, or in *pmp dump* _PID_.
- A remote address: check that server, and the network.
- A file, in an uninterruptible wait: check the disk or file server, starting with
  *dmesg*(1). A restart may hang in the same place.
- A failing call: put that file or server right. The loop may then go on by itself.
- A lock whose owner has exited: restart the process.
- A wait that nobody is left to end: look in the log for a thread that died, and
  restart the process.
- An orphan that holds a pipe open: end the orphan.
- Tasks that are piling up: find what should wake them. Restart the process before
  it runs out of memory.

## spinning (critical)

The thread is in an endless loop. One call has not returned, the thread has not slept
or moved data, and its state keeps repeating. The report names the lines of the loop.

*Next:* it is unlikely to recover. Keep the report and restart the process. Then
check what should end that loop.

## long-call (warning)

One function call has been running for longer than the threshold, and its state keeps
changing. It may be slow rather than stuck. A recursion is named with its depth, and
as runaway if it is growing.

*Next:* compare its age with what the report says is usual. Run *pmp top* _PID_ to
see where its time goes.

## down (critical)

A _service_ has no process. A service is a section of *pmpd.conf*(5), or a name, *--unit*
or *--pidfile* on *pmpd*'s command line. With a _TARGET_, only its own service counts.

*Next:* start it. *pmp dump* _TARGET_ has its last stacks. If it need not run all the
time, give its section *optional = yes*.

## waiting, busy

The thread is healthy: it is waiting for work, or getting it done, or in a long poll
that is no longer than usual. *--all* lists such threads. Without it, a healthy _TARGET_
gets one line: what it is doing, or since when it has done no work.

*Next:* if the program is slow all the same, run *pmp top* _PID_ *--mode wall*.

## UNKNOWN

pmp has too little evidence to say OK, and the first line says why.

- The recording is shorter than the threshold: wait for as long as it says.
- The data is old, or *pmpd* cannot store it: run *pmp status*. A hang that was
  stored before then is still reported.
- A thread has run for the threshold with no sleep, no I/O and no stack: *pmp doctor*
  says how to get one.
- It is a core file or a single dump, and shows no hang by itself: read the threads that
  are listed. *pmp*(1) says what one instant can show.

## Observed or suspected

A finding is _observed_ when the kernel vouches for the whole threshold. It is
_suspected_ when only samples do: between the bursts of *pmpd sample*, across a gap,
or where perf events are refused. A suspected finding is at most a warning until
*--critical*, and its evidence says what would make it observed.

An age is never overstated. A loop is dated no earlier than the start of the recording.
An older wait is dated by when the kernel last ran the thread. The report says _at least_
where a wait may be older still: if it has a timeout or is a task's, if the kernel has no
_/proc/PID/sched_, or if *pmpd* may not run on that thread's CPU.

## If a finding is wrong

Drop it with *--ignore*. To correct it for good, write a rule that marks the wait as
idle, marks the function as background work, or gives the process its own
threshold. *pmp-rules*(5) has examples.

# OPTIONS

*pmp*(1) has the options that choose processes, threads and times.

*--threshold* _DURATION_
	How long counts as stuck. The default is 30s. A rule can set another for
	some processes; see *pmp-rules*(5).

*--critical* _DURATION_
	Any finding that old is critical.

*-a*, *--all*
	Show the healthy threads too, with what they wait for and for how long.

*--host-wide*
	Check every process that can be inspected; see *A whole host* below.

*--by* *unit*|*container*|*name*
	Begin with a table of the units, containers or names in which something is
	stuck or running. In JSON it is *rows*, and has the idle ones too.

*--ignore* _REGEX_
	Drop the findings whose process name, title, thread name or any function
	matches. It may be repeated. The threads behind such a finding are still
	reported, under it.

*--locals*
	After the findings, show the threads at their root as they are now, with the
	values of their variables. These may be secrets; see *pmp*(1).

*--since* _TIME_
	Also list the _episodes_: the hangs that have ended since then, with their start
	and end. They do not change the exit status.

*--at* _TIME_, *--until* _TIME_
	Answer as of that moment.

*--state* _FILE_
	Report an incident once, again if it turns critical, and when it has recovered;
	see *Incidents*. What was reported before does not count towards the exit status,
	so use this for mail and scripts, and not for a monitor that tracks the status.
	Missing data stays status 3, but *-q* prints that only once.

*-q*, *--quiet*
	Print nothing if the status is 0, or is 3 only because the recording has just
	begun. Episodes and recoveries are still printed.

*--max-age* _DURATION_
	If the newest sample is older, the status is 3. The default is 15m.

*--format* *text*|*json*|*prometheus*
	What to print. *--json* is short for *--format json*.

*-o*, *--output* _FILE_
	Write to a new file, and rename it to _FILE_.

# HOW PMP DECIDES

An idle worker, a stream of short jobs and one endless job can all show the same
stack in every sample. So pmp asks whether a _call_ has finished, and what a sleeping
thread is waiting for. *pmpd* stores the evidence and *pmp* applies the threshold, so
you can ask about any threshold later.

## Calls and loops

A hardware breakpoint on the instruction that made a call fires if the call is made
again. While this _call watch_ is silent, it is one and the same call. The kernel's
counters show whether the thread slept or moved data meanwhile. Some virtual machines
have no breakpoints that work. *pmp doctor* says so, and a loop is then only suspected.

To tell *spinning* from *long-call*, *pmpd* compares the registers and the stack each
time it catches the thread at one hot instruction. A few short stops add the vector
registers. Where it may not stop the thread, a spin is only suspected.

It also compares what compiled code stores in the heap or in globals. A loop that
changes those in every round is a *long-call*. One that changes them now and then is a
poller that gets work, and is *busy*.

A thread that only computes may be a worker with a backlog. It is *busy* if another
thread of the program keeps running, which could be feeding it, and either:

- its loop is interpreted; or
- its loop is all that the thread was started for, and makes calls that finish.

A loop is blamed on the deepest call that has not returned, not on the hottest
function. If the loop is in a function that was inlined there, it is blamed on that.
A wait is blamed on the innermost frame outside the language's runtime.

## Retries

*pmpd* reads the results of a loop's system calls with breakpoints, one call at a time.
That takes about five rounds of the loop, and up to 30 without CAP_PERFMON. A call has
the kernel's name for it, so on aarch64 *access*(2) is shown as *faccessat*.

Inside a request, a call that fails in every round is a finding. Elsewhere it is one
unless the loop looks like a periodic job, in one of these ways:

- It also writes a file or uses a connection. Logs do not count.
- It sleeps, and is all that its thread was started for.
- It is a health check: the call is *connect*(2), and the loop is in *main*. It may be in
  a function that *main* calls, if it logs each round and makes at most one a second.
- The error may be a normal answer, such as ENOENT, and the loop also reads, computes or
  runs commands. Logging is enough in *main*, or in a function that *main* calls.

A loop that sleeps and finds no input, as *tail -f* does, is healthy. A retry that never
sleeps is a *long-call*, or *spinning* if its state repeats.

## Variables

The evidence for a loop says which variables of its function change:
*i changes; j and limit never do*. If the loop's condition tests only the second
kind, that is why it does not end. *--locals* shows their values.

*pmpd* compares them in each sample at first, and later once a second. It stores their
names, and no values. A variable _never changes_ if it had one value in at least 8 looks,
no other value during the finding, and could be read in three quarters of the looks. So a
brief change can be missed, and a pointer that never changes may point to something
that does. A variable that is optimised out, or too large to compare, is not listed.

The fields of *this* or *self* count as variables, and so do the globals that the
loop uses. _docs/languages.md_ says what each language needs.

## Main loops and requests

A _main loop_ is the code around a wait for work that a thread has gone back to at
least three times. It is not meant to return. A _request_ is a call made from that
loop, and is meant to return. The exception is a _stream_: a call that keeps sending on a
connection from which it reads nothing. A long call that is not a request is a finding
only if the thread has no main loop, and has neither slept nor moved data. A prompt in a
terminal is no main loop.

An interpreter's calls cannot be watched. There, a request has ended when the thread
accepts a connection, or its main loop's wait brings more work.

Rules mark the locks, requests and background work of common libraries and servers
by name, so those need no history. See *pmp-rules*(5).

## Waits

A wait that a signal or a timeout interrupts, and that goes straight back, keeps its
age. Once it has lasted a quarter of a second, *pmpd* looks up its other end. *pmp*
follows that from thread to thread, and into any process that was recorded; see
*--children* and *--follow-waits* in *pmpd*(8).

*Mutexes, rwlocks, joins*
	The owner of a glibc mutex or stdio stream, an rwlock's writer, or the thread
	being joined. A lock in a global variable is named, as in *accounts+0x38*.

*File locks*
	The path, and the processes that hold a *flock*(2), POSIX or OFD lock on it.

*Children and pipes*
	The children, and the processes at the pipe's other end. A writer is not
	blocked while its output is being read, however slowly. Waiting for a child, reading
	from one that is silent, or joining a thread is no finding by itself.

	A shell whose pipeline has been still for the threshold is *blocked* if only
	orphans hold a pipe open. It also is if it is the _TARGET_, and nothing in the
	pipeline waits for outside input.

*Sockets*
	The peer's address, its process if it is local, and the queues. A thread has
	had *no reply* if its side made the connection and was the last to send. That
	goes for a poll too, if it watches at most 16 descriptors and no listener.

*PostgreSQL's locks*
	The session that seems to hold it, going by the titles of that database's
	sessions. It is _almost certainly_ the holder if it is the only one that is in a
	transaction and not waiting. Otherwise one that is idle in a transaction
	_probably_ is. A prepared transaction or a background worker cannot be seen.

*Uninterruptible waits*
	The file, and the kernel's stack if *pmpd* has CAP_SYS_ADMIN.

Without privilege, holders are found only among your own processes. Unix sockets in
another network namespace need CAP_SYS_ADMIN. Ids are those of *pmpd*'s PID namespace.

The report ends with any listening sockets on which connections are queued.

## What is usual

*pmpd* counts how long the calls and waits that it sees take to finish. A finding
then says:

```
dispatch_request() usually takes under 1s (75 calls seen); this one has run 11s
```

Nine in ten of the calls that were seen took less than that. It is an upper bound:
each time is rounded up by a tick at both ends, and most calls that are shorter than
a tick, 53 ms by default, are never seen.

A wait or a call that is long by design, such as a long poll, is no finding until it has
lasted 1.5 times its regular length. It has a regular length if:

- at least three, and at least one in five, ended after about that long; and
- at most one in eight took under a sixteenth of that. So the past hangs of a call
  that is usually quick do not count as normal.

This never applies to a spin, a retry, a lock, the disk or *connect*(2).

History is kept by the names of the process and the function, so it outlasts a restart
and a release. It expires with the rest of the database. A temporary recording uses the
history in the default database too. *pmpd sample* learns only what fits in a burst.
Tasks have only their waits timed, and an event loop's connections have no history.

## Waits that nobody will end

Some waits can be ended only by another thread. Such a wait is *blocked* if it has lasted
for the threshold, no thread has done any work in that time, and nobody is left to end it.
What that takes depends on what the wait is for, which rules say:

*A result*: a future, a pool's map, a full queue, or one that is being drained
	No thread is working on the job. Idle workers, heartbeats and listeners do not
	count as working on it. A server's main thread may rest on a future, and is no
	finding. A pool whose jobs all wait for futures is *blocked* whatever the other
	threads do.

*An end*: a join, a latch, a barrier, a WaitGroup
	No thread has a timer or can be woken from outside. A sleep that is much older
	than the wait does not count as a timer, but makes the finding suspected.

	The main thread's other waits are judged in this way too, unless it is resting in
	*main*, or taking jobs from a queue in a function that *main* calls.

*Work*, or anything else
	No thread at all has a timer or can be woken from outside.

A process that handles SIGHUP, SIGUSR1 or SIGUSR2 can be woken from outside. An asyncio
loop that watches none of the program's descriptors cannot.

These are not looked for in a process that has another finding, in past episodes, or
when the threads are filtered.

## Deadlocks

A cycle is _confirmed_ when none of its waits has a timeout, and two looks, about
0.6 s apart, show that none of its threads has woken. It is then reported whatever
the threshold. A cycle with a timeout, a pipe read or a socket in it has to last for
the threshold.

Some locks, such as Rust's and Go's, do not record their owner. pmp concludes that the
waiter holds such a lock itself if no other thread is in the program's code, or if only the
waiter is inside two methods of one type. That is suspected, unless no other thread can
ever wake.

A pipe or a file lock belongs to a whole process, and any of its threads could release it.
So crossed file locks are only suspected, unless every thread is in the cycle or behind it.

## Tasks

A _task_ is a stack with no thread of its own, such as a goroutine. Equal ones are
one finding, dated by the oldest. Healthy ones are neither listed nor counted.

- A task is *blocked* if it has not run for the threshold, and waits for a lock, a
  reply or room to send. A wait for another task, a channel or a condition counts
  only inside a request or if nobody will end it, and a *select* only if a rule says so.
- Tasks are *blocked* if they have been piling up in one wait for the threshold: 10
  or more have come, with no pause of 15 seconds, and few have left.
- An event loop's connections to one peer count as tasks, and are *blocked* if the
  oldest has been owed a reply for the threshold, or the peer's queue has only grown.
  Outside nginx it takes two, since one may carry logs.
- A cycle of tasks and threads is a *deadlock*, if the runtime says who is waited for.
- A task that is computing at every look, while it moves between threads, is a suspected
  *spinning* or *long-call*. Outside a request, it is a *long-call* only if those threads
  move no data.

## When the answer is OK

Every process must have been watched for the threshold, unless the kernel shows that
none of its threads has run for that long. A new worker counts as watched for as long as
its service has been. The other end of each long wait must have been looked up too,
which on a crowded host can take 20 seconds.

The time between regular bursts of *pmpd sample* counts as watched, and a gap does not.
The time before a gap counts again once *pmpd* has been back for as long as it was away.

## A whole host

With *--host-wide*, or on a recording of *pmpd --all*, a job that is stopped in a
terminal is no finding. Nor is a pipeline that ends in such a job, or in a pager; nor a loop
in a terminal that sleeps until a file appears, or the like. Give it as a _TARGET_
to have it judged like any other process. A thread that wants a lock that
it holds is *blocked* either way.

A kernel thread is *blocked* if it has been in one uninterruptible wait for the
threshold. Processes that wait on one device, mount or peer share a paragraph. The mount is
found from the text of a path, so a symbolic link that leads to another is not followed.

The first line names the programs that are stuck. It also counts the processes that could
not be inspected, which do not change the status. Use *sudo* to leave none out.

## Incidents

One root cause is one incident, while the threads that it holds up come and go. Findings
on a host belong to one incident if:

- they lead to the same thread, or wait on the same peer, mount, file or lock;
- none of those is known, and they are in the same function of one process or of its
  siblings; or
- one is a proxy's unanswered connections, and the other is the oldest request that is
  stuck in their server.

An incident has recovered when it has held up no thread, even briefly, for the threshold
or a minute, whichever is less, and 2 s more. If the holder of its lock is known, the incident
lasts for up to 15 minutes more while the holder does not move. It ends at once when both the
holder and one of its waiters have moved on.

## Exports and timeouts

In a database from *pmp export*, a hang that ended within the exported window is still
the answer, and sets the exit status.

A job that *pmpd watch --timeout* ended is at least a warning, and is shown as a tree of
processes. By default its threads count as stuck after half the timeout.

# WHAT CANNOT BE TOLD APART

## Loops and calls

- A slow call, an endless one whose state changes, and a healthy batch job that computes
  for longer than the threshold without I/O are all *long-call*.
- A busy-poller that has had no work for the threshold is *spinning*, like a spin on a flag
  that nobody will set. One that gets over 1,000 items a second, or counts its idle rounds in
  a register, is a *long-call*. Use *--ignore* or a rule.
- An endless loop of calls that finish is *busy* if another thread could be feeding it,
  like a worker with a backlog.
- A loop that sends on a socket less than a few times a second seems, for its first
  seconds, to move no data. Sockets do not show in the kernel's I/O counters, and
  *pmpd* tries the C library's socket calls one at a time.
- Without perf events, a call that lasts looks like one that is made again and again from
  the same place. A loop is then blamed on the function that it keeps calling, and a worker
  that has stopped sleeping is a suspected *long-call*.

## Retries

- A health check whose only server is down may be taken for a retry; see *Retries* above.
- Outside a request, a retry is missed if no system call fails, if the call fails in a child
  process, if an event loop or a goroutine's timer paces it, or if perf events are refused.

## Requests

- If *pmpd* arrived after a hang began, it knows a request only if a rule marks it. Otherwise
  it finds only what is a finding outside a request too, such as a spin or a wait for a lock.
- A main loop that never sleeps is taken for a request, if its caller polled during
  start-up. Mark it with *frame = background*; see *pmp-rules*(5).
- A request that streams looks stuck until *pmpd* has found the call that sends, which can take
  tens of samples. That matters only if a low rate and a short threshold come together.
- A call that serves one connection is a loop of its own once *pmpd* has seen it woken by
  its client. If that only happened between bursts, its wait is taken for a request's.
- In an interpreter, many equal requests in a row look like one long one, if perf events are
  refused or the work comes from a queue in memory. So may the first few that take over 6 s
  each, and any that take over 20 s, since *pmpd* tries one source of work at a time. The
  finding is then suspected.
- In an interpreter, a function that only waits for work seems to be the main loop until a
  sample has caught the thread elsewhere. Before that, only a rule can tell a request.

## Waits

- A long poll, or a worker that asks for its next job, looks like a client with no reply
  until three have been seen to end after about the same time. Use a rule.
- A request that has timed out every time since the recording began looks like a long poll.
- On a unix socket whose peer has read the request, a client with no reply looks idle: the
  kernel does not record who sent last. The peer is still named.
- Outside a request, a lost wake-up looks like an idle worker if some thread has a listener,
  or a timer that keeps going off.
- A wait on a queue that is shared between processes looks healthy.
- A cycle of several threads is not seen if its locks do not record their owner: Rust's and
  Go's locks, semaphores, the readers of an rwlock, and a database's locks. The threads are
  *blocked*, or on semaphores idle.
- A cycle of priority-inheritance mutexes shows as two *blocked* threads. The kernel refuses
  the last wait, and glibc then sleeps on nothing.

## Tasks

- A task that has lost its wake-up, on a channel, a queue or a condition, looks like one that
  waits for work, except as *Tasks* above says.
- A generator whose next value nobody wants is *blocked*, like any sender. A steady flood of
  new clients, each with a waiting task, counts as tasks piling up. Use a rule.
- In Node.js, a promise that is never settled is not found; _docs/languages.md_ says why. The
  answer says since when no work was done.

# OUTPUT

The first line is a monitoring plugin's. Unless it goes to a terminal or the
status is 3, performance data follows: *stuck*, *longest*, and a count for each
verdict. Any other *|* is then written as *\\x7c*.

*--json* prints an object, on status 3 too: *status*, *severity*, *reason*, *at*,
*threshold_seconds*, *watched_seconds*, *exited*, *uninspected* (null unless it is of
a whole host), and *findings*, one for each
thread, with these keys:

*pid*, *tid*, *name*, *process*, *unit*, *container*, *title*, *host*
	The thread.

*incident*, *group*
	Findings with one root cause share an *incident*, a number that holds only within
	this answer. Findings in the same functions share a *group*.

*task*
	Null for a thread. Otherwise *tid* is null, and this has *kind*, *count*, *id*,
	*name*, *state*, *carrier_tid* and *created_by* as in *pmp dump*, and
	*growth_per_minute* if they are piling up.

*site*, *peer*, *peer_name*
	Your line and what it does there, as in *pmp top --by site*. For a thread that is
	*blocked* on a socket or a file, also the other end.

*verdict*, *severity*, *certainty*, *evidence*, *next_step*
	What was found. *evidence* is a list of sentences for people, of which the
	last is the next step. *next_step* is null for a healthy thread.

*since*, *until*, *seconds*
	*until* is null unless the episode has ended.

*function*, *module*, *file*, *line*, *stack*, *truncated*
	The frame to look at, and the whole stack.

*usual*
	Null without history. Otherwise *function*, *kind* (*call* or *wait*), *count*
	and *under_seconds*.

*variables*
	For a loop, a list of *name* and *changes*, which is true or false. Otherwise,
	and in a fleet's findings, it is empty.

*wait*, *waits_for_pid*, *waits_for_tid*, *cause_pid*, *cause_tid*
	The rule that names the wait, whom it waits for, and who is at the end of
	that chain.

The object also has:

*rows*
	With *--by*: *unit*, *container* or *name*; the counts *stuck*, *running* and
	*threads*; and the *verdict*, *pid* and *function* that the table shows.

*targets*
	*name*, *up* and *since* for each of *pmpd*'s services.

*pools*
	*pid*, *process*, *address*, *queued_connections* and *busy_workers* for each
	listening socket on which connections are queued.

*stalls*, *recovered*
	*since*, *until*, *seconds* and *summary* for each. A stall also has *verdict*,
	*pid*, *function*, *file* and *line*.

*threads*, *tasks*
	With *--locals*, as in *pmp dump*.

*timeout_seconds*
	The *--timeout* after which *pmpd* ended the job, or null.

*--format prometheus* prints these gauges. On status 3 those about
threads and findings are left out.

*pmp_stuck_status*, *pmp_stuck_threshold_seconds*
	The exit status and the threshold.

*pmp_stuck_last_sample_timestamp_seconds*
	The newest observation, if there is one.

*pmp_stuck_recording_failure*{cause}
	1, and there only while *pmpd* cannot store what it samples.

*pmp_target_up*{target}
	1 or 0 for each of *pmpd*'s services, by the name of its section.

*pmp_stuck_threads*{verdict}
	How many threads are stuck. A group of tasks counts as one.

*pmp_stuck_finding_seconds*, *pmp_stuck_finding_threads*{pid, process, verdict, function}
	The age of the oldest of these threads, and their number. If they are *blocked*,
	there is also *site*, such as *buy shop.py:37 -> postgres*, and the address of
	any *peer*.

# EXIT STATUS

*0*
	Nothing is stuck.

*1*
	A warning, or a job that timed out.

*2*
	Something is critical, or a service is down.

*3*
	Wrong usage, no data, or too little evidence; see *UNKNOWN*.

# EXAMPLES

Mail each incident and its recovery, from cron:

```
* * * * *  pmpd sample --unit indexd && pmp stuck --threshold 3m -q --state ~/stuck.state
```

Feed node_exporter's textfile collector:

```
pmp stuck --format prometheus -o /var/lib/prometheus/node-exporter/pmp.prom
```

# SEE ALSO

*pmp*(1), *pmp-rules*(5), *pmpd*(8)
