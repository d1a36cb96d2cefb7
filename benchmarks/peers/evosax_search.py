"""evosax's CMA-ES on gymnax's pendulum: 3-16-1, 64 candidates, 4 shared starts, 200 steps.

Run it in its own environment. The last line printed is JSON. Compiling is not timed.
"""

import json
import time

import gymnax
import jax
import jax.numpy as jnp
from evosax.algorithms import CMA_ES

GENERATIONS = 300
env, settings = gymnax.make("Pendulum-v1")


def episode(weights, key):
    def step(carry, _):
        reading, state = carry
        units = jnp.tanh(reading @ weights[:48].reshape(3, 16) + weights[48:64])
        torque = 2 * jnp.tanh(units @ weights[64:80, None] + weights[80])
        reading, state, reward, *_ = env.step_env(key, state, torque, settings)
        return (reading, state), reward

    return jax.lax.scan(step, env.reset(key, settings), length=200)[1].sum()


if __name__ == "__main__":
    search = CMA_ES(population_size=64, solution=jnp.zeros(81))
    constants = search.default_params.replace(std_init=0.5)

    @jax.jit
    def generation(state, key):
        keys = jax.random.split(key, 6)
        population, state = search.ask(keys[4], state, constants)
        returns = jax.vmap(jax.vmap(episode, (None, 0)), (0, None))(population, keys[:4])
        return search.tell(keys[5], population, -returns.mean(axis=1), state, constants)[0]

    keys = list(jax.random.split(jax.random.key(0), GENERATIONS))
    state = search.init(keys[0], jnp.zeros(81), constants)
    state = jax.block_until_ready(generation(generation(state, keys[0]), keys[0]))
    began = time.perf_counter()
    for key in keys:
        state = generation(state, key)
    jax.block_until_ready(state)
    print(json.dumps({"rate": GENERATIONS * 51_200 / (time.perf_counter() - began)}))
