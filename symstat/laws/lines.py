"""A model line, read into a density and the constraints on its symbols."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from typing import Any

from sympy import Abs, Add, And, Basic, Eq, Expr, Max, Min, Mul, Or, Piecewise, S, Symbol, beta, exp, oo
from sympy.core.relational import Relational

from ..core.algebra import extreme, linear, refine
from ..core.domain import Domain
from ..core.errors import InputError, Stuck, reading_input
from ..core.model import Density, Piece
from ..core.nodes import ALL_ORDERED, Cdf, Ind, Law, Quantile, fresh, parts_of, symbol, value_at
from ..core.sizes import refuse_huge
from ..core.solve import as_bound
from ..core.spans import Bound
from ..notation.printer import plain
from ..notation.reader import expression, read
from ..notation.tokens import clauses, normalise, shown, tokens
from ..notation.vocabulary import Scope
from .catalogue import Entry, find
from .integrate import kinks

X = symbol("x")
MOST_CLAUSES = 200


@dataclass
class Line:
    """What a line says, before anything is derived from it."""

    density: Density
    kind: str = "density"  # or "kernel", "cdf", "family": what the formula is
    facts: list[Basic] = field(default_factory=list)
    integers: set[Symbol] = field(default_factory=set)
    counts: set[Symbol] = field(default_factory=set)  # numbers of trials
    squared: set[Symbol] = field(default_factory=set)  # standard deviations, whose squares are the parameters


@cache
def template(entry_line: str, arguments: tuple[str, ...]) -> Line:
    names = {word: symbol(f"_{word}") for word in arguments}
    return read_line(entry_line, Scope(bound=names), X)


def instance(law: Law, variable: Symbol = X) -> Line:
    """The catalogue's line for a law, with its arguments put in."""
    entry = find(law.name)
    line = template(entry.line, entry.arguments)
    values = {symbol(f"_{word}"): a for word, a in zip(entry.arguments, law.arguments, strict=True)}
    refuse_huge(line.density.formula, values)
    facts = [S(f.xreplace(values)) for f in line.facts]
    if S.false in facts:
        needed = line.facts[facts.index(S.false)]
        raise InputError(f"{plain(law)} is no law: it needs {plain(needed).replace('_', '')}")
    ends = [e.xreplace(values) for p in line.density.pieces if p.discrete for e in (p.lo, p.hi)]
    if any(e.is_Rational and not e.is_Integer for e in ends):
        raise InputError(f"{plain(law)} is no law: it needs whole numbers for the ends of its support")
    counts = {s for word in entry.counts for s in values[symbol(f"_{word}")].free_symbols}
    density = replace(line.density.subs(values | {X: variable}), law=law)
    return Line(
        density, line.kind, [f for f in facts if f is not S.true], {s for e in ends for s in e.free_symbols}, counts
    )


@dataclass
class LawReader:
    """Resolves `Gamma(a, scale=s)` as the parser meets it, and keeps what the keywords imply."""

    facts: list[Basic] = field(default_factory=list)
    squared: set[Symbol] = field(default_factory=set)
    shifts: dict[Law, Expr] = field(default_factory=dict)
    family: dict[str, Any] = field(default_factory=dict)
    variable: Symbol | None = None

    def __call__(self, name: str, args: list[Expr], keywords: dict[str, Expr]) -> Expr:
        if name == "ExponentialFamily":
            self.family = keywords | ({"statistic": args[0]} if args else {})
            return S.One
        if name == "Exp" and len(args) == 1 and self.variable and args[0].has(self.variable):
            return exp(args[0])
        entry, start = find(name), keywords.pop("start", None)
        if entry.name == "StudentT" and len(args) + len(keywords) == 3:
            entry = find("LocationScaleT")
        given = dict(zip(entry.arguments, args, strict=False))
        if "variance" in given:
            given["variance"] = self._variance(entry, given["variance"])
        for word, value in keywords.items():
            if word in entry.other:
                self.facts.append(value > 0)
                target, _, formula = entry.other[word].partition(" = ")
                word, value = target, expression(formula, Scope(bound={word: value}))
            if word not in entry.arguments or word in given:
                raise InputError(f"`{word}=` does not fit here: {usage(entry)}")
            given[word] = value
        if (
            len(args) > len(entry.arguments)
            or len(given) < len(entry.arguments)
            or not all(
                isinstance(v, Expr) and not v.has(Law, ALL_ORDERED) or isinstance(v, Expr) and v.has(Cdf, Quantile)
                for v in given.values()
            )
        ):
            raise InputError(f"the arguments do not fit: {usage(entry)}")
        law = Law(entry.name, *(given[word] for word in entry.arguments))
        if start is not None:
            self.shifts[law] = start - instance(law).density.pieces[0].lo
        return law

    def _variance(self, entry: Entry, v: Expr) -> Expr:
        if v.is_Symbol and re.fullmatch(r"sigma[\d_]\w*|sigma", v.name):
            self.facts.append(v > 0)
            return v**2
        if v.is_Symbol and v.name in ("tau", "s"):
            raise InputError(
                f"`{v}` in {entry.name}(...) has three readings: write `sd={v}`, `variance={v}` or `precision={v}`"
            )
        self.squared |= {f.base for f in Mul.make_args(v) if f.is_Pow and f.exp == 2 and f.base.is_Symbol}
        return v


