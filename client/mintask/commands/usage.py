"""Every command as data: its help, its example, its arguments and its function."""

import argparse
import importlib
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from mintask.ui import console
from mintask_shared import __version__
from mintask_shared.base.errors import USAGE, Failure
from mintask_shared.base.text import columns, nearest
from mintask_shared.tasks import options
from mintask_shared.tasks.options import Options

COMPLETE = "--complete"


class Argument(NamedTuple):
    name: str
    settings: dict[str, Any]


class Command(NamedTuple):
    name: str
    summary: str
    example: str
    function: str = ""  # module.name, under mintask.commands
    arguments: Sequence[Argument] = ()
    subcommands: Sequence["Command"] = ()


def _word(name: str, metavar: str, help: str, **settings: Any) -> Argument:
    return Argument(name, {"metavar": metavar, "help": help, **settings})


def _switch(name: str, help: str) -> Argument:
    return Argument(name, {"action": "store_true", "help": help})


_JSON = _switch("--json", "print JSON")
_SESSION = _word("name", "NAME", "the session")
_TASK = _word("task", "TASK", "the task; with --help after it, its own arguments are shown")
_TASK_WORDS = _word(
    "words", "--ARG VALUE", "the task's arguments; words after -- go to its command", nargs="*"
)
_RULE = (
    _word("paths", "PATH", "a path, taken literally; with --var, a variable's name", nargs="+"),
    _switch("--project", "record it for this project alone"),
    _switch("--var", "record a rule for variables, not paths"),
    _switch("--host", "record a rule for hosts, not paths"),
    _switch("--publish", "allow a port to be published"),
    _switch("--read-only", 'allow only "ro" declarations'),
    _switch("--as-written", "follow no link, as for a ~/ key in a session"),
)

# `cli` runs a complete `run` itself. These entries give it help and usage errors.
_RUN = Command("run", "run a task in a box", "run test -- -k login", "", (_TASK, _TASK_WORDS))

COMMANDS: Sequence[Command] = (
    _RUN,
    Command(
        "shell",
        "open a shell in the box that a task would get",
        "shell test",
        "run.shell",
        [_word("task_name", "TASK", "the task; without one, a box with no patches", nargs="?")],
    ),
    Command("list", "list the project's tasks", "list --json", "tasks.list_tasks", [_JSON]),
    Command(
        "check",
        "show the gate's decisions; run, ask and create nothing",
        "check deploy",
        "check.check",
        [_word("tasks", "TASK", "the tasks to check; by default, all", nargs="*"), _JSON],
    ),
    Command(
        "session",
        "work on a named copy of the project",
        "session create agent",
        subcommands=(
            Command(
                "create",
                "copy the project into a new session",
                "session create agent",
                "session.create",
                [_SESSION],
            ),
            Command("list", "list the sessions", "session list", "session.list_sessions", [_JSON]),
            Command(
                "run",
                "run a task in a session",
                "session run agent test",
                "",
                [_SESSION, _TASK, _TASK_WORDS],
            ),
            Command(
                "exec",
                "run a command in a session",
                "session exec agent -- git status",
                "session.execute",
                [_SESSION, _word("command", "CMD", "the command, after --", nargs="*")],
            ),
            Command(
                "attach",
                "open a shell in a session",
                "session attach agent",
                "session.attach",
                [_SESSION],
            ),
            Command(
                "sync",
                "copy the project over the workspace again",
                "session sync agent",
                "session.sync",
                [_SESSION],
            ),
            Command(
                "ssh-config",
                "print a Host block for plain ssh and git",
                "session ssh-config agent >> ~/.ssh/config",
                "session.ssh_config",
                [_SESSION],
            ),
            Command(
                "destroy",
                "delete a session, its workspace and its home",
                "session destroy agent",
                "session.destroy",
                [_SESSION, _switch("--force", "do not ask first")],
            ),
        ),
    ),
    Command(
        "policy",
        "write and understand your policy",
        "policy init",
        subcommands=(
            Command(
                "init",
                "write a starter that denies the usual credentials",
                "policy init",
                "starter.init",
                [_switch("--strict", "filter the network and hide secrets for every box")],
            ),
            Command(
                "list", "show the rules in force", "policy list", "policy_list.list_rules", [_JSON]
            ),
            Command(
                "remove",
                "take a rule out",
                "policy remove ~/data",
                "policy_remove.remove",
                _RULE[:5],
            ),
            Command(
                "hide", "hide a file from boxes", "policy hide .env", "policy_hide.hide", _RULE[:2]
            ),
            Command(
                "unhide",
                "never hide a file",
                "policy unhide x.pem",
                "policy_hide.unhide",
                _RULE[:2],
            ),
            Command(
                "check",
                "find errors, and rules that can never take effect",
                "policy check",
                "lint.check_policy",
            ),
            Command(
                "explain",
                "show what the policy makes of a path",
                "policy explain ~/.cache/pip --write",
                "explain.explain",
                [
                    _word("path", "PATH", "the path"),
                    _switch("--write", 'judge it as "rw", not "ro"'),
                    _switch("--host", "explain a host, not a path"),
                ],
            ),
            Command(
                "allow",
                "record the least rule that allows a path",
                "policy allow --read-only ~/.gitconfig",
                "record.allow",
                _RULE,
            ),
            Command(
                "ignore",
                "record that tasks run without a path",
                "policy ignore ~/.vimrc",
                "record.ignore",
                _RULE,
            ),
            Command(
                "deny",
                "record that no task may have a path",
                "policy deny ~/Documents",
                "record.deny",
                _RULE,
            ),
        ),
    ),
    Command(
        "log",
        "list past runs and refusals, or show one",
        "log --json",
        "log.log",
        [_word("run", "RUN", "a run's id", nargs="?"), _JSON],
    ),
    Command(
        "daemon",
        "look at or stop the daemon",
        "daemon status",
        subcommands=(
            Command(
                "status", "say whether the daemon is running", "daemon status", "daemon.status"
            ),
            Command(
                "start",
                "start the daemon now, not when it is first needed",
                "daemon start",
                "daemon.start",
            ),
            Command(
                "stop",
                "stop the daemon, if it is idle",
                "daemon stop --force",
                "daemon.stop",
                [_switch("--force", "end its boxes too")],
            ),
        ),
    ),
    Command(
        "doctor",
        "start a real box, and check the set-up",
        "doctor",
        "doctor.doctor",
        [
            _switch("--fix", "save the [box] lines that this machine needs"),
            _switch("--yes", "do not ask first"),
        ],
    ),
    Command(
        "completions",
        "print a completion script",
        "completions bash >> ~/.bashrc",
        "completions.script",
        [_word("shell", "SHELL", "bash, zsh or fish", choices=("bash", "zsh", "fish"))],
    ),
    Command(
        "task",
        "`task run` is the same as `run`",
        "task run test",
        subcommands=[_RUN._replace(example="task run test")],
    ),
)


