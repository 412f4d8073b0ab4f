"""The keys of a task file that have no effect.

Each is worth a warning at most, unless it is about the network. Someone who misplaced or misspelt
`network = false` must not get the opposite, so such a key takes the network away.
"""

from collections.abc import Collection, Iterable, Iterator

from mintask_shared.base.errors import Problem
from mintask_shared.base.text import nearest
from mintask_shared.toml.tomlfile import MOST_COMPLAINTS, Key, Node

# Minimal installs packages. mintask uses the host's tools, so these are accepted in silence.
PACKAGE_KEYS = ("packages", "runtime_packages", "profile")
PACKAGE_TABLES = ("upstream", "stack", "harness", "outputs", "stdlib", "cache")
OPEN_MODES = ("open", "host_ip", "host-net", "own_ip", "own-ip")

# These describe images and boxes of Minimal's that mintask never makes.
_ANOTHERS = ("outputs", "agents", "services", "boxes", "sessions", "agent", "service")


class Ignored:
    def __init__(self) -> None:
        self.warnings: list[Problem] = []
        self.network_key: Key | None = None

    def look(self, table: Node, known: Collection[str], silent: Collection[str] = ()) -> None:
        """Take note of a table's other keys."""
        for entry in table.others(known):
            if self.look_for_network(entry) or entry.name in silent:
                continue
            if len(self.warnings) < MOST_COMPLAINTS:
                self.warnings.append(entry.unknown([*known, *silent], "warning"))

    def look_for_network(self, entry: Node) -> bool:
        is_anothers = entry.name in _ANOTHERS and entry.key[0] != "tasks"
        if is_anothers or (stray := network_in(entry)) is None:
            return False
        if self.network_key is None:
            self.network_key = stray.key
            cause = "mintask does not understand it here, so it leaves the network closed"
            fix = 'the key is "network", in a task or under [defaults]'
            self.warnings.append(stray.problem(cause, fix, "warning"))
        return True

    def look_into(self, groups: Iterable[Node], known: Collection[str]) -> None:
        """The same for each entry of a table of names, such as `args`."""
        for entry in (entry for group in groups for entry in group.children()):
            if isinstance(entry.value, dict):
                self.look(entry, known)


def network_in(entry: Node) -> Node | None:
    """This key or one beneath it, if it may have been meant to narrow the network."""
    if entry.name != "network" and _resembles_network(entry.name.lower()):
        return entry
    return next((node for node in _named_network(entry) if not _asks_nothing(node.value)), None)


def _resembles_network(name: str) -> bool:
    if "network" in name:
        return True
    is_near = len(set(name) ^ set("network")) <= 2  # Spares most names the costly comparison.
    return is_near and nearest(name, ["network"], cutoff=0.8) is not None


def _named_network(node: Node) -> Iterator[Node]:
    if node.name == "network":
        yield node
    elif isinstance(node.value, dict | list):
        for inner in node.children() if isinstance(node.value, dict) else node.items():
            yield from _named_network(inner)


def _asks_nothing(value: object) -> bool:
    return value is True or any(value == {"mode": mode} for mode in OPEN_MODES)
