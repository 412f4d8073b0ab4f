"""A task as plain values, whichever way its file spelled it."""

from typing import Any, Literal

from msgspec import Struct

from mintask_shared.base.errors import Problem
from mintask_shared.base.text import toml_key
from mintask_shared.toml.tomlfile import Key

Scalar = Literal["string", "number", "boolean"]


def spell_patch(key: str, is_file: bool, read_only: bool) -> str:
    mode = "ro" if read_only else "rw"
    return f'{toml_key("patch", "file" if is_file else "dir", key)} = "{mode}"'


def spell_variable(name: str, inherit: bool) -> str:
    return toml_key("env_vars", name) + (" = { inherit = true }" if inherit else "")


class Patch(Struct, frozen=True):
    key: str
    is_file: bool
    read_only: bool
    written_at: Key = ()

    def __str__(self) -> str:
        return spell_patch(self.key, self.is_file, self.read_only)


class Variable(Struct, frozen=True):
    name: str
    inherit: bool
    value: str | None  # The literal, or the default of an inherited one.
    written_at: Key = ()

    def __str__(self) -> str:
        return spell_variable(self.name, self.inherit)


class Parameter(Struct, frozen=True):
    name: str
    scalar: Scalar = "string"
    repeats: bool = False
    choices: tuple[str, ...] = ()
    help: str = ""
    default: tuple[str, ...] | None = None


class Task(Struct, frozen=True, kw_only=True):
    name: str
    action: Literal["exec", "bash", "echo"]
    # The words of an exec, or the one text of a bash or an echo, with placeholders marked.
    template: tuple[str, ...]
    description: str = ""
    parameters: tuple[Parameter, ...] = ()
    patches: tuple[Patch, ...] = ()
    variables: tuple[Variable, ...] = ()
    state_key: str = ""
    inherit_cwd: bool = False
    interactive: bool = False
    network: bool = True
    warnings: tuple[Problem, ...] = ()
    table: dict[str, Any] = {}


class Seed(Struct, frozen=True):
    """A host path that is copied into a new session's home."""

    key: str
    destination: tuple[str, ...]
    written_at: Key = ()


class SessionSetup(Struct, frozen=True):
    seeds: tuple[Seed, ...] = ()
    variables: tuple[Variable, ...] = ()
    warnings: tuple[Problem, ...] = ()
