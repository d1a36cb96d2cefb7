"""ONNX, by running `pipeline.guarded_step` itself on ndonnx's symbolic arrays."""

import json
import math
from typing import Any

import ndonnx as ndx
import numpy as np
import onnx

from loopfit.controller import Controller, pipeline
from loopfit.controller.pipeline import Frame, Memory
from loopfit.files import PathLike, replacing
from loopfit.io.export.single import in_single

# The memory's first number. The last actions follow it.
FRESH, TAKE_OVER, RUNNING = 0, 1, 2


def write_onnx(controller: Controller, path: PathLike) -> None:
    single = in_single(controller)
    parameters = _symbolic(single)
    roles, shapes = (
        controller.roles,
        [part.shape for part in _ordered(pipeline.fresh_memory(single.frame))],
    )
    observation = ndx.argument(shape=(len(roles.observation),), dtype=ndx.float32)
    flat = ndx.argument(shape=(1 + sum(map(math.prod, shapes)),), dtype=ndx.float32)
    memory, action, status = pipeline.guarded_step(
        parameters, _unpacked(flat, shapes, parameters.frame), observation
    )
    parts = [
        ndx.reshape(ndx.astype(part, ndx.float32), (-1,)) for part in _ordered(memory) if part.size
    ]
    packed = ndx.concat([ndx.asarray([RUNNING], dtype=ndx.float32), *parts])
    model = ndx.build(
        {"observation": observation, "memory": flat},
        {"action": action, "status": ndx.astype(status, ndx.int32), "next_memory": packed},
    )
    model.producer_name = "loopfit"
    facts = {"observation": roles.observation, "action": roles.action, "period": controller.period}
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in facts.items()})
    with replacing(path) as scratch:
        scratch.write_bytes(model.SerializeToString())


def _symbolic(tree: Any) -> Any:
    if isinstance(tree, tuple):
        parts = map(_symbolic, tree)
        return tree._make(parts) if hasattr(tree, "_make") else tuple(parts)
    return ndx.asarray(np.array(tree))


def _ordered(memory: Memory) -> list[Any]:
    return [memory.actions, memory.readings, memory.offset, memory.started, memory.opening]


def _unpacked(flat: Any, shapes: list[tuple[int, ...]], frame: Frame) -> Memory:
    ends = np.cumsum([1, *map(math.prod, shapes)]).tolist()
    actions, readings, offset, started, opening = (
        ndx.reshape(flat[ends[i] : ends[i + 1]], shape) for i, shape in enumerate(shapes)
    )
    mode, given = flat[0], actions[0, :]
    last = ndx.where((mode == TAKE_OVER) & ndx.isfinite(given), given, frame.safe)
    running = mode == RUNNING
    return Memory(
        readings,
        ndx.where(running, actions, ndx.clip(last, frame.low, frame.high)),
        offset,
        started > 0,
        ndx.where(mode == FRESH, 1.0, opening),
    )
