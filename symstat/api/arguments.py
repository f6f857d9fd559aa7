"""A question's arguments, from text to expressions, with an error for each likely slip."""

import re
from dataclasses import replace
from decimal import Decimal
from difflib import get_close_matches
from functools import partial
from typing import Any

from sympy import And, Basic, Expr, Max, Min, Pow, Rational, S, Symbol

from ..checks.trial import mentioned
from ..core.algebra import refine
from ..core.answer import Ask
from ..core.errors import InputError, Stuck
from ..core.model import Declared, Density
from ..core.nodes import (
    TABULATED,
    Cdf,
    Mean,
    Quantile,
    Reducer,
    Total,
    fresh,
    is_observation,
    is_single,
    put,
    strict,
    symbol,
)
from ..core.sizes import written
from ..core.steps import Work, changed
from ..laws.lines import LawReader, instance, names_in, read_facts, read_line
from ..laws.quantiles import everywhere, quantile
from ..laws.validity import confirm, normalised
from ..notation.printer import plain
from ..notation.reader import read
from ..notation.tokens import clauses, normalise, shown
from ..notation.vocabulary import Scope
from ..questions.priors import read_prior
from .conflicts import refuse_narrowing
from .table import Question

SIDES, LOSSES = ("both", "lower", "upper"), ("squared", "absolute", "map")


def suggest(word: str, options: Any) -> str:
    near = get_close_matches(str(word).lower(), list(options), 1)
    return f"did you mean `{near[0]}`?" if near else f"the choices are: {', '.join(options)}"


def as_text(value: Any) -> str:
    if isinstance(value, Basic):
        return plain(value)
    if type(value) is int:
        return written(value)
    return f"[{', '.join(map(as_text, value))}]" if isinstance(value, list | tuple) else str(value)


def question_scope(model: Declared, scope: Scope, named: dict[str, Expr]) -> Scope:
    sample, bound = model.samples[0], dict(scope.bound)
    if "S" not in scope.declared and sample.size != 1:
        spread = Total(Pow(sample.row - Mean(sample.row, sample.size), 2, evaluate=False), sample.size)
        bound["S"] = Pow(spread / (sample.size - 1), S.Half, evaluate=False)
    return replace(scope, bound=bound | named, declared=set(scope.declared), law=LawReader(), integers=set())


def parse(value: Any, scope: Scope, work: Work) -> Any:
    """Text as an expression, with `cdf` and `quantile` of any named law brought to the tabulated ones."""
    found = read(as_text(value), scope)

    def resolved(e: Expr) -> Expr:
        density = instance(e.args[0], symbol("_v")).density
        return (everywhere if isinstance(e, Cdf) else quantile)(density, e.args[1], work.aside())

    untabulated = lambda e: isinstance(e, Cdf | Quantile) and e.args[0].name not in TABULATED  # noqa: E731
    return found.replace(untabulated, resolved) if isinstance(found, Basic) else found


def _other_law(text: str, model: Declared, scope: Scope, work: Work) -> Density:
    line = read_line(
        text, replace(scope, bound={k: v for k, v in scope.bound.items() if k != "S"}), model.samples[0].x, work.dom
    )
    work.dom = work.dom.whole(*line.integers).assume(
        *(strict(f) if not f.free_symbols <= work.dom.integers | line.integers else f for f in line.facts)
    )
    density = normalised(line, work)
    if density.law is None:
        confirm(density, work.dom)
    return density


def _hypothesis(text: str, model: Declared, scope: Scope, work: Work) -> Any:
    first = clauses(normalise(re.sub(r"^\s*H_?\w\s*:", "", text)))
    if (
        not first
        or not re.search("[<>=]", first[0])
        or re.match(r"[fFP]\s*\(|Piecewise", first[0])
        or re.match(r"[A-Z]\w+\(", first[0])
    ):
        return _other_law(text, model, scope, work)
    claim = And(*read_facts(first, scope))
    if not claim.has(*model.parameters):
        raise InputError(
            f"the hypothesis {shown(text)} holds no parameter; they are: {', '.join(map(str, model.parameters))}"
        )
    return claim


