"""The arguments that a task declares, and the values that each accepts."""

import re

from msgspec.structs import replace

from mintask_shared.tasks.task import Parameter, Scalar
from mintask_shared.toml.tomlfile import Node

MOST_PARAMETERS = 500
KEYS = ("type", "help", "default")
BOOLEANS = ("true", "false")
_SCALARS: dict[str, Scalar] = {
    "string": "string",
    "number": "number",
    "boolean": "boolean",
    "bool": "boolean",
}
_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


def read(tables: list[Node]) -> dict[str, Parameter]:
    for table in tables:
        if len(table.read(dict)) > MOST_PARAMETERS:
            raise table.fault(f"it has more than the limit of {MOST_PARAMETERS}", "declare fewer")
    return {entry.name: _parameter(entry) for table in tables for entry in table.children()}


def accepts(parameter: Parameter, value: str) -> bool:
    if parameter.choices:
        return value in parameter.choices
    if parameter.scalar == "number":
        return re.fullmatch(_NUMBER, value) is not None
    return parameter.scalar == "string" or value in BOOLEANS


def wanted(parameter: Parameter) -> str:
    if parameter.choices:
        return "one of " + ", ".join(parameter.choices)
    return "true or false" if parameter.scalar == "boolean" else f"a {parameter.scalar}"


def _parameter(entry: Node) -> Parameter:
    if not re.fullmatch(r"\w[\w-]*", entry.name):
        raise entry.fault("an argument's name is letters, digits, _ and -", "rename it")
    if not isinstance(entry.value, dict):
        return _typed(entry.name, entry)
    types = entry.each("type")
    parameter = _typed(entry.name, types[0]) if types else Parameter(entry.name)
    defaults = [_default(parameter, node) for node in entry.each("default")]
    return replace(parameter, help=entry.get("help", str, ""), default=next(iter(defaults), None))


def _typed(name: str, node: Node) -> Parameter:
    if isinstance(node.value, list):
        choices = [item.read(str) for item in node.items()]
    else:
        text = node.read(str).strip()
        scalar = text.removeprefix("Array ").strip()
        if scalar in _SCALARS:
            return Parameter(name, _SCALARS[scalar], repeats=scalar != text)
        listed = text[1:-1].split(",") if text.startswith("[") and text.endswith("]") else []
        choices = [choice.strip() for choice in listed if choice.strip()]
    if not choices:
        raise node.fault(
            f"{node.value!r} is not a type",
            'use "string", "number", "boolean", "Array string" or a list of choices',
        )
    return Parameter(name, choices=tuple(choices))


def _default(parameter: Parameter, node: Node) -> tuple[str, ...]:
    values = []
    for item in node.items() if parameter.repeats else [node]:
        value = str(item.value).lower() if isinstance(item.value, int | float) else item.read(str)
        if not accepts(parameter, value):
            raise item.fault(f'"{value}" does not fit the type', f"make it {wanted(parameter)}")
        values.append(value)
    return tuple(values)
