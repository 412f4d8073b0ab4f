"""Every command as data: its help, its example, its arguments and its function."""

import argparse
import importlib
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from mintask import console
from mintask_shared import __version__
from mintask_shared.errors import USAGE, Failure
from mintask_shared.options import Options
from mintask_shared.text import nearest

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
                "policy.explain",
                [
                    _word("path", "PATH", "the path"),
                    _switch("--write", 'judge it as "rw", not "ro"'),
                ],
            ),
            Command(
                "allow",
                "record the least rule that allows a path",
                "policy allow --read-only ~/.gitconfig",
                "policy.allow",
                _RULE,
            ),
            Command(
                "ignore",
                "record that tasks run without a path",
                "policy ignore ~/.vimrc",
                "policy.ignore",
                _RULE,
            ),
            Command(
                "deny",
                "record that no task may have a path",
                "policy deny ~/Documents",
                "policy.deny",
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
    Command("doctor", "start a real box, and check the set-up", "doctor", "doctor.doctor"),
    Command(
        "completions",
        "print a completion script",
        "completions bash >> ~/.bashrc",
        "completions.script",
        [_word("shell", "SHELL", "bash, zsh or fish", choices=("bash", "zsh", "fish"))],
    ),
    Command("task", "`task run` is the same as `run`", "task run test", subcommands=[_RUN]),
)


class _Parser(argparse.ArgumentParser):
    known: Sequence[str] = ()

    def error(self, message: str) -> NoReturn:
        fix = f"see `{self.prog} --help`"
        if message.startswith("argument COMMAND: invalid choice: '"):
            word = message.split("'")[1]
            guess = nearest(word, self.known)
            message = f'there is no command "{word}"'
            fix = (
                f'did you mean "{guess}"? ' if guess else ""
            ) + f"`{self.prog} --help` lists them"
        raise Failure.of(USAGE, f"`{self.prog}` was not understood", message, fix)

    def _print_message(self, message: str, file: object = None) -> None:
        console.out(message)

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        raise Failure(status)


def _describe(parser: _Parser, command: Command) -> None:
    parser.description = command.summary[0].upper() + command.summary[1:] + "."
    parser.epilog = f"example:\n  mintask {command.example}"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.allow_abbrev = False
    # No defaults, or a subcommand's would undo a flag that came before it.
    common = parser.add_argument_group("for any command", argument_default=argparse.SUPPRESS)
    common.add_argument("-C", dest="directory", metavar="DIR", help="act as if started in DIR")
    common.add_argument("--no-input", action="store_true", help="never ask a question")
    common.add_argument("--no-network", action="store_true", help="give the box no network")
    for argument in command.arguments:
        parser.add_argument(argument.name, **argument.settings)
    parser.set_defaults(function=command.function, parser=parser)
    if command.subcommands:
        parser.known = [inner.name for inner in command.subcommands]
        group = parser.add_subparsers(title="commands", metavar="COMMAND", prog=parser.prog)
        for inner in command.subcommands:
            _describe(group.add_parser(inner.name, help=inner.summary), inner)


def dispatch(argv: list[str]) -> int:
    if argv[:1] == [COMPLETE]:
        from mintask.commands.completions import complete

        return complete(argv[1:])
    parser = _Parser(prog="mintask")
    summary = "run a project's tasks in a sandbox that has only the paths you approved"
    _describe(parser, Command("mintask", summary, "run test", subcommands=COMMANDS))
    parser.add_argument("--version", action="version", version=f"mintask {__version__}")

    # argparse would drop a later -- from the command, so keep the command from it.
    end = argv.index("--") if "--" in argv and "exec" in argv[: argv.index("--")] else len(argv)
    parsed = vars(parser.parse_args(argv[:end]))
    if "command" in parsed:
        parsed["command"] += argv[end + 1 :]
    elif end < len(argv):
        parsed = vars(parser.parse_args(argv))

    chosen, function = parsed.pop("parser"), parsed.pop("function")
    if not function:
        console.err(chosen.format_help())
        return USAGE
    flags = Options(
        **{name: parsed.pop(name) for name in Options.__struct_fields__ if name in parsed}
    )
    module, _, name = function.partition(".")
    code: int = getattr(importlib.import_module(f"mintask.commands.{module}"), name)(
        flags, **parsed
    )
    return code
