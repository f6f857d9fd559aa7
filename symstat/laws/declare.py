"""From a model line and its options to a declared model."""

import re
from dataclasses import replace

from sympy import Basic, Expr, Le, Lt, Min, S, Symbol, binomial, oo
from sympy.core.relational import Relational

from ..core.algebra import refine
from ..core.calculus import monotone
from ..core.domain import Domain
from ..core.errors import InputError, Stuck
from ..core.limits import limit
from ..core.model import Declared, Sample
from ..core.nodes import PREVIOUS, Ind, Row, is_strict, row, rows_in, strict, symbol
from ..core.solve import extent, roots, solved
from ..core.steps import Tex, Work
from ..core.tidy import simplify, size
from ..notation.printer import plain
from ..notation.reader import expression, read
from ..notation.tokens import clauses, normalise, shown, tokens
from ..notation.vocabulary import Scope
from . import catalogue
from .chains import unchained
from .expectation import mass
from .lines import LawReader, Line, X, joined, names_in, read_line, template
from .pairs import factorise, is_pair, read_pair
from .validity import confirm, normalised

MOST_PARAMETERS = 12


def listed(text: str) -> list[str]:
    return clauses(normalise(text)) if text.strip() else []


def interior(facts: list[Basic], integers: set[Symbol], parameters: set[Symbol]) -> Domain:
    """The domain with each inequality on a continuous parameter made strict."""
    opened = [strict(f) if not is_strict(f) and f.free_symbols & parameters - integers else f for f in facts]
    return Domain(integers=frozenset(integers)).assume(*sorted(opened, key=lambda f: len(f.free_symbols)))


def _plainer(facts: list[Basic], integers: set[Symbol], parameters: set[Symbol]) -> list[Basic]:
    """Without what the simpler facts imply, and with `2*theta > 0` as `theta > 0`."""
    kept: list[Basic] = []
    for fact in sorted(dict.fromkeys(facts), key=lambda f: (size(f), len(f.free_symbols))):
        weak = Domain(integers=frozenset(integers)).assume(*kept)
        if weak.decide(fact) is False:
            raise InputError(f"the constraint {plain(fact)} contradicts the others")
        if not weak.decide(fact):
            simple = all(side.is_Symbol or side.is_number for side in fact.args)
            kept.append(
                fact if simple else solved(fact, weak if not rows_in(fact) else interior(kept, integers, parameters))
            )
    return [f for f in kept if f is not S.true]


def _lines(text: str, scope: Scope) -> list[Line]:
    if is_pair(normalise(text)):
        return [read_pair(text, scope)]
    parts = clauses(normalise(text))
    heads = [p for p in parts if re.match(r"[XY]\s*~", p, re.I)]
    if len(heads) < 2:
        return [read_line(text, scope, X)]
    rest = joined([p for p in parts if p not in heads])

    def line(head: str) -> Line:
        """With each clause that is not about the other sample."""
        own, other = "xy" if head[0] in "xX" else "yx"
        kept = [p for p in rest if other not in {t.text.lower() for t in tokens(p)}]
        return read_line(", ".join([head, *kept]), scope, symbol(own))

    if tied := [p for p in rest if {"x", "y"} <= {t.text.lower() for t in tokens(p)}]:
        raise InputError(f"{shown(tied[0])} ties the two samples together; type their joint density as `f(x, y) = ...`")
    return [line(head) for head in sorted(heads, key=str.lower)]


def _size(value: int | Expr | None, name: str) -> Expr:
    if isinstance(value, Expr):
        return value
    return symbol(name) if value is None else S(value)


