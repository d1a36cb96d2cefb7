"""From a TOML plan to its runs. Each run carries its own input files."""

import hashlib
import json
import math
import tomllib
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from loopfit.errors import InputError, suggest
from loopfit.files import PathLike

COMMANDS = ("learn", "train", "imitate", "evaluate")
KEYS = ("command", "seeds", "options", "grid", "files")
# Options whose values may name files. `inputs` stands for the arguments that have no name.
FILES = ("inputs", "plant", "expert", "explore", "init", "log", "against", "starts")
OWN = ("out", "seed", "json", "report", "resume")
VERSION = version("loopfit")  # another release may give other numbers
MOST_RUNS, MOST_BYTES = 100_000, 2**30


class Run(NamedTuple):
    name: str  # the same for the same command on the same files, and otherwise not
    labels: dict[str, Any]  # its place in the grid, and its seed
    words: list[str]  # of the command line
    files: dict[str, bytes]  # by their paths in the folder that it runs in


def read_plan(path: PathLike) -> list[Run]:
    try:
        plan = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the plan '{path}': {error}. Save it as TOML.") from error
    for key in (key for key in plan if key not in KEYS):
        raise InputError(f"The plan has '{key}', which means nothing there. {suggest(key, KEYS)}")
    command, seeds = plan.get("command"), plan.get("seeds", 1)
    if command not in COMMANDS:
        raise InputError(f"The plan needs a `command`. {suggest(str(command), COMMANDS)}")
    options, grid = (_table(plan, key) for key in ("options", "grid"))
    seeds = range(seeds) if type(seeds) is int else seeds
    if (
        not isinstance(seeds, range | list)
        or not seeds
        or any(type(s) is not int for s in seeds[:MOST_RUNS])
    ):
        raise InputError("The plan's `seeds` must be a count, or a list of whole numbers.")
    for name, values in grid.items():
        if name in options or not isinstance(values, list) or not values:
            raise InputError(f"Give '{name}' a list of values in [grid], and none in [options].")
    if (count := len(seeds) * math.prod(map(len, grid.values()))) > MOST_RUNS:
        raise InputError(f"The plan has {count:,} runs, and may have {MOST_RUNS:,}. Split it.")
    shipper, runs = _Shipper(Path(path).parent, _listed(plan.get("files", []))), {}
    for *values, seed in product(*grid.values(), seeds):
        labels = dict(zip(grid, values, strict=True)) | {"seed": seed}
        run = shipper.run(command, labels, options | labels)
        runs[run.name] = run
    return list(runs.values())


def _table(plan: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(table := plan.get(key, {}), dict):
        raise InputError(f"In the plan, write `{key}` as a section: [{key}], then name = value.")
    for name in (name for name in table if name in OWN):
        raise InputError(f"A sweep sets --{name} itself. Leave it out of [{key}].")
    for name in (name for name in table if name in KEYS):
        raise InputError(f"`{name}` has fallen into [{key}]. Move it above the first section.")
    return {name.replace("_", "-"): value for name, value in table.items()}


def _listed(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{k}={':'.join(_listed(v))}" for k, v in value.items()]
    return [*map(str, value)] if isinstance(value, list) else [str(value)]


class _Shipper:
    """Paths are from the plan's folder. A Python file takes the others in its folder along."""

    def __init__(self, folder: Path, always: list[str]) -> None:
        self._folder, self._read = folder.resolve(), dict[Path, tuple[bytes, str]]()
        self._always = [self._folder / name for name in always]
        for path in (path for path in self._always if not path.is_file()):
            raise InputError(f"The plan's `files` names '{path}', which is no file. Check it.")

    def run(self, command: str, labels: dict[str, Any], options: dict[str, Any]) -> Run:
        words, inputs, paths = [command], list[str](), list(self._always)
        for name, value in options.items():
            texts = [self._sent(t, name, paths) if name in FILES else t for t in _listed(value)]
            if name == "inputs":
                inputs = texts
            else:
                parts = texts if name in FILES else [",".join(texts)]
                words += [f"--{name}={text}" for text in parts]
        words = [command, *sorted(words[1:], key=lambda word: word.partition("=")[0]), *inputs]
        sums = {self._place(path): self._content(path)[1] for path in paths}
        name = hashlib.sha256(
            json.dumps([VERSION, words, sums], sort_keys=True).encode()
        ).hexdigest()[:12]
        return Run(name, labels, words, {self._place(p): self._content(p)[0] for p in paths})

    def _sent(self, text: str, option: str, paths: list[Path]) -> str:
        stem, _, function = text.rpartition(":")
        code = stem.endswith(".py")
        path = self._folder / (stem if code else text)
        if option == "plant" and not code:
            return text
        if not path.is_file():
            raise InputError(f"The plan's {option} names '{path}', which is no file. Check it.")
        paths += sorted(path.parent.glob("*.py")) if code else [path]
        return f"./{self._place(path)}" + f":{function}" * code

    def _place(self, path: Path) -> str:
        folder = path.parent.resolve()
        if folder.is_relative_to(self._folder):
            return (folder.relative_to(self._folder) / path.name).as_posix()
        return f"outside-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}/{path.name}"

    def _content(self, path: Path) -> tuple[bytes, str]:
        if path not in self._read:
            if path.stat().st_size > MOST_BYTES:
                raise InputError(f"'{path}' is over 1 GB, too much to send to each run. Cut it.")
            content = path.read_bytes()
            self._read[path] = content, hashlib.sha256(content).hexdigest()
        return self._read[path]
