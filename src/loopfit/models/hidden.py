"""Fitting a plant whose readings are not its whole state: a position alone, dead time, heat.

For each order, filtered least squares finds the delays and a first model, which is then polished
on errors many steps ahead. The best gains friction and bends for as long as they pay.
"""

from itertools import product

import numpy as np
from scipy.signal import lfilter

from loopfit.models import prediction
from loopfit.models.coordinates import Coordinates, spread
from loopfit.models.dynamics import Dynamics, DynamicsFit
from loopfit.models.kalman import Steps
from loopfit.models.lags import Lags
from loopfit.models.multistep import Guess, Polished, loss, polish
from loopfit.models.pace import longest_delay, pace
from loopfit.models.prediction import Course
from loopfit.models.selection import add_terms
from loopfit.models.terms import Regression, dictionary, joined, sharp_steps

MOST_REACH = 256
MEMORIES = (0.1, 0.6, 0.85, 0.95)
# An unstable model predicts only as far ahead as it takes an error to grow this much.
MOST_GROWTH = 4.0
# What a higher order, and each round of nonlinear terms, must take off the log of the error.
ORDER_PRICE, BEND_PRICE = 0.02, 0.03
ROUNDS = 4
# In the same units: what hidden state must gain, and more than polishing ever does.
CLEAR, HOPELESS = 0.08, 0.15


def fit_hidden(coordinates: Coordinates, steps: Steps, rng: np.random.Generator) -> DynamicsFit:
    count, most_delay = steps.states.shape[1], longest_delay(steps)
    orders = range(1, {1: 4, 2: 3}.get(count, 2) + 1)
    firsts = [_first_guesses(coordinates, steps, order, most_delay) for order in orders]
    depth = max(guess.model.lags.depth for guesses in firsts for guess in guesses)
    course = Course.of(coordinates, steps, 16, depth)
    tried = [min((loss(course, g), i, g) for i, g in enumerate(guesses)) for guesses in firsts]
    depth = max(guess.model.lags.depth for *_, guess in tried)
    course = Course.of(coordinates, steps, _reach(course, min(tried, key=lambda t: t[0])[2]), depth)

    fits: list[Polished] = []
    for *_, guess in tried:
        fits.append(_fitted(course, guess))
        if len(fits) > 2 and _score(fits[-1]) > min(map(_score, fits)):
            break
    linear = min(fits, key=_score)
    # A higher order may only be imitating friction.
    at = next(i for i, fit in enumerate(fits) if _score(fit) < _score(linear) + 5 * ORDER_PRICE)
    best = _bent(course, fits[at], rng)
    # Or a bend. A state that is not there would start runs off with a force that is not there.
    if best is not fits[at] and at >= 2:
        best = min(best, _bent(course, fits[at - 1], rng), key=_score)
    best = min(linear, best, key=_score)
    return _finished(course, best, "linear" if any(best is fit for fit in fits) else "nonlinear")


def _bent(course: Course, best: Polished, rng: np.random.Generator) -> Polished:
    """With friction and nonlinear terms, for as long as they pay."""
    chance = _chance(course.coordinates, course.steps)
    for grow in (_with_friction, *[_with_terms] * ROUNDS):
        larger = _fitted(course, grow(course, best.guess, rng))
        price = BEND_PRICE + max(larger.optimism - best.optimism, 0)
        price += chance * (larger.guess.size - best.guess.size)
        if larger.score < best.score - price:
            best = larger
        elif grow is _with_terms:
            break
    return best


