pmp-stuck(7)

# NAME

pmp-stuck - tell a hung thread from a slow or an idle one

# SYNOPSIS

*pmp stuck* [_TARGET_...] [_OPTION_...]

# DESCRIPTION

Equal stacks prove nothing. An idle worker, a loop of one-microsecond jobs and an
endless job all show the same stack in every sample. *pmp stuck* asks instead
whether a _call_ has finished, and what a sleeping thread is waiting for.

*pmpd*(8) stores the evidence and *pmp* applies the threshold, so any threshold
can be asked about later. Findings are as of the newest observation: a thread that
has recovered is not reported. A _TARGET_ includes those of its descendants that
were recorded.

If nothing is recording the _TARGET_, *pmp* records it, its children and the
processes that they wait for, for the threshold and 1.5 s more.
It returns at once when it has confirmed a deadlock.
Ctrl-C shows what there is so far.

A core file shows one instant. A cycle of locks in it is a *deadlock*, with no
duration. Otherwise the status is 3, and the threads are listed.

# OPTIONS

*pmp*(1) has the options that choose processes, threads and times.

*--threshold* _DURATION_
	How long counts as stuck. The default is 30s. A rule can set another for
	some processes; see *pmp-rules*(5).

*--critical* _DURATION_
	Any finding that old is critical.

*-a*, *--all*
	Show the healthy threads too, with what they wait for and for how long. The
	text does so anyway when nothing is found in a _TARGET_ that was named.

*--ignore* _REGEX_
	Drop the findings whose process name, title, thread name or any function
	matches. It may be repeated. The threads behind such a finding are still
	reported, under it.

*--since* _TIME_
	Also list the episodes that have ended since then, with their start and end.
	They do not change the exit status.

*--at* _TIME_, *--until* _TIME_
	Answer as of that moment.

*--state* _FILE_
	Report each episode once, and once more if it turns critical. What has been
	reported before does not count towards the exit status, so this is for mail
	and scripts, and not for a monitor that tracks the status itself. With
	*--from*, each host's episodes are kept apart.

*-q*, *--quiet*
	Print nothing if the status is 0 and no episode is listed.

*--max-age* _DURATION_
	If the newest sample is older, the status is 3. The default is 15m.

*--format* *text*|*json*|*prometheus*
	What to print. *--json* is short for *--format json*.

*-o*, *--output* _FILE_
	Write to a new file, and rename it to _FILE_.

# VERDICTS

A thread gets the first of these that applies. It must have applied for the whole
threshold, except for a confirmed deadlock, which cannot end.

*deadlock* (critical)
	The thread is on a cycle of waits for mutexes, rwlock writers, joins, file
	locks, children or pipes, within a process or across several. The report
	draws the cycle. Keep the report, and restart the process.

*stopped* (warning)
	It was stopped by a signal, a debugger or a frozen cgroup.

*blocked* (warning)
	It is in one wait that should be short: for a lock, the disk, a full pipe or
	socket, *connect*(2), a reply, or anything inside a request. Look at whom it
	waits for.

*spinning* (critical)
	One call has not returned, the thread has not slept or moved data, and its
	registers and stack keep taking the same values. The report names the lines
	of the loop.

*long-call* (warning)
	One call has not returned, but its state keeps changing. It may be slow
	rather than stuck: run *pmp top* _PID_ to see where its time goes. A request
	counts whatever I/O it does. Any other call counts only if the thread has no
	main loop, and has neither slept nor moved data. A recursion is named with
	its depth, and as runaway if it is growing.

*waiting*, *busy*
	It is healthy: waiting for work, or getting it done.

A _main loop_ is the code around a wait for work that a thread has gone back to at
least three times. It is not meant to return. A _request_ is a call made from that
loop, or one that a rule marks, and is meant to return.

A loop is blamed on the deepest call that has not returned, and not on the
function that is hottest. The report gives the lines that it covers and what it
calls. A wait is blamed on the innermost frame outside the language's runtime.

The root cause comes first, with the threads behind it in the same paragraph. The
cause may be healthy in itself, such as a thread that sleeps while it holds a lock.

# EVIDENCE

*The call watch*
	A hardware breakpoint on the instruction that made a call fires if the call
	is made again. While it is silent and no sample contradicts the frame, it is
	one and the same call. The kernel counts the hit, so nothing is stopped.

*The repeat test*
	The registers, and the stack up to that call, are compared at one hot
	instruction. A few short stops add the vector registers and the red zone.
	Where *pmpd* may not stop the thread, a spin is only suspected.

*Main loops*
	*pmpd* counts the places where a thread sleeps. A request may have a loop of
	its own, such as one that serves a connection. Once that has waited for work
	and got some, it counts as the main loop. A thread that settles in *pause*(2),
	*sigwait*(3) or *accept*(2) after its start-up is not in a request.
	An interpreter's calls cannot be watched. There, a request has ended when the
	thread accepts a connection, or its main loop's wait brings more work.

