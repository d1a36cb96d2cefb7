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
    action: tuple[str, ...]  # none, in a recording of motion
    reward: str | None = None
    terminal: str | None = None
    fail: str | None = None
    episode: str | None = None
    time: str | None = None
    angle: tuple[str, ...] = ()
    disturbance: tuple[str, ...] = ()  # measured, and not moved by the controller
    track: tuple[str, ...] = ()  # the states that follow setpoints

    def __post_init__(self) -> None:
        if not self.state:
            raise InputError("No state column was named. Give --state NAME.")
        for options, names in (
            ("--state, --action and --disturbance", self.state + self.drives),
            ("--angle", self.angle),
            ("--track", self.track),
        ):
            for name in names:
                if names.count(name) > 1:
                    raise InputError(f"'{name}' is named twice in {options}. Name it once.")
        for role in ("angle", "track"):
            for name in getattr(self, role):
                if name not in self.state:
                    raise InputError(f"--{role} '{name}' is not a state. Add it to --state.")
        for name in set(self.targets) & set(self.state + self.drives):
            raise InputError(f"--track gives the setpoint '{name}' itself. Leave that column out.")
        if len(self.track) > len(self.action):
            raise InputError(
                f"{len(self.action)} action(s) cannot hold {len(self.track)} setpoints. "
                "Give --track no more names than --action."
            )

    @property
    def drives(self) -> tuple[str, ...]:
        """What moves the plant."""
        return self.action + self.disturbance

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(identifier(f"target_{name}") for name in self.track)

    @property
    def observation(self) -> tuple[str, ...]:
        """What a controller is given, in order."""
        return self.state + self.disturbance + self.targets

    @property
    def next_state(self) -> tuple[str, ...]:
        return tuple(identifier(f"next_{name}") for name in self.state)

    @property
    def variables(self) -> tuple[str, ...]:
        """What a formula may use."""
        return self.state + self.drives + self.next_state + self.targets

    def formula(self, text: str | None) -> Formula | None:
        """`text` as a formula in the variables; None where only the log's columns can give it."""
        formula = Formula(text) if text else None
        return None if formula is None or formula.unknown(self.variables) else formula

    def values(self, *parts: Any) -> dict[str, Any]:
        """The variables by name, from arrays that hold them in order along their last axes."""
        columns = [part[..., i] for part in parts for i in range(part.shape[-1])]
        return dict(zip(self.variables, columns, strict=True))


def split_names(names: Names) -> tuple[str, ...]:
    """Identifiers from a list of names, or from one string of them by comma."""
    parts = names.split(",") if isinstance(names, str) else names
    return tuple(identifier(str(part)) for part in parts if str(part).strip())
