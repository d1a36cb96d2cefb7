import gymnasium
import jax
import numpy as np
import pytest
from scipy.optimize import approx_fprime

from loopfit.plants import BUILT_IN, CartPole, LinearQuadratic
from loopfit.plants.cartpole import GRAVITY

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("pendulum", "Pendulum-v1"),
        ("mountain-car", "MountainCarContinuous-v0"),
        ("mountain-car-discrete", "MountainCar-v0"),
    ],
)
def test_step_for_step_against_gymnasium(name, peer):
    plant, env, rng = BUILT_IN[name](), gymnasium.make(peer), np.random.default_rng(0)
    step, spec, endings = jax.jit(plant.step), plant.spec, 0
    assert spec.horizon == env.spec.max_episode_steps
    for seed in range(4):
        reading, _ = env.reset(seed=seed)
        for _ in range(spec.horizon):
            # Pumping reaches the stops, the speed limits and the flag.
            push = np.sign(reading[-1]) if rng.random() < 0.9 else rng.uniform(-1.5, 1.5)
            action = int(np.sign(push) + 1) if spec.discrete else np.float32([push * spec.high[0]])
            state, reward, ended = step(np.array(env.unwrapped.state), np.ravel(action), KEY)
            reading, their_reward, their_end, _, _ = env.step(action)
            np.testing.assert_allclose(plant.observe(state, KEY), reading, atol=2e-5)
            assert reward == pytest.approx(their_reward, abs=2e-4)
            assert ended == their_end
            if ended:
                endings += 1
                break
    assert endings == 4 * (name != "pendulum")
    ours = jax.vmap(lambda key: plant.observe(plant.reset(key), key))(jax.random.split(KEY, 2000))
    theirs = [env.reset(seed=seed)[0] for seed in range(2000)]
    quantiles = [np.quantile(starts, [0, 0.25, 0.75, 1], axis=0) for starts in (ours, theirs)]
    assert np.all(np.abs(np.subtract(*quantiles)) <= 0.05 * np.ptp(theirs, axis=0))


def test_a_free_cart_pole_keeps_its_energy():
    plant = CartPole(cart_damping=0.0, pole_damping=0.0, motor_constant=0.0)

    def energy(state):
        height = plant.pole_centre * np.cos(state[1])
        moving = state[2:] @ plant.mass_matrix(state[1]) @ state[2:] / 2
        return moving + plant.pole_mass * GRAVITY * height

    states, step = [np.array([0.0, 1.0, 0.3, -2.0])], jax.jit(plant.step)
    for _ in range(150):
        states.append(step(states[-1], np.zeros(1), KEY)[0])
    assert np.ptp(np.array(states)[:, 1]) > 3
    np.testing.assert_allclose([energy(s) for s in states], energy(states[0]), rtol=1e-3)


@pytest.mark.parametrize(
    ("plant", "poles"),
    [
        (CartPole(), [-16.23, -4.56, 0, 4.84]),
        (
            CartPole(pole_mass=0.127, pole_centre=0.1778, pole_inertia=1.1987e-3),
            [-16.90, -6.44, 0, 6.40],
        ),
    ],
)
def test_the_cart_poles_poles(plant, poles):
    slopes = jax.jacobian(plant.rate)(np.zeros(4), 0.0)
    np.testing.assert_allclose(np.sort(np.linalg.eigvals(slopes).real), poles, atol=0.01)


def test_the_linear_quadratic_value_in_closed_form():
    plant = LinearQuadratic(*(np.array([[x]]) for x in (0.9, 0.1, 1.0, 0.0)))
    assert plant.value(np.ones((1, 1)), 0.95) == pytest.approx(-1 / (1 - 0.95 * 0.8**2))
    assert plant.value(-5 * np.ones((1, 1)), 0.95) == -np.inf


def test_the_noisy_value_by_simulation():
    plant, gain = LinearQuadratic(noise=0.3), np.array([[1.0, 2.0]])
    step = jax.jit(jax.vmap(plant.step))
    states, total = jax.vmap(plant.reset)(jax.random.split(KEY, 20_000)), 0.0
    for t in range(80):
        keys = jax.random.split(jax.random.key(t + 1), len(states))
        states, rewards, _ = step(states, -states @ gain.T, keys)
        total += 0.9**t * rewards.mean()
    assert total == pytest.approx(plant.value(gain, 0.9), rel=0.02)


@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_the_linear_quadratic_gradient_by_differences(noise):
    plant, gain = LinearQuadratic(noise=noise), np.array([[1.0, 2.0]])
    differences = approx_fprime(gain[0], lambda k: plant.value(k[None], 0.95))
    np.testing.assert_allclose(plant.gradient(gain, 0.95)[0], differences, rtol=1e-4)
    np.testing.assert_allclose(plant.gradient(plant.best_gain(0.95), 0.95), 0, atol=1e-8)
