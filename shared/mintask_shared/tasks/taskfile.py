"""The schema of minimal.toml. A task is read when asked for, so its faults are its own."""

import re
import shlex
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from mintask_shared.base import paths
from mintask_shared.base.errors import USAGE, Failure, Problem
from mintask_shared.base.modes import Access, Kind, NetworkMode
from mintask_shared.base.names import NAME_RULE, is_name
from mintask_shared.base.text import nearest
from mintask_shared.fs import keys
from mintask_shared.tasks import parameters, placeholders
from mintask_shared.tasks.task import Patch, Seed, SessionSetup, Task, TaskNetwork, Variable
from mintask_shared.toml.tomlfile import Document, Node

# The kernel takes 128 KiB for one argument or variable; the rest is left for what mintask adds.
LONGEST_TEXT = 120 * 1024
VARIABLE_NAME_RULE = "a variable's name is printable, and has no = or space"

_ACTIONS: dict[str, Literal["exec", "bash", "echo"]] = {
    "exec": "exec",
    "cmd": "exec",
    "bash": "bash",
    "echo": "echo",
}
_PATCH = ("patch", "patches")
_VARS = ("env_vars", "vars")
_VARIABLE_KEYS = ("inherit", "default")
_DEFAULTS = ("defaults", "default")
_IS_FILE = {"dir": False, "dirs": False, "file": True, "files": True}
_READ_ONLY = dict.fromkeys(("ro", "read-only", "ReadOnly"), True) | dict.fromkeys(
    ("rw", "read-write", "ReadWrite"), False
)

# Minimal installs packages. mintask uses the host's tools, so these have no effect.
_PACKAGE_KEYS = ("packages", "runtime_packages", "profile")
_PACKAGE_TABLES = ("upstream", "stack", "harness", "outputs", "stdlib", "cache")

_FILE_KEYS = ("tasks", "params", "session", *_DEFAULTS, *_PACKAGE_KEYS, *_PACKAGE_TABLES)
_SETTINGS = ("description", "args", "state_key", "inherit_cwd", "interactive", "network")
_TASK_KEYS = (*_ACTIONS, *_PATCH, *_VARS, *_SETTINGS, *_PACKAGE_KEYS)


class TaskFile:
    def __init__(self, root: str, document: Document) -> None:
        self.root = root
        self.document = document
        top = document.root
        self._tasks = {task.name: task for table in top.each("tasks") for task in table.children()}
        self._shared = parameters.read(top.each("params"))
        self._state_key = ""
        self.warnings = top.strangers(_FILE_KEYS, "warning")
        self.warnings += _inner_strangers(top.each("params"), parameters.KEYS)
        for defaults in top.each(*_DEFAULTS):
            self._state_key = _state_key(defaults, self._state_key)
            self.warnings += defaults.strangers(("state_key", *_PACKAGE_KEYS), "warning")

    @property
    def names(self) -> list[str]:
        return list(self._tasks)

    def __contains__(self, name: str) -> bool:
        return name in self._tasks

    def task(self, name: str) -> Task:
        if name not in self._tasks:
            guess = nearest(name, self._tasks, cutoff=0)
            raise Failure.of(
                USAGE,
                f'there is no task "{name}"',
                f"{self.document.path} does not declare it",
                (f'the nearest is "{guess}"; ' if guess else "") + "`mintask list` shows them all",
            )
        table = self._tasks[name]
        action = _action(table)
        declared = self._shared | parameters.read(table.each("args"))
        return Task(
            name=name,
            action=_ACTIONS[action.name],
            template=_template(action, frozenset(declared)),
            description=table.get("description", str, ""),
            parameters=tuple(declared.values()),
            patches=tuple(_patches(table)),
            variables=_variables(table),
            state_key=_state_key(table, self._state_key),
            inherit_cwd=table.get("inherit_cwd", bool, False),
            interactive=table.get("interactive", bool, False),
            network=TaskNetwork(
                NetworkMode.OPEN if table.get("network", bool, True) else NetworkMode.NONE
            ),
            warnings=(
                *table.strangers(_TASK_KEYS, "warning"),
                *_inner_strangers(table.each("args"), parameters.KEYS),
                *_inner_strangers(table.each(*_VARS), _VARIABLE_KEYS),
            ),
            table=table.value,
        )

    def sound_tasks(self) -> tuple[list[Task], list[Problem]]:
        """The tasks that can be read, and what is wrong with the others."""
        tasks, faults = [], list[Problem]()
        for name in self._tasks:
            try:
                tasks.append(self.task(name))
            except Failure as failure:
                faults += failure.problems
        return tasks, faults

    def session(self) -> SessionSetup:
        for table in self.document.root.each("session"):
            entries = [entry for node in table.each(*_PATCH) for entry in node.items()]
            return SessionSetup(
                tuple(_seed(entry, self.root) for entry in entries),
                _variables(table),
                (
                    *table.strangers((*_PATCH, *_VARS, *_PACKAGE_KEYS), "warning"),
                    *_inner_strangers(table.each(*_VARS), _VARIABLE_KEYS),
                ),
            )
        return SessionSetup()


