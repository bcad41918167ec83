pmpd.conf(5)

# NAME

pmpd.conf - what pmpd records, and how much it keeps

# SYNOPSIS

*pmpd watch --config* _/etc/pmp/pmpd.conf_ [*--check*]

# DESCRIPTION

The file has general settings, and a section for each target. It is read only when
*--config* names it, and again on SIGHUP. A file without targets records
every process on the host.

```
keep = 30d
max-size = 2G

[database]
unit = postgresql

[web]
pidfile = /run/nginx.pid
rate = 5
```

Each line is _KEY_ *=* _VALUE_, a *[*_SECTION_*]* or a comment. *#* or *;* begins
a comment at the start of a line or after a space. Put a value in single or double
quotes to keep those, or spaces at its ends; there are no escapes. Switches are
yes, true, on or 1, and no, false, off or 0.

Keys and switches may be in any letter case, and *\_* may stand for *-*. Spaces,
no-break spaces and line ends make no difference. The text must be UTF-8, or
begin with a byte order mark, and be at most 1 MiB. An unknown key, or one that
is set twice, is an error.

Each key means what the option of the same name does in *pmpd*(8), and the option
wins. Relative paths start from the folder that *pmpd* runs in.

# GENERAL SETTINGS

These go before the first section, or under *[pmpd]*.

*all* = yes|no
	Record every process on the host. The default is yes if there is no target.
	Any targets still have their own rates, and must still be up.

*exclude* = _WHAT_
	Never record these processes. It may be repeated.

*db* = _FILE_, *debug-dir* = _DIR_, *debuginfod* = yes|no
	A change to these takes a restart. *debug-dir* may be repeated.

*keep* = _DURATION_, *max-size* = _SIZE_
	How much history to keep: 14d and 1G by default. Both need a unit, and minutes
	are *min*.

*rate* = _HZ_, *children* = yes|no
	For targets that do not set their own. The defaults are 19 and yes. *children*
	applies only to the sections below it.

*follow-waits* = yes|no
	Also record the processes that the targets wait for. The default is no.

*max-cpu* = _PERCENT_
	Lower the rates above this share of a core. The default is 2%, 1% on a whole
	host, and no limit if any rate is set.

*capture* = auto|ptrace|no-stop
	How running threads are captured. The default is auto.

*titles* = yes|no, *whole-commands* = yes|no
	Whether to store command lines, and whether with their values, which may be
	secrets. The defaults are yes and no.

# TARGETS

Any other section is a target. Its name is what reports call it. It needs at least one of
these keys, may repeat and mix them, and selects what any of them does:

*name* = _NAME_++
*pid* = _PID_++
*pidfile* = _FILE_++
*unit* = _UNIT_++
*cgroup* = _PATH_++
*container* = _ID_|_NAME_++
*match* = _REGEX_

It may also have its own *rate* and *children*. A process that several sections
select gets the rate of the first.

A target is _up_ while a process that it selects is running. When it has none,
*pmp stuck* is critical, and its gauge *pmp_target_up* is 0.

*optional* = yes|no
	It need not be running, as with a nightly job, and has no gauge. The default
	is no.

# SEE ALSO

*pmpd*(8), *pmp*(1)
