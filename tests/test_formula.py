import math

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopfit import InputError
from loopfit.formula import Formula, identifier, wrap


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-(x - 12)**2 - 0.01*y**2", -100.09),
        ("-x^2 + 1", -3),
        ("2^x^2", 16),
        ("x / 4 + 7 % x", 1.5),
        ("min(x, y, 0) + max(x, y)", -1),
        ("atan2(y, x)", math.atan2(-3, 2)),
        ("abs(y) * cos(pi)", -3),
        ("(x > 1) + (y > 1) - (x == 2)", 0),
        ("-(x > 1)", -1),
        ("1 < x < 1.5 or not y", 0),
        ("10 if x > 0 and y < 0 else 20", 10),
        ("clip(y, -1, 1) + where(x, 5, 6)", 4),
        ("wrap(x + 2*pi)", 2),
        ("X\n + 2**-1", 2.5),
        ("3", 3),
    ],
)
@pytest.mark.parametrize("xp", [np, jnp])
def test_values(text, value, xp):
    result = Formula(text)({"x": xp.full(4, 2.0), "y": xp.full(4, -3.0)})
    np.testing.assert_allclose(result, np.full(4, value), rtol=1e-5, strict=False)
    assert result.shape == (4,)


def test_a_column_hides_a_constant():
    assert Formula("e^2")({"e": np.array(3.0)}) == 9


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x.real", "not allowed"),
        ("x[0]", "not allowed"),
        ("'text'", "not allowed"),
        ("lambda: 1", "not allowed"),
        ("open(x)", "no function 'open'"),
        ("sqr(x)", "Did you mean 'sqrt'"),
        ("abs(x, x)", "takes 1"),
        ("-(x - 1", "Cannot read"),
        ("tank 1", "tank_1"),
        ("-" * 150 + "x", "nests more than 100"),
        ("x+" * 2000 + "x", "2000 characters"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(InputError, match=cause):
        Formula(text)


def test_a_huge_power_is_a_float():
    with np.errstate(over="ignore"):
        assert Formula("9^9^9^9")({"x": np.zeros(())}) == np.inf


@given(st.text(alphabet="xy12.+-*/^()<>, eabs", max_size=12))
def test_any_text_is_a_formula_or_a_clear_error(text):
    try:
        formula = Formula(text)
    except InputError:
        return
    with np.errstate(all="ignore"):
        assert formula(dict.fromkeys({"x", *formula.names}, np.ones(3))).shape == (3,)


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        (" Temperature 1", "temperature_1"),
        ("Time (sec)", "time_sec"),
        ("2nd", "c_2nd"),
        ("in", "in_"),
    ],
)
def test_identifiers(name, spelling):
    assert identifier(name) == spelling == identifier(spelling)


@given(st.floats(-100, 100))
def test_wrap_keeps_the_direction(angle):
    assert -math.pi <= wrap(angle) <= math.pi
    assert abs(np.exp(1j * wrap(angle)) - np.exp(1j * angle)) < 1e-12