def _inner_strangers(groups: list[Node], known: tuple[str, ...]) -> list[Problem]:
    tables = (entry for group in groups for entry in group.children())
    found = (p for t in tables if isinstance(t.value, dict) for p in t.strangers(known, "warning"))
    return list(islice(found, 20))


def _action(table: Node) -> Node:
    actions = table.each(*_ACTIONS)
    if len(actions) != 1:
        found = " and ".join(action.name for action in actions) or "no action"
        strangers = table.strangers(_TASK_KEYS, "warning")
        fault = table.fault(f"it has {found}", "give it exactly one of exec, bash and echo")
        raise Failure(fault.code, *fault.problems, *strangers)
    return actions[0]


def _text(node: Node) -> str:
    text = node.read(str)
    if len(text.encode()) > LONGEST_TEXT:
        cause = f"it is longer than the limit of {LONGEST_TEXT >> 10} KiB"
        raise node.fault(cause, "move the text into a file of its own")
    return text


def _template(action: Node, names: frozenset[str]) -> tuple[str, ...]:
    if action.name == "echo":
        return (placeholders.mark(action.read(str), names),)
    if action.name == "bash":
        return (placeholders.mark(_text(action), names),)
    words = [placeholders.mark(_text(item), names) for item in action.items()]
    if isinstance(action.value, str):
        # As in a shell, a backslash at the end of a line joins it to the next.
        joined = re.sub(r"\\.", lambda m: "" if m[0] == "\\\n" else m[0], words[0], flags=re.DOTALL)
        try:
            words = shlex.split(joined)
        except ValueError as error:
            fix = "close the quote, or write the words as a list"
            raise action.fault(f"it cannot be split into words: {error}", fix) from None
    if not words or not words[0]:
        raise action.fault("it is empty", "name a command")
    return tuple(words)


def _patches(table: Node) -> Iterator[Patch]:
    for group in table.each(*_PATCH):
        for kind in group.children():
            if kind.name.startswith(("/", "~")):
                raise kind.fault("it has no kind", "put it under patch.dir or patch.file")
        group.allow_only(_IS_FILE)
        for kind in group.children():
            for entry in kind.children():
                if isinstance(entry.value, dict):
                    raise entry.fault("a dot in a bare key makes a table", "put the path in quotes")
                if not isinstance(entry.value, str) or entry.value not in _READ_ONLY:
                    raise entry.fault(f"{entry.value!r} is not a mode", 'write "ro" or "rw"')
                yield Patch(
                    entry.name,
                    Kind.of(is_file=_IS_FILE[kind.name]),
                    Access.of(read_only=_READ_ONLY[entry.value]),
                    entry.key,
                )


def _variables(table: Node) -> tuple[Variable, ...]:
    variables: dict[str, Variable] = {}
    for entry in (entry for group in table.each(*_VARS) for entry in group.children()):
        if not is_variable_name(entry.name):
            raise entry.fault(VARIABLE_NAME_RULE, "rename it")
        if entry.name in variables:
            raise entry.fault("it is in both vars and env_vars", "keep one of the two")
        variables[entry.name] = _variable(entry)
    return tuple(variables.values())


def is_variable_name(name: str) -> bool:
    return bool(name) and name.isprintable() and "=" not in name and " " not in name


def _variable(entry: Node) -> Variable:
    if not isinstance(entry.value, dict):
        return Variable(entry.name, False, _text(entry), entry.key)
    if not entry.get("inherit", bool, False):
        raise entry.fault("it has no value", "give it a string, or { inherit = true }")
    return Variable(entry.name, True, next(map(_text, entry.each("default")), None), entry.key)


def _state_key(table: Node, default: str) -> str:
    for node in table.each("state_key"):
        if (key := node.read(str)) and not is_name(key):
            raise node.fault(f'"{key}" cannot name a folder', f"use {NAME_RULE}")
        return key
    return default


def _seed(entry: Node, root: str) -> Seed:
    entry.allow_only(("source", "dest"))
    source, dest = entry.get("source", str, ""), entry.get("dest", str, "")
    if not source or not dest:
        raise entry.fault("it lacks a source or a dest", 'write { source = "…", dest = "…" }')
    destination = dest.removeprefix("~/").removeprefix("./")
    names = tuple(paths.segments(destination))
    if dest == "~" or dest.startswith("/") or not names or keys.key_fault("/" + destination):
        raise entry.fault(
            f'the dest "{dest}" does not stay beneath the session\'s home',
            "give a path such as .config/tool, with no . or .. segment",
        )
    if not source.startswith(("/", "~")):
        source = f"{root}/{source.removeprefix('./')}"
    return Seed(source, names, entry.key)
