"""All randomness comes from the user's seed."""

import numpy as np

from loopfit.errors import InputError


def seeded(seed: int) -> np.random.Generator:
    if not 0 <= seed < 2**31:
        raise InputError(f"--seed must be from 0 to {2**31 - 1}, not {seed}.")
    return np.random.default_rng(seed)
