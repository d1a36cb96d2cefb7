"""The `imitation` library's DAgger at its defaults, until it reaches a level.

dagger.py TASK LEVEL SEED

Run it in its own environment. The last line printed is JSON. Checks are neither counted nor timed.
"""

import json
import runpy
import sys
import tempfile
import time
from pathlib import Path

MOST_SECONDS = 60

if __name__ == "__main__":
    began = time.perf_counter()
    import gymnasium
    import numpy as np
    from imitation.algorithms import bc, dagger
    from imitation.util.util import make_vec_env
    from stable_baselines3.common.policies import BasePolicy

    task, level, seed = sys.argv[1], float(sys.argv[2]), int(sys.argv[3])
    expert = runpy.run_path(Path(__file__).parent.parent / "experts.py")["TASKS"][task]

    class Expert(BasePolicy):
        queries = 0

        def _predict(self, observation, deterministic=False):
            raise NotImplementedError("predict is replaced whole")

        def predict(self, observations, *_, **__):
            self.queries += len(observations)
            actions = np.array([expert(each) for each in observations])
            return actions.reshape(-1, *self.action_space.shape), None

    def mean_return(policy):
        envs, total = [gymnasium.make(task) for _ in range(50)], 0.0
        running = {env: env.reset(seed=1000 + i)[0] for i, env in enumerate(envs)}
        while running:
            actions = policy.predict(np.array([*running.values()]), deterministic=True)[0]
            steps = {env: env.step(action) for env, action in zip(running, actions, strict=True)}
            total += sum(step[1] for step in steps.values())
            running = {env: step[0] for env, step in steps.items() if not (step[2] or step[3])}
        return float(total / 50)

    rng = np.random.default_rng(seed)
    env = make_vec_env(task, rng=rng, n_envs=1)
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    teacher, cloner = Expert(**spaces), bc.BC(**spaces, rng=rng)
    trainer = dagger.SimpleDAggerTrainer(
        venv=env, scratch_dir=tempfile.mkdtemp(), expert_policy=teacher, bc_trainer=cloner, rng=rng
    )
    seconds, value = time.perf_counter() - began, -np.inf
    while value < level and seconds < MOST_SECONDS:
        began = time.perf_counter()
        trainer.train(1)  # one round
        seconds += time.perf_counter() - began
        value = mean_return(trainer.policy)
    print("\n" + json.dumps({"queries": teacher.queries, "seconds": seconds, "return": value}))
