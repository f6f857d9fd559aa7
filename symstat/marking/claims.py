"""Judges one chain of a working, under each reading of its ambiguous names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

from sympy import Expr, S, sqrt

from ..core.errors import Absent, InputError, Stuck
from ..core.nodes import Law, symbol
from ..notation.printer import plain
from .agreement import EXACT, density_of, rounding
from .chains import Chain, Side
from .formulas import Formula
from .links import ORDERS, Bench
from .quantities import CUES, Memory, Quantities, named_in
from .verdict import Setting

RIGHT, WRONG, FOLLOWS, UNREAD, NOTED = "right", "wrong", "follows", "not understood", "noted"
STICKY = ("sample", "information")  # readings that a working must keep to
SOLVING = r"\b(set|setting|equat\w+|need|want|require\w*|solv\w+|unbiased\w*|choose|must|match\w*)\b"
NO_DATA = "it seems to rest on data; state them as `x = (1, 2, 3)`"
BOUND = r"(?i:cram|\bCRL?B\b|bound|information)|\bI_?\w?\("
ROUGHLY = r"clt|central limit|approx|asymptot|large"
MOST_READINGS = 24


@dataclass
class Read:
    """One side, as it was understood."""

    side: Side
    value: Any = None
    key: Any = None  # of the quantity, if the side is just one
    fault: str = ""
    law: Any = None  # if the value is the density of one
    at: Any = None


@dataclass
class Link:
    line: int
    mark: str
    remark: str = ""
    before: Any = None  # the two formulas, where they differ
    after: Any = None
    equation: bool = False


class Claims:
    def __init__(self, text: str, setting: Setting) -> None:
        methods = [
            m
            for m, cue in CUES.items()
            if re.search(cue, text) and (m not in ("bayes", "map") or "prior" in setting.given)
        ]
        prior = setting.given.get("prior") or ("jeffreys" if re.search("(?i)jeffrey", text) else None)
        self.setting, self.model, self.memory = setting, setting.model, Memory(setting, methods, prior, _loss(text))
        self.text, self.methods = text, methods
        self.bench = Bench(self.memory, data=setting.data)
        self.allowed: dict[str, list[int]] = {}

    def read(self, side: Side, q: Quantities, exact: bool) -> Read:
        q.last = None
        try:
            value = Formula(side.text, q, exact).whole()
        except (InputError, Stuck, Absent, IndexError, KeyError, NotImplementedError) as fault:
            return Read(side, fault=str(fault) if isinstance(fault, InputError | Stuck) else "it could not be read")
        if not isinstance(value, Expr):
            return Read(side, fault="it is not one formula")
        return Read(side, value, q.last[0] if q.last and q.last[1] == value else None)

    def sides(self, chain: Chain, q: Quantities) -> list[Read]:
        """A law stands for its density, and what has the law for the true one."""
        sides = chain.sides
        spoken = chain.lead if re.search(r"\b[xX](bar|_?\d)?\b", sides[0].text) else self.text
        bounded = sides[1].relation == ">=" and sides[1].text.strip() != "0" and re.search(BOUND, spoken)
        if re.match(r"V(ar)?\b|var\b", sides[0].text) and bounded:
            target = re.search(r"hat_\w+\{(.*)\}", sides[0].text)
            named = f"({target[1]})" if target and not self.memory.targets else ""
            sides = [replace(sides[0], text=f"CRLB{named}"), replace(sides[1], relation="="), *sides[2:]]
        if re.fullmatch(r"[^|(\[]*\|[^|]*", sides[0].text):
            sides = [replace(sides[0], text=f"posterior({sides[0].text})"), *sides[1:]]
        found = [self.read(side, q, sides[1].relation != "propto") for side in sides]
        at = q.variables[0] if q.variables else self.model.samples[0].x
        for k, now in enumerate(found):
            if isinstance(now.value, Law):
                try:
                    if now.side.relation in ("~", "->") and k and found[0].key != ("posterior",):
                        at, found[k - 1] = self.distributed(found[k - 1], now, chain, q)
                    found[k] = Read(
                        replace(now.side, relation="="),
                        density_of(now.value, symbol("_v")).formula.xreplace({symbol("_v"): at}),
                        law=now.value,
                        at=at,
                    )
                except Stuck as fault:
                    found[k] = Read(now.side, fault=str(fault))
        return found

    def distributed(self, subject: Read, law: Read, chain: Chain, q: Quantities) -> tuple[Expr, Read]:
        e = subject.value
        if e is None:
            raise Stuck(subject.fault)
        if e in self.model.parameters and (
            self.model.is_random(law.value) or re.search("posterior(?!.*prior)", chain.lead)
        ):
            q.variables = [e]
            return e, Read(subject.side, q.posterior(len(q.theta) == 1), ("posterior",))
        if e in self.model.parameters:
            if self.memory.prior is None:
                self.memory.prior, self.memory.stated["prior"] = (
                    f"{e} ~ {plain(law.value)}",
                    density_of(law.value, e).formula,
                )
            return e, Read(subject.side, q.prior(), ("prior",))
        tends, u = law.side.relation == "->", symbol("_u")
        if tends and law.value.name != "Normal":
            density = self.memory.derived("law", "density", of=e, limit="n -> oo").xreplace({self.setting.ask.y: e})
            return e, Read(subject.side, density, ("limit law", e))
        if law.value.name == "Normal" and (
            tends or re.search(ROUGHLY, chain.lead + chain.after) or q.choose("law", [False, True])
        ):
            truth = self.normal_limit(e)
            at = truth.arguments[0] + sqrt(truth.arguments[1]) / 3
            return at, Read(
                subject.side, q.known(("normal",), lambda: density_of(truth, u).formula.xreplace({u: at})), ("normal",)
            )
        return e, Read(subject.side, q.law(e, e), ("law", e))

    def normal_limit(self, e: Expr) -> Law:
        """For a·(T − b), where T or T/n has a normal limit."""
        core, n, u = _statistic_in(e, self.model), self.model.samples[0].size, symbol("_u")
        for scale in (S.One, n):
            found = self.memory.result("asymptotic", estimator=core / scale)
            if "variance" in found and found.get("rate") == sqrt(n):
                slope = e.subs(core, scale * u).diff(u)
                return Law("Normal", e.subs(core, scale * found["limit"]), slope**2 * found["variance"] / n)
        raise Stuck("symstat found no limit law to compare with")

    def may_be_unbiased(self, chain: Chain) -> bool:
        """Whether an estimator is right just by having the right mean."""
        methods = self.memory.methods
        claimed = named_in(chain.lead, self.methods)
        return not methods or not {"mom", "umvue"}.isdisjoint(methods) or not claimed and "bias" in self.text.lower()

    def link(self, a: Read, b: Read, head: Read, chain: Chain, q: Quantities, kind: str) -> Link:
        bench, line, sign, tolerance = self.bench, b.side.line, b.side.relation, rounding(b.side.text)
        u, v = a.value, b.value
        if sign in ORDERS:
            claim = head.key is not None and head.key[0] != "hat" and not u.is_Matrix
            return Link(
                line,
                {True: RIGHT, False: WRONG, None: NOTED}[bench.inequality(u, sign, v) if claim else None],
                "the inequality fails",
            )
        if sign in ("->", "~"):
            return Link(
                line,
                {True: RIGHT, False: WRONG, None: UNREAD}[bench.tends(u, v) if sign == "->" else None],
                "it is not the limit",
            )
        variables = q.variables or list(self.model.parameters)
        verdict = (
            None
            if q.unsolved and head.key and head.key[0] == "hat" and a is head
            else bench.identity(u, v, kind, variables, tolerance)
        )
        if verdict and not (q.unsolved and u == v):
            return Link(line, RIGHT)
        if u.is_Matrix or v.is_Matrix:
            return Link(line, UNREAD if verdict is None else WRONG, "an entry of the matrix differs")
        named = isinstance(head.key, tuple) and head.key[0] != "hat"
        if v == 0 and named and head.key[0] == "slope" and head.key[1] not in q.slopes:
            return Link(line, RIGHT, equation=True)
        one_sided = bench.strangers(u) ^ bench.strangers(v)
        estimate = head.key[0] == "hat" if head.key else re.search("hat|tilde", head.side.text)
        matched = self.may_be_unbiased(chain) if estimate else not named or head.key[0] in ("expect", "variance")
        if matched and bench.moment_equation(u, v):
            return Link(line, RIGHT, equation=True)
        sampled = self.model.is_random(u) != self.model.is_random(v) and named and head.key[0] in ("expect", "variance")
        solving = not named or q.unsolved or one_sided or sampled and not head.key[2]
        solved = bench.equation(u, v, tolerance, q.believing) if solving else None
        if solved or solved is False and one_sided <= bench.strangers(*bench.equations[0]):
            return Link(line, RIGHT if solved else WRONG, "", u, v, equation=not solved)
        tuned = [s for s in one_sided if bench.is_slope(u - v, s)]
        if tuned or one_sided and re.search(SOLVING, chain.lead):
            return Link(line, RIGHT if tuned else NOTED, equation=True)
        if verdict is None or one_sided or q.unsolved:
            return Link(
                line,
                UNREAD,
                f"`{min(one_sided, key=str)}` is not defined"
                if one_sided
                else "no values were found at which to try it",
            )
        sampled = self.model.is_random(u) and not self.model.is_random(v) and not v.has(self.model.samples[0].size)
        if sampled and not (bench.data or bench.given):
            return Link(line, UNREAD, NO_DATA)
        if b.law is not None and self.other_convention(u, b):
            return Link(
                line,
                UNREAD,
                "it is right only if the last argument is a scale and not a rate, or the reverse; write `rate=` or `scale=`",
            )
        return Link(line, WRONG, "", u, v)

    def other_convention(self, truth: Expr, b: Read) -> bool:
        *first, last = b.law.arguments
        if b.law.name not in ("Gamma", "Exponential") or "=" in b.side.text:
            return False
        other = density_of(Law(b.law.name, *first, 1 / last), v := symbol("_v")).formula
        return bool(self.bench.same(truth, other.xreplace({v: b.at}), EXACT))

    def links(self, chain: Chain, q: Quantities) -> tuple[list[Read], list[Link]]:
        sides = self.sides(chain, q)
        head, before, found = sides[0], sides[0], list[Link]()
        kind = (
            {("l",): "log", ("L",): "L", ("prior",): "kernel"}.get(head.key, "exact")
            if isinstance(head.key, tuple)
            else "exact"
        )
        kind = "log" if re.match(r"(log|ln)\W*\s*(f|p)\b", head.side.text) else kind
        for now in sides[1:]:
            if (
                now.side.relation == "propto"
                or head.key == ("posterior",)
                and (q.believing or now.value is not None and self.bench.strangers(now.value))
            ):
                kind = "kernel" if kind != "log" else kind
            if now.value is None or before.value is None:
                found.append(
                    Link(now.side.line if now.value is None else before.side.line, UNREAD, now.fault or before.fault)
                )
            else:
                try:
                    found.append(self.link(before, now, head, chain, q, kind))
                except (Stuck, KeyError):
                    found.append(Link(now.side.line, UNREAD, "it could not be evaluated"))
            passed_over = found[-1].mark == UNREAD and found[-1].remark != NO_DATA and before.value is not None
            if now.value is not None and not passed_over:
                before = now
        return sides, found

    def readings(self, chain: Chain, believing: bool) -> Iterator[tuple[dict[str, int], list[Read], list[Link]]]:
        offered: dict[str, int] = {}
        tried: list[dict[str, int]] = []
        while len(tried) < MOST_READINGS:
            choices = {k: self.allowed.get(k, range(offered.get(k, 1))) for k in (*offered, *self.allowed)}
            every = (dict(zip(choices, c, strict=True)) for c in islice(product(*choices.values()), 200))
            picks = next((p for p in every if all(any(p[k] != t.get(k, 0) for k in p) for t in tried)), None)
            if picks is None:
                return
            q = Quantities(self.memory, picks, believing)
            yield picks | {k: -1 for k in STICKY if k not in q.offered}, *self.links(chain, q)
            tried.append(picks)
            offered |= q.offered

    def best(self, chain: Chain, believing: bool = False) -> tuple[list[Read], list[Link]]:
        """Under the reading of the ambiguous names that takes it furthest."""

        def merit(links: list[Link]) -> tuple[int, ...]:
            marks = [link.mark for link in links]
            return marks.count(RIGHT) + marks.count(NOTED), -marks.count(UNREAD), [*marks, WRONG].index(WRONG)

        found = []
        for picks, sides, links in self.readings(chain, believing):
            found.append((merit(links), picks, sides, links))
            if found[-1][0][0] == len(links) and all(picks.get(k, 0) < 0 or k in self.allowed for k in STICKY):
                break
        top = [f for f in found if f[0] == max(f[0] for f in found)]
        for k in STICKY if not believing and top[0][3][0].mark == RIGHT else ():
            if len(kept := {f[1].get(k, 0) for f in top}) == 1 and kept != {-1}:
                self.allowed[k] = list(kept)
        return top[0][2:]


def _loss(text: str) -> str | None:
    if re.search(r"(?i)absolute", text):
        return "absolute"
    other = re.search(r"(?i)weighted|relative", text) or not re.search(r"(?i)square|quadratic", text)
    return None if other and re.search(r"(?i)\bloss", text) else "squared"


def _statistic_in(e: Expr, model: Any) -> Expr:
    """T, from a·(T − b)."""
    while (e.is_Add or e.is_Mul) and len(random := [a for a in e.args if model.is_random(a)]) < len(e.args):
        if not any(a.has(*model.parameters) or a.has(sqrt(model.samples[0].size)) for a in e.args):
            break
        fixed = [
            a for a in e.args if a not in random and (a.has(*model.parameters) or a.has(sqrt(model.samples[0].size)))
        ]
        e = e.func(*(a for a in e.args if a not in fixed))
        if not fixed:
            break
    return e