_ROOT = Command(
    "mintask",
    "run a project's tasks in a sandbox that has only the paths you approved",
    "run test",
    subcommands=COMMANDS,
)
_FOR_ANY_COMMAND = """\
for any command:
  -C DIR        act as if started in DIR
  --no-input    never ask a question
  --no-network  give the box no network
  -h, --help    show this help
"""
_LITERAL = "\0"  # Marks a word that came after `--`. No real word can hold it.


def descend(words: Sequence[str]) -> tuple[list[Command], list[str]]:
    """The commands that the first words name, from `mintask` itself down, and the other words."""
    way, rest = [_ROOT], list(words)
    while rest and (inner := {c.name: c for c in way[-1].subcommands}.get(rest[0])):
        way.append(inner)
        del rest[0]
    return way, rest


class _Parser(argparse.ArgumentParser):
    def __init__(self, way: Sequence[Command]) -> None:
        command = way[-1]
        name = " ".join(step.name for step in way)
        listed = columns((f"  {inner.name}", inner.summary) for inner in command.subcommands)
        sections = [listed and f"commands:\n{listed}", _FOR_ANY_COMMAND]
        super().__init__(
            prog=name,
            usage=f"{name} COMMAND" + (" | --version" if command is _ROOT else "")
            if listed
            else None,
            description=f"{command.summary[0].upper()}{command.summary[1:]}.",
            epilog="\n".join([*filter(None, sections), f"example:\n  mintask {command.example}"]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            add_help=False,
            allow_abbrev=False,
        )
        for argument in command.arguments:
            self.add_argument(argument.name, **argument.settings)

    def error(self, message: str) -> NoReturn:
        cause = message.replace(_LITERAL, "").replace("\\x00", "")
        raise Failure.of(USAGE, f"`{self.prog}` was misused", cause, f"see `{self.prog} --help`")

    def parse_words(self, words: list[str]) -> dict[str, Any]:
        # argparse would drop every `--`, and one may belong to a session's command.
        end = words.index("--") if "--" in words else len(words)
        marked = words[:end] + [_LITERAL + word for word in words[end + 1 :]]
        return {name: _unmarked(v) for name, v in vars(self.parse_intermixed_args(marked)).items()}


def _unmarked(value: object) -> object:
    if isinstance(value, list):
        return [_unmarked(item) for item in value]
    return value.removeprefix(_LITERAL) if isinstance(value, str) else value


def dispatch(argv: list[str]) -> int:
    if argv[:1] == [COMPLETE]:
        from mintask.commands.completions import complete

        return complete(argv[1:])
    flags = Options()
    words = options.take(argv, flags)
    if words == ["--version"]:
        console.out(f"mintask {__version__}\n")
        return 0
    if words[:1] == ["help"]:
        flags.help, words = True, words[1:]
    way, rest = descend(words)
    command, parser = way[-1], _Parser(way)
    if command.subcommands and rest:
        guess = nearest(rest[0], [inner.name for inner in command.subcommands])
        parser.error(
            f'there is no command "{rest[0]}"' + (f'; did you mean "{guess}"?' if guess else "")
        )
    if flags.help or command.subcommands:
        (console.out if flags.help else console.err)(parser.format_help())
        return 0 if flags.help else USAGE
    if not command.function:
        parser.error(
            "it needs " + " and ".join(a.settings["metavar"] for a in command.arguments[:-1])
        )
    module, _, name = command.function.partition(".")
    function = getattr(importlib.import_module(f"mintask.commands.{module}"), name)
    code: int = function(flags, **parser.parse_words(rest))
    return code
