"""C99 with no heap. The templates follow `pipeline.guarded_step`, and are tested against it."""

import re
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from loopfit.controller import Controller, pipeline
from loopfit.errors import InputError
from loopfit.files import check_output, replacing
from loopfit.io.export.single import in_single

MARK = "/* Written by loopfit export."
# A header of such a name would hide one that the code, or the C library, includes.
TAKEN = (
    "math",
    "stdint",
    "string",
    "stddef",
    "stdio",
    "stdlib",
    "float",
    "limits",
    "time",
    "features",
)


def write_c(controller: Controller, folder: Path, prefix: str) -> list[Path]:
    prefix = prefix.rstrip("_")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", prefix) or prefix.lower() in TAKEN:
        raise InputError(
            f"--prefix '{prefix}' must be up to 40 letters, digits and _, begin with a letter, and "
            "not be a standard header's name. Try 'valve'."
        )
    texts = {folder / f"{prefix}.{kind}": _render(controller, prefix, kind) for kind in "hc"}
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder '{folder}': {error.strerror}. Name another."
        ) from error
    for path in texts:
        check_output(path)
        if path.exists() and not path.read_bytes().startswith(MARK.encode()):
            raise InputError(
                f"'{path}' was not written by loopfit, and would be lost. Give another --out or "
                "--prefix."
            )
    for path, text in texts.items():
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="ascii")
    return list(texts)


def _render(controller: Controller, prefix: str, kind: str) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"number": _number, "array": _array, "quoted": _quoted}
    frame, weights = in_single(controller)
    gain, width = pipeline.integral_shape(weights)
    return templates.get_template(f"controller.{kind}.jinja").render(
        mark=MARK,
        p=prefix,
        P=prefix.upper(),
        roles=controller.roles,
        period=controller.period or 0,
        frame=frame,
        weights=weights,
        gain=gain,
        width=width,
        wraps=np.isin(np.arange(len(frame.centre)), frame.angles),
        pipeline=pipeline,
    )


def _number(value: Any) -> str:
    """The shortest text that gives the same float back."""
    return f"{np.float32(value)!s}f"


def _array(values: np.ndarray) -> str:
    cells = [_number(v) if values.dtype.kind == "f" else str(int(v)) for v in values.ravel()]
    lines = textwrap.wrap(", ".join(cells), 92, break_on_hyphens=False)
    if len(cells) <= 4:
        return f"{{{lines[0]}}}"
    return "{\n" + textwrap.indent("\n".join(lines), "    ") + "\n}"


def _quoted(name: str) -> str:
    """Names appear only so: every byte but a letter, a digit or _ is escaped."""
    escaped = re.sub(rb"\W", lambda match: rb"\%03o" % match[0][0], name.encode())
    return f'"{escaped.decode()}"'
