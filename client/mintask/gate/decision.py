"""What the gate decided about one thing. Messages, prompts, the verdict and the log all read it."""

from typing import Literal

from msgspec import Struct

from mintask.policy.schema import Rule
from mintask_shared.base.modes import Access, Kind
from mintask_shared.fs.links import Link
from mintask_shared.tasks.task import spell_patch, spell_variable
from mintask_shared.toml.tomlfile import Key

Role = Literal[
    "patch",
    "seed",  # A [session] patch.
    "variable",
    "project",
    "box",  # A [box] read_only path.
    "repository",  # Where a .git file points.
]
Outcome = Literal["allowed", "ignored", "undecided", "refused"]
Cause = Literal[
    "rules",
    "needs-no-rule",
    "bad-key",
    "clash",
    "unfollowable",
    "protected",
    "wrong-kind",
    "missing",
    "reach",
    "reach-everywhere",
    "denied-entry",
    "walk-limit",
    "unchecked",
    "holds-home",
    "holds-denied",
    "project-link",
    "unset",
]


class Form(Struct, frozen=True):
    """One name for the thing asked for, and the strongest rule that it meets."""

    name: str
    rule: Rule | None


class Decision(Struct, frozen=True):
    role: Role
    key: str
    is_file: bool = False
    read_only: bool = False
    inherit: bool = False
    written_at: Key = ()

    outcome: Outcome = "allowed"
    cause: Cause = "needs-no-rule"
    forms: tuple[Form, ...] = ()
    links: tuple[Link, ...] = ()
    resolved: str | None = None
    rule: Rule | None = None  # The rule that refused it or left it out.
    found: str = ""  # The path at fault.
    detail: str = ""

    @property
    def declaration(self) -> str:
        match self.role:
            case "patch":
                return spell_patch(
                    self.key, Kind.of(is_file=self.is_file), Access.of(read_only=self.read_only)
                )
            case "variable":
                return spell_variable(self.key, self.inherit)
            case "seed":
                return f'[session] patch "{self.key}"'
            case "box":
                return f'[box] read_only "{self.key}"'
            case "project" | "repository":
                return f"the {self.role} {self.key}"

    @property
    def undecided_forms(self) -> list[str]:
        return [form.name for form in self.forms if form.rule is None]

    @property
    def rules(self) -> list[Rule]:
        """The rules behind the outcome."""
        if self.outcome in ("refused", "ignored"):
            return [self.rule] if self.rule else []
        return list(dict.fromkeys(form.rule for form in self.forms if form.rule))

    @property
    def stops_the_run(self) -> bool:
        # A task can do without its repository.
        return self.outcome in ("refused", "undecided") and self.role != "repository"
