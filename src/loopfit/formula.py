"""Arithmetic on named columns, for NumPy and JAX arrays alike.

Formulas are stored in controller files, so they are walked against a whitelist and never run.
"""

import ast
import keyword
import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import Any

from loopfit.errors import InputError, suggest

MOST_CHARACTERS = 2_000
MOST_NESTING = 100

CONSTANTS = {"pi": math.pi, "e": math.e}
_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Mod: "remainder",
    ast.Pow: "pow",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Not: "logical_not",
    ast.And: "logical_and",
    ast.Or: "logical_or",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_ONE_ARGUMENT = "abs sign sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh floor ceil"
# How many arguments each function takes; None is two or more.
_FUNCTIONS: dict[str, int | None] = {
    **dict.fromkeys(_ONE_ARGUMENT.split(), 1),
    **{"wrap": 1, "atan2": 2, "hypot": 2, "pow": 2, "clip": 3, "where": 3},
    **{"min": None, "max": None},
}

# A piece of a formula: from an array namespace and the named values, to an array.
_Piece = Callable[[Any, Mapping[str, Any]], Any]


def identifier(name: str) -> str:
    """A column's name as formulas spell it: `Temperature 1` is `temperature_1`."""
    word = re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).lower()).strip("_")
    if keyword.iskeyword(word):
        return f"{word}_"
    return f"c_{word}" if word[:1].isdigit() else word


def wrap(angle: Any) -> Any:
    """The same angle, from -pi up to pi."""
    return (angle + math.pi) % (2 * math.pi) - math.pi


@dataclass(frozen=True)
class Formula:
    """A checked formula. Everything in it is a float; true is 1 and false is 0.

    >>> import numpy as np
    >>> Formula("-(level - 12)^2")({"level": np.array([10.0, 12.5])})
    array([-4.  , -0.25])
    """

    text: str
    names: frozenset[str] = field(init=False, compare=False)
    _piece: _Piece = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        if len(self.text) > MOST_CHARACTERS:
            raise InputError(f"A formula may have {MOST_CHARACTERS} characters. Shorten it.")
        names: set[str] = set()
        try:
            # Python's ^ binds more loosely than +, so it must become ** before parsing.
            tree = ast.parse(" ".join(self.text.replace("^", "**").split()), mode="eval")
            piece = _build(tree.body, names, 0)
        except InputError as error:
            raise InputError(f"Cannot use the formula '{self.text}': {error}") from None
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
            raise InputError(
                f"Cannot read the formula '{self.text}': {getattr(error, 'msg', error)}. Write it "
                "like -(level - 12)**2 - 0.01*pump**2, with a column 'Tank 1' as tank_1."
            ) from None
        object.__setattr__(self, "names", frozenset(names))
        object.__setattr__(self, "_piece", piece)

    def unknown(self, known: Any) -> list[str]:
        """The names in the formula that are neither among `known` nor constants."""
        return sorted(self.names - set(known) - set(CONSTANTS))

    def __call__(self, values: Mapping[str, Any]) -> Any:
        like = next(iter(values.values()))
        xp = like.__array_namespace__()
        return self._piece(xp, {**CONSTANTS, **values}) + xp.zeros_like(like)


def _build(node: ast.expr, names: set[str], depth: int) -> _Piece:
    if depth > MOST_NESTING:
        raise InputError(f"it nests more than {MOST_NESTING} operations. Simplify it.")

    def call(function: str, *arguments: ast.expr) -> _Piece:
        pieces = [_build(argument, names, depth + 1) for argument in arguments]
        return lambda xp, values: _apply(xp, function, [piece(xp, values) for piece in pieces])

    match node:
        case ast.Constant(value=int() | float() as value):
            number = float(value)
            return lambda xp, values: number
        case ast.Name(id=spelling):
            name = identifier(spelling)
            names.add(name)
            return lambda xp, values: values[name]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return call(_OPERATORS[type(op)], operand)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return call(_OPERATORS[type(op)], left, right)
        case ast.BoolOp(op, operands):
            return call(_OPERATORS[type(op)], *operands)
        case ast.IfExp(test, body, orelse):
            return call("where", test, body, orelse)
        case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return call(_OPERATORS[type(op)], left, right)
        case ast.Compare(left, ops, others) if len(ops) > 1:
            links = zip(ops, pairwise([left, *others]), strict=True)
            return call("logical_and", *(ast.Compare(a, [op], [b]) for op, (a, b) in links))
        case ast.Call(ast.Name(id=function), arguments, []):
            _check_call(function, len(arguments))
            return call(function, *arguments)
    raise InputError(
        f"'{ast.unparse(node)}' is not allowed. Use numbers, columns, + - * / ** %, "
        "comparisons, and, or, not, and functions such as abs(x)."
    )


def _check_call(function: str, count: int) -> None:
    if function not in _FUNCTIONS:
        raise InputError(f"there is no function '{function}'. {suggest(function, _FUNCTIONS)}")
    wanted = _FUNCTIONS[function]
    if count != wanted and (wanted is not None or count < 2):
        raise InputError(f"{function} takes {wanted or '2 or more'} argument(s), not {count}.")


def _apply(xp: Any, function: str, arguments: list[Any]) -> Any:
    if function == "wrap":
        return wrap(arguments[0])
    if function == "where":
        return xp.where(arguments[0] != 0, *arguments[1:])
    if function == "pow" and isinstance(arguments[1], float) and arguments[1] in (2, 3, 4):
        return math.prod([arguments[0]] * int(arguments[1]))  # far quicker than a general power
    operation = getattr(xp, {"min": "minimum", "max": "maximum"}.get(function, function))
    if function in ("min", "max", "logical_and", "logical_or"):
        return 1.0 * reduce(operation, arguments)
    return 1.0 * operation(*arguments)