def declare_model(
    text: str,
    known: str = "",
    parameters: str = "",
    covariates: str = "",
    censored: str = "",
    n: int | Expr | None = None,
    m: int | None = None,
) -> tuple[Declared, Scope]:
    """The model, and what names mean in a question about it."""
    rows = {name: row(symbol(name)) for name in listed(covariates)}
    text, start = unchained(text)
    rows |= {PREVIOUS.name: PREVIOUS} if start is not None else {}
    wanted = listed(parameters)
    scope = Scope(declared={*listed(known), *names_in(wanted)}, bound=dict(rows))
    lines = _lines(text, scope)
    if symbol("i") in lines[0].density.free_symbols and "i" not in scope.declared:
        rows["i"] = scope.bound["i"] = row(symbol("i"))
        lines = _lines(text, scope)
    facts = [f for line in lines for f in line.facts] + [z >= 1 for name, z in rows.items() if name == "i"]
    integers = {s for line in lines for s in line.integers | line.counts}
    mentioned = {s for line in lines for s in line.density.free_symbols}
    symbols, paired = {s for s in mentioned - {X} if not isinstance(s, Row)}, is_pair(normalise(text))
    constants = {symbol(name.removesuffix("^2")) for name in listed(known)}
    if (
        strangers := (constants | set(rows.values()))
        - mentioned
        - {s for f in facts for s in f.free_symbols}
        - {symbol(w) for w in re.findall(r"\w+", normalise(censored))}
    ):
        raise InputError(
            f"`{min(map(str, strangers))}` is not in the model, whose symbols are: {', '.join(sorted(map(str, symbols))) or 'none'}"
        )
    counts = {s for line in lines for s in line.counts}
    counts |= {
        b.args[0] for line in lines for p in line.density.pieces for b in p.formula.atoms(binomial) if b.args[0] == p.hi
    }
    constants |= {s for s in counts | {symbol("n")} if s.is_Symbol and s.name not in wanted}
    named = [symbol(w.removesuffix("^2")) for w in wanted if "=" not in w]
    if strangers := set(named) - symbols:
        raise InputError(
            f"`{min(map(str, strangers))}` in `parameters` is not in the model; define it, as in `eta = log(p)`"
        )
    spelt = normalise(text)
    free = sorted(
        symbols - constants,
        key=lambda s: (
            m_.start() if (m_ := re.search(rf"(?<![A-Za-z]){s.name}(?![A-Za-z\d])", spelt)) else len(spelt),
            s.name,
        ),
    )
    unknown = named if named and len(named) == len(wanted) else free
    if len(unknown) > MOST_PARAMETERS:
        raise InputError(f"a model may have {MOST_PARAMETERS} parameters at most")

    facts = _plainer(facts, integers, set(unknown))
    work = Work(interior(facts, integers, set(unknown)))
    densities = factorise(lines[0], work) if paired else [normalised(line, work) for line in lines]
    if paired:
        facts, lines = [f for f in facts if not f.has(X)], [Line(densities[0]), Line(densities[1], "given")]
        integers -= {X}
    facts += [solved(c, interior(facts, integers, set(unknown))) for c in work.conditions]
    for density in (
        d for d, line in zip(densities, lines, strict=True) if d.law is None and line.kind in ("density", "cdf")
    ):
        confirm(density, work.dom)

    squares = [w[:-2] for w in wanted if w.endswith("^2") and "=" not in w] + [
        s.name for line in lines for s in line.squared if s in unknown and s.name not in wanted
    ]
    changes = [f"{name}^2" for name in dict.fromkeys(squares)] + [w for w in wanted if "=" in w]
    for change in changes:
        old, new, value, facts = _coordinates(change, unknown, facts, integers, scope)
        dom = interior(facts, integers, {*unknown, new})
        unknown = [new if s == old else s for s in unknown]
        densities = [d.subs({old: value}) for d in densities]
        scope.bound = {k: v.xreplace({old: value}) for k, v in scope.bound.items()} | {old.name: value}
        if "=" in change:
            densities = [d.map(lambda f: refine(f, d.inside(dom))) for d in densities]
            work.say("In the new coordinate, $# = #$.", old, value)

    sizes = [S.One if symbol("n") in symbols and n is None else _size(n, "n"), _size(m, "m")]
    sizes[1] = sizes[0] if paired else sizes[1]
    if len(lines) == 2 and sizes[1] in symbols:
        raise InputError("`m` is the size of the second sample; give the model's symbol another letter")
    samples = [
        Sample(d, size, start=start and expression(start, scope)) for d, size in zip(densities, sizes, strict=False)
    ]
    counted = [s.size for s in samples if s.size.is_Symbol]
    facts, integers = [*facts, *(s >= 1 for s in counted)], integers | set(counted)
    scope.sizes = {s.x.name: s.size for s in samples}
    scope.bound |= {name: s.size for name, s in zip("nm", samples, strict=False) if symbol(name) not in symbols}
    scope.declared |= {s.name for s in symbols | set(unknown)}
    scope.law = LawReader()
    dom = interior(facts, integers, set(unknown))
    if censored:
        samples[0], dom = _censor(samples[0], read(censored, scope), unknown, dom, work)
        facts += [f for f in dom.facts if f not in interior(facts, integers, set(unknown)).facts]
    if start is not None:
        if samples[0].size == 1 or len(samples) > 1:
            raise Stuck("a chain is handled as one sample of two or more steps")
        dom = (
            dom.assume(Min(samples[0].density.ends(dom)[0], samples[0].start) <= PREVIOUS)
            if samples[0].density.ends(dom)[0].is_finite
            else dom
        )
        work.say(
            "The observations form a chain that starts at $x_0 = #$. The density below is that of each given the one before.",
            samples[0].start,
        )
    for sample in samples:
        dom = sample.density.inside(sample.density.inside(dom, sample.row))
    space = Domain(integers=frozenset(integers)).assume(*sorted(facts, key=lambda f: len(f.free_symbols)))
    return Declared(tuple(samples), tuple(unknown), space, dom, tuple(work.steps), paired), scope


