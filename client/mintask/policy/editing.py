"""Writing to the user's policy without losing anything that is in it."""

import codecs
import errno
import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import tomlkit

from mintask.policy import schema
from mintask.policy.schema import Policy, Rule
from mintask.ui import console, snippet
from mintask_shared.base.errors import Failure, Problem, describe
from mintask_shared.base.text import printable
from mintask_shared.fs import nofollow
from mintask_shared.toml import tomlfile


def save_or_show(loaded: Policy, rules: Sequence[Rule]) -> bool:
    """Save the rules. Failing that, say why and show what to paste."""
    try:
        save(loaded.path, rules)
    except (OSError, Failure) as error:
        cause = describe(error) if isinstance(error, OSError) else str(error)
        console.say(Problem("the policy could not be written", cause, "make the change by hand"))
        console.err("\n" + snippet.to_paste(rules, loaded))
        return False
    return True


def receipt(path: str, rules: Sequence[Rule], fd: int) -> str:
    added = "".join(f"  {printable(str(rule))}\n" for rule in rules)
    return console.prose(f"Added to {path}:", fd=fd) + added


def save(path: str, rules: Sequence[Rule]) -> None:
    with _locked_folder(path) as (folder, name):
        # Read again under the lock: another client may have saved, or broken, it since.
        current = schema.load(path)
        have = {(rule.key, rule.text) for section in current.sections for rule in section.rules}
        new = list({(r.key, r.text): r for r in rules if (r.key, r.text) not in have}.values())
        if not new:
            return
        before = b""
        if current.document:
            before = nofollow.read_beneath(folder, [name], tomlfile.SIZE_LIMIT)
        after = _edited(before, new, current)
        _replace(folder, name, after)


def create(path: str, text: str) -> None:
    """Write a first policy. Raises FileExistsError if there is one."""
    with _locked_folder(path) as (folder, name):
        if os.path.lexists(path):
            raise FileExistsError(path)
        _replace(folder, name, text.encode())


@contextmanager
def _locked_folder(path: str) -> Iterator[tuple[int, str]]:
    """The folder of the real file, so that a link to it stays a link.

    The folder is what is locked, because each save puts a new file in the old one's place.
    """
    location, name = os.path.split(os.path.realpath(path))
    os.makedirs(location, 0o700, exist_ok=True)
    with nofollow.closing(os.open(location, os.O_RDONLY | os.O_DIRECTORY)) as folder:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield folder, name


def _edited(before: bytes, rules: Sequence[Rule], current: Policy) -> bytes:
    text = before.decode("utf-8-sig").replace("\r\n", "\n")
    if text and not text.endswith("\n"):
        text += "\n"
    for key in dict.fromkeys(rule.key for rule in rules):
        for_key = [rule for rule in rules if rule.key == key]
        current = current.plus(for_key)
        text = _with_rules(text, for_key, current)
    text = text.replace("\n", "\r\n" if b"\r\n" in before else "\n")
    after = text.encode("utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8")
    if len(after) > tomlfile.SIZE_LIMIT:
        raise OSError(errno.EFBIG, "it would be larger than the limit of 1 MiB")
    return after


def _with_rules(text: str, rules: Sequence[Rule], wanted: Policy) -> str:
    """tomlkit mangles a few layouts, so each edit must be seen to mean just what was wanted."""
    for at_the_end in (True, False):
        with suppress(tomlkit.exceptions.TOMLKitError, ValueError, Failure):
            document = tomlkit.parse(text)
            for rule in rules:
                _add(document, rule, at_the_end)
            edited = document.as_string()
            if _meaning(schema.parse(wanted.path, edited.encode())) == _meaning(wanted):
                return edited
    raise OSError(errno.EINVAL, "the rule cannot be added without rearranging the file")


def _meaning(parsed: Policy) -> set[object]:
    rules = {(r.key, r.text) for section in parsed.sections for r in section.rules}
    limits = {(s.project, "walk_limit", s.walk_limit) for s in parsed.sections if s.walk_limit}
    guards = {(s.project, s.guard_git) for s in parsed.sections if s.guard_git is not None}
    return {*rules, *limits, *guards}


def _add(document: Any, rule: Rule, at_the_end: bool) -> None:
    missing = list(rule.key)
    table = document
    while len(missing) > 1 and missing[0] in table:
        table = table[missing.pop(0)]
    if len(missing) > 1 or rule.kind not in table:
        value: Any = tomlkit.array().multiline(True)
        value.append(rule.text)
        for name in reversed(missing[1:]):
            value = {name: value}
        _set_above_trailing_comments(table, missing[0], value)
    elif isinstance(listed := table[rule.kind], str):
        table[rule.kind] = [str(listed), rule.text]
    else:
        listed.insert(len(listed) if at_the_end else 0, rule.text)


def _set_above_trailing_comments(table: Any, key: str, value: object) -> None:
    """The comments that end a table are usually about the next one."""
    body = table.value.body if isinstance(table, tomlkit.items.Table) else []
    trailing = []
    while body and body[-1][0] is None:
        trailing.append(body.pop())
    table[key] = value
    body += reversed(trailing)


def _replace(folder: int, name: str, data: bytes) -> None:
    old = None
    with suppress(FileNotFoundError):
        old = os.stat(name, dir_fd=folder)
    if old and not (old.st_mode & 0o222 and os.access(name, os.W_OK, dir_fd=folder)):
        raise PermissionError(errno.EACCES, "it is read-only", name)
    draft = f".{name}.new"
    with suppress(FileNotFoundError):
        os.unlink(draft, dir_fd=folder)  # We hold the lock, so its writer has died.
    nofollow.create_file(folder, draft, data, durable=True)
    if old:
        with suppress(PermissionError):
            os.chown(draft, old.st_uid, old.st_gid, dir_fd=folder)
        os.chmod(draft, old.st_mode & 0o777, dir_fd=folder)
    os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
