"""Whether one side of a chain follows from the one before: as an identity, or at the root of an equation."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sympy import Basic, Expr, Ge, Gt, Le, Lt, Ne, S, Symbol, log, oo

from ..core.answer import Answer
from ..core.errors import Stuck
from ..core.evaluate import evaluate
from ..core.limits import limit
from ..core.nodes import Ind, Mean, Reducer, put
from ..core.sample import gather
from ..core.solve import roots
from ..core.steps import Work
from ..numeric.draws import admissible, observed
from ..numeric.fitting import fit
from ..questions.estimation import solve_system
from ..questions.priors import free_domain
from .agreement import constant, differing, lacks_constants, points_for, proportional, values
from .quantities import Memory
from .verdict import Point

ORDERS = {"<": Lt, "<=": Le, ">": Gt, ">=": Ge, "!=": Ne}
CONSTANT = r"const(ant)?|[CcKk](_?\d)?"


@dataclass
class Bench:
    """The points at which a working is tried."""

    memory: Memory
    equations: tuple[list[Expr], list[Expr]] = field(default_factory=lambda: ([], []))  # as they are, and as believed
    given: dict[Expr, Expr] = field(default_factory=dict)  # numbers
    supposed: list[dict[Expr, Expr]] = field(default_factory=list)  # values for the parameters
    data: Point = field(default_factory=dict)
    conditions: list[Basic] = field(default_factory=list)  # those of the line in hand
    found: list[Expr] = field(default_factory=list)  # the named quantities so far
    drawn: dict[Any, list[Point]] = field(default_factory=dict)

    def strangers(self, *exprs: Expr) -> set[Symbol]:
        setting = self.memory.setting
        prior = {s for layer in getattr(setting.ask.prior, "layers", ()) for s in layer.free_symbols}
        own = setting.model.symbols | prior | self.memory.tied.keys()
        return {s for e in exprs for s in e.free_symbols - own if not setting.model.is_random(s)}

    def points(self, *exprs: Expr) -> list[Point]:
        memory, setting = self.memory, self.memory.setting
        loose = sorted(self.strangers(*exprs, *memory.tied.values()), key=str)
        facts = [
            c for c in (*memory.needs, *self.conditions) if not setting.model.is_random(c) and not c.has(*memory.tied)
        ]
        key = (*loose, *facts)
        if key not in self.drawn:
            dom = setting.dom
            for fact in (*facts, *(s > 0 for s in loose)):
                dom = dom.assume(fact) if dom.decide(fact) is None else dom
            self.drawn[key] = points_for(setting, Answer({s.name: s for s in loose}), dom)[:5]
        found = [p | {s: evaluate(e, p) for s, e in memory.tied.items()} for p in self.drawn[key]]
        found = [p | self.data for p in found]
        return [p for p in found if all(evaluate(c, p) for c in self.conditions if c.atoms(Symbol) <= p.keys())]

    def same(self, a: Expr, b: Expr, tolerance: float, points: list[Point] | None = None) -> bool | None:
        points = self.points(a, b) if points is None else points
        theta = self.memory.setting.model.parameters
        if a.has(Ind) and b.has(Ind):  # parameter values that could not have given the data
            points = points + [p | {s: p[s] * k for s in theta} for p in points for k in (0.7, 1.4)]
        points = [
            p
            for p, u, v in zip(points, values(a, points), values(b, points), strict=True)
            if np.isfinite(u) and np.isfinite(v)
        ]
        return not differing(a, b, points, tolerance) if points else None

    def identity(self, a: Expr, b: Expr, kind: str, variables: list[Symbol], tolerance: float) -> bool | None:
        """`kind` is exact, log for a log-likelihood, L for a likelihood, or kernel."""
        if a.is_Matrix or b.is_Matrix:
            if getattr(a, "shape", None) != getattr(b, "shape", None):
                return None
            found = {self.same(u, v, tolerance) for u, v in zip(a, b, strict=True)}
            return False if False in found else None if None in found else True
        unnamed = {s: S.One for s in self.strangers(a, b) if re.fullmatch(CONSTANT, s.name) and kind != "exact"}
        a, b = a.xreplace(unnamed), b.xreplace(unnamed)
        verdict, points = self.same(a, b, tolerance), self.points(a, b)
        if verdict is False and self.given:
            dom = self.memory.setting.dom
            a, b = (gather(e, dom).xreplace(self.given).xreplace(self.given) for e in (a, b))
            verdict = self.same(a, b, tolerance)
        for at in (at for at in self.supposed if not b.has(*at)):
            if verdict is False:
                verdict = bool(self.same(a.xreplace(at).xreplace(self.given), b.xreplace(self.given), tolerance))
        if verdict is not False or kind == "exact":
            return verdict
        if kind == "kernel" or kind == "L" and unnamed:
            return proportional(a, b, variables, points)
        a, b = (log(e.replace(Ind, lambda _: S.One)) if kind == "L" else e for e in (a, b))
        if kind == "L" and self.same(a, b, tolerance):
            return False
        setting = self.memory.setting
        return constant(a - b, variables, points) and (
            bool(unnamed) or lacks_constants(a, b, setting, points) or lacks_constants(b, a, setting, points)
        )

    def solutions(self, believing: bool) -> list[dict[Symbol, Expr]]:
        """Those of the equations that the working has set up, and the estimates that it speaks of."""
        memory, setting = self.memory, self.memory.setting
        free = free_domain(setting.model, setting.dom)
        free = free.without(*setting.model.parameters) if believing else free  # a wrong root may lie anywhere
        implied = [
            value if key[0] == "slope" else value - Mean(put(key[1], {sample.x: sample.row}), sample.size)
            for sample in setting.model.samples[:believing]
            for key, value in memory.believed.items()
            if key[0] == "slope" or key[0] == "expect" and sample.x in key[1].free_symbols
        ]
        implied += [key[2] - value for key, value in memory.believed.items() if believing and key[0] == "hat"]
        equations = [gather(e, setting.dom) for e in dict.fromkeys(implied + self.equations[believing])]
        found = [
            memory.estimates(method) for method in memory.methods if method in ("mle", "mom", "map") and not believing
        ]
        for k, e in enumerate(equations):
            unknowns = sorted(self.strangers(e), key=str) or [p for p in setting.model.parameters if e.has(p)]
            for s in unknowns:
                with suppress(Stuck):
                    found += [{s: r} for r in roots(e, s, free)]
            with suppress(Stuck):
                theta = list(setting.model.parameters)
                if k and len(theta) == 2 and not self.strangers(e):
                    found += solve_system(equations[k - 1 : k + 1], theta, Work(free))
        return [f for f in found if f]

    def at_roots(self, a: Expr, b: Expr, believing: bool) -> list[list[Point]]:
        """For each solution, the trial points with its unknowns at their values."""
        setting, found = self.memory.setting, []
        for solution in self.solutions(believing):
            points = self.points(a, b, *solution.values())
            moved = [p | {s: evaluate(v, p) for s, v in solution.items()} for p in points]
            moved = [p for p in moved if all(np.isfinite(p[s]) for s in solution)]
            allowed = [p for p in moved if believing or admissible(setting.model.space.facts, solution, p)]
            found += [allowed] * bool(allowed and (a.has(*solution) or b.has(*solution)))
        if "mle" in self.memory.methods and not believing and not self.memory.estimates("mle"):
            fitted: list[Point] = []
            for p in self.points(a, b)[:4]:
                with suppress(Stuck):
                    fitted += [p | fit(setting.model, p, ())] * (len(fitted) < 2)
            found += [fitted] * bool(fitted)
        return found

    def equation(self, a: Expr, b: Expr, tolerance: float, believing: bool) -> bool | None:
        """Whether a = b at one of the roots. None if there is no root to try."""
        rough = max(tolerance, 1e-7 if self.memory.estimates("mle") or "mle" not in self.memory.methods else 1e-4)
        verdicts = set()
        for points in self.at_roots(a, b, believing):
            first, second = values(a, points), values(b, points)
            nearby = values(a - b, [p | {s: p[s] * 1.05 for s in self.memory.setting.model.parameters} for p in points])
            scale = np.abs(first) + np.nan_to_num(np.abs(nearby), posinf=0) + 1e-6
            good = np.isfinite(first - second)
            verdicts.add(bool(np.all((np.abs(first - second) <= rough * scale)[good])) if np.any(good) else None)
        if self.given and True not in verdicts:
            for solution in self.solutions(believing):
                verdicts.add(self.identity(a.xreplace(solution), b.xreplace(solution), "exact", [], tolerance))
        return True if True in verdicts else False if False in verdicts else None

    def is_slope(self, e: Expr, s: Symbol) -> bool:
        """Whether e is, up to a factor, the derivative in s of a quantity that the working has found."""
        slopes = [q.diff(s) for q in self.found if q.has(s)]
        return any(proportional(e, slope, [s], self.points(e, slope)) for slope in slopes)

    def moment_equation(self, a: Expr, b: Expr) -> bool:
        """Whether one side is a statistic, and the other is its mean."""
        model = self.memory.setting.model
        for statistic, other in ((a, b), (b, a)):
            if statistic.has(Reducer) and not statistic.has(*model.parameters) and not model.is_random(other):
                with suppress(Stuck):
                    if self.same(self.memory.derived("expect", "value", of=statistic), other, 1e-7):
                        return True
        return False

    def inequality(self, a: Expr, sign: str, b: Expr) -> bool | None:
        """True if it holds everywhere or at a root, False if nowhere, and None if it is a condition."""
        groups = [self.points(a, b), *self.at_roots(a, b, False)]
        gaps = [values(a - b, points) for points in groups]
        held = [np.array([bool(ORDERS[sign](round(g, 10), 0)) for g in gap[np.isfinite(gap)]]) for gap in gaps]
        held = [h for h in held if h.size]
        return True if any(np.all(h) for h in held) else False if held and not any(np.any(h) for h in held) else None

    def tends(self, a: Expr, b: Expr) -> bool | None:
        setting, n = self.memory.setting, self.memory.setting.model.samples[0].size
        with suppress(Stuck):
            if setting.model.is_random(a):
                return self.same(self.memory.derived("asymptotic", "limit", estimator=a), b, 1e-7)
            if a.has(n):
                end = limit(a, n, oo, setting.dom.assume(*self.memory.needs))
                return end == b or self.same(end, b, 1e-7)
        return None

    def observe(self, values: list[Expr]) -> None:
        sample = self.memory.setting.model.samples[0]
        self.data = observed(sample, np.array(values, dtype=float)) | (
            {sample.size: float(len(values))} if sample.size.is_Symbol else {}
        )

    def assign(self, a: Expr, b: Expr) -> bool:
        """Takes note of a value for n, a constant or a statistic."""
        setting = self.memory.setting
        if (
            not b.is_number
            or self.data
            and setting.model.is_random(a)
            or a.has(*setting.model.parameters)
            or a.is_number
            or self.strangers(a)
        ):
            return False
        a = gather(a, setting.dom)
        atoms = [s for s in (*a.atoms(Reducer), *sorted(a.free_symbols, key=str)) if s not in self.given]
        mark = Symbol("_given", real=True)
        found = roots(put(a, {atoms[0]: mark}) - b, mark, setting.dom) if atoms else []
        self.given |= {atoms[0]: found[0]} if found else {}
        return bool(found)