def usage(entry: Entry) -> str:
    others = f", which also takes {', '.join(f'{word}=' for word in entry.other)}" if entry.other else ""
    return f"the law is {entry.name}({', '.join(entry.arguments)}){others}"


def _is_relation(clause: str) -> bool:
    depth = 0
    for t in tokens(clause):
        depth += (t.text in "([{") - (t.text in ")]}")
        if not depth and t.text in ("<", "<=", ">", ">=", "=", "==", "!=", "in", "~"):
            return True
    return False


def joined(parts: list[str]) -> list[str]:
    """Mends what the commas cut: `a, b > 0` and `x = 0, 1, 2, ...`."""
    done: list[str] = []
    waiting: list[str] = []
    for part in parts:
        if re.fullmatch(r"(0 )?\s*(otherwise|elsewhere|else)|\w+ (is )?(real|known|unknown)", part):
            continue
        listing = re.fullmatch(r"(\w+)\s*=([^=<>]*)|(\w+) in \{(.*)\} ", done[-1]) if done else None
        if _is_relation(part):
            first = re.match(r"[A-Za-z]\w*", part)
            done += [name + part[first.end() :] for name in waiting if first] + [part]
            waiting = waiting if not first else []
        elif (
            listing
            and not waiting
            and (listing[2] is not None or listing[4].endswith("...") or not re.fullmatch(r"[A-Za-z]\w*", part))
        ):
            done[-1] = f"{listing[1] or listing[3]} in {{{listing[2] or listing[4]}, {part}}} "
        elif re.fullmatch(r"[A-Za-z]\w*", part):
            waiting.append(part)
        else:
            raise InputError(f"{shown(part)} is not a constraint; write one such as `theta > 0`")
    for name in waiting:  # 0 < a, b < 1 was cut before its end
        raise InputError(f"`{name}` stands alone; give it a constraint such as `{name} > 0`")
    return done


def names_in(parts: list[str]) -> set[str]:
    """The words that stand alone on one side of a relation, and so are symbols."""
    sides = (side.strip() for part in parts for side in re.split(r"[<>=!~]+| in ", part))
    return {side for side in sides if re.fullmatch(r"[A-Za-z]\w*", side)} - {
        "pi",
        "oo",
        "inf",
        "infinity",
        "x",
        "X",
        "y",
        "Y",
    }


def read_facts(parts: list[str], scope: Scope) -> list[Basic]:
    facts: list[Basic] = []
    for part in joined(parts):
        fact = read(part, scope)
        if (
            fact is S.false
            or isinstance(fact, Expr | list)
            or any(f.has(oo) and isinstance(f, Eq) for f in parts_of(fact))
        ):
            raise InputError(f"the constraint {shown(part)} can never hold")
        facts += parts_of(fact) if fact is not S.true else []
    return facts


