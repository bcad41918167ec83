#!/bin/bash
# What a healthy host has running, for a PID and mount namespace with a /run of its own. Given a
# port, it has daemons and a login too, and types more commands after a line on stdin.
set -eu
export TERM=xterm SHELL=/bin/bash TMUX_TMPDIR=$PWD HOME=$PWD

await() { until eval "$1"; do sleep 0.1; done; }
type_in() { tmux send-keys -t "$1" "$2" Enter; }
window() { tmux new-window -n "${2-}" 'bash --norc' \; send-keys "$1" Enter; }

start_daemons() {
	mkdir -p /run/sshd crontabs
	mount --bind crontabs /etc/cron.d
	mount -t tmpfs none /var/spool/cron
	mount --bind /dev/null /etc/crontab
	echo '* * * * * root sleep 50 | cat' > crontabs/job
	cron
	dbus-daemon --session --address=unix:path=/run/bus --fork
	dbus-monitor --address unix:path=/run/bus > /dev/null &
	cat > rsyslog.conf <<-END
		module(load="imuxsock" SysSock.Name="/run/log.socket")
		*.* $PWD/log
	END
	rsyslogd -f "$PWD/rsyslog.conf" -i /run/rsyslogd.pid
	logger --socket /run/log.socket text

	ssh-keygen -q -t ed25519 -N '' -f key
	"$(command -v sshd)" -f /dev/null -h "$PWD/key" -o "ListenAddress 127.0.0.1:$1" \
		-o "AuthorizedKeysFile $PWD/key.pub" -o 'StrictModes no' -o 'UsePAM yes' \
		-o 'PidFile /run/sshd.pid' -o 'KbdInteractiveAuthentication no' \
		-o 'PasswordAuthentication no'
	await 'test -e /run/sshd.pid'
	echo "[127.0.0.1]:$1 $(cat key.pub)" > known
	local ssh="ssh -F none -i key -o UserKnownHostsFile=known -p $1 127.0.0.1"
	window "$ssh -t 'cd $PWD; touch in; HISTFILE= bash --norc'" login
	window "$ssh tail -f $PWD/log"
	window "$ssh -N"
	await 'test -e in'
}

tmux new-session -d 'bash --norc'
echo text > log
window 'seq 10000000 | less'
window 'seq 10000000 | grep 1 | cat | less'
window 'vi log'
window 'tail -f log | grep --line-buffered text'
window 'tail -F missing'
window 'cat & seq 10000000 | cat | (kill -TSTP 0; cat)'
window 'while :; do date; ls | wc -l; sleep 0.3; done'
window 'until test -e flag; do sleep 0.2; done'
(tail -f log | grep --line-buffered text > /dev/null &)
sleep 1000 &
await 'ps -e -o stat= | grep -q T && pgrep -c -x less | grep -qx 2'
if (($#)); then
	start_daemons "$1"
	window 'nano notes'
	window 'top'
	window 'watch -n 1 date'
	window '' shell
	window '' poller
	window '/usr/bin/python3' python
	window '' pager
fi
echo ready
read -r

# A prompt that has been seen to come back looks like a server's wait for a request.
for _ in {1..6}; do
	for name in login shell poller python pager; do type_in $name 1; done
	sleep 0.7
done
type_in login 'sleep 1000'
type_in shell "answer=\$(sleep 1000)"
type_in poller 'until test -e flag; do sleep 0.2; done'
type_in python 'import time; time.sleep(1000)'
type_in pager 'less log'
echo typed
wait