def _probability(name: str, value: Any, scope: Scope, work: Work) -> Expr:
    text = as_text(value).strip()
    p = parse(text.removesuffix("%"), scope, work)
    if not isinstance(p, Expr) or p.has(Reducer) or text.lower() == "nan" or any(map(is_observation, p.free_symbols)):
        raise InputError(f"`{name}` must be a number such as 0.05 or 0.95, or a symbol")
    p /= 100 if text.endswith("%") else 1
    if p.is_number and not 0 < p < 1:
        raise InputError(
            f"`{name}` must lie between 0 and 1" + (f"; did you mean {float(p) / 100:g}?" if 1 < p < 100 else "")
        )
    work.dom = work.dom.assume(p > 0, p < 1)
    return p


def _statistic(name: str, e: Any, model: Declared, work: Work, bare: bool) -> None:
    if not model.is_random(e):
        raise InputError(f"`{name}` holds no data; write it in `xbar`, `sum(x)`, `max(x)`, `x1` and the like")
    for sample in model.samples:
        if not bare and sample.x in e.free_symbols and sample.size != 1:
            raise InputError(
                f"a bare `{sample.x}` in `{name}` is unclear when n > 1; write `{sample.x}1` for one observation or `{sample.x}bar` for the mean"
            )
        for s in (s for s in e.free_symbols if is_single(s) and s.name[0] == sample.x.name):
            if sample.size.is_Integer and Decimal(s.name[1:]) > int(sample.size):
                raise InputError(f"`{s}` is not in a sample of size {sample.size}")
            work.dom = sample.density.inside(work.dom, s)
            work.require(sample.size >= int(Decimal(s.name[1:])))


def _refuse_hidden(name: str, e: Basic, model: Declared, work: Work) -> None:
    """A statistic is the same whatever value a censored observation has."""
    sample = model.samples[0]
    if (event := sample.censored) is None:
        return
    parts = [(r.term, sample.row) for r in e.atoms(Reducer)] + [(e, s) for s in e.free_symbols if model.is_random(s)]
    for term, s in parts:
        if s in refine(term, work.dom.assume(event.xreplace({sample.x: s}))).free_symbols:
            seen = (Min if event.gts == sample.x else Max)(*event.args)
            raise InputError(
                f"`{name}` needs values that the censoring hides; write it in `{plain(seen)}` and `count({plain(event)})`"
            )


