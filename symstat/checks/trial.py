"""Runs a check at several points, and says whether it agrees, refutes or decides nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from sympy import Basic, Expr, Symbol

from ..core.answer import Answer, Ask, Prior
from ..core.domain import Domain
from ..core.errors import Stuck
from ..core.evaluate import Array, evaluate, holds, precisely
from ..core.model import Declared, Density
from ..core.nodes import Order, Row
from ..core.probe import points
from ..numeric.draws import draw, width
from ..numeric.grid import Estimate

SIZES, ENOUGH = (3, 2, 5, 4, 6, 8, 12), 3


@dataclass
class Trial:
    """One parameter value, with one sample drawn at it."""

    model: Declared
    ask: Ask
    answer: Answer
    point: dict[Expr, Array]
    conditions: tuple[Basic, ...] = ()
    outcomes: list[tuple[str, bool | None]] = field(default_factory=list)
    values: dict[str, float] = field(default_factory=dict)  # what the numerical method found, for an implicit answer
    cloud: Any = None  # the posterior, once it has been computed

    def __call__(self, e: Any, more: dict[Expr, Array] | None = None) -> Array:
        return evaluate(e, self.point | (more or {}))

    @property
    def target(self) -> Expr:
        return self.model.parameters[0] if self.ask.of is None else self.ask.of

    def wants(self, name: str) -> bool:
        return self.answer.implicit or name in self.answer.fields

    def same(self, name: str, found: Estimate, more: dict[Expr, Array] | None = None, rough: float = 0.03) -> None:
        """The field should have the value that was found."""
        if self.answer.implicit:  # the error stated is that of the coarser rule; the finer one has about its square
            if found.error <= 1e-3 * abs(found.value) + 1e-9:
                self.values[name] = found.value
        elif name in self.answer.fields:
            claimed = self.answer.fields[name]
            if _verdict(value := float(self(claimed, more)), found, rough) is not True:
                value = precisely(claimed, self.point | (more or {})) if np.isfinite(found.value) else value
            self.equal(name, value, found, rough)

    def equal(self, name: str, claimed: float, found: Estimate, rough: float = 0.03) -> None:
        self.outcomes.append((name, _verdict(claimed, found, rough)))

    def holds(self, name: str, verdict: Any) -> None:
        self.outcomes.append((name, bool(verdict)))


def _verdict(claimed: float, found: Estimate, rough: float) -> bool | None:
    if not (np.isfinite(found.value) and np.isfinite(found.error)) or np.isinf(claimed):
        return None
    scale = np.nanmax([abs(claimed), abs(found.value)])
    if found.error > max(rough * scale, 1e-7 if claimed else 0.02):
        return (
            False
            if abs(claimed - found.value) > 10 * found.error > 0 and found.error < 0.2 * abs(found.value)
            else None
        )
    gap = abs(claimed - found.value)
    return (
        True
        if gap <= found.error + 1e-6 * scale + 1e-10
        else None
        if gap <= 3 * found.error + 2e-5 * scale + 1e-8
        else False
    )


def exactly(value: Array, tolerance: float = 1e-9) -> Estimate:
    return Estimate(float(value), tolerance * abs(float(value)))


def mentioned(*things: Any) -> set[Symbol]:
    found: set[Symbol] = set()
    for thing in things:
        if isinstance(thing, Basic):
            found |= thing.atoms(Symbol)
        elif isinstance(thing, list | tuple):
            found |= mentioned(*thing)
        elif isinstance(thing, Density | Prior):
            found |= thing.free_symbols if isinstance(thing, Density) else mentioned(thing.layers)
    return found


def trial_points(
    model: Declared, ask: Ask, answer: Answer, dom: Domain, reach: float = 1
) -> Iterator[dict[Expr, Array]]:
    """Points inside the conditions, at several sample sizes, each with a sample from the model."""
    about_data = [f for f in dom.facts if model.is_random(f)]
    facts = [f for f in (*model.dom.facts, *dom.facts) if not model.is_random(f)]
    if isinstance(ask.prior, Prior):
        facts += [d.support(d.variable) for d in ask.prior.layers]
    ranks = {
        r.args[2] for e in vars(ask).values() if isinstance(e, Basic) for r in e.atoms(Order) if r.args[2].is_Symbol
    }
    plain = Domain(integers=dom.integers | ranks).assume(*facts)
    symbols = model.symbols | mentioned(*vars(ask).values(), *answer.fields.values(), *answer.notes.values())
    symbols = {s for s in symbols - {ask.d} if not model.is_random(s) and s.name not in ("order", "i")} | {
        s for s in model.symbols if s.name == "i" and not isinstance(s, Row)
    }
    sizes = list(dict.fromkeys(s.size for s in model.samples if s.size.is_Symbol))
    rng = np.random.default_rng(7)
    for attempt in range(40):
        fixed: dict[Expr, Array] = {s: float(SIZES[(attempt + i) % len(SIZES)]) for i, s in enumerate(sizes)}
        if any(f.atoms(Symbol) <= fixed.keys() and not evaluate(f, fixed) for f in facts):
            continue
        count = int(evaluate(model.samples[0].size, fixed))
        if width(model, fixed) > 10**5:
            return
        fixed |= model.samples[0].numbered(count)
        for point in islice(points(plain, symbols, fixed, reach * (1, 1, 1.5)[attempt % 3], attempt, count), 1):
            try:
                point = draw(model, point, rng.uniform(0.02, 0.98, width(model, point)))
            except Stuck:
                continue
            if holds((f for f in about_data if f.atoms(Symbol) <= point.keys()), point):
                yield point


def run(
    check: Callable[[Trial], None], model: Declared, ask: Ask, answer: Answer, dom: Domain, reach: float = 1
) -> tuple[bool | None, list[str]]:
    """True if some trial agrees and none refutes, with the claims that agreed; or False, with the one that failed."""
    agreed: dict[str, int] = {}
    for i, point in enumerate(islice(trial_points(model, ask, answer, dom, reach), 2 * ENOUGH)):
        trial = Trial(
            model, ask, answer, point, tuple(f for f in dom.facts if model.is_random(f) and f not in model.dom.facts)
        )
        try:
            with np.errstate(all="ignore"):
                check(trial)
        except (Stuck, np.linalg.LinAlgError):
            pass
        for name, verdict in trial.outcomes:
            if verdict is False:
                return False, [name]
            agreed[name] = agreed.get(name, 0) + bool(verdict)
        if i + 1 >= ENOUGH and all(agreed.values()):
            break
    return (True if any(agreed.values()) else None), [name for name, count in agreed.items() if count]
