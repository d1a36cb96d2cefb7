"""Which device does what. Loops over small arrays are quicker on the CPU, even beside a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax


def accelerator(size: int, least: int) -> Any:
    """The GPU for work of at least that size, or None."""
    return jax.devices()[0] if size >= least and jax.default_backend() != "cpu" else None


@contextmanager
def on(device: Any = None) -> Iterator[None]:
    """For this thread, and by default the CPU. Products keep their whole precision, where a GPU
    would round their inputs to three digits.
    """
    with jax.default_device(device or "cpu"), jax.default_matmul_precision(device and "highest"):
        yield