def read_line(text: str, scope: Scope, variable: Symbol, given: Domain | None = None, whole: bool = False) -> Line:
    """With `whole`, the variable is a whole number though the line does not say so."""
    parts = clauses(normalise(text))
    if not parts or len(parts) > MOST_CLAUSES:
        raise InputError(f"a model line has from 1 to {MOST_CLAUSES} clauses, as in `Poisson(lambda)`")
    atoms = [
        m
        for p in parts
        if (m := re.fullmatch(r"(?:P|Pr|p|f)\s*\((?:\s*\w+\s*=)?([^()=;|]*)\)\s*=(.*)", p, re.S))
        and not re.search(rf"\b({variable.name[0]}|X|k)\b|,|{variable.name}", m[1])
    ]
    rest = [p for p in parts if p not in [m[0] for m in atoms]]
    head, kind = "", "density"
    if rest and (
        not atoms
        or not _is_relation(rest[0])
        and not re.fullmatch(r"[A-Za-z]\w*", rest[0])
        or re.match(r"f\s*\(", rest[0])
    ):
        head = rest.pop(0)
        front = re.match(r"(?:(\w+)(?:_\w+)?\s*(?:\([^()]*\))?\s*)??(=|~|propto\b)", head)
        if front:
            kind = "kernel" if front[2] == "propto" else "cdf" if (front[1] or "").startswith("F") else kind
            head = head[front.end() :]
    laws = LawReader(variable=variable)
    scope = replace(scope, declared=scope.declared | names_in(rest), law=laws, integers=set())
    formula = read(head, scope) if head else S.Zero
    if re.fullmatch(r"\s*Gamma\s*\([^()]*\)\s*", head) and isinstance(formula, Expr) and not formula.has(Law, variable):
        raise InputError(f"the arguments do not fit: {usage(find('Gamma'))}")
    if not isinstance(formula, Expr) or not (head.strip() or atoms):
        raise InputError(f"the line must start with a law or a density, and not with {shown(head)}")
    points = [Piece(expression(m[2], scope), expression(m[1], scope), expression(m[1], scope), True) for m in atoms]
    stated = read_facts(rest, scope)
    line = Line(Density(variable, ()), kind, [f for f in stated if variable not in f.free_symbols] + laws.facts)
    line.integers = scope.integers - {variable}
    support = [f for f in stated if variable in f.free_symbols]
    if formula.has(variable):
        formula = formula.replace(lambda e: isinstance(e, Law) and e.name == "Beta", lambda e: beta(*e.arguments))
    if isinstance(formula, beta) and not formula.has(variable):
        formula = Law("Beta", *formula.args)
    if laws.family:
        with reading_input(
            "ExponentialFamily takes lists of expressions as `statistic` and `natural`, and one as each other part"
        ):
            formula, line.kind = _family(laws.family)
    if formula.has(Law):
        return _mixture(formula, line, laws, points, support, given or Domain())
    discrete = whole or variable in scope.integers
    dom = (given or Domain()).assume(*line.facts)
    pieces = in_pieces(formula, support, variable, discrete, line, dom) if head else []
    line.density = Density(variable, (*_ordered(points, dom), *pieces))
    return line


def _family(parts: dict[str, Any]) -> tuple[Expr, str]:
    if (unknown := parts.keys() - {"statistic", "base", "natural", "log_partition"}) or "statistic" not in parts:
        raise InputError(
            f"ExponentialFamily takes statistic=[...], base=, natural=[...] and log_partition={', not ' + min(unknown) if unknown else ''}"
        )
    statistic = parts["statistic"] if isinstance(parts["statistic"], list) else [parts["statistic"]]
    natural = parts.get("natural", [symbol(f"eta{i + 1}") for i in range(len(statistic))])
    natural = natural if isinstance(natural, list) else [natural]
    if len(natural) != len(statistic):
        raise InputError("`natural` and `statistic` must have the same length")
    exponent = Add(*(a * b for a, b in zip(natural, statistic, strict=True))) - parts.get("log_partition", 0)
    return parts.get("base", 1) * exp(exponent), "density" if "log_partition" in parts else "family"


def _ordered(points: list[Piece], dom: Domain) -> list[Piece]:
    if len({p.lo for p in points}) < len(points):
        raise InputError("the table gives one value twice")
    return sorted(points, key=lambda p: sum(dom.at_most(q.lo, p.lo) for q in points))


def _mixture(
    formula: Expr, line: Line, laws: LawReader, points: list[Piece], support: list[Basic], given: Domain
) -> Line:
    x, parts = line.density.variable, {}
    for law in sorted(formula.atoms(Law), key=str):
        named = instance(law, x)
        shift = laws.shifts.get(law, 0)
        moved = (
            Piece(p.formula.xreplace({x: x - shift}), p.lo + shift, p.hi + shift, p.discrete)
            for p in named.density.pieces
        )
        parts[law] = Density(x, tuple(moved)) if shift else named.density
        line.facts, line.integers, line.counts = (
            line.facts + named.facts,
            line.integers | named.integers,
            line.counts | named.counts,
        )
    plain_uses = formula.xreplace(
        {law: Law(law.name, *law.arguments[:1]) for law in parts if "variance" in find(law.name).arguments}
    )
    line.squared = {s for s in laws.squared if not plain_uses.has(s)}
    line.facts = [s > 0 for s in sorted(line.squared, key=str)] + line.facts
    dom = given.assume(*line.facts)
    if (
        formula in parts
        and not points
        and all(parts[formula].inside(dom).decide(c) for c in support)
        and line.kind == "density"
    ):
        line.density = parts[formula]
        return line
    kinds = {p.discrete for d in parts.values() for p in d.pieces}
    if len(kinds) > 1:
        raise InputError("a mixture needs laws that are all discrete or all continuous; write an atom as `P(0) = w`")
    same = len({d.support(x) for d in parts.values()}) == 1
    whole = formula.xreplace({law: d.formula * (1 if same else Ind(d.support(x))) for law, d in parts.items()})
    support = [*support, *parts_of(next(iter(parts.values())).support(x))] if same else support
    pieces = in_pieces(whole, [c for c in support if c is not S.true], x, kinds.pop(), line, dom)
    line.density = Density(x, (*_ordered(points, dom), *pieces))
    return line


