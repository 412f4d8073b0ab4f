"""`mintask completions`: three thin scripts, which all ask `candidates` below."""

import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

from mintask.commands import launch, usage
from mintask.ui import console
from mintask_shared.base.errors import Failure
from mintask_shared.base.text import shell_line
from mintask_shared.state.records import SessionRecord
from mintask_shared.state.store import Store
from mintask_shared.tasks import options
from mintask_shared.tasks.options import Options
from mintask_shared.tasks.taskfile import TaskFile

_HEADER = "# Completes mintask's commands, flags, task names and session names.\n"
_SCRIPTS = {
    "bash": _HEADER
    + """\
_mintask() {
    local line=${COMP_LINE:0:COMP_POINT} words
    # Bash splits its own words at a colon, which task names often hold.
    if [[ -n $line ]]; then read -ra words <<<"$line"; else words=("${COMP_WORDS[@]}"); fi
    [[ $line == *' ' ]] && words+=('')
    mapfile -t COMPREPLY < <(@ASK@ "${words[@]:1}" 2>/dev/null)
    local last=${words[-1]}
    [[ $last == *:* && $COMP_WORDBREAKS == *:* ]] && COMPREPLY=("${COMPREPLY[@]#"${last%:*}:"}")
    return 0
}
complete -o default -F _mintask mintask
""",
    "zsh": "#compdef mintask\n"
    + _HEADER
    + """\
_mintask() {
    local -a found
    found=(${(f)"$(@ASK@ "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _mintask ]]; then _mintask "$@"; else compdef _mintask mintask; fi
""",
    "fish": _HEADER
    + """\
function __mintask_candidates
    set -l before (commandline -opc)
    set -l current (commandline -ct)
    @ASK@ $before[2..-1] "$current" 2>/dev/null
end
complete -c mintask -f -a '(__mintask_candidates)'
complete -c mintask -F -n '__fish_seen_subcommand_from explain allow ignore deny'
complete -c mintask -s C -x -a '(__fish_complete_directories)'
""",
}
# A project chooses its task names, and a shell may put a candidate on the line unquoted.
_HARMLESS = re.compile(r"[\w:.@+/-]+")


def script(flags: Options, shell: str) -> int:
    # By full path, since PATH may lead into the project that the user is standing in.
    ask = shell_line(sys.executable, "-EP", "-m", "mintask", usage.COMPLETE)
    console.out(_SCRIPTS[shell].replace("@ASK@", ask))
    return 0


def complete(words: Sequence[str]) -> int:
    *before, current = words or [""]
    with suppress(Failure):
        found = (word for word in candidates(before, current) if word.startswith(current))
        console.out("".join(f"{word}\n" for word in found if _HARMLESS.fullmatch(word)))
    return 0


def candidates(before: Sequence[str], current: str) -> Iterable[str]:
    flags = Options()
    words = options.take(before, flags)
    if "--" in words:
        return ()
    way, words = usage.descend(words)
    command = way[-1]
    if command.subcommands:
        return [] if words else [inner.name for inner in command.subcommands]

    given = [word for word in words if not word.startswith("-")]
    slots = [argument for argument in command.arguments if not argument.name.startswith("-")]
    metavars = [slot.settings.get("metavar") for slot in slots]
    session = given[0] if given and metavars[:1] == ["NAME"] else None
    if current.startswith("-"):
        own = [argument.name for argument in command.arguments if argument.name.startswith("-")]
        if command.name == "run" and len(given) > bool(session):
            task = _task_file(flags, session).task(given[bool(session)])
            own += [f"--{parameter.name}" for parameter in task.parameters]
        return [*own, "--help", "--no-input", "--no-network"]

    position = 0 if command.name == "check" else len(given)
    match metavars[position] if position < len(slots) else None:
        case "TASK":
            return _task_file(flags, session).names
        case "NAME" if command.name != "create":
            return Store().names("sessions")
        case "RUN":
            return Store().names("runs")
        case "SHELL":
            return list(_SCRIPTS)
    return ()


def _task_file(flags: Options, session: str | None) -> TaskFile:
    if session is None:
        return launch.find_project(flags)
    return launch.find_project(Options(Store().read("sessions", session, SessionRecord).project))
