# bash completion for pmp and pmpd. Commands, options and their values come from --help.
# shellcheck shell=bash

_pmp_commands() {
	"$1" --help 2>/dev/null | sed -nE '/^(Commands|Verbs):/,/^$/ s/^  ([a-z-]+) .*/\1/p'
}

# A line for each spelling of an option: itself, then the name of its value if it has one.
_pmp_options() {
	"$1" "$2" --help 2>/dev/null | sed -nE '
		s/^  (-.), (--[a-z-]+)( [^ ]+)?( .*)?$/\1\3\n\2\3/p
		s/^      (--[a-z-]+)( [^ ]+)?( .*)?$/\1\2/p'
}

# Offers the lines of its input that go on from $cur. They may hold anything, since any user can
# name a process, so they are quoted and never expanded.
_pmp_offer() {
	local word
	while IFS= read -r word; do
		[[ -n $word && $word == "$cur"* ]] || continue
		printf -v word %q "$word"
		COMPREPLY+=("$word")
	done
}

_pmp_targets() {
	if [[ $cur == [0-9]* || ${1-} == PID ]]; then
		ps -eo pid= | tr -d ' '
	else
		ps --ppid 2 -p 2 --deselect -o comm=
	fi
}

_pmp_value() {
	case $1 in
	*'|'*) _pmp_offer <<<"${1//|/$'\n'}" ;;
	ROUTE) _pmp_offer <<<$'auto\nptrace\nno-stop' ;;
	PID | NAME) _pmp_offer < <(_pmp_targets "$1") ;;
	UNIT) _pmp_offer < <(systemctl list-units --type=service,scope --plain --no-legend \
		2>/dev/null | cut -d ' ' -f 1) ;;
	FILE | DIR | PATH) compopt -o default 2>/dev/null ;;
	esac
}

_pmp() {
	local program=$1 cur=$2 previous=$3 option value i
	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_pmp_offer < <(_pmp_commands "$program"; printf '%s\n' --help --version)
		return 0
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			declare -F _command_offset >/dev/null && _command_offset $((i + 1))
			return 0
		fi
	done
	# bash splits --by=line into three words.
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
	while read -r option value; do
		if [[ $option == "$previous" && $value ]]; then
			_pmp_value "$value"
			return 0
		fi
	done < <(_pmp_options "$program" "${COMP_WORDS[1]}")

	if [[ $cur == -* ]]; then
		_pmp_offer < <(_pmp_options "$program" "${COMP_WORDS[1]}" | cut -d ' ' -f 1)
	elif "$program" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -q '^Usage:.*TARGET'; then
		_pmp_offer < <(_pmp_targets)
		compopt -o default 2>/dev/null # A core file, if no process matches.
	else
		compopt -o default 2>/dev/null
	fi
	return 0
}

complete -F _pmp pmp pmpd
