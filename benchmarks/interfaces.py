"""Times every question through Python, the command and a sheet, with the checks on, as multiples of importing SymPy and numpy.

A question's input is its last solved case in the batches of `tests/cases/`, which were written for coverage and not for speed,
or else its example in `--help`. Questions on data are then timed at a thousand rows and at a million.
"""

import json
import shlex
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from speed import CASES, COMMAND, timed

from symstat import Model
from symstat.api.table import EVERY
from symstat.sheet import OPTIONS
from symstat.usage import EXAMPLES

ON_DATA = [
    ("mle", "3*x^2*exp(-(x/s)^3)/s^3, x > 0, s > 0", {}),
    ("mle", "k*x^(k - 1)*exp(-(x/s)^k)/s^k, x > 0, k > 0, s > 0", {}),
    ("mle", "Cauchy(mu, 1)", {}),
    ("mom", "Gamma(a, rate=b)", {}),
    ("interval", "LogNormal(mu, sigma^2)", {"of": "mu", "level": 0.9}),
    ("test", "Gamma(a, rate=b)", {"null": "a = 2", "method": "lrt", "size": 0.05}),
    ("credible", "Exponential(r)", {"prior": "Gamma(2, rate=1)", "level": 0.9}),
    ("bayes", "Logistic(mu, 1)", {"prior": "Normal(0, 4)"}),
    ("ols", "y = a + b*x", {}),
]


def problems():
    """For each question: the model line, the model's options and the question's arguments."""
    found = {}
    for find in EVERY:
        line, *words = shlex.split(EXAMPLES[find])
        given = {key.lstrip("-"): value for key, value in zip(words[::2], words[1::2], strict=False)}
        found[find] = line, {}, {"working": Path(words[0]).read_text("utf-8")} if find == "check" else given
    missed = (CASES / "open.txt").read_text("utf-8")
    for path in sorted(CASES.glob("*-*.toml")):
        for case in (c for c in tomllib.loads(path.read_text("utf-8"))["case"] if f":{c['id']} " not in missed):
            for ask in case["ask"] * (not any(a.keys() & {"name", "status"} for a in case["ask"])):
                given = {key: value for key, value in ask.items() if key not in ("find", "expect", "note")}
                if "expect" in ask and all(isinstance(value, str | int | float) for value in given.values()):
                    found[ask["find"]] = case["model"], {key: case[key] for key in OPTIONS if key in case}, given
    return found


def process(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", *map(str, arguments)], capture_output=True)
    return time.perf_counter() - start


def three_ways(folder, find, line, options, given):
    """The status, and the seconds in Python, by the command and by a sheet that is solved to LaTeX."""
    results = []
    python = timed(lambda: results.append(Model(line, **options).ask(find, **given)) or True, 60)
    flags = [f"--{key}={value}" for key, value in (options | given).items() if key != "working"]
    (folder / "working.txt").write_text(given.get("working", ""), "utf-8")
    command = process(COMMAND, find, line, *[folder / "working.txt"] * (find == "check"), *flags)
    keys = lambda table: [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()]  # noqa: E731
    rows = ["[[problem]]", *keys({"model": line} | options), "[[problem.ask]]", *keys({"find": find} | given)]
    (folder / "sheet.toml").write_text("\n".join(rows), "utf-8")
    return (
        results[0].status,
        python,
        command,
        process(COMMAND, "solve", folder / "sheet.toml", "-o", folder / "out.tex"),
    )


def main(folder):
    unit = median(process("import sympy, numpy") for _ in range(5))
    print(f"the imports take {unit:.2f} s\n\n| question | status | Python | command | sheet |\n|---|---|--:|--:|--:|")

    def row(name, status, *seconds):
        print(f"| {name} | {status} | {' | '.join(f'{s / unit:.1f}' for s in seconds)} |", flush=True)
        return seconds

    times = [row(find, *three_ways(folder, find, *problem)) for find, problem in problems().items()]
    row("median", "", *np.median(times, axis=0))
    row("longest", "", *np.max(times, axis=0))
    for rows in (10**3, 10**6):
        x, noise = np.random.default_rng(0).gamma(2, 1, (2, rows))
        np.savetxt(folder / "x.csv", x, "%.6g")
        np.savetxt(folder / "xy.csv", np.c_[x, x + noise], "%.6g", ",", header="x,y", comments="")
        for find, line, given in ON_DATA:
            data = str(folder / ("xy.csv" if find == "ols" else "x.csv"))
            row(
                f"{find}, `{line.partition(', x')[0]}`, {rows:,} rows",
                *three_ways(folder, find, line, {}, given | {"data": data}),
            )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
