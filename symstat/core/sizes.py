"""Limits on numbers. No deadline can interrupt one operation on a huge whole number, so none is begun."""

from decimal import Decimal

from sympy import Add, Basic, Expr, Pow, Rational, beta, binomial, factorial, gamma

from .errors import InputError

LARGEST_POWER, LARGEST_ARGUMENT, MOST_DIGITS = 1000, 5000, 20000  # as typed
LARGEST_COUNT = 50_000  # that a law, or a value of its variable, puts into an exponent or a factorial
MOST_ROOT_DIGITS = 300  # SymPy tries to factorise a number under a root


def digits(e: Basic) -> float:
    """About how many the longest number in e has."""
    return max((max(abs(r.p), r.q).bit_length() * 0.301 for r in e.atoms(Rational)), default=0)


def written(whole: int) -> str:
    """Python's own `str` refuses more than 4,300 digits."""
    return str(Decimal(whole))


def reach(e: Expr) -> Expr:
    """The size of the largest numerical coefficient of a term."""
    return max(abs(c) if (c := term.as_coeff_Mul()[0]).is_finite else 0 for term in Add.make_args(e))


def refuse_huge(e: Basic, values: dict[Expr, Expr]) -> None:
    """Before the values are put into e."""
    if large := {s: v for s, v in values.items() if isinstance(v, Expr) and reach(v) > LARGEST_COUNT}:
        for node in e.atoms(Pow, gamma, factorial, binomial, beta):
            if any(arg.has(*large) for arg in node.args[node.is_Pow :]):
                raise InputError(
                    f"a number in an exponent or a factorial of a law may be {LARGEST_COUNT:,} at most; "
                    "write a known symbol for it, and give its value with `at`"
                )
