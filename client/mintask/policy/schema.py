"""The schema of user_policy.toml. Anything doubtful is an error: a lost deny would fail open."""

import os
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from mintask_shared.base.errors import INVALID, Failure, Level, Problem
from mintask_shared.base.text import toml_key
from mintask_shared.fs import keys, links, nofollow, protected
from mintask_shared.toml import tomlfile
from mintask_shared.toml.tomlfile import Document, Key, Node

DEFAULT_WALK_LIMIT = 100_000

_LISTS = {
    "patches": ("allow", "allow_read_only", "ignore", "deny"),
    "vars": ("allow", "ignore", "deny"),
    "box": ("read_only", "inherit", "hide", "unhide"),
}
_SETTINGS = {"patches": ("walk_limit",), "vars": (), "box": ("guard_git",)}


class Rule(Struct, frozen=True):
    table: str
    kind: str
    text: str
    project: str | None = None
    written_at: Key = ()  # Empty for a rule that is not in the file.

    @property
    def key(self) -> tuple[str, ...]:
        scope = () if self.project is None else ("projects", self.project)
        return (*scope, self.table, self.kind)

    def __str__(self) -> str:
        table = f"[{toml_key(*self.key[:-1])}] " if self.key[:-1] != ("patches",) else ""
        return f'{table}{self.kind} "{self.text}"'


class Section(Struct, frozen=True):
    """The rules for every project, or for one."""

    project: str | None
    rules: tuple[Rule, ...] = ()
    walk_limit: int | None = None
    guard_git: bool | None = None
    has_hide: bool = False  # Even an empty one, which turns the usual lists off.


class Policy(Struct, frozen=True):
    path: str
    document: Document | None = None
    sections: tuple[Section, ...] = ()

    def sections_for(self, root: str | None, home: str) -> list[Section]:
        return [s for s in self.sections if s.project is None or folder_of(s.project, home) == root]

    def project_key(self, root: str, home: str) -> str:
        """The name of this project's table: the one in use, or else a new one."""
        used = (section.project for section in self.sections_for(root, home) if section.project)
        return next(used, keys.abbreviate(root, *protected.home_forms(home)))

    def plus(self, rules: Iterable[Rule]) -> "Policy":
        added = tuple(Section(rule.project, (rule,)) for rule in rules)
        return replace(self, sections=self.sections + added)

    def where(self, rule: Rule) -> str:
        return self.document.where(rule.written_at) if self.document else self.path

    def problem(self, rule: Rule, cause: str, fix: str, level: Level = "error") -> Problem:
        return Problem(str(rule), cause, fix, where=self.where(rule), level=level)


def as_key(path: str) -> str:
    return "~/" if path == "~" else path


def folder_of(project_key: str, home: str) -> str:
    return links.resolve_or_keep(keys.expand(as_key(project_key), home)).path


def load(path: str) -> Policy:
    try:
        with nofollow.closing(os.open(path, os.O_PATH)) as handle:
            return parse(path, nofollow.read_regular(handle, tomlfile.SIZE_LIMIT))
    except FileNotFoundError:
        pass
    except OSError as error:
        raise tomlfile.unreadable(path, error) from None
    # A link to nowhere is a policy that has gone missing, not an empty one.
    for link in links.resolve_or_keep(path).links:
        if not os.path.exists(link.path):
            cause = f"the link {link} leads nowhere"
            raise Failure.of(INVALID, f"cannot read {path}", cause, "mend the link, or remove it")
    return Policy(path)


def parse(path: str, data: bytes) -> Policy:
    document = Document(path, data)
    for stray in document.root.each(*_LISTS["patches"]):
        raise stray.fault("it is outside any table", "put the line [patches] or [vars] above it")
    document.root.allow_only((*_LISTS, "projects", "hooks"))
    sections = [_section(document.root, None)]
    for project in (p for table in document.root.each("projects") for p in table.children()):
        _check_path(project, project.name)
        project.allow_only(_LISTS)
        sections.append(_section(project, project.name))
    return Policy(path, document, tuple(sections))


def _section(node: Node, project: str | None) -> Section:
    section = Section(project, tuple(_rules(node, project)))
    for limit in (n for table in node.each("patches") for n in table.each("walk_limit")):
        if limit.read(int) < 1:
            raise limit.fault("it is below 1", "give the most entries that a walk may look at")
        section = replace(section, walk_limit=limit.value)
    for guard in (n for table in node.each("box") for n in table.each("guard_git")):
        section = replace(section, guard_git=guard.read(bool))
    has_hide = any(True for table in node.each("box") for _ in table.each("hide"))
    return replace(section, has_hide=has_hide)


def _rules(node: Node, project: str | None) -> Iterator[Rule]:
    for table in node.each(*_LISTS):
        table.allow_only(_LISTS[table.name] + _SETTINGS[table.name])
        for listed in table.each(*_LISTS[table.name]):
            for item in listed.items():
                if not (text := item.read(str)):
                    raise item.fault("it is empty", "remove it")
                if listed.name == "read_only":
                    _check_path(item, text)
                yield Rule(table.name, listed.name, text, project, item.key)


def _check_path(node: Node, path: str) -> None:
    if fault := keys.key_fault(as_key(path)):
        raise node.fault(fault.replace("a key", f'the path "{path}"'), "write it out in full")
