# SPDX-License-Identifier: BSD-2-Clause
# Bash completion for anyverbs. Commands and options come from the command's own --help.
# shellcheck shell=bash

# _anyverbs_values PROGRAM COMMAND OPTION PLACEHOLDER: the values that the option takes.
_anyverbs_values() {
	case $2/$3/$4 in
	*'|'*) echo "${4//|/ }" ;;
	run/--device/*) echo shm efa mlx5 kernel ;;
	run/--link/*) echo infiniband ethernet ;;
	*/--device/*) "$1" devices 2>/dev/null | awk '/^[^ ]/ { print $1 }' ;;
	esac
}

_anyverbs() {
	local program=${1/#\~/$HOME} word=$2 previous=$3 command=${COMP_WORDS[1]}
	local help choices='' placeholder i

	COMPREPLY=()
	if [ "$COMP_CWORD" = 1 ]; then
		choices=$("$program" --help 2>/dev/null | awk '/^  [-a-z]/ { print $1 }')
		mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
		return
	fi

	for ((i = 2; i < COMP_CWORD; i++)); do
		[ "${COMP_WORDS[i]}" = -- ] || continue
		if declare -F _command_offset >/dev/null; then
			_command_offset $((i + 1)) # the other program's own completion
		elif [ "$COMP_CWORD" = $((i + 1)) ]; then
			mapfile -t COMPREPLY < <(compgen -c -- "$word")
		else
			compopt -o default 2>/dev/null
		fi
		return
	done

	# Bash makes three words of --option=value.
	[ "$previous" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	help=$("$program" "$command" --help 2>/dev/null)
	placeholder=$(awk -v option="$previous" \
		'index($0, "  " option " ") == 1 && /^  --[^ ]+ [^ ]/ { print $2 }' <<<"$help")
	if [[ $placeholder = FILE || $placeholder = DIR* ]]; then
		compopt -o default 2>/dev/null
	elif [ -n "$placeholder" ]; then
		choices=$(_anyverbs_values "$program" "$command" "$previous" "$placeholder")
	else
		# The usage line has the words that may follow the command, as in "send|recv".
		[ "$COMP_CWORD" != 2 ] ||
			choices=$(sed -nE "s/^(Usage:| +or:)? +anyverbs [a-z]+ \[?([a-z][-a-z|]*).*/\2/p" \
				<<<"$help" | tr '|' ' ')
		if [[ $word = -* || -z $choices ]]; then
			choices="--help $(awk '/^  --/ { print $1 }' <<<"$help")"
			[ "$command" != run ] || choices+=' --'
		fi
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "${word#=}")
}

complete -F _anyverbs anyverbs
