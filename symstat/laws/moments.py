"""Expectations of statistics, for symbolic n."""

from collections.abc import Iterator
from math import factorial

from sympy import Abs, Add, Basic, Expr, Mul, S, Symbol, exp, log, sqrt
from sympy.utilities.iterables import multiset_partitions

from ..core.algebra import collect, depends, powers, refine
from ..core.domain import Domain
from ..core.errors import Divergent, Stuck
from ..core.limits import limit
from ..core.model import Declared, Density, Sample
from ..core.nodes import Ind, Reducer, Total, outermost, put, rows_in, symbol
from ..core.sample import gather, total
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from .blocks import Block, within
from .chains import chain_mean
from .expectation import capital, covariance, expect, mean_of
from .pairs import at_one_pair, views
from .statistics import decompose, random_atoms, sample_of
from .transform import as_table

HIGHEST_DEGREE = 8
Factor = tuple[Symbol | None, Expr]  # a function of the observation: at one observation, or summed over all (None)


def _partitions(items: list) -> Iterator[list[list]]:
    for parts in multiset_partitions(len(items)) if items else [[]]:
        yield [[items[i] for i in part] for part in parts]


def _cumulant(terms: list[Expr], sample: Sample, work: Work) -> Expr:
    """The joint cumulant of functions of one observation."""
    return Add(
        *(
            (-1) ** (len(p) - 1)
            * factorial(len(p) - 1)
            * Mul(*(expect(Mul(*part), sample.density, work) for part in p))
            for p in _partitions(terms)
        )
    )


def _product_moment(factors: list[Factor], sample: Sample, work: Work) -> Expr:
    """E Π, as a sum over partitions of products of cumulants. Cumulants add over independent observations."""
    known: dict[tuple[Factor, ...], Expr] = {}

    def joint(part: tuple[Factor, ...]) -> Expr:
        if part not in known:
            singles = {at for at, _ in part if at is not None}
            value = S.Zero if len(singles) > 1 else simplify(_cumulant([g for _, g in part], sample, work), work.dom)
            known[part] = value if singles else total(value, sample.size, work.dom)
        return known[part]

    return Add(*(Mul(*(joint(tuple(part)) for part in p)) for p in _partitions(factors)))


def _by_independence(term: Expr, atoms: dict[Symbol, Expr], model: Declared, work: Work) -> Expr | None:
    """E of a product of powers of sums and of functions of single observations, or of exp(Σ g)."""
    factors: dict[Sample, list[Factor]] = {}
    tilts: dict[Sample, Expr] = {}
    for base, k in powers(term, work.dom).items():
        marks = [m for m in atoms if (base**k).has(m)]
        sample = sample_of(atoms[marks[0]], model) if marks else model.samples[0]
        if len(marks) == 1 and atoms[marks[0]].is_Symbol and not sample.covariates:
            factors.setdefault(sample, []).append((marks[0], (base**k).xreplace({marks[0]: sample.x})))
        elif not all(
            isinstance(atoms[m], Total)
            and not any(map(model.is_random, outermost(atoms[m].term, Reducer)))
            and sample_of(atoms[m], model) == sample
            for m in marks
        ):
            return None
        elif base in atoms and k.is_Integer and 0 < k <= HIGHEST_DEGREE:
            factors.setdefault(sample, []).extend([(None, put(atoms[base].term, {sample.row: sample.x}))] * int(k))
        elif not base.has(*atoms) and collect(k, marks, work.dom).keys() <= set(marks) and marks:
            tilts[sample] = tilts.get(sample, S.One) * base ** k.xreplace(
                {m: put(atoms[m].term, {sample.row: sample.x}) for m in marks}
            )
        else:
            return None
    if any(s.censored is not None and s in tilts for s in model.samples) or tilts.keys() & factors.keys():
        return None
    value = S.One
    for sample, found in factors.items():
        merged = {at: Mul(*(g for a, g in found if a == at)) for at, _ in found if at is not None}
        value *= _product_moment([*merged.items(), *(f for f in found if f[0] is None)], sample, work)
    for sample, tilt in tilts.items():
        one = expect(refine(tilt, work.dom), sample.density, work)
        value *= exp(total(log(one), sample.size, work.dom)) if rows_in(one) else one**sample.size
    return value


