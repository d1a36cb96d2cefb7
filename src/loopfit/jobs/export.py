"""`export`: a controller as C or ONNX."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopfit.controller import Controller, load
from loopfit.errors import InputError, suggest
from loopfit.files import PathLike, check_output

FORMS = ("c", "onnx")


@dataclass(frozen=True)
class Exported:
    controller: Controller
    paths: list[Path]

    @property
    def warnings(self) -> list[str]:
        origin = self.controller.origin
        found = list(origin.get("flaws", []))
        if not origin.get("estimate", {}).get("trusted", True):
            found.append("The log did not support this controller's estimate. Try it with care.")
        return found

    def as_dict(self) -> dict[str, Any]:
        roles = self.controller.roles
        return {
            "files": list(map(str, self.paths)),
            "observation": roles.observation,
            "action": roles.action,
            "period": self.controller.period,
            "warnings": self.warnings,
        }


def export(
    controller: Controller | PathLike, to: str, out: PathLike, *, prefix: str | None = None
) -> Exported:
    """`out` is a folder for "c", and a file for "onnx". `prefix` names C's files and symbols."""
    if to.lower() not in FORMS:
        raise InputError(f"Cannot export to '{to}'. {suggest(to, FORMS)}")
    inputs = [] if isinstance(controller, Controller) else [controller]
    law = controller if isinstance(controller, Controller) else load(controller)
    if to.lower() == "c":
        from loopfit.io.export.c import write_c

        return Exported(law, write_c(law, Path(out), "controller" if prefix is None else prefix))
    if prefix is not None:
        raise InputError("--prefix names C's files and symbols. Leave it out for ONNX.")
    check_output(out, inputs)
    from loopfit.io.export.onnx import write_onnx

    write_onnx(law, out)
    return Exported(law, [Path(out)])
