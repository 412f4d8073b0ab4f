"""The one matcher. It takes a path a name at a time, keeping only the patterns still alive.

A rule matches where a pattern has run out, reaches into a folder where one is still alive, and
in a walk each name meets only what is alive in its folder. So the three cannot disagree.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct

from mintask.policy.patterns import ANY_DEPTH, Glob, Segment
from mintask.policy.schema import Rule
from mintask_shared.base import paths


class Pattern(Struct, frozen=True):
    rule: Rule
    segments: tuple[Segment, ...]


# Which pattern, and how many of its segments are behind us.
_Position = tuple[int, int]


class Matcher:
    def __init__(self, patterns: Iterable[Pattern]) -> None:
        self.patterns = list(patterns)
        self._states: dict[frozenset[_Position], State] = {}
        self.start = self.state((number, 0) for number in range(len(self.patterns)))

    def state(self, positions: Iterable[_Position]) -> "State":
        reached = set()
        for number, done in positions:
            segments = self.patterns[number].segments
            reached.add((number, done))
            while done < len(segments) and segments[done] is ANY_DEPTH:  # It may span nothing.
                done += 1
                reached.add((number, done))
        key = frozenset(reached)
        if key not in self._states:
            self._states[key] = State(self, key)
        return self._states[key]

    def after(self, path: str) -> "State":
        state = self.start
        for name in paths.segments(path):
            state = state.step(name)
        return state

    def covers(self, segments: Sequence[Segment]) -> Rule | None:
        """A rule that matches all that these segments can. It may miss one, but is never wrong."""
        state = self.start
        for segment in segments:
            state = state.step(segment) if isinstance(segment, str) else state.step_any(segment)
        return state.matched


class State:
    """Where matching stands after some path."""

    def __init__(self, matcher: Matcher, positions: frozenset[_Position]) -> None:
        self._matcher = matcher
        self._positions = positions
        self._spanning: list[_Position] = []
        self._literals: dict[str, list[_Position]] = {}
        self._globs: list[tuple[Glob, _Position]] = []
        self.matched: Rule | None = None
        self.alive: list[Pattern] = []
        for number, done in sorted(positions):
            pattern = matcher.patterns[number]
            if done == len(pattern.segments):
                self.matched = self.matched or pattern.rule
                continue
            self.alive.append(pattern)
            segment = pattern.segments[done]
            if segment is ANY_DEPTH:
                self._spanning.append((number, done))
            elif isinstance(segment, Glob):
                self._globs.append((segment, (number, done + 1)))
            else:
                self._literals.setdefault(segment, []).append((number, done + 1))

    @cached_property
    def otherwise(self) -> "State":
        """The state after a name that only `**` accepts."""
        return self._matcher.state(self._spanning)

    def step(self, name: str) -> "State":
        moved = [after for glob, after in self._globs if glob.matches(name)]
        moved += self._literals.get(name, ())
        return self._matcher.state(self._spanning + moved) if moved else self.otherwise

    def step_all(self, names: Sequence[str]) -> dict[str, "State"]:
        """`step` for a folder's worth of names, leaving out those that lead to `otherwise`."""
        notable = self._literals.keys() & names if self._literals else set()
        if self._globs:
            together = "/".join(names)
            for glob, _ in self._globs:
                if glob.needle in together:
                    notable.update(filter(glob.matches, names))
        return {name: self.step(name) for name in sorted(notable)}

    def step_any(self, segment: Glob | None) -> "State":
        """What is sure to be alive whichever names a wildcard stands for."""
        if segment is ANY_DEPTH:
            return self.otherwise
        moved = [after for glob, after in self._globs if glob.text in ("*", segment.text)]
        return self._matcher.state(self._spanning + moved)

    def joined(self, other: "State") -> "State":
        """The state of one folder that has both paths."""
        return self if other is self else self._matcher.state(self._positions | other._positions)