def fails_somewhere(conditions: list[Basic], density: Density, dom: Domain) -> bool:
    """Whether one of the conditions fails near an end of the support."""
    inside, v = density.inside(dom), density.variable
    gaps = [c.gts - c.lts for c in conditions if hasattr(c, "gts") and c.has(v)]
    return any(dom.negative(limit(gap, v, end, inside)) for gap in gaps for end in density.ends(dom))


def _converges_absolutely(c: Expr, t: Expr, blocks: list[Block], work: Work) -> None:
    """For c·t, where the signs of t cancel in the innermost integral. Its standard deviation bounds what cancels."""
    *outer, inner = blocks
    inside, variables = within(outer, work.dom), [b.variable for b in outer]
    if fixed := inner.density.free_symbols.isdisjoint(variables):
        spread = S.One
    else:
        spread = sqrt(simplify(covariance(t, t, inner.density, work.aside(inside)), inside))
    if depends(size := refine(Abs(c) * spread, inside), variables):
        try:
            over_blocks(size, outer, sheet := work.aside())
        except Divergent:
            if fixed:
                raise
            raise Stuck("the integral was not shown to converge absolutely") from None
        work.require(*sheet.conditions)


def over_blocks(e: Expr, blocks: list[Block], work: Work) -> Expr:
    """E of a function of the blocks, from the innermost outwards."""
    table = as_table(blocks[0].density) if len(blocks) > 1 and not any(b.tied for b in blocks) else None
    if table is not None and table.is_table and len(table.pieces) <= 6:  # one value of a short table at a time
        cases = [(p.formula, S(e.xreplace({table.variable: p.lo}))) for p in table.pieces]
        return simplify(Add(*(p * over_blocks(g, blocks[1:], work) for p, g in cases)), work.dom)
    for i, block in reversed(list(enumerate(blocks))):
        v = block.variable
        holding = [f.args[0] for f in Mul.make_args(e) if isinstance(f, Ind) and not f.has(v)]
        e, flags = e / Mul(*map(Ind, holding)), Mul(*map(Ind, holding))
        sheet = work.aside(within(blocks[:i], work.dom).assume(*holding))
        means: dict[Expr, Expr] = {}
        try:
            if i and e.has(v):  # what belongs to the outer variables stays outside
                terms = collect(refine(e, block.density.inside(sheet.dom)), [v], sheet.dom)
                means = {t: expect(t, block.density, sheet) for t in terms}
                e = simplify(Add(*(c * means[t] for t, c in terms.items())), sheet.dom)
            else:
                e = expect(e, block.density, sheet)
        except Divergent:
            work.steps += sheet.steps
            if i and len(terms) > 1:
                raise Stuck("one term of the statistic has no finite mean") from None
            raise
        if any(c.has(*(b.variable for b in blocks)) for c in sheet.conditions):
            if (
                i == 1
                and len(terms) == 1
                and not holding
                and fails_somewhere(sheet.conditions, blocks[0].density, work.dom)
            ):
                work.steps += sheet.steps
                raise Divergent(
                    f"the inner integral is infinite for values of {blocks[0].variable} that have positive probability"
                )
            raise Stuck("an inner expectation is finite for some values only")
        work.adopt(sheet)
        for t in (
            t for t in means if (block.tied or means[t] == 0) and not block.density.inside(sheet.dom).direction(t)
        ):
            _converges_absolutely(terms[t] * flags, t, blocks[: i + 1], work)
        e *= flags
    return e


