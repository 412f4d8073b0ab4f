"""The script behind a `cmdcmd` action: it runs a command, then each line that this printed.

All of it happens in the box, since those lines are the project's. A line is split into words as an
`exec` string is, and nothing in it is expanded. The first command that fails ends the task.
"""

SCRIPT = r"""
_mintask_commands() {
  local line word words inner
  local plain="^([^'\"\\ "$'\t\r'"]+)(.*)" single="^'([^']*)'(.*)" escaped='^\\(.)(.*)'
  local double='^"(([^"\]|\\.)*)"(.*)' unescape='^([^\]+)(.*)|^\\([$`"\])(.*)|^(\\)(.*)'
  local start=$'^[ \t\r]*([^# \t\r].*)'
  while IFS= read -r line || [[ $line ]]; do
    words=()
    while [[ $line =~ $start ]]; do
      line=${BASH_REMATCH[1]} word=
      while [[ $line == [!$' \t\r']* ]]; do
        if [[ $line =~ $plain || $line =~ $single || $line =~ $escaped ]]; then
          word+=${BASH_REMATCH[1]} line=${BASH_REMATCH[2]}
        elif [[ $line =~ $double ]]; then
          inner=${BASH_REMATCH[1]} line=${BASH_REMATCH[3]}
          while [[ $inner =~ $unescape ]]; do
            word+=${BASH_REMATCH[1]}${BASH_REMATCH[3]}${BASH_REMATCH[5]}
            inner=${BASH_REMATCH[2]}${BASH_REMATCH[4]}${BASH_REMATCH[6]}
          done
        else
          echo "mintask: cmdcmd printed a line with a quote that is not closed" >&2
          return 126
        fi
      done
      words+=("$word")
    done
    if ((${#words[@]})); then echo "(exec -- ${words[*]@Q}) || exit"; fi
  done
}
_mintask_lines=$(exec -- "$@") || exit
_mintask_lines=$(LC_ALL=C _mintask_commands <<<"$_mintask_lines") || exit
eval "$_mintask_lines"
"""
