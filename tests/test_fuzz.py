"""Garbled and enormous input, the deadline, and Ctrl-C."""

import os
import random
import re
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from scipy import stats

from symstat import Model, report
from symstat.api.table import QUESTIONS
from symstat.core.deadline import within
from symstat.sheet import solve_problem

SIGNS = r"( ) [ ] { } , ; ^ _ = < | ! ' ~ & - * / 0 1 oo x n xbar log( E[ \frac \hat \left \\ ... θ ² √ $"
PIECES = [*SIGNS.split(), "\n", "\0"]
ENORMOUS = [
    "7^7^7^7^7",
    "factorial(10^12)",
    "(" * 20000,
    "(" * 2000 + "1" + ")" * 2000,
    "((9^999)^999)^999",
    "1e999999999",
    "exp(10^9*log(7))",
    "floor(exp(exp(99)))",
    "7^(m + 10^12)",
    "7^(10^12*sqrt(2))",
    "sqrt[10^-12](7)",
    "log^{10^12}(exp(7))",
    "sqrt(factorial(5000) + 1)",
    "gamma(m + 10^9)",
    "floor(sinh(sinh(99)))",
    "m" + "!" * 150,
    "*".join(["9^999"] * 30),
]


def garbled(text, count):
    """With a token or two dropped, added or replaced."""
    rng = random.Random(text)
    for _ in range(count):
        tokens = re.findall(r"\\?\w+|.", text, re.S)
        for _ in range(rng.randint(1, 2)):
            i = rng.randrange(len(tokens))
            tokens[i : i + rng.randint(0, 1)] = rng.sample(PIECES, rng.randint(0, 1))
        yield "".join(tokens)


def spin(*_):
    while True:
        pass


@pytest.mark.parametrize(
    "line",
    [
        "theta*x^(theta - 1), 0 < x < 1, theta > 0",
        r"f(x; p) = \binom{3}{x} p^x (1-p)^{3-x}, x \in \{0, ..., 3\}, 0 < p < 1",
        "X ~ Gamma(2, rate=b)",
        "y = a + b*z",
    ],
)
def test_a_garbled_model_is_answered_or_explained(line):
    results = [Model(text, timeout=2, verify=False).mle() for text in garbled(line, 20)]
    assert all((r.answer or r.reason or r.status == "implicit") and repr(r) and r.latex() for r in results)
    assert any(r.status == "error" for r in results)


@pytest.mark.parametrize(
    "line, find, given, mine",
    [
        ("Poisson(lambda)", "fisher", {}, r"I(\lambda) = \frac{n}{\lambda}"),
        ("Uniform(0, theta)", "mle", {}, r"\hat\theta = X_{(n)}"),
        ("Poisson(m)", "posterior", {"prior": "Gamma(a, rate=b)"}, "Gamma(a + sum(x), b + n)"),
        ("Normal(mu, v)", "fisher", {}, "[[n/v, 0], [0, n/(2*v^2)]]"),
    ],
)
def test_a_garbled_answer_gets_a_verdict_with_a_reason(line, find, given, mine):
    result = Model(line).ask(find, **given)
    verdicts = [result.check(text) for text in garbled(mine, 15)]
    assert result.check(mine).correct and all(v.diagnosis for v in verdicts)
    assert any(v.correct is None for v in verdicts)


def test_a_garbled_working_is_right_only_if_each_line_was_understood():
    model, working = Model("Poisson(m)"), "T = sum(x)\n\\ell'(m) = \\frac{T}{m} - n = 0\nE[X] = m"
    assert model.check(working=working).verdict.correct
    for result in (model.check(working=text) for text in garbled(working, 15)):
        assert result.latex() and (result.verdict or result.reason)
        if result.verdict and result.verdict.correct:
            assert {line.mark for line in result.verdict.lines} <= {"right", "noted"}


@pytest.mark.parametrize("text", ENORMOUS, ids=lambda text: f"{text[:17]}-{len(text)}")
def test_enormous_input_is_refused_and_not_attempted(text):
    model = Model("Poisson(m)")
    assert Model(f"Poisson(m*{text})").mle().status == model.expect(of=f"x*{text}").status == "error"
    verdict, working = model.fisher().check(text), model.check(working=f"E[X] = {text}")
    assert verdict.correct is None and "time limit" not in verdict.diagnosis
    assert working.status == "error" or working.verdict.lines[0].mark == "not understood"