def outdone(coordinates: Coordinates, plain: DynamicsFit) -> bool:
    """Whether a quick linear model with hidden state predicts clearly better than `plain`.

    In a slow, noisy log, one step's errors do not show a lag: nonlinear terms, or another
    reading's noise, stand in for it.
    """
    steps, count = plain.steps, len(coordinates.centre)
    changes = coordinates.wrapped(steps.next_states - steps.states)
    if np.all(plain.errors.std(axis=0) < 0.15 * changes.std(axis=0) + 1e-5):
        return False
    guesses = _first_guesses(coordinates, steps, 2, longest_delay(steps))
    course = Course.of(coordinates, steps, 16, max(g.model.lags.depth for g in guesses))
    model = plain.best._replace(friction=np.zeros(count))
    weights, (slopes, _, bent) = model.change.weights, model.change.terms
    curved = np.count_nonzero(weights[bent | (slopes.any(axis=1).sum(axis=0) > 1)])
    own = min(loss(course, Guess(model, np.full(count, memory))) for memory in MEMORIES)
    own += curved * _chance(coordinates, steps)
    first, _, guess = min((loss(course, guess), i, guess) for i, guess in enumerate(guesses))
    if first > own + HOPELESS:
        return False
    other = polish(course, guess, 4)
    return bool(other.score + CLEAR < own + other.price * (np.count_nonzero(weights) + count))


def _chance(coordinates: Coordinates, steps: Steps) -> float:
    """A bend's price: a log shows one only as often as the plant has time to move."""
    return float(np.mean(pace(coordinates, steps)) / steps.states.size)


def _score(fit: Polished) -> float:
    return fit.score + ORDER_PRICE * fit.guess.model.lags.order


def _fitted(course: Course, guess: Guess) -> Polished:
    whole = polish(course, guess)
    fewer = whole.pruned()
    if fewer.size == whole.guess.size:
        return whole
    return min(whole, polish(course, fewer), key=_score)


def _first_guesses(
    coordinates: Coordinates, steps: Steps, order: int, most_delay: int
) -> list[Guess]:
    """Low-pass filtering both sides of a regression is what an observer with that memory does."""
    count, drives = steps.states.shape[1], steps.drives.shape[1]
    changes = coordinates.wrapped(steps.next_states - steps.states)
    differences = [np.roll(changes, 1, axis=0)]
    for _ in range(order - 2):
        differences.append(differences[-1] - np.roll(differences[-1], 1, axis=0))
    known, differences = steps.ages >= order - 1, differences[: order - 1]
    scales = np.reshape([spread(each[known]) for each in differences], (-1, count))
    own = np.column_stack(
        [np.ones(len(changes)), coordinates.state_inputs(steps.states)]
        + [each / scale for each, scale in zip(differences, scales, strict=True)]
    )
    every = tuple(product(range(drives), range(most_delay + order + 1)))
    columns = np.c_[own, prediction.taps(coordinates, every, steps), changes][known]
    guesses = []
    for memory in MEMORIES:
        filtered = _low_pass(columns, memory, order)
        gram = filtered.T @ filtered
        taps, weights = _best_taps(gram, own.shape[1], count, drives, max(order, 2), most_delay)
        terms = dictionary(np.zeros((1, len(weights) - 1)), 0, np.random.default_rng(0)).terms
        change = Regression(terms, weights + 1e-300)
        model = Dynamics(change, np.zeros((2, count)), Lags(taps, scales), np.zeros(count))
        guesses.append(Guess(model, np.full(count, memory)))
    return guesses


def _best_taps(
    gram: np.ndarray, own: int, count: int, drives: int, width: int, most_delay: int
) -> tuple[tuple[tuple[int, int], ...], np.ndarray]:
    """`width` taps in a row for each drive, whose delays are searched one at a time."""
    span = (len(gram) - own - count) // drives

    def fit(delays: list[int]) -> tuple[float, np.ndarray]:
        tapped = [own + span * i + lag for i, d in enumerate(delays) for lag in range(d, d + width)]
        used = [*range(own), *tapped]
        square, overlap = gram[np.ix_(used, used)], gram[used, -count:]
        weights = np.linalg.solve(square + np.diag(1e-11 * np.diag(square) + 1e-14), overlap)
        left = np.diag(gram)[-count:] * (1 + 1e-8) - np.sum(weights * overlap, axis=0)
        # Among delays that fit alike, the shortest wins.
        return np.log(np.abs(left) + 1e-300).sum() + 1e-3 * sum(delays), weights

    delays = [0] * drives
    for i in [*range(drives)] * min(drives, 2):
        errors = [fit([*delays[:i], d, *delays[i + 1 :]])[0] for d in range(most_delay + 1)]
        delays[i] = int(np.argmin(errors))
    taps = tuple((i, lag) for i, d in enumerate(delays) for lag in range(d, d + width))
    return taps, fit(delays)[1]


