"""Faults of a loop that its return does not show."""

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Parameters
from loopfit.methods.value.response import Response
from loopfit.models.plant import Model

LEAST_GAIN, MOST_GAIN = 0.75, 1.3
REPLAY_STEPS = 400

DRIFTS = (
    "Fed recorded readings, this controller amplifies rounding through its own past actions. "
    "Exported code then matches Python only in a closed loop, and not on a replay."
)


def flaws(
    model: Model, parameters: Parameters, state: np.ndarray, responses: list[Response]
) -> list[str]:
    found, late = [], model.lateness / 2 * (model.spec.period or 1)
    for response in responses:
        loop = f"On the model, the loop for '{response.name}'"
        if response.gain is None or response.delay is None:
            found.append(
                f"{loop} does not settle after a step from {response.start:.4g} to "
                f"{response.end:.4g}. Check --limits and --setpoints."
            )
        elif response.gain[0] > LEAST_GAIN or response.gain[1] < MOST_GAIN or response.delay < late:
            found.append(
                f"{loop} tolerates little change in the rig's gain or delay. For a gentler one, "
                "give a longer --period or a shorter --history."
            )
    if len(parameters.frame.lags) and _drifts(model, parameters, state):
        found.append(DRIFTS)
    return found


def _drifts(model: Model, parameters: Parameters, state: np.ndarray) -> bool:
    """One copy runs the model, and its twin only hears the readings, after a tiny nudge."""
    frame, rng = parameters.frame, np.random.default_rng(0)
    memory, usual = pipeline.fresh_memory(frame, (2,)), model.disturbances.mean(axis=0)
    for t in range(REPLAY_STEPS):
        if t % (REPLAY_STEPS // 2) == 0:
            targets = rng.uniform(*model.setpoints)
        kick, miss = model.noise[t]
        sensed = model.coordinates.decode(state[: len(miss)] + miss)
        observations = np.tile(np.r_[sensed, usual, targets], (2, 1))
        observations[1, : len(sensed)] += 1e-7 * frame.scale[: len(sensed)] * rng.normal()
        memory, (action, twin) = pipeline.step(parameters, memory, observations)
        if np.any(np.abs(action - twin) > 1e-4 * (frame.high - frame.low)):
            return True
        after, lost = model.move(state, np.r_[action, usual], kick)
        state = state if lost else after
    return False
