"""`[session]`: the files and variables that a new session starts with."""

import re
from collections.abc import Iterator, Sequence

from mintask_shared.base import paths
from mintask_shared.fs import keys
from mintask_shared.tasks import declarations
from mintask_shared.tasks.task import Seed, SessionSetup
from mintask_shared.toml.tomlfile import Node


def read(tables: Sequence[Node], root: str) -> SessionSetup:
    """Where a file has both spellings of the table, their lists join and the later one wins."""
    lists = (node for table in tables for node in table.each(*declarations.PATCH))
    seeds = [seed for node in lists for entry in node.items() for seed in _seeds(entry, root)]
    variables = {n: v for table in tables for n, v in declarations.variables(table).items()}
    return SessionSetup(tuple(seeds), tuple(variables.values()))


def _seeds(entry: Node, root: str) -> Iterator[Seed]:
    entry.allow_only(("source", "dest", "description"))
    sources = [item.read(str) for node in entry.each("source") for item in node.items()]
    dest = entry.get("dest", str, "")
    if not (sources and all(sources) and dest):
        raise entry.fault("it lacks a source or a dest", 'write { source = "…", dest = "…" }')
    relative = "" if dest in ("~", ".") else dest.removeprefix("~/").removeprefix("./")
    names = tuple(paths.segments(relative))
    stays_beneath = not dest.startswith("/") and not keys.key_fault("/" + relative)
    # Several files that share a folder keep their names in it, as a pattern's matches do.
    into_folder = len(sources) > 1 and (dest.endswith("/") or not names)
    for source in sources:
        is_pattern = into_folder or re.search(r"[*?\[{]", _from_home(source)) is not None
        if not stays_beneath or not (names or is_pattern):
            raise entry.fault(
                f'the dest "{dest}" does not stay beneath the session\'s home',
                "give a path such as .config/tool, with no . or .. segment",
            )
        # The project's own path is no part of a pattern.
        base = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", root) if is_pattern else root
        yield Seed(_key(_from_home(source), base), names, entry.key, is_pattern)


def _from_home(source: str) -> str:
    return re.sub(r"^\$(?:HOME|\{HOME\})(?:/|\Z)", "~/", source)


def _key(source: str, root: str) -> str:
    return source if source.startswith(("/", "~")) else f"{root}/{source.removeprefix('./')}"
