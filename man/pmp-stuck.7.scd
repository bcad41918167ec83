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
$ sudo pmp stuck 4121
WARNING: 1 blocked

blocked 31s      orders 4121, thread 4130 "worker"
  waiting in recvfrom for 31s, since 03:02:11 (observed)
  has had no reply from 10.0.0.7:5432; last sent 31s ago
  fetch_stock stock.c:88 < handle_order orders.c:40 < serve main.c:71
  next: check the peer at 10.0.0.7:5432, and give this call a timeout
```

Each paragraph is one problem. It gives the verdict and its age, the evidence, the
stack from the line to look at outwards, and what to do next. The cause comes first,
and the threads that it holds up follow under *behind it*. The cause may look
healthy, such as a thread that sleeps while it holds a lock.

A thread is stuck when it has got nowhere for the _threshold_, 30 s by default.
If nothing is recording the _TARGET_, *pmp* records it, its children and the
processes that they wait for, for the threshold and 1.5 s more. It returns within
about 2 s if it finds a deadlock, or a wait that the kernel shows to be older than
the threshold, or that no thread has run for that long. Ctrl-C shows what there is so far.

With *pmpd*(8) running, the answer is immediate, and is as of its newest sample.
If nothing is stuck now, it lists the _stalls_ of the window, by default the last five
minutes: whatever got nowhere for 2 s or more, even under the threshold. They do not
change the status. A window of more than an hour shows only the longer ones.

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

The thread is waiting, and the fault is usually with what it waits for. It is doing
one of these:

- A wait that should be short: for a lock, the disk, a connection, a reply, room in a
  pipe or socket, or anything inside a request.
- A wait for a future, a queue or a join that no thread is left to end.
- Sleeping and retrying a system call that fails every time:
  *openat("/var/cache/x.lock") has failed with EEXIST 10 times a second for 4m*.
- A worker of nginx whose every connection to an upstream is refused.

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

One of *pmpd*'s services has no process: a section of *pmpd.conf*(5), or a name, *--unit* or
*--pidfile* on its command line. With a _TARGET_, only its own service counts.

*Next:* start it. *pmp dump* _TARGET_ has its last stacks. If it need not run all the
time, give its section *optional = yes*.

## waiting, busy

The thread is healthy: it is waiting for work, or getting it done, or in a long poll
that is no longer than usual. These are shown with *--all*.
When nothing is found in a _TARGET_ that you named, a line says what it
is doing, or since when it has done no work at all.

*Next:* if the program is slow all the same, run *pmp top* _PID_ *--mode wall*.

## UNKNOWN

pmp has too little evidence to say OK, and the first line says why.

- The recording is shorter than the threshold: wait for as long as it says.
- The data is old, or *pmpd* cannot store it: run *pmp status*. A hang that was
  stored before then is still reported.
- A running thread has no stack: *pmp doctor* says how to get one.
- It is a core file, which shows one instant. A cycle of locks in it is a
  *deadlock*. Otherwise the threads are listed for you to read.

## Observed or suspected

A finding is _observed_ when the kernel vouches for the whole threshold. It is
_suspected_ when only samples do: between the bursts of *pmpd sample*, across a gap,
or where perf events are refused. A suspected finding is at most a warning until
*--critical*, and its evidence says what would make it observed.

An age is never overstated. A wait that began before the recording is dated by when
the kernel last ran the thread. The report says _at least_ if it may be older: it has
a timeout, it is a task's, the kernel has no _/proc/PID/sched_, or *pmpd* may not run
on that thread's CPU. A loop is dated from when the recording began.

## If a finding is wrong

Drop it with *--ignore*. To correct it for good, write a rule that marks the wait as
idle, marks the function as background work, or gives the process its own
threshold. *pmp-rules*(5) has examples. A rule also corrects old recordings.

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
	Begin with a table that has a row for each in which something is stuck or
	running. In JSON it is *rows*, and has the idle ones too.

*--ignore* _REGEX_
	Drop the findings whose process name, title, thread name or any function
	matches. It may be repeated. The threads behind such a finding are still
	reported, under it.

*--locals*
	After the findings, show the threads at their root as they are now, with the
	values of their variables. These may be secrets; see *pmp*(1).

*--since* _TIME_
	Also list the episodes that have ended since then, with their start and end.
	They do not change the exit status.

*--at* _TIME_, *--until* _TIME_
	Answer as of that moment.

*--state* _FILE_
	Report an incident once, again if it turns critical, and when it has
	recovered; see *Incidents*. What has been reported before does not count towards
	the exit status, so this is for mail and scripts, and not for a monitor that
	tracks the status itself. Data that is missing stays status 3, but *-q* prints
	that only once.

*-q*, *--quiet*
	Print nothing if the status is 0, or is 3 only because the recording has just
	begun, unless there is an episode or a recovery to list.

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
counters show whether the thread slept or moved data meanwhile.

To tell *spinning* from *long-call*, the registers and the stack are compared at one
hot instruction. A few short stops add the vector registers. Where *pmpd* may not stop
the thread, a spin is only suspected. What compiled code stores in the heap or in
globals is compared too. If that changes in every round, it is a *long-call*. If it
changes now and then, the thread is a poller that gets work, and is *busy*.

A thread that only computes is *busy* if it may be a worker with a backlog: another
thread of the program keeps running, and its own loop is interpreted, or is all that
it was started for and makes calls that finish.

A loop is blamed on the deepest call that has not returned, not on the hottest
function. If the loop is in a function that was inlined there, it is blamed on that.
A wait is blamed on the innermost frame outside the language's runtime.

## Retries

Breakpoints read the results of a loop's system calls, one place at a time. That takes
about five rounds, and up to 30 without CAP_PERFMON. A call that fails in every round
is a finding inside a request. Elsewhere the loop is taken for a periodic job if:

- it also writes a file, or uses a connection (logs do not count); or
- it sleeps, and is all that its thread was started for; or
- it connects to a server from a loop in *main*, or from a function that *main* calls,
  at most once a second and with a line in its log; or
- the error may be only an answer, such as ENOENT, and the loop also reads, computes or
  runs commands, or logs and is no deeper than a function that *main* calls.

A loop that sleeps is free to find no input, as *tail -f* does. One that never sleeps
is a *long-call*, or *spinning* if its state repeats.

## Variables

The evidence for a loop says which variables of its function change:
*i changes; j and limit never do*. If the loop's condition tests only the second
kind, that is why it does not end. *--locals* shows their values.

*pmpd* compares them in each sample at first, and later once a second. It stores
their names, and no values. One _never changes_ if it was the same in every look
during the finding, at least 8, and could be read in three quarters of them. So a
brief change can be missed, and a pointer that never changes may point to something
that does. One that is optimised out, or too large to compare, is not listed.

The fields of *this* or *self* count as variables, and so do the globals that the
loop uses. Native code needs a symbol table for those, and full debug information
for the rest. Julia describes only arguments, and only with *-g2*, so its forgotten
increments are not named.

## Main loops and requests

A _main loop_ is the code around a wait for work that a thread has gone back to at
least three times. It is not meant to return. A _request_ is a call made from that
loop, and is meant to return, unless it streams: sends on a connection from which
it reads nothing. Any other call is a finding only
if the thread has no main loop, and has neither slept nor moved data.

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
	blocked while its output is being read, however slowly. Waiting for a child or
	joining a thread is no finding by itself. A shell is *blocked* if its pipeline
	has been still for the threshold, and either only orphans hold a pipe open, or
	the shell is the _TARGET_ and nothing in the pipeline waits for outside input.

*Sockets*
	The peer's address, its process if it is local, and the queues. A thread has
	had *no reply* if its side made the connection and was the last to send. That
	goes for a poll too, if it watches at most 16 descriptors and no listener.

*Uninterruptible waits*
	The file, and the kernel's stack if *pmpd* has CAP_SYS_ADMIN.

Without privilege, holders are found only among your own processes. Unix sockets in
another network namespace need CAP_SYS_ADMIN. Ids are those of *pmpd*'s PID namespace.

A PostgreSQL session that waits for a lock leads on to the one that seems to hold it,
by the titles of that database's sessions. It is _almost certainly_ the only one that
is in a transaction and not waiting, and otherwise _probably_ one that is idle in a
transaction. A prepared transaction or a background worker cannot be seen.

Below the findings are the listening sockets on which connections are queued.

## What is usual

*pmpd* counts how long the calls and waits that it sees take to finish. A finding
then says:

```
handle_order() usually takes under 200ms (12,400 calls seen); this one has run 31s
```

Nine in ten of the calls that were seen took less than that. It is an upper bound:
each time is rounded up by a tick at both ends, and most calls that are shorter than
a tick, 53 ms by default, are never seen.

A wait or a call that is long by design, such as a long poll, is no finding until
it has lasted half as long again as it regularly does. That takes three that ended
after about the same time. At least one in five must have that length, and no more
than one in eight may be under a sixteenth of it, so past hangs of a call that is
usually quick excuse nothing. A spin, a retry, a lock, the disk and *connect*(2) are
never excused.

History goes by the names of the process and the function, so it outlasts a restart
and a release. It expires with the rest of the database. When *pmp* records for
itself, it uses the history in the usual database too. Bursts of *pmpd sample* learn
only what fits in a burst. Of tasks only the waits are timed, and of an event loop's
connections nothing.

## Waits that nobody will end

Rules say what a wait is for. If only another thread can end it, it is *blocked* when
it has lasted for the threshold, no thread has done any work in that time, and:

*A result*: a future, a pool's map, a queue being drained or a full one
	Nobody has the job in hand. Idle workers, heartbeats and listeners do not count,
	but a server's main thread may rest on a future. A pool whose jobs all wait for
	futures is blocked whatever the other threads do.

*An end*: a join, a latch, a barrier, a WaitGroup
	No thread has a timer or can be woken from outside. If there is only a sleep
	that is much older than the wait, the finding is suspected. The same goes for any
	wait of the main thread, unless it is resting in *main*, or taking jobs from a
	queue in a function that *main* calls.

*Work*, or anything else
	No thread at all has a timer or can be woken from outside.

A handler for SIGHUP, SIGUSR1 or SIGUSR2 counts as a way in from outside. An asyncio
loop that watches no descriptor of the program's does not.

These are not looked for in a process that has another finding, in past episodes, or
when the threads are filtered.

## Deadlocks

A cycle is _confirmed_ when none of its waits has a timeout, and two looks, about
0.6 s apart, show that none of its threads has woken. It is then reported whatever
the threshold. A cycle with a timeout, a pipe read or a socket in it has to last for
the threshold.

Some locks do not record their owner, such as Rust's and Go's. The waiter is taken to
hold it if no other thread is in the program's code, or if it alone is inside two
methods of one type. That is suspected unless no other thread can ever wake.

Any thread of a process could release its pipe or file lock. Unless all of them are
in the cycle or behind it, crossed file locks are only a suspected deadlock.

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
- A task that computes in every reading while it moves between threads is a suspected
  *spinning* or *long-call*. Outside a request, the second counts only if those
  threads move no data.

## When the answer is OK

Every process must have been watched for the threshold, unless the kernel shows that
none of their threads has run for that long. The time between regular
bursts of *pmpd sample* counts. A gap does not, nor does the time before it until
*pmpd* has been back for as long as it was away. A new worker counts as watched for as
long as its service has been.

## A whole host

With *--host-wide*, or on a recording of *pmpd --all*, a job that is stopped in a
terminal is no finding. Nor is a pipeline that ends in one, or in a pager. Name such a
process to have it judged like any other. Whoever wants a lock that it holds is
*blocked* either way.

A kernel thread is *blocked* if it has been in one uninterruptible wait for the
threshold. Processes that wait on one mount or peer share a paragraph. The mount is
found from the text of a path, so a symbolic link that leads to another is not followed.

Processes that could not be inspected are counted on the first line, and do not change
the status. Use *sudo* to leave none out.

## Incidents

One root cause is one incident. Findings on a host belong together if they lead to
the same thread, or wait on the same peer, mount, file or lock. If none of those is known,
they do if they are in the same function of one process or of its siblings. So
victims may come and go. A proxy's unanswered connections belong with the oldest
request that is stuck in their server.

An incident has recovered when it has had no victim, not even a brief one, for the
threshold or a minute, whichever is less, and 2 s more. If the holder of its lock is
known, it lasts for up to 15 minutes more while that thread does not move, and is over
at once when both the holder and a victim have moved on.

## Exports and timeouts

An export opens on its incident: a hang that ended within it is the answer, and sets
the status. So does a job that *pmpd watch --timeout* ended. That is at least a warning,
is shown as a tree of processes, and by default needs only half its timeout to be stuck.

# WHAT CANNOT BE TOLD APART

pmp cannot tell:

- A busy-poller that has had no work for the threshold from a spin on a flag that
  nobody will set. Both are *spinning*. One that gets over 1,000 items a second, or
  counts its idle rounds in a register, is a *long-call*. Use *--ignore* or a rule.
- A health check whose only server is down from a retry, except by where the loop is
  and its pace; see *Retries*.
- A retry from a ticker, if no system call fails, if it fails in a child process, if an
  event loop or a goroutine's timer paces it, or if perf events are refused. Nor, from
  glibc 2.41, if the call is one that can be cancelled, such as *open* or *connect*.
  Inside a request it is still found.
- Without perf events, a call that lasts from one that is made again and again
  from the same place. A loop is then blamed on the function that it keeps
  calling, and a worker that has stopped sleeping is a suspected *long-call*.
- A slow call from an endless one whose state changes. Both are *long-call*, and
  so is a healthy batch job that computes for longer than the threshold without
  I/O.
- An endless loop of calls that finish from a worker with a backlog, where another
  thread could be feeding it. Both are *busy*.
- In its first seconds, a loop that sends on a socket less than a few times a
  second from one that moves no data. Sockets do not show in the kernel's I/O
  counters, and *pmpd* tries the C library's socket calls one at a time.
- A promise that is never settled from one that is meant to stay open, in Node.js.
  Either way V8 holds a suspended function and a resolver that is still reachable, and
  nothing records who should call it. The answer says since when no work was done.
- A wait on a queue that is shared between processes, from a healthy one.
- A lost wake-up from an idle worker, if some thread has a listener or a timer that
  keeps going off, unless the wait is inside a request.
- In an interpreter, one long request from many equal ones in a row, if perf events
  are refused or the work comes from a queue in memory. That is a suspected finding.
- A request from the main loop, if *pmpd* arrived after the hang began and no rule
  marks it. Only a hang that is a spin, a lock or a stall in itself is found then.
- A main loop that never sleeps from a request, if it is called by a function that
  polled during start-up. Mark it with *frame = background*; see *pmp-rules*(5).
- A cycle of several threads from a long wait, when the lock does not record its
  owner: Rust's and Go's locks, semaphores, the readers of an rwlock, and the locks of
  a database. These are *blocked*, or for semaphores idle.
- A long poll, or a worker that asks for its next job, from a client with no
  reply, until three have been seen to end after about the same time. Use a rule.
- A long poll from a request that has timed out every time since the recording began.
- A client with no reply from an idle one, on a unix socket whose peer has read the
  request: the kernel does not record who sent last. The peer is still named.
- A cycle of priority-inheritance mutexes from two blocked threads. The kernel
  refuses the last wait, and glibc then sleeps on nothing.
- A task that has lost its wake-up from one that waits for work, on a channel, a
  queue or a condition, unless it is inside a request, such tasks pile up, or
  nothing else could run.
- A generator whose next value nobody wants from a sender that is *blocked*; or a
  steady flood of new clients, each with a waiting task, from a pile. Use a rule.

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

*incident*
	A number that the findings with one root cause share, in this answer.

*task*
	Null for a thread. Otherwise *tid* is null, and this has *kind*, *count*, *id*,
	*name*, *state*, *carrier_tid* and *created_by* as in *pmp dump*, and
	*growth_per_minute* if they are piling up.

*site*, *peer*, *peer_name*
	The line in a few words, and if it is *blocked* on a socket or a file, the other end.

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
	After which *pmpd* ended the job, or null.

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
	It cannot tell: wrong usage, no data, data older than *--max-age*, a
	recording that is failing or is shorter than the threshold, a core file
	without a deadlock, or a thread that has run for the threshold with no sleep,
	no I/O and no stack (*pmp doctor* says how to get one).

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
