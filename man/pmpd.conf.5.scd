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

*db* = _FILE_
	The database. A change takes a restart.

*keep* = _DURATION_
	Delete history older than this. The default is 14d. It needs a unit, and
	minutes are *min*: *6m* is refused, since it might mean months.

*max-size* = _SIZE_
	The most that the database and its log may take. It needs a unit. The
	default is 1G.

*rate* = _HZ_
	For targets that have none of their own. The default is 19.

*children* = yes|no
	Whether targets include their descendants, unless their own section says
	otherwise. The default is yes.

*follow-waits* = yes|no
	Also record the processes that the targets wait for. The default is no.

*max-cpu* = _PERCENT_
	Lower the rates above this share of a core. The default is 2%, or no limit if
	any rate is set.

*capture* = auto|ptrace|no-stop
	How running threads are captured. The default is auto.

*titles* = yes|no
	Whether to store command lines, without their values. The default is yes.

*whole-commands* = yes|no
	Whether to store their values too, which may be secrets. The default is no.

*debug-dir* = _DIR_, *debuginfod* = yes|no
	Where else to look for debug files. *debug-dir* may be repeated. A change
	takes a restart.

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
