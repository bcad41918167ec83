#!/bin/bash
# Shell scripts with known stacks: chores.sh SCENARIO. A comment names each line that tests want.

# Prints each of its callers as the shell itself sees them, and then sleeps in a read.
rest() {
	for ((level = 0; level < ${#FUNCNAME[@]} - 1; level++)); do caller $level; done
	echo ready
	read -r # rest
}

descend() {
	if (($1)); then
		descend $(($1 - 1))
	else
		eval rest
	fi
}

sleeper() {
	for _ in 1 2; do descend 3; done
}

burn() {
	local i
	for ((i = 0; i < $1; i++)); do :; done
}

sixty() { burn 600; }
thirty() { burn 300; }
ten() { burn 100; }

split() {
	echo ready
	while :; do sixty; thirty; ten; done
}

leave_an_orphan() {
	sleep 600 &
}

orphan() {
	echo ready
	_=$(leave_an_orphan) # orphan
}

"$1"
