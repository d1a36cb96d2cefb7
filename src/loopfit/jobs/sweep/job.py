"""`sweep` itself."""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import as_completed
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopfit.errors import InputError
from loopfit.files import PathLike, make_folder, replacing, write_rows
from loopfit.io.cluster import executor
from loopfit.jobs.sweep.plan import Run, read_plan
from loopfit.progress import Progress, silent

OUT = "controller.loopfit"
TABLE_SECONDS = 5.0


@dataclass(frozen=True)
class Swept:
    rows: list[dict[str, Any]]  # one for each run of the plan, in its order
    skipped: int  # of those that are done, the ones that an earlier sweep did
    table: Path
    warnings: list[str]

    def count(self, status: str) -> int:
        return sum(row["status"] == status for row in self.rows)

    def as_dict(self) -> dict[str, Any]:
        counts = {status: self.count(status) for status in ("done", "failed", "waiting")}
        facts = {"skipped": self.skipped, "table": str(self.table), "warnings": self.warnings}
        return {"runs": len(self.rows), **counts, **facts, "results": self.rows}


def sweep(
    plan: PathLike,
    out: PathLike,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Swept:
    """Run what `out` does not hold yet. Only this process writes there, once for each run."""
    runs, folder, warnings = read_plan(plan), Path(out), []
    make_folder(folder / "runs")
    records = {run.name: folder / "runs" / f"{run.name}.json" for run in runs}
    results: dict[str, Any] = {}
    for name, record in records.items():
        with suppress(FileNotFoundError, ValueError):  # a damaged one is run again
            results[name] = json.loads(record.read_bytes())
    waiting = [run for run in runs if results.get(run.name, {}).get("status") != "done"]
    due = 0.0
    try:
        with executor(scheduler, workers) as pool:
            futures = {pool.submit(perform, run): run.name for run in waiting}
            progress("Running", 0)
            for done, future in enumerate(as_completed(futures), 1):
                name, error = futures.pop(future), future.exception()
                lost: Any = ({"status": "failed", "error": f"Its worker was lost: {error}"}, {})
                results[name], files = lost if error else future.result()
                if (cause := results[name].get("error", "")).startswith("No such option"):
                    raise InputError(f"{cause}. Mend the plan: every run has this option.")
                # The record goes last, so that a run with one has all its files.
                files = {records[name].with_suffix(k): v for k, v in files.items()}
                for path, content in (
                    files | {records[name]: json.dumps(results[name]).encode()}
                ).items():
                    with replacing(path) as scratch:
                        scratch.write_bytes(content)
                if time.monotonic() > due:
                    _tabled(runs, results, folder)
                    due = time.monotonic() + TABLE_SECONDS
                progress("Running", done / len(waiting))
    except KeyboardInterrupt:
        warnings.append("Stopped early by Ctrl-C. The same command does the rest.")
    rows = _tabled(runs, results, folder)
    errors = dict.fromkeys(row["error"] for row in rows if row["status"] == "failed")
    warnings += [f"A run failed: {error}" for error in list(errors)[:3]]
    return Swept(rows, len(runs) - len(waiting), folder / "results.csv", warnings)


def perform(run: Run) -> tuple[dict[str, Any], dict[str, bytes]]:
    """In a process and a folder of its own. The result, and the files it made by their suffixes."""
    with tempfile.TemporaryDirectory(prefix="loopfit-") as folder:
        for name, content in run.files.items():
            (path := Path(folder, "in", name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        (inside := Path(folder, "in")).mkdir(exist_ok=True)
        out = [] if run.words[0] == "evaluate" else ["--out", f"../{OUT}"]
        command, began = (
            [sys.executable, "-P", "-m", "loopfit", *run.words, *out, "--json"],
            time.monotonic(),
        )
        done = subprocess.run(
            command, cwd=inside, capture_output=True, encoding="utf-8", errors="replace"
        )
        facts: dict[str, Any] = {"status": "done", "seconds": round(time.monotonic() - began, 2)}
        if done.returncode == 0:
            facts |= json.loads(done.stdout.splitlines()[-1])
        if done.returncode or facts.get("interrupted"):
            words = (
                done.stderr.rpartition("Error")[2].strip("─│╭╮╰╯: \n").split(" The work so far")[0]
            )
            cause = " ".join(words.replace("│", " ").split())[-500:]
            return {"status": "failed", "error": f"{cause} (exit code {done.returncode})"}, {}
        facts.pop("out", None)
        return facts, {path.suffix: path.read_bytes() for path in Path(folder).glob(f"{OUT}*")}


def _tabled(runs: list[Run], results: dict[str, Any], folder: Path) -> list[dict[str, Any]]:
    rows = []
    for run in runs:
        found = _flat(results.get(run.name, {"status": "waiting"}))
        labels = {
            k: v if isinstance(v, str | int | float) else json.dumps(v)
            for k, v in run.labels.items()
        }
        renamed = {f"result.{k}" if k in labels else k: v for k, v in found.items()}
        rows.append({"run": run.name} | labels | renamed)
    header = [*dict.fromkeys(name for row in rows for name in row)]
    write_rows(folder / "results.csv", header, ([row.get(name) for name in header] for row in rows))
    return rows


def _flat(facts: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Single values, and the warnings. Other lists stay in the run's own record."""
    found: dict[str, Any] = {}
    for name, value in facts.items():
        if isinstance(value, dict):
            found |= _flat(value, f"{prefix}{name}.")
        elif name == "warnings" or not isinstance(value, list | None):
            found[prefix + name] = " ".join(value) if name == "warnings" else value
    return found
