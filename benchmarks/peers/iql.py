"""Time d3rlpy's IQL to a return of -250 on a pendulum log. Run it in d3rlpy's own environment.

    python iql.py LOG.csv SEED

The last line printed is JSON. The clock covers imports and training, and stops during scoring.
"""

import json
import sys
import time

LEVEL = -250.0
UPDATES_PER_CHECK = 500
MOST_UPDATES = 40_000


def score(learner):
    import gymnasium
    import numpy as np

    envs = [gymnasium.make("Pendulum-v1") for _ in range(100)]
    readings = np.array([env.reset(seed=1000 + i)[0] for i, env in enumerate(envs)])
    total = 0.0
    for _ in range(200):
        steps = [env.step(u) for env, u in zip(envs, learner.predict(readings), strict=True)]
        readings = np.array([step[0] for step in steps])
        total += sum(step[1] for step in steps)
    return float(total / len(envs))


def main(path, seed):
    began = time.perf_counter()
    import d3rlpy
    import numpy as np

    d3rlpy.seed(seed)
    rows = np.loadtxt(path, delimiter=",", skiprows=1, dtype=np.float32)
    last = np.append(np.diff(rows[:, 0]) != 0, True)
    data = d3rlpy.dataset.MDPDataset(
        rows[:, 1:4], rows[:, 4:5], rows[:, 5], np.zeros(len(rows)), timeouts=last
    )
    learner = d3rlpy.algos.IQLConfig(
        observation_scaler=d3rlpy.preprocessing.StandardObservationScaler(),
        action_scaler=d3rlpy.preprocessing.MinMaxActionScaler(),
        reward_scaler=d3rlpy.preprocessing.StandardRewardScaler(),
    ).create()
    epochs = learner.fitter(
        data,
        n_steps=MOST_UPDATES,
        n_steps_per_epoch=UPDATES_PER_CHECK,
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
        show_progress=False,
    )
    for _ in epochs:
        seconds = time.perf_counter() - began
        value = score(learner)
        began = time.perf_counter() - seconds
        if value >= LEVEL:
            break
    print(json.dumps({"seconds": seconds, "return": value, "reached": value >= LEVEL}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
