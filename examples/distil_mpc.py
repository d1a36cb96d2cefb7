"""Distil a constrained MPC into a small network, export it to C, and compare the two.

    python examples/distil_mpc.py FOLDER

The plant is a cart that carries a swinging load, with a bound on its acceleration. Timing the C
needs `cc`.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.linalg import expm, solve_discrete_are, sqrtm
from scipy.optimize import lsq_linear

import loopfit
from loopfit.plants import LinearQuadratic

LIMIT, AHEAD = 1.0, 30
# Position, speed, the load's sway and its rate, and last the acceleration, held for 0.1 s.
RATES = [[0, 1, 0, 0, 0], [0, 0, 0, 0, 1], [0, 0, 0, 1, 0], [0, 0, -4, -0.1, -1], [0, 0, 0, 0, 0]]
A, B = np.split(expm(0.1 * np.array(RATES))[:4], [4], axis=1)
Q, R = np.diag([1.0, 0.1, 2.0, 0.1]), 0.05 * np.eye(1)
PLANT = LinearQuadratic(A, B, Q, R, limit=LIMIT)

# The cost of a plan u from the state x is |PUSHED u + FREE x|^2.
_roots = [sqrtm(Q)] * (AHEAD - 1) + [sqrtm(solve_discrete_are(A, B, Q, R))]
_powers = [np.linalg.matrix_power(A, k) for k in range(AHEAD + 1)]
_effects = [
    [root @ _powers[k - j] @ B * (j <= k) for j in range(AHEAD)] for k, root in enumerate(_roots)
]
PUSHED = np.vstack([np.block(_effects), R**0.5 * np.eye(AHEAD)])
FREE = np.vstack([*(root @ _powers[k + 1] for k, root in enumerate(_roots)), np.zeros((AHEAD, 4))])

TIMER = r"""
#include <stdio.h>
#include <time.h>
#include "controller.h"
int main(void) {
    controller_memory memory;
    float state[4] = {0.5f, -0.3f, 0.2f, 0.1f}, action = 0, sum = 0;
    clock_t began = clock();
    controller_reset(&memory);
    for (int i = 0; i < 200000; i++) {
        state[0] = (float)(i % 200) / 100 - 1;
        controller_step(&memory, state, &action);
        sum += action;
    }
    printf("%g %g\n", 5.0 * (double)(clock() - began) / CLOCKS_PER_SEC, (double)sum);
}
"""


def mpc(state):
    return lsq_linear(PUSHED, -FREE @ state, (-LIMIT, LIMIT), method="bvls").x[0]


def main(folder, queries="4000", episodes="50"):
    result = loopfit.imitate(plant=PLANT, expert=mpc, queries=int(queries), hidden=[16, 16])
    loopfit.export(result.controller, "c", folder := Path(folder))
    (folder / "timer.c").write_text(TIMER)
    build = ["cc", "-O2", "-o", "timer", "timer.c", "controller.c", "-lm"]
    subprocess.run(build, cwd=folder, check=True)
    in_c = float(subprocess.check_output([folder.resolve() / "timer"]).split()[0])

    ours = loopfit.evaluate(result.controller, plant=PLANT, episodes=int(episodes))
    theirs = loopfit.evaluate(mpc, plant=PLANT, episodes=int(episodes))
    states = np.array([theirs.traces[name][:5].ravel() for name in PLANT.spec.state]).T
    began = time.perf_counter()
    for state in states:
        mpc(state)
    in_python = 1e6 * (time.perf_counter() - began) / len(states)
    print(f"The MPC, in SciPy: cost {-theirs.estimate.value:.1f}, {in_python:.0f} us a step")
    print(f"The network, in C: cost {-ours.estimate.value:.1f}, {in_c:.2f} us a step")


if __name__ == "__main__":
    main(*sys.argv[1:])
