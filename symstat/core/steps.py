"""A derivation as data: sentences and chains of equal expressions, with the conditions that they rest on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from sympy import Basic, Expr, Float, Ge, Gt, Ne, Rational, S, Symbol
from sympy.core.relational import Relational

from .domain import Domain
from .errors import Stuck
from .nodes import parts_of


class Tex:
    """LaTeX with a `#` in the place of each part. A part is an expression, another `Tex`, or a list of them."""

    def __init__(self, template: str, *parts: Any) -> None:
        if template.count("#") != len(parts):
            raise TypeError(f"{template!r} does not take {len(parts)} parts")
        self.template, self.parts = template, tuple(tuple(p) if isinstance(p, list) else p for p in parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tex) and (self.template, self.parts) == (other.template, other.parts)

    def __hash__(self) -> int:
        return hash((self.template, self.parts))


class Text(str):
    """A part that is words, which may be a user's, and no mathematics."""


def changed(item: Any, change: Callable[[Basic], Any]) -> Any:
    """A step, a part of one or an answer, with each expression in it changed."""
    if isinstance(item, Step):
        return replace(item, text=changed(item.text, change), sides=changed(item.sides, change))
    if isinstance(item, Tex):
        return Tex(item.template, *changed(item.parts, change))
    if isinstance(item, dict):
        return {key: changed(value, change) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return type(item)(changed(part, change) for part in item)
    return change(item) if isinstance(item, Basic) else item


@dataclass(frozen=True)
class Step:
    """A sentence, with mathematics between `$`, and a display whose sides are equal throughout `dom`."""

    text: Tex
    sides: tuple[Tex | Basic, ...] = ()
    dom: Domain | None = field(default=None, compare=False)
    caveat: bool = False  # it qualifies the answer, and so is printed with the answer alone too


@dataclass
class Work:
    """A derivation in progress."""

    dom: Domain
    steps: list[Step] = field(default_factory=list)
    conditions: list[Basic] = field(default_factory=list)
    by_sympy: bool = False  # whether any of it rests on SymPy's general algorithms
    taken: set[Symbol] = field(default_factory=set)  # letters that a new variable must avoid
    estimates: dict[Symbol, Any] = field(
        default_factory=dict
    )  # MLEs with no closed form: (parameter, those held fixed)
    patient: bool = True  # whether to ask SymPy when no rule applies
    given: str = ""  # what its expectations are conditional on, in LaTeX

    def say(self, template: str, *parts: Any) -> "Work":
        self.steps.append(Step(Tex(template, *parts)))
        return self

    def caveat(self, template: str, *parts: Any) -> "Work":
        self.steps.append(Step(Tex(template, *parts), caveat=True))
        return self

    def show(self, *sides: Any, dom: Domain | None = None) -> None:
        """Displays a chain of equalities, under the last sentence if that has none yet."""
        text = self.steps.pop().text if self.steps and not (self.steps[-1].sides or self.steps[-1].caveat) else Tex("")
        chain = tuple(dict.fromkeys(s if isinstance(s, Tex) else S(s) for s in sides))
        self.steps.append(Step(text, chain, dom or self.dom))

    def require(self, *conditions: Basic) -> None:
        """Goes on under these conditions, and records those that are not known already."""
        for condition in (c for whole in conditions for c in parts_of(S(whole))):
            verdict = self.dom.decide(condition)
            if verdict is False:
                raise Stuck("the method needs a condition that fails here")
            if verdict is None:
                self.conditions.append(condition)
                self.dom = self.dom.assume(condition)

    def copy(self) -> "Work":
        return replace(self, steps=list(self.steps), conditions=list(self.conditions))

    def aside(self, dom: Domain | None = None) -> "Work":
        """A fresh sheet, for an attempt that may be dropped."""
        return Work(dom or self.dom, taken=self.taken, estimates=self.estimates, patient=self.patient, given=self.given)

    def adopt(self, other: "Work", steps: bool = True) -> None:
        self.require(*other.conditions)
        self.steps += [s for s in other.steps if steps and s not in self.steps]
        self.by_sympy |= other.by_sympy


def decimal(e: Any) -> Any:
    """A level or a size as it is printed: 0.05, and not 1/20."""
    return Float(e) if isinstance(e, Rational) and e.q > 1 and 10**6 % e.q == 0 else e


def figure(value: float) -> Expr:
    """A computed number as it is printed."""
    return S(int(value)) if float(value).is_integer() and abs(value) < 1e15 else Float(f"{value:.6g}")


def positive(e: Expr) -> Relational:
    return Gt(e, 0, evaluate=False)


def nonnegative(e: Expr) -> Relational:
    return Ge(e, 0, evaluate=False)


def nonzero(e: Expr) -> Relational:
    return Ne(e, 0, evaluate=False)
