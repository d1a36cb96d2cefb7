"""`jax.jit` with XLA's options for loops over small arrays."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax

# LLVM's heavier passes take longer than they save.
QUICK = {"xla_backend_optimization_level": 1}
# For narrow matrices, calling YNNPACK costs more than the product does.
NARROW = QUICK | {"xla_cpu_experimental_ynn_fusion_type": ""}


def jit(options: dict[str, Any], **settings: Any) -> Callable[[Callable], Callable]:
    """XLA renames options between releases. They only affect speed, so unknown ones are dropped."""

    def decorate(function: Callable) -> Callable:
        @cache
        def compiled() -> Callable:
            known = {name: value for name, value in options.items() if _accepted(name, value)}
            return jax.jit(function, compiler_options=known, **settings)

        return wraps(function)(lambda *arguments: compiled()(*arguments))

    return decorate


@cache
def _accepted(name: str, value: Any) -> bool:
    try:
        jax.jit(lambda: ()).lower().compile({name: value})
    except jax.errors.JaxRuntimeError:
        return False
    return True
