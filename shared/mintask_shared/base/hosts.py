"""Host rules: how one is written, and which names and ports it stands for."""

import re
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from msgspec import Struct

from mintask_shared.base.text import toml_string

LOCALHOST = "localhost"
ANY_NAME = "*"
WEB_PORTS = (80, 443)

_LONGEST_NAME = 253
_LONGEST_RULE = 2048
_NAME = r"(?:[a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z0-9_][a-z0-9_-]{0,62}"
_ADDRESS = r"(?:(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])(?:\.(?!$)|$)){4}"
# Resolvers read 127.1, 2130706433 and 0x7f.1 as addresses, so no name ends in a number.
_NUMBER = r"[0-9]+|0x[0-9a-f]*"
_URL = r"(?:([a-z][a-z0-9+.-]*)://)?([^/?#]*@)?([^/?#@]+)([/?#].*)?"
_SCHEME_PORTS = {"ssh": 22, "git+ssh": 22, "git": 9418, "postgres": 5432, "postgresql": 5432}
_FORMS = 'write "NAME", "*.NAME", "*", an IPv4 address or "localhost", and perhaps ":PORT"'

T = TypeVar("T")


class BadHost(Exception):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix


class HostRule(Struct, frozen=True):
    name: str  # In lower-case ASCII. It may be "*", or start with "*.".
    port: int | None = None

    def __str__(self) -> str:
        return self.name if self.port is None else f"{self.name}:{self.port}"

    @property
    def is_exact(self) -> bool:
        return not self.name.startswith("*")

    @property
    def ports(self) -> tuple[int, ...]:
        """The ports that it stands for in an allow."""
        return WEB_PORTS if self.port is None else (self.port,)


def is_address(text: str) -> bool:
    """Whether it is an IPv4 address in the one plain spelling."""
    return text[-1:].isdigit() and re.fullmatch(_ADDRESS, text) is not None


def is_name(text: str) -> bool:
    """Whether it is a name in the form that rules are compared in, and safe in a command."""
    return (
        len(text) <= _LONGEST_NAME
        and re.fullmatch(_NAME, text) is not None
        and re.fullmatch(_NUMBER, text.rpartition(".")[2]) is None
    )


def is_local_name(name: str) -> bool:
    return name.rpartition(".")[2] == LOCALHOST


def parse(text: str, *, blocking: bool = False) -> HostRule:
    """Read a rule. A blocking one, a deny or an ignore, may name what no allow can."""
    if len(text) > _LONGEST_RULE:
        raise BadHost(f"a name has at most {_LONGEST_NAME} characters", _FORMS)
    try:
        return _parse(text, blocking)
    except BadHost:
        if (guess := _guess(text)) is None:
            raise
    cause, meant = guess
    raise BadHost(cause, f"write {toml_string(str(_parse(meant, blocking)))}")


def _parse(text: str, blocking: bool) -> HostRule:
    if text.count(":") > 1 or text.startswith("["):
        raise BadHost("a rule has one port, and no IPv6 address", "write the host's name")
    written, colon, digits = text.partition(":")
    name = _ascii(written).removesuffix(".")
    if not (written == ANY_NAME or is_address(name) or is_name(name.removeprefix("*."))):
        raise BadHost("it is neither a host's name nor an IPv4 address", _FORMS)
    if colon and not (re.fullmatch("[0-9]{1,5}", digits) and 0 < int(digits) < 65536):
        raise BadHost("a port is one number from 1 to 65535", f'write "{name}" or "{name}:443"')
    port = int(digits) if colon else None
    is_loopback = is_address(name) and name.startswith(("127.", "0."))
    if blocking:
        return HostRule(LOCALHOST if is_loopback else name, port)
    if is_loopback or (is_local_name(name) and (name != LOCALHOST or port is None)):
        fix = f'write "localhost:{port}"' if port else 'write it as in "localhost:5432"'
        raise BadHost('this machine is allowed one port at a time, as "localhost:PORT"', fix)
    if is_address(name) and (name.startswith("169.254.") or int(name.partition(".")[0]) >= 224):
        raise BadHost("no box may reach a link-local, multicast or reserved address", "remove it")
    return HostRule(name, port)


