"""What holds for any input: printing can be read back, and neither names nor the hash seed matter."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest
import sympy

from symstat import Model
from symstat.core.nodes import symbol
from symstat.notation.pretty import pretty
from symstat.notation.printer import latex, plain
from symstat.notation.reader import expression
from symstat.notation.vocabulary import Scope
from symstat.numeric.grid import discretise

POINT = {symbol(name): value for name, value in {"a": 0.7, "theta": 1.3, "lambda": 2.1, "n": 3, "p1": 0.4}.items()}
LEAVES = [*POINT, *POINT, *map(sympy.S, ("2", "3", "1/2", "5/3")), sympy.pi]
POSITIVE = [
    lambda a, b: a + b,
    lambda a, b: a * b,
    lambda a, b: a / b,
    lambda a, b: a ** (1 / (1 + b)),
    lambda a, b: (a - b) ** 2 + 1,
    lambda a, b: sympy.Abs(a - b) + 1,
    lambda a, b: sympy.sqrt(a) * b,
    lambda a, b: sympy.exp(-a / (1 + a)) * b,
    lambda a, b: sympy.log(1 + a) * b,
    lambda a, b: b * sympy.gamma(1 / (1 + a)),
]
SCRIPT = """
from symstat import Model
from symstat.numeric.grid import discretise
normal = Model("Normal(mu, v)")
for result in (
    normal.mle(data=[1, 2, 4]), normal.fisher(mine="[[n/v, 0], [0, n/v^2]]"),
    Model("Uniform(a, b)").sufficient(), normal.mle(off=1, att=2),
    Model("Poisson(m)").posterior(prior="Gamma(a, rate=b)"),
):
    print(ascii((result, result.json(), result.latex())))
"""


def tree(rng, depth):
    return rng.choice(POSITIVE)(tree(rng, depth - 1), tree(rng, rng.randrange(depth))) if depth else rng.choice(LEAVES)


@pytest.mark.parametrize("printer", [plain, pretty, latex], ids=["plain", "unicode", "latex"])
def test_what_is_printed_is_read_back(printer):
    rng = random.Random(0)
    for _ in range(40):
        e = tree(rng, 3) - tree(rng, 1)
        back = expression(text := printer(e), Scope({s.name for s in POINT}))
        assert float(back.xreplace(POINT)) == pytest.approx(float(e.xreplace(POINT)), rel=1e-9), text


@pytest.mark.parametrize(
    "line, find, given",
    [
        ("@*x^(@ - 1), 0 < x < 1, @ > 0", "umvue", {}),
        ("Geometric(@)", "fisher", {}),
        ("Uniform(0, @)", "risk", {"estimator": "max(x)"}),
        ("Poisson(@)", "bayes", {"prior": "Gamma(2, rate=3)"}),
        ("Exponential(@)", "crlb", {"of": "exp(-@)"}),
    ],
)
def test_renaming_a_symbol_changes_nothing(line, find, given):
    def values(name):
        arguments = {key: text.replace("@", name) for key, text in given.items()}
        result = Model(line.replace("@", name)).ask(find, data=[1 / 2] * 3 if "<" in line else [1, 2, 4], **arguments)
        assert result.status == "solved", name
        formulas = [e for e in result.answer.values() if isinstance(e, sympy.Expr)]
        return [sympy.cancel(e.xreplace({symbol(name): symbol("theta")})) for e in formulas]

    expected = values("theta")
    assert expected and all(values(name) == expected for name in ("t", "u", "T", "lambda"))


def test_the_bytes_do_not_depend_on_the_hash_seed():
    outputs = {
        subprocess.check_output([sys.executable, "-c", SCRIPT], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in ("3", "4")
    }
    assert len(outputs) == 1 and outputs.pop().count(b"boxed") >= 4


def test_a_sign_survives_sympys_cache():
    """SymPy may hand back a factor that is equal to ours, and is another object."""
    a, b, c = sympy.symbols("a b c", real=True)
    for _ in range(2):
        e = sympy.Mul._from_args((sympy.S(-2), c, sympy.Add._from_args((a, -b))))
        assert plain(e) == "2*c*(b - a)"


@pytest.mark.parametrize("line", ["Gamma(1/2, 3)", "Poisson(3)", "Bernoulli(1/2)", "P(0) = 1/4, 3*exp(-x)/4, x > 0"])
def test_many_quantiles_at_once_are_the_same_as_a_few_at_a_time(line):
    grid, p = discretise(Model(line).declared[0].samples[0].density, {}), np.random.default_rng(0).random(10**5)
    assert np.allclose(grid.quantile(p), np.concatenate([grid.quantile(part) for part in np.split(p, 10)]), rtol=1e-12)