*Rules*
	They mark the locks, requests and background work of common libraries and
	servers by name, so those need no history. See *pmp-rules*(5).

*Counters*
	The kernel's counts of CPU time, sleeps and I/O, and the results of socket
	calls, show whether a thread slept or moved data between two samples. A wait
	that a signal or a timeout interrupts, and that goes straight back, keeps
	its age.

*The other end*
	For a wait that lasts, *pmpd* looks up the lock's owner, the file, the
	socket's peer and queues, the processes at a pipe's other end, or the child.
	See *CHAINS OF WAITS*.

*Titles*
	A server that rewrites its command line, as PostgreSQL does, has it shown.
	Values, which may be secrets, are left out: see *COMMAND LINES* in *pmpd*(8).

# CHAINS OF WAITS

*pmpd* looks at a wait once it has lasted a quarter of a second, and again, less
often as it ages, while it has a holder. *pmp* follows the holders from thread to
thread, and into any other process that was recorded; see *--children* and
*--follow-waits* in *pmpd*(8). Ids are those of *pmpd*'s PID namespace.

*Mutexes, rwlocks, joins*
	The owner of a glibc mutex of any kind or of a stdio stream, an rwlock's
	writer, or the thread being joined. A lock that is a global variable, or a
	part of one, is named, as in *accounts+0x38*. An owner that has exited is
	said to have. No other futex is given an owner.

*File locks*
	The path, and the processes that hold a conflicting *flock*(2), POSIX or OFD
	lock, even one that they inherited.

*Children and pipes*
	The children that could end the wait, and the processes that hold the pipe's
	other end. A writer is not blocked while the pipe or socket is being
	drained, however slowly, and neither are the writers upstream of it.

*Sockets*
	The peer's address, its process if it is local, the queues, and for TCP when
	data last went each way. A thread has had *no reply* if its side made the
	connection and was the last to send. That goes for a *poll*(2), *select*(2)
	or epoll too, if it watches at most 16 descriptors and no listener. A server
	that waits for its next request is idle.

*Uninterruptible waits*
	The file, and the kernel's stack if *pmpd* has CAP_SYS_ADMIN.

A cycle is *confirmed* when none of its waits has a timeout, and two looks show that
none of its threads has woken. That takes about 0.6 s. It is then an observed
deadlock whatever the threshold, even within one burst from cron, and threads that
want its locks are blocked. A cycle with a timeout, a pipe read or a socket in it
has to last for the threshold.

A pipe or a file lock belongs to a whole process, and any of its threads could let
go. So it is part of a cycle only if all of them are waiting in that cycle or
behind it. If not, crossed file locks are a *suspected* deadlock.

Joining a thread or waiting for a child is no finding by itself. A shell is
*blocked* if a pipeline that it waits for has been still for the threshold, and
either only orphans hold a pipe open, or the shell was given as the _TARGET_ and
nothing in the pipeline is waiting for outside input.

Holders are found through */proc*, so without privilege only among one's own
processes. Unix sockets in another network namespace need CAP_SYS_ADMIN.

# TASKS

A _task_ is a stack with no thread of its own, such as a goroutine. Equal ones are
one finding, dated by the oldest. Healthy ones are neither listed nor counted.

A task is *blocked* if it has not run for the whole threshold, and waits for a lock,
a reply or room to send. A wait for another task, a channel or a condition counts only
inside a request, and a *select* only if a rule says so. A task that keeps coming
back to one line is not blocked there. Where the runtime says who is waited for, a
cycle of tasks and threads is a *deadlock*.

Tasks are also *blocked* if they have been piling up in one wait for the whole
threshold: 10 or more have come, with no pause of 15 seconds, and few have
left. The report gives their number and rate.

A task that computes in every reading while it moves between threads is a suspected
*spinning* or *long-call*. Outside a request, the second counts only if those
threads move no data, even for other tasks.

# CERTAINTY

A finding is *observed* when the kernel's counters or a call watch cover the whole
threshold. It is *suspected* when only samples do: between the bursts of
*pmpd sample*, across a gap in the recording, or where perf events are refused.
A suspected finding is at most a warning until *--critical*, and its evidence says
what would make it observed.

An age is a lower bound. Nothing is known from before the recording began.

# WHEN THE ANSWER IS OK

Status 0 needs every process to have been watched for the threshold. Otherwise it
is 3, and the first line says for how much longer to record.

- Gaps in the recording do not count. Nor does the time before a gap, until
  *pmpd* has been back for as long as it was away.
- The time between regular bursts of *pmpd sample* does count.
- A process that appears while *pmpd* is watching its service, such as a new
  worker, counts as watched for as long as the service.

The status is also 3 while *pmpd* cannot store what it samples, as when the disk
is full, and the first line gives the cause. A hang that was stored before then is
still reported.