def in_pieces(formula: Expr, support: list[Basic], x: Symbol, discrete: bool, line: Line, dom: Domain) -> list[Piece]:
    """The formula on each stretch of the support where no indicator or case changes."""
    listed = [c for c in support if isinstance(c, Or | Eq) and all(isinstance(e, Eq) for e in parts_of(c, Or))]
    if listed:
        values = [p.lo for p in _ordered([Piece(S.One, e.rhs, e.rhs) for e in parts_of(listed[0], Or)], dom)]
        if (
            all(v.is_Integer for v in values)
            and all(b - a == 1 for a, b in pairwise(values))
            and not formula.has(Abs, Ind, Piecewise)
        ):
            return [Piece(formula, values[0], values[-1], True)]
        return [Piece(refine(S(formula.xreplace({x: v})), dom), v, v, True) for v in values]
    factors = [f for f in Mul.make_args(formula) if isinstance(f, Ind) and f.has(x) and not f.has(Or, Eq)]
    support = support + [c for f in factors for c in parts_of(f.args[0])]
    formula /= Mul(*factors)
    ends: dict[int, list[Expr]] = {1: [-oo], -1: [oo]}
    cut = []
    for c in support:
        gap = linear(c.lhs - c.rhs, x, dom) if isinstance(c, Relational) else None
        if gap and dom.direction(gap[1]) and hasattr(c, "gts"):
            side, bound = as_bound(c, x, dom)
            ends[side].append(dom.whole(*bound.value.free_symbols).whole_end(side, bound) if discrete else bound.value)
        else:
            cut.append(c)
    lo, hi = extreme(Max, ends[1], dom), extreme(Min, ends[-1], dom)
    if dom.at_most(hi, lo):
        raise InputError(f"the support is empty: it runs from {plain(lo)} to {plain(hi)}")
    if oo not in (hi, -lo):
        line.facts.append(hi >= lo if discrete else hi > lo)
        dom = dom.assume(line.facts[-1])
    line.integers |= {s for e in (lo, hi) for s in e.free_symbols if discrete}
    formula *= Ind(And(*cut))
    if not formula.has(Ind, Piecewise):
        return [Piece(formula, lo, hi, discrete)]
    marks = {
        a: fresh(f"held{i}", [])
        for i, a in enumerate(a for a in formula.atoms(Abs) if not any(c.has(a) for c in formula.atoms(Relational)))
    }
    try:
        cuts = kinks(formula.xreplace(marks), x, lo, hi, dom)
    except Stuck:
        raise InputError(
            "the order of the points where the formula changes is not known; add a constraint that gives it"
        ) from None
    stretches, points = list(pairwise([lo, *cuts, hi])), []
    if discrete:
        if not all(c.is_number or dom.whole(*c.free_symbols).is_integer(c) for c in cuts):
            raise Stuck("it is not known whether the formula changes at a whole number")
        whole = dom.whole(*(s for c in cuts for s in c.free_symbols))
        line.integers |= whole.integers - dom.integers
        points = [Piece(refine(value_at(formula, x, c), dom), c, c, True) for c in cuts if whole.is_integer(c)]
        stretches = [
            (a if a == lo else whole.whole_end(1, Bound(a)), b if b == hi else whole.whole_end(-1, Bound(b)))
            for a, b in stretches
        ]
    if discrete and lo != -oo and any(c.has(x) and c.rhs == lo for c in formula.atoms(Relational)):
        points.insert(0, Piece(refine(S(formula.xreplace({x: lo})), dom), lo, lo, True))
        stretches[0] = (lo + 1, stretches[0][1])
    pieces = []
    for a, b in (s for s in stretches if not dom.negative(s[1] - s[0])):
        inside = dom.between(x, a, b, discrete)
        pieces.append(
            Piece(
                formula.xreplace(
                    {c: S(bool(inside.decide(c))) for c in formula.atoms(Relational) if inside.decide(c) is not None}
                ),
                a,
                b,
                discrete,
            )
        )
    if any(p.formula.has(S.NaN) for p in pieces):
        pieces = [p for p in pieces if not p.formula.has(S.NaN)]  # cases that leave part of the line out
    return [p for p in points + pieces if p.formula != 0 and not p.formula.has(S.NaN)]
