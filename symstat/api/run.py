"""The one path by which every question is read, derived, checked, evaluated and marked."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from sympy import Basic, Expr, Ne, S

from ..checks import trial
from ..core.answer import Answer
from ..core.deadline import within
from ..core.domain import Domain
from ..core.errors import Absent, InputError, Stuck
from ..core.nodes import Reducer, Weight
from ..core.plot import Plot
from ..core.sample import gather
from ..core.steps import Work
from ..marking.compare import judge
from ..marking.verdict import Point, Setting, Verdict
from ..marking.working import mark_working
from ..notation.printer import plain
from ..notation.tokens import shown
from ..notation.vocabulary import Scope
from ..numeric.fitting import fit
from . import reading
from .arguments import as_text, parse, question_scope, read_arguments, suggest
from .conflicts import refuse_conflicts
from .data import read_point
from .finish import chosen_field, finish, take_limit, tune
from .plots import PICTURES, picture
from .result import Result
from .table import COMMON, EVERY, QUESTIONS, Question
from .values import confirm_possible, confirm_values, value_of, values_of

if TYPE_CHECKING:
    from .model import Model

ESTIMATORS, TUNING = ("mle", "mom", "umvue"), ("minimise", "maximise", "solve", "limit")
T = TypeVar("T")


def guarded(task: Callable[[], T], seconds: float, failed: Callable[[str, str], T]) -> T:
    """The task's value, or what `failed` makes of a status and a reason."""
    try:
        with np.errstate(all="ignore"):
            return within(seconds, task, lambda: failed("unsolved", f"the time limit of {seconds:.3g} s ran out"))
    except InputError as error:
        return failed("error", str(error))
    except Absent as reason:
        return failed("none", str(reason))
    except Stuck as reason:
        return failed("unsolved", str(reason))
    except Exception as error:
        if os.environ.get("SYMSTAT_DEBUG"):
            raise
        return failed("unsolved", f"symstat met a form that it cannot handle ({type(error).__name__})")


