"""A question as it was read, and its answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sympy import Basic, Eq, Expr, S, Symbol

from .errors import Absent, InputError, Stuck
from .model import Declared, Density
from .steps import Tex, Work


@dataclass(frozen=True)
class Prior:
    """One density for each parameter, each given those before it. Together they may lack their constant."""

    layers: tuple[Density, ...]
    normalised: bool


@dataclass(frozen=True)
class Ask:
    """The arguments, as expressions. Those that were not given are None."""

    y: Symbol  # the letters for a derived density, an MGF and an action
    t: Symbol
    d: Symbol
    of: Any = None
    given: Any = None
    estimator: Any = None
    versus: Any = None
    using: Any = None
    loss: Any = None
    equation: Any = None
    prior: Any = None
    to: Any = None
    null: Any = None
    alternative: Any = None
    reject: Any = None
    level: Any = None
    size: Any = None
    power: Any = None
    width: Any = None
    method: Any = None
    side: Any = None

    @property
    def arguments(self) -> list[Any]:
        return [value for name, value in vars(self).items() if name not in ("y", "t", "d")]

    @property
    def condition(self) -> tuple[Any, Any]:
        """What is given, and its value, which is the thing itself unless an equation states one."""
        return (self.given.lhs, self.given.rhs) if isinstance(self.given, Eq) else (self.given, self.given)

    def target(self, model: Declared) -> Expr:
        """For a question that is about one thing."""
        if self.of is None and len(model.parameters) > 1:
            raise InputError(f'say what it is for, as in of = "{model.parameters[0]}"')
        return model.parameters[0] if self.of is None else self.of

    def targets(self, model: Declared) -> dict[str, Expr]:
        return {"value": self.of} if self.of is not None else {p.name: p for p in model.parameters} | model.implied


@dataclass(frozen=True)
class MatrixAsk(Ask):
    """For a model in matrix form, where `of` is a matrix expression."""

    shown: Any = None  # `of`, as it was typed
    penalty: Any = None
    labels: list[str] = field(default_factory=list)  # of the coefficients that the question is about
    facts: tuple[Basic, ...] = ()


@dataclass
class Answer:
    fields: dict[str, Any] = field(default_factory=dict)  # expressions, lists of them, laws or truth values
    labels: dict[str, Tex] = field(default_factory=dict)
    missing: dict[str, tuple[str, str]] = field(default_factory=dict)  # status and reason
    implicit: bool = False  # no closed form: the numbers come from the numerical method
    density: Density | None = None  # with its support, where a field is one
    support: Basic | None = None  # where the field `density` holds, if no `Density` can say that
    lattice: Expr | None = None  # what is a whole number at each value that such a law takes
    null: dict[Symbol, Expr] = field(default_factory=dict)  # the parameters at the edge of a null hypothesis
    basis: "Answer | None" = None  # another answer that this one rests on
    notes: dict[str, Basic] = field(default_factory=dict)  # what the answer is about, for its check
    conditions: list[Basic] = field(default_factory=list)  # to state even though the interior of the space implies them
    finished: set[str] = field(default_factory=set)  # fields that are in their final form already

    def put(self, name: str, value: Any, label: str = "", *parts: Any) -> "Answer":
        self.fields[name] = value
        if label:
            self.labels[name] = Tex(label, *parts)
        return self

    def on(self, density: Density, scale: Expr = S.One) -> "Answer":
        """With the support of a law, or of a multiple of its variable."""
        value = density.variable / scale
        self.support, self.lattice = density.support(value, closed=False), value if density.on_integers else None
        return self

    def attempt(self, name: str, task: Callable[[Work], Any], work: Work, label: str = "", *parts: Any) -> None:
        """One field of several, whose failure spares the others."""
        sheet = work.aside()
        try:
            self.put(name, task(sheet), label, *parts)
            work.adopt(sheet)
        except Absent as reason:
            work.steps += [s for s in sheet.steps if s not in work.steps]
            self.missing[name] = ("none", str(reason))
        except Stuck as reason:
            self.missing[name] = ("unsolved", str(reason))
