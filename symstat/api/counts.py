"""Questions about a multinomial law: derived for its trials, and stated in its counts."""

from dataclasses import replace
from typing import Any

from sympy import Basic, Mul, factorial, log

from ..core.answer import Answer
from ..core.errors import Stuck
from ..core.nodes import symbol
from ..core.steps import changed
from ..core.tidy import size, tidy
from .result import Result
from .run import Run


class CountsRun(Run):
    refused = "one-observation"

    def look_up(self) -> Any:
        if self.find in self.table and self.table[self.find].has(self.refused):
            raise Stuck(
                f"`{self.find}` is not derived for a vector of counts; ask it of `Categorical`, or ask `expect` or `law` of a count"
            )
        return super().look_up()

    def derive(self) -> tuple[Answer, list[Basic]]:
        answer, conditions = super().derive()
        model, dom = self.model, self.work.dom
        for name, e in (
            (k, v) for k, v in list(answer.fields.items()) if isinstance(v, Basic) and k not in answer.finished
        ):
            others = [e.xreplace({c: model.samples[0].size + c - sum(model.counts)}) for c in model.counts if e.has(c)]
            answer.fields[name] = min([e, *(tidy(form, dom) for form in others)], key=size)
        ways = factorial(self.model.samples[0].size) / Mul(*map(factorial, self.model.counts))
        for name in answer.fields.keys() & ({"likelihood", "loglikelihood"} | {"value" * (self.find == "evidence")}):
            answer.fields[name] = (
                answer.fields[name] + log(ways) if name == "loglikelihood" else answer.fields[name] * ways
            )
            self.work.say("That is for the trials in one order, and $#$ orders give the same counts.", ways)
        if answer.implicit and self.find == "evidence":
            raise Stuck("the evidence has no closed form")
        return answer, conditions

    def marked(self, marker: Any) -> Result:
        letters = {count: symbol(f"x{j}") for j, count in enumerate(self.model.counts, 1)}
        result = super().marked(marker)
        parts = ("opening", "asked", "steps", "answer", "labels", "conditions", "support")
        return replace(
            result, **{name: changed(getattr(result, name), lambda e: e.xreplace(letters)) for name in parts}
        )