class Run:
    """One question. `result` always holds what is known so far."""

    table: dict[str, Question] = QUESTIONS
    refused = ""  # a trait of the questions that it does not take

    def __init__(self, owner: "Model", find: str, given: dict[str, Any], seconds: float) -> None:
        self.owner, self.find, self.given, self.end = owner, find, given, time.monotonic() + seconds
        self.work, self.named, self.point = Work(Domain()), None, Point()
        self.result = Result(find, self.table[find].title if find in self.table else find, "unsolved")
        if isinstance(data := given.get("data"), str | Path):
            self.result = replace(self.result, source=owner.folder / data)
        if owner.declared:
            self.model = owner.declared[0]
            self.result = replace(self.result, opening=self.opening(), model=self.model)

    def opening(self) -> Any:
        return reading.opening(self.model)

    def go(self) -> Result:
        self.question = self.look_up()
        self.read()
        if self.find == "check":
            verdict = mark_working(self.given["working"], self.setting(Answer()), bool(self.given.get("hint")))
            return replace(self.result, status="solved", verdict=verdict)
        answer, conditions = self.derive_for_the_data()
        self.answer, values = answer, self.numbers(answer)
        if not answer.fields and not answer.implicit:
            unsolved = [reason for status, reason in answer.missing.values() if status != "none"]
            raise Stuck(unsolved[0]) if unsolved else Absent(next(iter(answer.missing.values()))[1])
        self.work.steps += (
            reading.summaries(list(answer.fields.values()), lambda e: value_of(e, self.point, self.model))
            if values
            else []
        )
        if "name" in self.given:
            self.named = answer.fields[chosen_field(answer, self.given)]
        marker = self.marker(answer, values)
        self.result = replace(
            self.result,
            status="implicit" if answer.implicit else "solved",
            answer={k: v.replace(Weight, lambda w: w) if isinstance(v, Basic) else v for k, v in answer.fields.items()},
            labels=answer.labels,
            support=None if answer.support is S.true else answer.support,
            value=values,
            conditions=tuple(conditions),
            missing={name: {"status": status, "reason": reason} for name, (status, reason) in answer.missing.items()},
            steps=tuple(dict.fromkeys(self.work.steps)),
            judge=self.patiently(marker),
        )
        if self.given.get("plot"):
            self.result = guarded(
                lambda: replace(self.result, plot=self.picture(answer)), self.owner.timeout / 2, self.undrawn
            )
        return self.marked(self.result.check)

    def picture(self, answer: Answer) -> Plot:
        if self.find not in PICTURES:
            raise Stuck(f"these questions have one: {', '.join(PICTURES)}")
        return picture(self.setting(answer))

    def undrawn(self, _: str, reason: str) -> Result:
        return replace(self.result, missing=self.result.missing | {"plot": {"status": "unsolved", "reason": reason}})

    def failed(self, status: str, reason: str) -> Result:
        result = replace(
            self.result, status=status, reason=reason, answer={}, value={}, steps=tuple(dict.fromkeys(self.work.steps))
        )
        if status == "none":
            result = replace(result, judge=lambda *_: Verdict(False, "no answer exists"))
        elif status == "unsolved" and hasattr(self, "ask"):  # a formula may still be tested numerically
            result = replace(result, judge=self.patiently(self.marker(Answer(), {})))
        self.result, self.named = result, None
        return self.marked(result.check) if status != "error" else result

    def patiently(self, marker: Callable[[Any, bool], Verdict]) -> Callable[[Any, bool], Verdict]:
        return lambda mine, hint: guarded(lambda: marker(mine, hint), self.owner.timeout, _unjudged)

    def marked(self, marker: Callable[[Any, bool], Verdict]) -> Result:
        """With a hint, the result keeps its answer to itself."""
        if "mine" not in self.given:
            return self.result
        hint = bool(self.given.get("hint"))
        result = replace(self.result, verdict=marker(self.given["mine"], hint))
        return (
            replace(result, answer={}, value={}, steps=(), conditions=(), support=None, missing={}, plot=None)
            if hint
            else result
        )

    def look_up(self) -> Question:
        find = self.find
        if find in EVERY.keys() - self.table.keys():
            raise InputError(f"`{find}` is about a linear model, such as `y = a + b*z` or `y = X*beta`")
        if find not in self.table:
            raise InputError(f"{shown(find)} is not a question; {suggest(find, EVERY)}")
        takes = [*self.table[find].takes, *COMMON]
        if strangers := self.given.keys() - set(takes):
            raise InputError(f"`{find}` does not take {shown(min(strangers))}; {suggest(min(strangers), takes)}")
        if missing := [name for name in self.table[find].needs if name not in self.given]:
            raise InputError(f"`{find}` needs `{missing[0]}`")
        if "hint" in self.given and "mine" not in self.given and find != "check":
            raise InputError("`hint` goes with `mine`: give your answer too")
        refuse_conflicts(self.given)
        return self.table[find]

    def read(self) -> None:
        given, model = self.given, self.model
        if (working := given.get("working")) is not None:
            given["working"] = "\n".join(map(str, working if isinstance(working, list | tuple) else [working]))
        self.work = Work(model.dom)
        self.scope = self.scope_with_names()
        self.ask = read_arguments(self.find, self.question, given, model, self.scope, self.work)
        self.result = replace(self.result, asked=reading.asked(self.ask, as_text(given.get("assume", ""))))
        self.point = read_point(
            given.get("data"), given.get("at"), given.get("column"), model, self.scope, self.owner.folder
        )
        if self.find != "likelihood":
            confirm_possible(model, self.point)

    def scope_with_names(self) -> Scope:
        """With each earlier answer that the arguments name."""
        assert self.owner.declared is not None
        named: dict[str, Expr] = {}
        for key, value in list(self.given.items()):
            if isinstance(value, Result):
                if len(value.answer) != 1:
                    raise InputError(f"the result given as `{key}` must have one field; pass `result[field]`")
                self.given[key] = next(iter(value.answer.values()))
        texts = (
            as_text(v) for k, v in self.given.items() if k in self.question.takes and k not in ("method", "working")
        )
        for word in sorted(set(re.findall(r"[A-Za-z]\w*", " ".join(texts))) & {*self.owner.named, *ESTIMATORS}):
            value = self.owner.named[word] if word in self.owner.named else self.estimator(word)
            if value is None:
                raise Stuck(f"this part rests on `{word}`, which was not found")
            named[word] = value
        return question_scope(self.model, self.owner.declared[1], named)

    def estimator(self, word: str) -> Expr | None:
        of = self.given.get("of") if self.question.of == "target" else None
        earlier = self.owner.answer(word, {"of": of, "assume": self.given.get("assume")}, self.end - time.monotonic())
        if len(earlier.answer) > 1:
            raise InputError(f"`{word}` is unclear with several parameters; ask for it first, with `name` and `field`")
        self.work.steps += earlier.steps
        self.work.require(*(c for c in earlier.conditions if not self.model.is_random(c) and word == "mom"))
        return next(iter(earlier.answer.values()), None)

    def derive_for_the_data(self) -> tuple[Answer, list[Basic]]:
        """Where the given values break a condition, derives again for the case that they are in."""
        start, model, point = self.work.copy(), self.model, self.point
        answer, conditions = self.derive()
        cases: list[Basic] = []
        while broken := [c for c in conditions if value_of(c, point, model) is False]:
            finite = all(np.isfinite(v) for v in values_of(answer, point, model).values() if isinstance(v, float))
            poles = [
                c
                for c in broken
                if isinstance(c, Ne) and not c.has(Reducer) and not model.is_random(c) and c not in answer.conditions
            ]
            if finite and all(c in poles or self.find == "test" and c not in self.work.conditions for c in broken):
                break  # a removable pole
            if len(cases) > 3 or any(~c in cases or c in answer.conditions for c in broken):
                raise Stuck(f"the formula needs {plain(broken[0])}, which fails for the given values")
            cases += [~c for c in broken]
            self.work = start.copy()
            self.work.dom = start.dom.assume(*(gather(c, start.dom) for c in cases))
            self.work.say("For the given values, $#$.", cases)
            answer, conditions = self.derive()
        return answer, cases + conditions

    def derive(self) -> tuple[Answer, list[Basic]]:
        work, model = self.work, self.model
        stated = (
            model.dom.assume(*(f for f in work.dom.facts if f not in work.conditions)) if work.conditions else work.dom
        )
        answer = self.question.derive(model, self.ask, work)
        conditions = finish(answer, work, stated, model)
        answer.implicit |= not trial.mentioned(*answer.fields.values()).isdisjoint(work.estimates)
        self.verify(self.question.check, answer)
        if any(verb in self.given for verb in TUNING):
            tune(answer, self.given, model, self.scope, work)
            if "limit" in self.given:
                take_limit(answer, str(self.given["limit"]), self.scope, work)
            conditions = finish(answer, work, stated, model)
        return answer, conditions

    def trials(self, check: Callable[..., None], answer: Answer) -> tuple[bool | None, list[str]]:
        return trial.run(check, self.model, self.ask, answer, self.work.dom)

    def verify(self, check: Callable[..., None], answer: Answer) -> None:
        if answer.implicit or not answer.fields or not (self.owner.verify or self.work.by_sympy):
            return
        passed, claims = within(
            0.8 * (self.end - time.monotonic()), partial(self.trials, check, answer), lambda: (None, [])
        )
        whole = not set(claims) <= answer.fields.keys()  # a claim such as coverage is about all the fields
        fields = [name for name in answer.fields if passed and (whole or name in claims)]
        self.result = replace(
            self.result, checks=({"method": self.question.method, "passed": passed, "fields": fields},)
        )
        if passed is False:
            self.work.steps.clear()
            raise Stuck(f"a formula was found, but the numerical check refuted it (`{claims[0]}`), so it is withheld")
        if passed is None and self.work.by_sympy:
            self.work.steps.clear()
            raise Stuck("SymPy gave a formula, but the numerical check could not confirm it")

    def numbers(self, answer: Answer) -> dict[str, Any]:
        """The fields at the given values. With no closed form, the question's check computes them."""
        model, point = self.model, self.point
        values = values_of(answer, point, model)
        confirm_values(self.question.traits.split(), self.ask, answer, values, point, model, self.work)
        law_known = answer.density is not None and trial.mentioned(answer.density, self.ask.size) <= point.keys()
        if not (answer.implicit and (law_known or all(s.row in point for s in model.samples))):
            return values
        if answer.fields:  # formulas in an MLE that has no closed form
            best = {s: fit(model, point, tuple(fixed.items()))[p] for s, (p, fixed) in self.work.estimates.items()}
            return values_of(answer, point | best, model) | {s.name: v for s, v in best.items()}
        needed = (model.symbols | trial.mentioned(*self.ask.arguments)) - {*model.parameters, self.ask.d}
        if absent := sorted(s.name for s in needed - point.keys()):
            raise InputError(f"there is no closed form, so numbers need `at` to give a value to: {', '.join(absent)}")
        run = trial.Trial(model, self.ask, answer, point)
        self.question.check(run)
        if not run.values:
            raise Stuck("there is no closed form, and the numerical method did not settle for these data")
        return {name: v if isinstance(v, bool) else float(v) for name, v in run.values.items()}

    def marker(self, answer: Answer, values: dict[str, Any]) -> Callable[[Any, bool], Verdict]:
        return lambda mine, hint: judge(mine, self.setting(answer, values), hint)

    def setting(self, answer: Answer, values: dict[str, Any] | None = None) -> Setting:
        def oracle(find: str, **given: Any) -> Result:
            takes = (*QUESTIONS[find].takes, "assume", "data", "at", *TUNING, "field")
            return self.owner.answer(find, {k: v for k, v in given.items() if k in takes}, self.owner.timeout / 2)

        read = partial(parse, scope=self.scope, work=self.work)
        return Setting(
            self.find,
            self.model,
            self.ask,
            answer,
            self.work.dom,
            self.scope,
            self.given,
            read,
            oracle,
            self.question.check,
            self.question.traits.split(),
            self.point,
            values or {},
        )


def _unjudged(_: str, reason: str) -> Verdict:
    return Verdict(None, reason)