def _reach(course: Course, guess: Guess) -> int:
    """As far ahead as the readings take to really move, unless errors blow up sooner."""
    steps, states = course.steps, _observed(course, guess)[0]
    slopes, _ = guess.model.slopes(course.coordinates, states, steps.drives)
    growth = np.log(max(np.abs(np.linalg.eigvals(slopes)).max(), 1 + 1e-9))
    moving = 4 * pace(course.coordinates, steps).max()
    return int(
        np.clip(min(moving, np.log(MOST_GROWTH) / growth, steps.left.max() / 3), 4, MOST_REACH)
    )


def _with_friction(course: Course, guess: Guess, rng: np.random.Generator) -> Guess:
    steps = course.steps
    usual = spread(course.coordinates.wrapped(steps.next_states - steps.states))
    return guess._replace(model=guess.model._replace(friction=0.03 * usual))


def _with_terms(course: Course, guess: Guess, rng: np.random.Generator) -> Guess:
    """For each reading, the two terms that best explain the observer's errors."""
    # With a long memory, the errors are filtered more by the plant than by the observer.
    brief = guess._replace(memory=np.minimum(guess.memory, 0.8))
    model, (states, errors) = guess.model, _observed(course, brief)
    inputs = model.lags.inputs(course.coordinates, states, course.steps.drives)
    terms = joined(model.change.terms, dictionary(inputs, 150, rng).terms, sharp_steps(inputs))
    weights = np.zeros((len(terms.bent), errors.shape[1]))
    weights[: len(model.change.weights)] = model.change.weights
    values = terms(inputs)
    for i, memory in enumerate(brief.memory):
        # A term does nothing while friction holds the plant still.
        moving = np.abs(model.change(inputs)[:, i, None]) >= model.friction[i]
        rows = np.c_[_low_pass(values * moving, memory, model.lags.order), errors[:, i]]
        gram, used = rows[course.settled].T @ rows[course.settled], np.flatnonzero(weights[:, i])
        chosen = add_terms(gram + 1e-12 * np.eye(len(gram)), list(used), 2, 0)
        weights[chosen[len(used) :], i] = 1e-9
    return guess._replace(model=model._replace(change=Regression(terms, weights).compact()))


def _finished(course: Course, best: Polished, family: str) -> DynamicsFit:
    states, errors = _observed(course, best.guess)
    lags, count = best.guess.model.lags, errors.shape[1]
    gains = prediction.observer_gains(best.guess.memory, lags.order)
    # The noises for which this observer would be a Kalman filter.
    shares = np.stack([gains[-count:], np.sqrt(1 - gains[:count])])
    noise = shares * errors[course.settled].std(axis=0)
    models = [each.model._replace(noise=noise) for each in (best.guess, *best.rivals())]
    steps = course.steps._replace(states=states)
    return DynamicsFit(family, models[0], models[1:], steps, errors, best.guess.memory)


def _observed(course: Course, guess: Guess) -> tuple[np.ndarray, np.ndarray]:
    return prediction.whole_states(course.coordinates, *guess, course.steps)


def _low_pass(columns: np.ndarray, memory: float, order: int) -> np.ndarray:
    return lfilter([(1 - memory) ** order], np.poly([memory] * order), columns, axis=0)