def read_choices(find: str, question: Question, given: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {name: str(given[name]).strip().lower() for name in ("method", "side") if name in given}
    for name, word in found.items():
        if word not in (options := question.methods.split() if name == "method" else SIDES):
            raise InputError(f"{shown(str(given[name]))} is not a {name} of `{find}`; {suggest(word, options)}")
    return found


def read_levels(
    question: Question, given: dict[str, Any], taken: set[Symbol], scope: Scope, work: Work
) -> dict[str, Expr]:
    alpha = fresh("alpha alpha0", taken)
    found: dict[str, Expr] = {
        name: _probability(name, given[name], scope, work) for name in ("level", "size", "power") if name in given
    }
    if "size" in question.takes and ("null" in given or "level" not in question.takes):
        found.setdefault("size", found.pop("level", alpha))
        if found["size"].is_number and found["size"] > S.Half:
            raise InputError(
                f"a test's size is its chance of a false rejection; did you mean {float(1 - found['size']):g}?"
            )
    elif "level" in question.takes:
        found.setdefault("level", 1 - alpha)
        if found["level"].is_number and found["level"] < S.Half:
            raise InputError(f"a level below 1/2 is hardly meant; did you mean {float(1 - found['level']):g}?")
    if any(found.get(name, S.One).has(alpha) for name in ("size", "level")):
        work.dom = work.dom.assume(alpha > 0, alpha < Rational(1, 2))
    return found


def read_arguments(
    find: str, question: Question, given: dict[str, Any], model: Declared, scope: Scope, work: Work
) -> Ask:
    if "assume" in given:
        listed = given["assume"] if isinstance(given["assume"], list | tuple) else [given["assume"]]
        parts = clauses(normalise(", ".join(map(as_text, listed))))
        scope.declared |= names_in(parts)
        facts = read_facts(parts, scope)
        refuse_narrowing(question, given, facts, model.parameters, work.dom)
        work.dom = work.dom.whole(*scope.integers).assume(*facts)
    y, d = (fresh(names, model.symbols | {s.x for s in model.samples}) for names in ("y w u", "d a w"))
    found = read_choices(find, question, given)
    given = {"prior": "conjugate"} | given if find == "minimax" else given
    if "prior" in given:
        found["prior"] = read_prior(as_text(given["prior"]), model, scope, work)
    if "to" in given:
        found["to"] = _other_law(as_text(given["to"]), model, scope, work)
    for name in ("null", "alternative"):
        if name in given:
            found[name] = _hypothesis(as_text(given[name]), model, scope, work)
    if find == "bayes-factor" and any(isinstance(found.get(name), Density) for name in ("null", "alternative")):
        raise InputError(
            "a Bayes factor compares two sets of parameter values; write each as a relation, such as `theta <= 1`"
        )
    if find == "bayes-factor" and "alternative" not in given:
        found["alternative"] = ~found["null"]
    for name in ("of", "given", "estimator", "versus", "using", "loss", "equation", "reject", "width"):
        if name in given:
            word = str(given[name]).strip().lower()
            found[name] = word if name == "loss" and word in LOSSES else parse(given[name], scope, work)
    for sample in model.samples:  # a bare x is the first observation
        both = sample.x, symbol(f"{sample.x}1")
        if set(both) <= {s for e in found.values() if isinstance(e, Basic | list) for s in mentioned(e)}:
            found = changed(found, partial(put, values=dict([both[::-1] if sample.size == 1 else both])))
    _validate(find, question, found, d, model, work)
    found |= read_levels(question, given, model.symbols, scope, work)
    work.taken |= model.symbols | {s for e in found.values() if isinstance(e, Basic) for s in e.atoms(Symbol)}
    typed = any(isinstance(found.get(name), Expr) for name in ("loss", "equation"))  # in the action's letter
    used = work.taken | mentioned(*found.values())
    return Ask(y, fresh("t s u", used), d if typed else fresh("d a w", used), **found)


def _validate(find: str, question: Question, found: dict[str, Any], d: Symbol, model: Declared, work: Work) -> None:
    events = {"reject", *["of"] * (question.of == "event")}
    for name, e in found.items():
        if name in ("of", "estimator", "versus", "using", "reject", "equation", "width") or (
            name == "loss" and not isinstance(e, str)
        ):
            pair = (
                name == "of"
                and isinstance(e, list)
                and {isinstance(item, Expr) for item in e} == {True}
                and (len(e) == 2 and find in ("covariance", "law") or find == "sufficient")
            )
            if not pair and (isinstance(e, Expr) == (name in events) or isinstance(e, list) or find == "covariance"):
                raise InputError(
                    f"`{name}` must be {'an event, such as `x > 1`' if name in events else 'a list of two statistics' if find == 'covariance' else 'one expression'}"
                )
    for name in ("estimator", "versus", "using", "reject", "given"):
        if name in found:
            _statistic(name, found[name], model, work, bare=name == "given")
            if name in ("estimator", "versus") and model.parameters and found[name].has(*model.parameters):
                raise InputError(f"`{name}` holds an unknown parameter, so it cannot be computed from the data")
            if name == "estimator" and model.samples[0].covariates and any(map(is_single, found[name].free_symbols)):
                raise Stuck("with covariates, an estimator is handled only as a function of sums and extremes")
            if name != "given":
                _refuse_hidden(name, found[name], model, work)
    if "of" in found and (question.of == "target" or "prior" in found):
        if (
            model.is_random(found["of"])
            and ("prior" not in found or question.of == "target" and find != "posterior")
            or not found["of"].has(*model.parameters)
        ):
            strangers, names = sorted(map(str, found["of"].free_symbols)), [p.name for p in model.parameters]
            raise InputError(
                f"`of` must be a function of the parameters; {suggest(strangers[0] if strangers else '', names)}"
            )
    elif "of" in found:
        for e in found["of"] if isinstance(found["of"], list) else [found["of"]]:
            _statistic("of", e, model, work, bare=True)
    for name in ("loss", "equation"):
        if isinstance(found.get(name), Expr) and not found[name].has(d):
            raise InputError(
                f"`{name}` does not hold the action `{d}`; write it as, say, `({d} - {(*model.parameters, 'x')[0]})^2`"
                + (f", or use one of: {', '.join(LOSSES)}" if name == "loss" else "")
            )
