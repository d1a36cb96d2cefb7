"""d3rlpy's FQE of a fixed network on a pendulum log. Run it in d3rlpy's own environment.

    python fqe.py LOG.csv CASE.npz SEED

CASE.npz holds the policy, the starts and the discount. The last line printed is JSON: the estimate
and the seconds so far, after each epoch. The clock covers imports and training.
"""

import json
import sys
import time

UPDATES, UPDATES_PER_CHECK = 20_000, 2_500


def main(path, case_path, seed):
    began = time.perf_counter()
    import d3rlpy
    import numpy as np
    import torch

    d3rlpy.seed(seed)
    case, rows = np.load(case_path), np.loadtxt(path, delimiter=",", skiprows=1, dtype=np.float32)
    arrays = {name: torch.tensor(case[name], dtype=torch.float32) for name in case}
    last = np.append(np.diff(rows[:, 0]) != 0, True)
    data = d3rlpy.dataset.MDPDataset(
        rows[:, 1:4], rows[:, 4:5], rows[:, 5], np.zeros(len(rows)), timeouts=last
    )

    def levels(readings):
        features = (readings - arrays["centre"]) / arrays["scale"]
        hidden = torch.tanh(features @ arrays["hidden"] + arrays["hidden_bias"])
        level = torch.cat([features, hidden], 1) @ arrays["output"] + arrays["output_bias"]
        return (torch.tanh(level) if case["smooth"] else level).clip(-1, 1)

    def torques(readings):
        return arrays["low"] + (arrays["high"] - arrays["low"]) * (levels(readings) + 1) / 2

    # FQE asks an algorithm for its actions, so a shell of one is given the policy.
    shell = d3rlpy.algos.TD3Config().create()
    shell.build_with_dataset(data)
    scaler = d3rlpy.preprocessing.StandardObservationScaler()
    shell.impl.inner_predict_best_action = lambda x: torques(scaler.reverse_transform(x))
    config = d3rlpy.ope.FQEConfig(gamma=float(case["discount"]), observation_scaler=scaler)
    critic, curve = d3rlpy.ope.FQE(algo=shell, config=config), []
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    for _ in critic.fitter(data, n_steps=UPDATES, n_steps_per_epoch=UPDATES_PER_CHECK, **quiet):
        starts = arrays["starts"]
        values = critic.predict_value(starts.numpy(), torques(starts).numpy())
        curve.append([time.perf_counter() - began, float(values.mean())])
    print(json.dumps({"curve": curve}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
