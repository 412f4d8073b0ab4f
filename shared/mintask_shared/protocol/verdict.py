"""The verdict: all that the client tells the daemon about which paths a task may have."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from mintask_shared.base import paths
from mintask_shared.base.errors import REFUSED, Failure
from mintask_shared.base.modes import Access, Kind, NetworkMode

SIZE_LIMIT = 65_536
VARIABLE = "MINIMAL_TASK_PATCH_VERDICT"

Port = Annotated[int, Meta(ge=1, le=65_535)]


class Grant(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    path: str
    is_file: bool
    read_only: bool
    resolved: str | None = None

    @property
    def kind(self) -> Kind:
        return Kind.of(is_file=self.is_file)

    @property
    def access(self) -> Access:
        return Access.of(read_only=self.read_only)


class Hidden(Struct, frozen=True, forbid_unknown_fields=True):
    """A path of the host's, with no link in it, that is masked wherever a box would see it."""

    path: str
    is_file: bool


class Network(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    mode: NetworkMode
    # The most that a task may name, and what a box gets whose task names no hosts.
    allow: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()  # Hosts of the task's that it goes without.
    extra: tuple[str, ...] = ()  # What the user typed, which the box gets whatever its task names.
    deny: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    publish: tuple[Port, ...] = ()
    extra_publish: tuple[Port, ...] = ()


class Verdict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    allow: tuple[Grant, ...]
    drop: tuple[str, ...]
    extra: tuple[Grant, ...] = ()  # [box] paths and git's own folders.
    typed: tuple[Grant, ...] = ()  # Patches from the command line.
    pin: tuple[str, ...] = ()  # Host paths that no box may move or replace.
    hide: tuple[Hidden, ...] = ()
    network: Network | None = None


EMPTY = Verdict((), ())


def encode(verdict: Verdict) -> str:
    data = msgspec.json.encode(verdict)
    check_size(len(data))
    _check_names(verdict)
    return data.decode()


def decode(text: str) -> Verdict:
    data = text.encode(errors="surrogatepass")
    check_size(len(data))
    try:
        verdict = msgspec.json.decode(data, type=Verdict)
        _check_members(text)
    except ValueError as error:
        raise _malformed(str(error)) from None
    _check_names(verdict)
    return verdict


def check_size(size: int) -> None:
    if size > SIZE_LIMIT:
        raise Failure.of(
            REFUSED,
            "the verdict is too large",
            f"it takes {size:,} bytes or more, and the limit is {SIZE_LIMIT:,} (64 KiB)",
            "declare fewer patches: one folder in place of the files in it",
        )


def _check_members(text: str) -> None:
    """msgspec lets the last of two members with one name win. A verdict must have one reading."""
    import json  # Only the daemon decodes.

    def check(members: list[tuple[str, object]]) -> None:
        if len(dict(members)) < len(members):
            raise ValueError("an object in it has a member twice")

    json.loads(text, object_pairs_hook=check)


def _check_names(verdict: Verdict) -> None:
    of_the_task = [grant.path for grant in verdict.allow] + list(verdict.drop)
    of_the_user = ([grant.path for grant in grants] for grants in (verdict.extra, verdict.typed))
    for names in (of_the_task, *of_the_user):
        seen = set()
        for name in names:
            if name in seen:
                raise _malformed(f'it names "{name}" twice')
            seen.add(name)
    for grant in verdict.allow + verdict.extra + verdict.typed:
        if grant.resolved is not None and not paths.is_normal(grant.resolved):
            raise _malformed(f'"{grant.path}" does not resolve to a plain absolute path')
    for path in (*verdict.pin, *(hidden.path for hidden in verdict.hide)):
        if not paths.is_normal(path):
            raise _malformed(f'"{path}" is not a plain absolute path')


def _malformed(cause: str) -> Failure:
    fix = "run the task through `mintask`, or upgrade it if you did"
    return Failure.of(REFUSED, "the verdict is malformed", cause, fix)
