"""Free-run prediction of each real log's last third, beside least-squares ARX of the best order.

python -m benchmarks.prediction

The order is picked with hindsight, on the last third itself. Figures are root mean square errors.
"""

import numpy as np

import loopfit
from benchmarks.common import data
from loopfit.models import prediction
from loopfit.models.fit import fit_log
from loopfit.models.kalman import Steps

ORDERS = range(1, 33)
# The state, the action, and the steps ahead; None is to the end of each episode.
LOGS = {
    "buck_id.csv": ("y", "input", None),
    "mountain_car_human.csv": ("position,velocity", "force", None),
    "qube_balance.csv": ("theta,alpha", "plant_input", 50),
    "tclab_mimo_data.txt": ("temperature_1,temperature_2", "heater_1,heater_2", None),
    "tclab_data_no_headers.csv": ("c4,c5", "c2,c3", None),
}


def runs(log, split, ahead):
    """Lists of rows, each predicted from the readings up to its first."""
    left = Steps(log.states, log.drives, log.next_states, log.linked).left
    if ahead:
        return [np.arange(i, i + ahead) for i in range(split, len(log), 10) if left[i] >= ahead]
    firsts = np.union1d([split], split + np.flatnonzero(~log.linked[split:]))
    return [np.arange(i, i + left[i]) for i in firsts]


def by_loopfit(log, split, stretches):
    fit = fit_log(log.take(np.arange(split)), np.random.default_rng(0))
    coordinates, fitted = fit.coordinates, fit.dynamics
    steps = Steps.of(log, coordinates)
    known = steps.states
    if fitted.memory is not None:
        known = prediction.whole_states(coordinates, fitted.best, fitted.memory, steps, len(log))[0]
    for rows in stretches:
        state, states = known[rows[0]], []
        for drives in log.drives[rows]:
            state = fitted.best.advance(coordinates, state, drives)
            states.append(state)
        yield coordinates.decode(np.array(states))


def by_arx(log, split, stretches, order):
    ages = Steps(log.states, log.drives, log.next_states, log.linked).ages
    both, count = np.c_[log.states, log.drives], log.states.shape[1]
    past = both[np.arange(len(log))[:, None] - np.minimum(np.arange(order), ages[:, None])]
    fitted = np.flatnonzero(ages[:split] >= order - 1)
    inputs = np.c_[past[fitted].reshape(len(fitted), -1), np.ones(len(fitted))]
    weights = np.linalg.lstsq(inputs, log.next_states[fitted])[0]
    for rows in stretches:
        window, states = past[rows[0]].copy(), []
        for drives in log.drives[rows]:
            window[0, count:] = drives
            states.append(np.append(window, 1) @ weights)
            window = np.r_[[np.r_[states[-1], drives]], window[:-1]]
        yield np.array(states)


def compare(name):
    """loopfit's error in each reading, ARX's, its order, and how many orders beat loopfit."""
    state, action, ahead = LOGS[name]
    log = loopfit.read_log(data(f"real/{name}"), state=state, action=action)
    split = 2 * len(log) // 3
    stretches = runs(log, split, ahead)

    def error(predicted):
        misses = [p - log.next_states[rows] for p, rows in zip(predicted, stretches, strict=True)]
        scored = np.concatenate([miss[-1:] if ahead else miss for miss in misses])
        return np.nan_to_num(np.sqrt(np.mean(scored**2, axis=0)), nan=np.inf)

    with np.errstate(all="ignore"):
        peers = {order: error(by_arx(log, split, stretches, order)) for order in ORDERS}
        ours = error(by_loopfit(log, split, stretches))
        sizes = {
            k: np.linalg.norm(e / log.states.std(axis=0)) for k, e in (peers | {0: ours}).items()
        }
    best = min(peers, key=sizes.get)
    return ours, peers[best], best, sum(size < sizes[0] for size in sizes.values())


def main():
    for name in LOGS:
        *errors, order, better = compare(name)
        ours, theirs = (", ".join(f"{value:.3g}" for value in each) for each in errors)
        print(f"{name:<26} loopfit {ours:<20} ARX({order}) {theirs}; {better} better", flush=True)


if __name__ == "__main__":
    main()
