"""Times symstat beside plain SymPy, in one run, with an empty cache for each measurement. Imports are left out."""

import os
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import statsmodels.api as sm
import sympy as sp
from scipy import stats
from sympy.stats import ContinuousRV, E

from symstat import Model
from symstat.core.deadline import within
from symstat.sheet import OPTIONS

CASES = Path(__file__).parent.parent / "tests" / "cases"

COMMAND = "from symstat.cli import main; main()"
PATIENCE = 5  # seconds for SymPy on one model
HALF, UNIT, LINE, COUNTS = (0, sp.oo), (0, 1), (-sp.oo, sp.oo), None
SUPPORTS = {HALF: "x > 0, ", UNIT: "0 < x < 1, ", LINE: "", COUNTS: "x in {0, 1, ...}, "}
MODELS = [  # each with one parameter t > 0
    ("t*exp(-t*x)", HALF), ("x**3*exp(-x/t)/(6*t**4)", HALF), ("x*exp(-x**2/(2*t**2))/t**2", HALF),
    ("t*(1 + x)**(-t - 1)", HALF), ("t**2*(1 + x)*exp(-t*x)/(1 + t)", HALF), ("3*x**2*exp(-x**3/t)/t", HALF),
    ("t*exp(-t/x)/x**2", HALF), ("sqrt(t/(2*pi))*exp(-t/(2*x))/sqrt(x**3)", HALF), ("2*t*x/(1 + x**2)**(t + 1)", HALF),
    ("sqrt(2/(pi*t))*exp(-x**2/(2*t))", HALF), ("x**(t - 1)*exp(-x)/gamma(t)", HALF), ("t/(t + x)**2", HALF),
    ("sqrt(2/pi)*x**2*exp(-x**2/(2*t**2))/t**3", HALF), ("t*exp(x - t*(exp(x) - 1))", HALF),
    ("exp(-log(x)**2/(2*t))/(x*sqrt(2*pi*t))", HALF), ("t*x**(t - 1)", UNIT), ("x**((1 - t)/t)/t", UNIT),
    ("t*(t + 1)*x**(t - 1)*(1 - x)", UNIT), ("2*t*x*(1 - x**2)**(t - 1)", UNIT), ("t*exp(t*x)/(exp(t) - 1)", UNIT),
    ("exp(-x**2/(2*t))/sqrt(2*pi*t)", LINE), ("exp(-(x - t)**2/(2*t))/sqrt(2*pi*t)", LINE),
    ("exp(-(x - t)**2/(2*t**2))/(t*sqrt(2*pi))", LINE), ("exp(-Abs(x)/t)/(2*t)", LINE), ("t/(pi*(t**2 + x**2))", LINE),
    ("t*exp(-x)/(1 + exp(-x))**(t + 1)", LINE), ("exp(t - x - exp(t - x))", LINE), ("exp(-t)*t**x/factorial(x)", COUNTS),
    ("t**x/(1 + t)**(x + 1)", COUNTS), ("(x + 1)*t**x/(1 + t)**(x + 2)", COUNTS),
]  # fmt: skip
CACHES = {  # all that keep results; the unbounded ones hold constants, such as the nodes of a quadrature rule
    value
    for name, module in list(sys.modules.items())
    if name.startswith("symstat.")
    for value in vars(module).values()
    if hasattr(value, "cache_info") and value.cache_info().maxsize and value.__module__.startswith("symstat.")
}
t, n = sp.Symbol("t", positive=True), sp.Symbol("n", positive=True, integer=True)


def parsed(formula, support):
    x = sp.Symbol(
        "x",
        **(
            {"integer": True, "nonnegative": True}
            if support is COUNTS
            else {"real": True}
            if support == LINE
            else {"positive": True}
        ),
    )
    return sp.sympify(formula, {"x": x, "t": t}), x


def sympy_fisher(formula, support):
    f, x = parsed(formula, support)
    bend = -sp.diff(sp.log(f), t, 2)
    value = sp.simplify(
        sp.summation(bend * f, (x, 0, sp.oo)) if support is COUNTS else sp.integrate(bend * f, (x, *support))
    )
    if value.has(sp.Integral):
        value = sp.simplify(E(bend.subs(x, ContinuousRV(x, f, sp.Interval(*support)))))
    return not value.has(sp.Integral, sp.Sum, sp.nan)


