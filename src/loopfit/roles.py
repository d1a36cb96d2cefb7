"""What each column of a log means. A controller file keeps this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from loopfit.errors import InputError
from loopfit.formula import Formula, identifier

Names = str | Sequence[str]


@dataclass(frozen=True)
class Roles:
    """Columns by identifier. The reward and the two endings are each a column or a formula."""

    state: tuple[str, ...]
    action: tuple[str, ...]
    reward: str | None = None
    terminal: str | None = None
    fail: str | None = None
    episode: str | None = None
    time: str | None = None
    angle: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for role, names in (("state", self.state), ("action", self.action)):
            if not names:
                raise InputError(f"No {role} column was named. Give --{role} NAME.")
        both = self.state + self.action
        for name in both:
            if both.count(name) > 1:
                raise InputError(f"'{name}' is named twice in --state and --action. Name it once.")
        for name in self.angle:
            if name not in self.state:
                raise InputError(f"--angle '{name}' is not a state. Add it to --state.")

    @property
    def next_state(self) -> tuple[str, ...]:
        return tuple(identifier(f"next_{name}") for name in self.state)

    @property
    def variables(self) -> tuple[str, ...]:
        """What a formula may use."""
        return self.state + self.action + self.next_state

    def formula(self, text: str | None) -> Formula | None:
        """`text` as a formula in the variables; None where only the log's columns can give it."""
        formula = Formula(text) if text else None
        return None if formula is None or formula.unknown(self.variables) else formula

    def values(self, state: Any, action: Any, next_state: Any) -> dict[str, Any]:
        """The variables by name, from arrays whose last axis is the column."""
        columns = [
            part[..., i] for part in (state, action, next_state) for i in range(part.shape[-1])
        ]
        return dict(zip(self.variables, columns, strict=True))


def split_names(names: Names) -> tuple[str, ...]:
    """Identifiers from a list of names, or from one string of them by comma."""
    parts = names.split(",") if isinstance(names, str) else names
    return tuple(identifier(str(part)) for part in parts if str(part).strip())