def expectation(statistic: Expr, model: Declared, work: Work) -> Expr:
    e = refine(gather(statistic, work.dom), work.dom)
    if model.samples[0].start is not None:
        return chain_mean(e, model, work)
    if model.paired:  # first over the Y given the X, then over the X
        given, first = views(model)
        return expectation(at_one_pair(expectation(at_one_pair(e, True), given, work), False), first, work)
    found = random_atoms(e, model)
    if not found:
        if model.is_random(statistic):
            work.say("On the support, $#$ is the constant $#$.", statistic, e)
        return e
    if len(found) == 1 and found[0].is_Symbol:
        sample = sample_of(found[0], model)
        return expect(e.xreplace({found[0]: sample.x}), sample.density, work)
    atoms = {symbol(f"_m{i}"): a for i, a in enumerate(found)}
    terms = collect(e.xreplace({a: m for m, a in atoms.items()}), atoms, work.dom)
    value, rest = terms.pop(S.One, S.Zero), {}
    for t, c in terms.items():
        try:
            sheet = work.aside()
            part = _by_independence(t, atoms, model, sheet)
        except Divergent:
            work.steps += sheet.steps
            if (
                len(terms) > 1
                and not all(work.dom.nonnegative(k * u.xreplace(atoms)) for u, k in terms.items())
                and len(found) > 1
            ):
                raise Stuck("one term of the statistic has no finite mean") from None
            raise
        if part is None:
            rest[t.xreplace(atoms)] = c
        else:
            work.adopt(sheet)
            value += c * part
    if rest:
        whole = Add(*(c * t for t, c in rest.items()))
        try:
            sheet = work.aside()
            (inner,), blocks = decompose([whole], model, sheet)
            work.adopt(sheet)
        except Stuck:
            if len(rest) == 1:
                raise
            value += Add(*(c * expectation(t, model, work) for t, c in rest.items()))
        else:
            value += over_blocks(inner, blocks, work)
    value = simplify(value, work.dom)
    if not (rest and work.steps and {value, tidy(value, work.dom)} & {*work.steps[-1].sides[-1:]}):
        work.say("Since the observations are independent," if not rest else "So").show(
            mean_of(tidy(statistic, work.dom), S.One), tidy(value, work.dom)
        )
    return value


def variance(statistic: Expr, model: Declared, work: Work) -> Expr:
    e = refine(gather(statistic, work.dom), work.dom)
    found = random_atoms(e, model)
    atoms = {a: symbol(f"_m{i}") for i, a in enumerate(found)}
    terms = collect(e.xreplace(atoms), atoms.values(), work.dom)
    label = Tex(r"\operatorname{Var}\left(#\right)", capital(tidy(statistic, work.dom), model.samples[0].x))
    simple = all(isinstance(a, Total) and not any(map(model.is_random, outermost(a.term, Reducer))) for a in found)
    if (
        found
        and simple
        and not model.paired
        and model.samples[0].start is None
        and terms.keys() <= {S.One, *atoms.values()}
    ):  # variances of independent terms add
        value = S.Zero
        for sample in model.samples:
            g = Add(
                *(
                    terms.get(m, 0) * put(a.term, {sample.row: sample.x})
                    for a, m in atoms.items()
                    if sample_of(a, model) == sample
                )
            )
            scale, core = g.as_independent(sample.x, as_Add=False)
            if g != 0:
                one = simplify(_cumulant([core, core], sample, work), work.dom)
                work.show(Tex(r"\operatorname{Var}\left(#\right)", capital(core, sample.x)), tidy(one, work.dom))
                value += total(scale**2 * one, sample.size, work.dom)
        value = simplify(value, work.dom)
        work.say("Variances of independent terms add, so").show(label, tidy(value, work.dom))
        return value
    mean = expectation(e, model, work)
    square = expectation(e**2, model, work)
    value = simplify(square - mean**2, work.dom)
    work.say("The variance is the mean square less the squared mean:").show(
        label, Add(square, -(mean**2), evaluate=False), tidy(value, work.dom)
    )
    return value
