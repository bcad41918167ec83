pmp-rules(5)

# NAME

pmp-rules - tell pmp which waits are idle, and which hangs matter

# DESCRIPTION

To the kernel, a database session that waits for a row lock looks the same as one
that waits for its client. Rules tell them apart by the functions on the stack.
They also set thresholds and severities for *pmp stuck*.

*pmp*(1) applies rules when it makes a report, so a new rule also corrects old
recordings. It takes its built-in rules, then _/etc/pmp/rules.d/\*.ini_ in order
of name, and then each *--rules* _FILE_.

The built-in rules cover the kernel, glibc and musl, libstdc++ and libc++, Rust,
Go, CPython, PHP, Perl, Ruby, Lua, bash, Julia, the JVM, libuv and Node.js,
PostgreSQL, MariaDB and MySQL, Redis, nginx, and the usual application servers, job
runners and clients. There are copies to read in _/usr/share/pmp/rules_. To change
one, write a rule of your own with the same conditions.

# SYNTAX

A file is INI, and a section is a rule. The name of a rule about a wait appears
in reports. Comments, quotes and encodings are as in *pmpd.conf*(5), so a *#* or
*;* after a space begins a comment. An indented line continues the value above it,
unless it begins with a key. If keys are indented too, indent a line that has *=* or *:*,
or begins with *[*, further than they are. A file may be 16 MiB.

A rule matches when each of its conditions does. A condition is a list of shell
globs, of which one must match the whole name. Write *?* for a space, and *[#]*
for a *#* at the start.

# CONDITIONS

*function*, *module*, *file*
	On one frame: its name without parameters or template arguments, its module
	without the folder, and the path of the file that defines it.
	*pmp dump --json* shows them. A stripped program has only its exported names.

*state*, *syscall*, *wchan*, *object*
	On a thread that waits: *sleeping* or *disk*; the system call; the kernel
	function; and what it waits for: *mutex*, *rwlock*, *thread*, *pipe*,
	*socket*, *file* or *terminal*. Only for a rule that sets *wait*.

	For a task such as a goroutine, *state* is *task*, *wchan* is the runtime's
	word for the wait, and *object* is *lock*, *reply*, *output*, *result*,
	*event*, *select*, *input*, *time* or *work*. If no rule knows better, the
	first three should be short and the rest are idle. Weak rules do not apply.

*peer*
	The other end of the wait: its address, such as _\*:5672_, or the name of its
	program, as *pmp top --by peer* shows them. Only for a rule that sets *wait*.

*process*, *thread*, *title*
	The name of the process, the name of the thread, and the command line as
	it is stored: see *COMMAND LINES* in *pmpd*(8). Only for a rule about findings.

# WAITS

*wait* = *idle*|*lock*|*disk*|*other*
	What a matching thread is doing if it is not running. *other* is any other
	wait that should be short, such as for a full pipe or for *connect*(2). All
	but *idle* count in the default mode of *pmp top*, and are *blocked* in *pmp
	stuck* when they last.

*wait* = *work*
	It waits for the next job on a queue. That is idle outside a request.

*wait* = *end*
	It waits for another thread or process to finish, as in a join. That is idle
	outside a request, but *pmp stuck* reports it when nobody is left who could end it.

*wait* = *result*
	It waits for something that it asked for, as from a future. Profiles count that
	as *other*. Outside a request, *pmp stuck* reports it only when nobody is left
	who could bring it.

*wait* = *reply*
	Like *other*, but shown as a reply. A weak rule applies only to a wait on a
	socket that the process connected. TCP needs no rule: a reply is due if this
	side sent last.

*wait* = *sleep*
	A sleep that was asked for, as with *pg_sleep*. It counts in profiles inside a
	request, but is never a finding.

*wait* = *post*
	Idle on a semaphore. On the main thread, a signal handler may be what posts it.

*weak* = *yes*
	The rule applies only if no other does. *pthread_cond_wait* is idle in this
	way, so that the mutex it takes again on its way out counts as a lock.

*trait* = *resting*|*outside-input*|*ignore-pipes*|*pacing*|*in-process*|*pooled*|*self-pipe*|*proxy*
	More about the wait, for *pmp stuck*, in a rule that sets *wait*. It may be
	repeated, and it counts even if another rule decides.

	*resting*: programs settle here once they have started, as in *pause*(2), so
	it is never taken for a wait inside a request that no rule marks.

	*outside-input*: it is for a client or a user, so a shell pipeline in which a
	process waits here is not hung. Nor is a server whose main thread waits here
	for a *result*.

	*ignore-pipes*: the pipes that it polls only signal events, such as a parent's
	death, so their writers are not named as holding it up.

	*pacing*: it only passes time. A loop that keeps sleeping here is a retry if one
	of its system calls fails in every round.

	*in-process*: only another thread or a timeout can end it, although its system
	call could be ended from outside.

	*pooled*: the *result* comes from a *worker*. If all of those wait for one, their
	pool is starved, however busy the rest of the process is.

	*self-pipe*: it is an event loop that always polls one descriptor of its own. If
	it polls no other, nothing can wake it from outside.

	*proxy*: an event loop that connects only for the sake of its clients, as nginx
	does. It is *blocked* while every *connect*(2) fails.

Of the rules that match, the outermost frame's decides, because it knows best
what the wait is for. A rule without a frame counts as innermost, and among
equals the later one wins. A rule that matches frames both inside and outside a
*request* counts as matching the one inside. A wait that no rule knows is idle.

# FRAMES

*frame* = *runtime*
	Part of the language's library. Reports look past it for the function to name.

*frame* = *library*
	Other people's code. A site or a *blocked* finding names the caller.

*frame* = *job*
	Waits inside it count in profiles as they do in a request, but it may take
	hours, so the mark alone makes no finding. It does show that its caller is a
	main loop, if the thread has been seen to get work there; see *pmp-stuck*(7).

*frame* = *request*
	A call that is meant to return. If it lasts it is a *long-call*, even if *pmpd*
	arrived after it began, unless it streams to a connection. A wait inside it is
	*other*. To make one idle there takes a rule that names a frame and is not weak.

*frame* = *background*
	Work that is meant to go on, such as a replication stream or a checkpoint.
	No call inside it is a *long-call* or counts as a request, unless that call
	is itself marked as one. Spins, locks and full pipes are still found.

*frame* = *worker*
	A pool's thread is inside it while it computes a result. As long as such a
	thread sleeps or waits for the outside, a *result* may still come.

*frame* = *entry*
	It only starts a program or a thread, as *main* or a lambda does. A loop that
	has only such frames as its callers is the thread's job, and not a retry.

*frame* = *phase*
	A kind of work, such as Julia's type inference. *pmp top* notes the share of
	time spent under it, by the rule's name. The innermost such frame decides.

# FINDINGS

These are for *pmp stuck*. A condition on frames may be met by any frame of the
stack. Each key comes from the last rule that matches and sets it.

*threshold* = _DURATION_, *critical* = _DURATION_
	Take the place of *--threshold* and *--critical* for these threads.

*severity* = *warning*|*critical*
	Takes the place of the verdict's own status. *critical* can still raise it
	with age.

*ignore* = *yes*|*no*
	Drops the finding, as *--ignore* does.

*hint* = _TEXT_
	What to do next, in place of the step that a finding would end with. The first
	*PID* in it stands for the process's. In a rule that sets *wait*, it is shown
	when that rule decides.

# EXAMPLE

```
# Workers park on a mutex when they have no job.
[job queue]
function = wait_for_job pool_park*
module = indexd
wait = idle

[handler]
function = handle_request
frame = request

[nightly merge]
process = indexd
thread = merge-*
threshold = 2h

[checkout]
process = shopd
threshold = 5s
severity = critical
hint = drain this host, and run gcore PID before you restart it

[packet poller]
function = poll_rings
ignore = yes
```

# SEE ALSO

*pmp*(1), *pmp-stuck*(7)