def sympy_mle(formula, support):
    f, x = parsed(formula, support)
    score = sp.expand(sp.diff(sp.expand_log(sp.log(f), force=True), t))
    parts = [term.as_independent(x, as_Add=False) for term in sp.Add.make_args(score)]
    if any(g.has(t) for _, g in parts):
        return False
    sums = {g: n if g == 1 else sp.Dummy() for _, g in parts}
    return bool(sp.solve(sum(c * sums[g] for c, g in parts), t))


def timed(task, patience=PATIENCE):
    """Seconds, or None if the task does not succeed."""
    sp.core.cache.clear_cache()
    for cached in CACHES:
        cached.cache_clear()
    start = time.perf_counter()
    try:
        done = within(patience, task, lambda: False)
    except Exception:
        done = False
    return time.perf_counter() - start if done else None


def compare(find, rival):
    times = []
    for formula, support in MODELS:
        line = f"{formula}, {SUPPORTS[support]}t > 0"
        ours = [timed(lambda: Model(line, verify=v).ask(find).status == "solved") for v in (False, True)]
        times.append((timed(lambda: rival(formula, support)), *ours))
    both = [row for row in times if all(row)]
    solved = [sum(bool(row[i]) for row in times) for i in (1, 0)]
    ratios = [geometric_mean(row[0] / row[i] for row in both) for i in (1, 2)]
    print(
        f"{find}: symstat solves {solved[0]} of {len(MODELS)}, SymPy {solved[1]}; {ratios[0]:.2f}x SymPy's speed, {ratios[1]:.2f}x with checks"
    )


def best(task):
    return min(timed(lambda: task() is not None) for _ in range(5))


def kept_cases():
    """Seconds for each question of the subject files, with the checks on."""
    for path in sorted(CASES.glob("*.toml")):
        for case in tomllib.loads(path.read_text("utf-8"))["case"] if "-" not in path.stem else ():
            start = time.perf_counter()
            model = Model(case["model"], **{key: case[key] for key in OPTIONS if key in case})
            for ask in case["ask"]:
                model.ask(**{k: v for k, v in ask.items() if k not in ("expect", "status", "value", "note")})
                yield -start + (start := time.perf_counter())


def cost(*arguments):
    """The time and the peak memory of one run of the command."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-c", COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return np.array([time.perf_counter() - start, usage.ru_maxrss])


def scaling(folder):
    for count in (10, 100):
        problems = (
            f'[[problem]]\nmodel = "Gamma({k + 2}, b)"\nask = ["mle", "fisher", "umvue"]\n' for k in range(count)
        )
        (folder / f"{count}.toml").write_text("\n".join(problems))
        np.savetxt(folder / f"{count}.csv", np.random.default_rng(0).gamma(2, 1, count * 10**4), "%.6g")
    for name, run in (
        ("problems", lambda k: cost("solve", folder / f"{k}.toml", "-o", folder / "out.tex")),
        ("rows of data", lambda k: cost("mle", "Gamma(a, b)", "--data", folder / f"{k}.csv")),
    ):
        print("ten times the {}: {:.1f}x the time, {:.1f}x the memory".format(name, *run(100) / run(10)))


def regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10**5, 20))
    y = X @ np.arange(20) + rng.normal(size=len(X))
    ours = best(lambda: Model("y = X*beta").ols(data={"X": X, "y": y}).value["se"])
    print(
        f"least squares on 100,000 x 20, checks on: {best(lambda: sm.OLS(y, X).fit().bse) / ours:.2f}x statsmodels' speed"
    )


def main():
    Model("Gamma(a, b)").fisher(), sympy_fisher(*MODELS[0]), sympy_mle(*MODELS[0])  # late imports
    compare("fisher", sympy_fisher)
    compare("mle", sympy_mle)
    programs = ([COMMAND, "mle", "Poisson(lambda)"], ["import sympy, numpy"])
    command, bare = (best(lambda: subprocess.run([sys.executable, "-c", *p], capture_output=True)) for p in programs)
    print(f"the command takes {command / bare:.2f}x the time of importing sympy and numpy")
    x, f = np.random.default_rng(0).gamma(2, 1, 10**6), Model("Gamma(a, b)").likelihood().to_numpy("loglikelihood")
    print(
        f"a log-likelihood at 10^6 points: {best(lambda: stats.gamma.logpdf(x, 2).sum()) / best(lambda: f(x=x, a=2, b=1)):.2f}x SciPy's speed"
    )
    regression()
    times = list(kept_cases())
    print(f"{len(times)} questions, checks on: median {np.median(times):.3f} s, longest {max(times):.1f} s")
    with TemporaryDirectory() as folder:
        scaling(Path(folder))


if __name__ == "__main__":
    main()