def declare(signature: str, line: str, *options: str, **more: str) -> None:
    """Adds a named law, which then works in every question, once its line is confirmed to be a density.

    `signature` is as "Lomax(shape, scale)", and `line` is its model line. `total` is the law of a sum, and `aliases` are
    other names. Each further keyword offers another way to give an argument, as rate="scale = 1/rate".
    """
    name, arguments = catalogue.read_signature(signature)
    if len(name) == 1 == len(arguments):
        raise InputError(f"`{name}(...)` would be read as a product; give the law a longer name")
    read = template(line, arguments)
    if strangers := read.density.free_symbols - {symbol(f"_{a}") for a in arguments}:
        raise InputError(f"`{min(map(str, strangers))}` is in the line of {name}, and is not one of its arguments")
    if read.kind != "density":
        raise InputError(f"declare {name} by its density, with the constant; a `Model` of this line opens with it")
    confirm(read.density, interior(read.facts, read.integers, read.density.free_symbols))
    catalogue.declare(signature, line, *options, **more)


def _coordinates(
    change: str, unknown: list[Symbol], facts: list[Basic], integers: set[Symbol], scope: Scope
) -> tuple[Symbol, Symbol, Expr, list[Basic]]:
    """For `eta = g(p)`: p, eta, p in terms of eta, and the facts in the new coordinate."""
    name, _, formula = change.partition("=")
    new, g = symbol(name.strip()), expression(formula or change, scope)
    space = Domain(integers=frozenset(integers)).assume(*facts)
    dom = interior(facts, integers, set(unknown))
    for old in sorted(g.free_symbols & set(unknown), key=lambda s: (s.name in scope.declared, s.name)):
        try:
            side, span = monotone(g, old, dom), extent(old, space)
            ends = [(limit(g, old, b.value, dom), b.closed) for b in span][:: side or 1]
            bounds = [
                (Le if closed else Lt)(*(end, new)[::way])
                for (end, closed), way in zip(ends, (1, -1), strict=True)
                if end not in (oo, -oo)
            ]
            image = dom.assume(*(Lt(*b.args) for b in bounds))
            found = [r for r in roots(g - new, old, image) if not image.outside(r, span.lo.value, span.hi.value)]
            if side and len(found) == 1:
                return old, new, simplify(found[0], image), [f for f in facts if not f.has(old)] + bounds
        except Stuck:
            continue
    raise InputError(
        f"{shown(change)} in `parameters` is not a one-to-one change of one parameter; check the parameter's range"
    )


def _censor(sample: Sample, event: Basic, parameters: list[Symbol], dom: Domain, work: Work) -> tuple[Sample, Domain]:
    if not (isinstance(event, Relational) and hasattr(event, "gts") and sample.x in event.args):
        raise InputError("write `censored` as `x > c` or `x < c`")
    cut, (lo, hi) = event.args[event.args[0] == sample.x], sample.density.ends(dom)
    work.dom = dom.assume(*(c for c in (lo < cut, cut < hi) if not c.free_symbols <= sample.density.free_symbols))
    if cut.has(*parameters):
        raise InputError("the point of censoring must be known; list its symbol in `known`")
    if not (work.dom.at_most(lo, cut) and work.dom.at_most(cut, hi)):
        raise InputError(
            f"the point of censoring, {plain(cut)}, must lie inside the support for every parameter value; add the constraint that says so"
        )
    hidden = mass(
        sample.density, work.say("A censored observation has the probability"), Ind(event), Tex("P(#)", event)
    )
    return replace(sample, censored=event, hidden=hidden), work.dom