@pytest.mark.parametrize(
    "line, options, find, given, words",
    [
        ("Binomial(10^9, p)", {}, "mle", {}, "known symbol"),
        ("Poisson(10^12)", {}, "probability", {"of": "x = 10^12"}, "known symbol"),
        ("Poisson(m)", {"n": 16**5000}, "mle", {}, "whole number"),
        ("Poisson(m)", {}, "mle", {"data": "0: 5, 0: 3, 1: 2"}, "twice"),
        ("Poisson(m)", {}, "mle", {"data": "n=10, xbar=-3"}, "no sample"),
        ("Bernoulli(p)", {}, "mle", {"data": "n=10, sum(x)=11"}, "no sample"),
        ("Poisson(m)", {}, "mle", {"data": "n=10, xbr=3"}, "`xbar`"),
        ("Poisson(m)", {}, "mle", {"data": "n=1" + "," * 200000 + "x"}, "give values"),
        ("Poisson(m)", {}, "mle", {"data": "1, 2, NA"}, "`NA`"),
        ("Poisson(m)", {}, "mle", {"data": [[1, 2], [3]]}, "list of numbers"),
        ("Poisson(m)", {}, "mle", {"data": [1j]}, "real"),
        ("Poisson(m)", {}, "mle", {"data": [10**400]}, "real"),
        ("Poisson(m)", {}, "mle", {"data": True}, "list of numbers"),
        ("Poisson(m)", {}, "mle", {"mine": "xbar", "hint": "false"}, "true or false"),
        ("Poisson(m)", {}, "fisher", {"at": "mm=2, n=3"}, "`m`"),
        ("Poisson(m)", {}, "interval", {"level": float("nan")}, "a number"),
        ("Poisson(m)", {}, "interval", {"level": "x > 1"}, "a number"),
        ("Poisson(m)", {}, "posterior", {"prior": "Gamma(x, 1)"}, "observation"),
        ("Poisson(m)", {}, "posterior", {"prior": "Gamma(2)"}, "do not fit"),
        ("Poisson(m)", {}, "posterior", {"prior": "P(1) = 1/2, P(2) = 2/3"}, "7/6"),
        ("Poisson(m)", {}, "bayes-factor", {"prior": "Gamma(1, 1)", "null": "Poisson(1)"}, "relation"),
        ("Poisson(m)", {}, "covariance", {"of": "[x > 1, x]"}, "two statistics"),
        ("Poisson(m)", {}, "sufficient", {"of": "[]"}, "expression"),
        ("Poisson(m)", {"n": 5}, "expect", {"of": "order(7)"}, "rank"),
        ("Poisson(m)", {}, "expect", {"of": "order([1, 2])"}, "do not fit"),
        ("Poisson(m)", {}, "expect", {"of": "x*quantile(Normal(0, 1), 2)"}, "probability"),
        ("Poisson(m)", {}, "check", {"working": "x" * 10**7}, "limit"),
        ("Poisson(Normal(0, 1))", {}, "mle", {}, "do not fit"),
        ("propto", {}, "mle", {}, "must start"),
        ("Weibull(k, b)=", {}, "mle", {}, "must start"),
        ("ExponentialFamily(statistic=[x > 1])", {}, "mle", {}, "expressions"),
        ("MultivariateNormal([a, b], [[1, 0], [0]])", {}, "mle", {}, "rows"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_input_of_the_wrong_kind_is_an_error_that_says_what_to_mend(line, options, find, given, words):
    result = Model(line, **options).ask(find, **given)
    assert result.status == "error" and words in result.reason, result.reason


@pytest.mark.parametrize(
    "line, options, find, given, field, wanted",
    [
        ("Binomial(2000, p)", {}, "mle", {"data": [500]}, "p", 1 / 4),
        (
            "Poisson(2000)",
            {},
            "probability",
            {"of": "x = 2000", "at": {"n": 1}},
            "value",
            stats.poisson(2000).pmf(2000),
        ),
        ("Bernoulli(p)", {"n": 2000}, "posterior", {"prior": "Beta(1, 1)", "data": "sum(x)=1000"}, "mean", 1 / 2),
        ("Poisson(m)", {"n": 10**9}, "fisher", {"at": {"m": 2}}, "m,m", 10**9 / 2),
        ("Normal(mu, 1)", {"n": 10**4}, "interval", {"level": 0.95, "data": "xbar=0"}, "upper", 0.01959964),
        ("Poisson(m)", {}, "expect", {"of": "x + d", "at": {"m": 1, "d": 2}}, "value", 3),
    ],
)
def test_large_but_ordinary_numbers_are_answered_and_printed(line, options, find, given, field, wanted):
    result = Model(line, **options).ask(find, **given)
    assert result.value[field] == pytest.approx(wanted) and result.latex() and result.json()


def test_a_line_that_cannot_be_checked_spares_the_others():
    working = "E[X] = m\nE[X] = order([1, 2])\n\\int_0^1 xddx = 1/2\nVar(X) = m"
    marks = [line.mark for line in Model("Poisson(m)").check(working=working).verdict.lines]
    assert marks == ["right", "not understood", "not understood", "right"]


def test_a_result_that_cannot_be_printed_spares_the_others(monkeypatch, tmp_path):
    monkeypatch.delenv("SYMSTAT_DEBUG")
    model = Model("Poisson(m)")
    report([replace(model.score(), answer={"m": object()}), model.mle()], tmp_path / "out.md")
    assert "could not be printed" in (text := (tmp_path / "out.md").read_text("utf-8")) and r"\bar" in text


def test_deadlines_hold_in_a_script_and_in_threads_and_leave_nothing_running():
    before = set(threading.enumerate())
    assert within(0.01, spin, lambda: "late") == "late" and within(60, lambda: "done", spin) == "done"
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda k: within(0.01, spin, lambda: k), range(4))) == [0, 1, 2, 3]
    assert set(threading.enumerate()) <= before


def test_each_of_two_nested_deadlines_is_its_own():
    assert within(60, lambda: within(0.01, spin, lambda: "inner"), lambda: "outer") == "inner"
    assert within(0.01, lambda: within(60, spin, lambda: "inner"), lambda: "outer") == "outer"


def test_a_deadline_that_arrives_in_a_finaliser_is_silent_and_still_holds(monkeypatch):
    printed = []
    monkeypatch.setattr(sys, "unraisablehook", lambda fault: printed.append(fault.exc_type))

    def drop(callback):
        doomed = set()
        reference = weakref.ref(doomed, callback)
        del doomed
        return reference

    assert within(0.05, lambda: spin(drop(spin)), lambda: "late") == "late"
    drop(lambda _: 1 / 0)
    assert printed == [ZeroDivisionError]


@pytest.mark.parametrize("derive, words", [(spin, "time limit"), (lambda *_: 1 / 0, "ZeroDivisionError")])
def test_a_question_that_hangs_or_breaks_spares_the_next(derive, words, monkeypatch, tmp_path):
    monkeypatch.delenv("SYMSTAT_DEBUG")
    monkeypatch.setitem(QUESTIONS, "score", replace(QUESTIONS["score"], derive=derive))
    problem = {"model": "Poisson(m)", "ask": ["score", "mle"], "timeout": 1, "verify": False}
    first, second = solve_problem(problem, tmp_path).results
    assert first.status == "unsolved" and words in first.reason and second.status == "solved"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_ctrl_c_stops_the_command_and_keeps_the_output(tmp_path):
    os.mkfifo(pipe := tmp_path / "data.csv")
    (kept := tmp_path / "kept.md").write_text("kept")
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); from symstat.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "derive", "Poisson(m)", "--data", pipe, "--timeout", "600", "-o", kept]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the command hangs, or never read its data"))
        signal.alarm(120)
        try:
            with pipe.open("w"):  # returns once the command is inside its first question
                process.send_signal(signal.SIGINT)
            errors = process.communicate()[1]
        finally:
            signal.alarm(0)
            process.kill()
    assert process.returncode == 130 and b"Traceback" not in errors and kept.read_text() == "kept"