# WHAT CANNOT BE TOLD APART

pmp cannot tell:

- A busy-poller from a spin on a flag that nobody will set. Both are *spinning*.
  Use *--ignore* or a rule.
- A loop whose only progress is in the heap or in globals from a spin.
- Without perf events, a call that lasts from one that is made again and again
  from the same place. A loop is then blamed on the function that it keeps
  calling, and a worker that has stopped sleeping is a suspected *long-call*.
- A slow call from an endless one whose state changes. Both are *long-call*, and
  so is a healthy batch job that computes for longer than the threshold without
  I/O, or a worker that has been too busy to sleep since the recording began.
- In its first seconds, a loop that sends on a socket less than a few times a
  second from one that moves no data. Sockets do not show in the kernel's I/O
  counters, and *pmpd* tries the C library's socket calls one at a time.
- A lost wake-up from an idle worker, unless the wait is inside a request. The same
  goes for a loop that sleeps and retries, and for one that keeps doing I/O.
- In an interpreter, one long request from many equal ones in a row, if perf events
  are refused or the work comes from a queue in memory. That is a suspected finding.
- A request from the main loop, if *pmpd* arrived after the hang began and no rule
  marks it. Only a hang that is a spin, a lock or a stall in itself is found then.
- A main loop that never sleeps from a request, if it is called by a function that
  polled during start-up. Mark it with *frame = background*; see *pmp-rules*(5).
- A deadlock from a long wait, when the lock does not record its owner: Rust's
  locks, semaphores, the readers of an rwlock, and the locks of a database.
  These are *blocked*, or for semaphores idle.
- A long poll, or a worker that asks for its next job, from a client with no
  reply. Use *--ignore* or a rule.
- A client with no reply from an idle one, on a unix socket whose peer has read the
  request: the kernel does not record who sent last. The peer is still named.
- A cycle of priority-inheritance mutexes from two blocked threads. The kernel
  refuses the last wait, and glibc then sleeps on nothing.
- A task that has lost its wake-up from one that waits for work, on a channel, a
  queue or a condition, unless it is inside a request or such tasks pile up.
- A generator whose next value nobody wants from a sender that is *blocked*; or a
  steady flood of new clients, each with a waiting task, from a pile. Use a rule.

# OUTPUT

The first line is a monitoring plugin's. Unless it goes to a terminal or the
status is 3, performance data follows: *stuck*, *longest*, and a count for each
verdict. Any other *|* is then written as *\\x7c*.

*--json* prints an object, on status 3 too: *status*, *severity*, *reason*, *at*,
*threshold_seconds*, *watched_seconds*, *exited*, and *findings*, one for each
thread, with these keys:

*pid*, *tid*, *name*, *process*, *title*, *host*
	The thread.

*task*
	Null for a thread. Otherwise *tid* is null, and this has *kind*, *count*, *id*,
	*name*, *state*, *carrier_tid* and *created_by* as in *pmp dump*, and
	*growth_per_minute* if they are piling up.

*verdict*, *severity*, *certainty*, *evidence*
	What was found. *evidence* is a list of sentences for people.

*since*, *until*, *seconds*
	*until* is null unless the episode has ended.

*function*, *module*, *file*, *line*, *stack*, *truncated*
	The frame to look at, and the whole stack.

*wait*, *waits_for_pid*, *waits_for_tid*, *cause_pid*, *cause_tid*
	The rule that names the wait, whom it waits for, and who is at the end of
	that chain.

*--format prometheus* prints these gauges. On status 3 those about
threads and findings are left out.

*pmp_stuck_status*, *pmp_stuck_threshold_seconds*
	The exit status and the threshold.

*pmp_stuck_last_sample_timestamp_seconds*
	The newest observation, if there is one.

*pmp_stuck_recording_failure*{cause}
	1, and there only while *pmpd* cannot store what it samples.

*pmp_stuck_threads*{verdict}
	How many threads are stuck. A group of tasks counts as one.

*pmp_stuck_finding_seconds*, *pmp_stuck_finding_threads*{pid, process, verdict, function}
	The age of the oldest of these threads, and their number.

# EXIT STATUS

*0*
	Nothing is stuck.

*1*
	A warning.

*2*
	Something is critical.

*3*
	It cannot tell: wrong usage, no data, data older than *--max-age*, a
	recording that is failing or is shorter than the threshold, a core file
	without a deadlock, or a thread that has run for the threshold with no sleep,
	no I/O and no stack (*pmp doctor* says how to get one).

# EXAMPLES

Mail each hang once, from cron:

```
* * * * *  pmpd sample --unit indexd && pmp stuck --threshold 3m -q --state ~/stuck.state
```

Feed node_exporter's textfile collector:

```
pmp stuck --format prometheus -o /var/lib/prometheus/node-exporter/pmp.prom
```

# SEE ALSO

*pmp*(1), *pmp-rules*(5), *pmpd*(8)
