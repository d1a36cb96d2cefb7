"""From a short log to a working controller, with an honest estimate of how well it will do."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from loopfit.controller import Controller, load
    from loopfit.errors import InputError, Stopped
    from loopfit.io.read import read_log
    from loopfit.jobs.evaluate import evaluate
    from loopfit.jobs.export import export
    from loopfit.jobs.imitate import imitate
    from loopfit.jobs.inspect import inspect
    from loopfit.jobs.learn import learn
    from loopfit.jobs.record import record
    from loopfit.jobs.sweep import sweep
    from loopfit.jobs.train import train
    from loopfit.log import Log
    from loopfit.methods.value.finite import FiniteMDP
    from loopfit.plants.base import Plant, Spec
    from loopfit.report.page import write_report
    from loopfit.studies.job import study

__all__ = [
    "Controller",
    "FiniteMDP",
    "InputError",
    "Log",
    "Plant",
    "Spec",
    "Stopped",
    "evaluate",
    "export",
    "imitate",
    "inspect",
    "learn",
    "load",
    "read_log",
    "record",
    "study",
    "sweep",
    "train",
    "write_report",
]

# Imported on first use, so that running a controller needs no JAX and --help no NumPy.
_MODULES = {
    "Controller": "controller",
    "FiniteMDP": "methods.value.finite",
    "InputError": "errors",
    "Log": "log",
    "Plant": "plants.base",
    "Spec": "plants.base",
    "Stopped": "errors",
    "evaluate": "jobs.evaluate",
    "export": "jobs.export",
    "imitate": "jobs.imitate",
    "inspect": "jobs.inspect",
    "learn": "jobs.learn",
    "load": "controller",
    "read_log": "io.read",
    "record": "jobs.record",
    "study": "studies.job",
    "sweep": "jobs.sweep",
    "train": "jobs.train",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'loopfit' has no attribute {name!r}")
    return getattr(import_module(f"loopfit.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