def _ascii(name: str) -> str:
    if name.isascii():
        return name.lower()
    import unicodedata  # Only a name that is not ASCII pays for this.

    labels = unicodedata.normalize("NFKC", name).replace("\u3002", ".").split(".")
    try:
        return ".".join(map(_ascii_label, labels)).lower()
    except UnicodeError:
        raise BadHost("it has no ASCII (IDNA) form", 'write it with "xn--"') from None


def _ascii_label(label: str) -> str:
    # Python's codec is the 2003 standard, which turns these two letters into another host's name.
    if {"\u00df", "\u03c2"} & set(label):
        return "xn--" + label.lower().encode("punycode").decode()
    return label.encode("idna").decode()


def _guess(text: str) -> tuple[str, str] | None:
    """What is wrong with a text that is nearly a rule, and the rule that was meant."""
    if text != text.strip():
        return "it has spaces around it", text.strip()
    if found := re.fullmatch(r"(?:\.|\*\*\.|\*(?=\w))(.+)", text):
        return 'the names beneath a name are written "*.NAME"', f"*.{found[1]}"
    if found := re.fullmatch(r"[\w.-]+@([^:/]+):(?![0-9]+$).*", text):
        return "it is an SSH address, and a rule is only a host and a port", f"{found[1]}:22"
    found = re.fullmatch(_URL, text.lower())
    if not found or found[3] == text.lower() or (not found[1] and is_address(found[3])):
        return None
    scheme, host = found[1], found[3]
    usual = {"http": 80, "https": 443} if is_local_name(host) else _SCHEME_PORTS
    if ":" not in host and scheme in usual:
        host += f":{usual[scheme]}"
    return "it is a URL, and a rule is only a host and a port", host


class HostSet(Generic[T]):
    """Rules, each with a value. A look-up costs one step for each label of the name.

    The most specific rule answers, and of equal ones the first.
    """

    def __init__(self, entries: Iterable[tuple[HostRule, T]], *, blocking: bool = False) -> None:
        self._is_blocking = blocking
        self._by_name: dict[str, dict[int | None, T]] = {}  # No port here means every port.
        for rule, value in entries:
            for port in (rule.port,) if blocking else rule.ports:
                self._by_name.setdefault(rule.name, {}).setdefault(port, value)

    def matching(self, name: str, port: int) -> T | None:
        for ports in self._over(name):
            for key in (port, None):
                if key in ports:
                    return ports[key]
        return None

    def covering(self, rule: HostRule) -> tuple[T, ...]:
        """The entries that together cover all of an allow, or nothing if they do not."""
        found: list[T] = []
        for port in rule.ports:
            if (value := self.matching(rule.name, port)) is None:
                return ()
            if value not in found:
                found.append(value)
        return tuple(found)

    def meeting(self, rule: HostRule) -> T | None:
        """An entry that covers the whole name of an allow, on one of its ports at least."""
        found = (self.matching(rule.name, port) for port in rule.ports)
        return next((value for value in found if value is not None), None)

    def ports(self, name: str) -> set[int]:
        """The ports that are named for this name."""
        return {port for ports in self._over(name) for port in ports if port is not None}

    def _over(self, name: str) -> Iterator[dict[int | None, T]]:
        """The rules that cover all of a name, which may itself be a wildcard."""
        patterns = [name]
        # An allow's "*" is every name. Were it every address too, that would be a way round a
        # denied name, and into this machine.
        if self._is_blocking or not (is_address(name) or name == LOCALHOST):
            labels = name.split(".")
            patterns += (".".join(["*", *labels[n:]]) for n in range(1, len(labels) + 1))
        return (self._by_name[pattern] for pattern in patterns if pattern in self._by_name)
