"""Laws of statistics. A statistic is rewritten in a few variables whose joint law is known."""

from itertools import combinations

from sympy import Add, Expr, Mul, S, Symbol
from sympy.core.relational import Relational

from ..core.algebra import coefficients, collect, depends, is_zero, linear, refine
from ..core.errors import Stuck
from ..core.model import Declared, Density, Sample
from ..core.nodes import RANKED, Greatest, Ind, Law, Least, Reducer, Total, outermost, put, symbol
from ..core.probe import varies
from ..core.sample import as_one_sum, gather, total
from ..core.steps import Text, Work
from ..core.tidy import simplify, tidy
from .blocks import Block, as_density, unused, within
from .catalogue import find
from .expectation import capital
from .ranks import order_blocks
from .recognise import name_of, quoted
from .sums import convolved, sum_block, summable
from .transform import as_table, combine_two, transform


def random_atoms(e: Expr, model: Declared) -> list[Expr]:
    """The reducers and single observations in which a statistic is written."""
    found = [r for r in outermost(e, Reducer) if model.is_random(r)]
    return found + sorted((s for s in e.free_symbols if model.is_random(s)), key=str)


def sample_of(atom: Expr, model: Declared) -> Sample:
    letters = {s.name[0] for s in atom.atoms(Symbol) if model.is_random(s)}
    return next(s for s in reversed(model.samples) if s.x.name in letters)


def _blocks(atoms: list[Expr], sample: Sample, work: Work, names: list[Symbol], hints: list[Expr]) -> list[Block]:
    n = sample.size
    singles = [a for a in atoms if a.is_Symbol]
    sums, ranked = [a for a in atoms if isinstance(a, Total)], [a for a in atoms if isinstance(a, RANKED)]
    if any(
        a.term.has(Reducer) and any(b.has(sample.row) for b in outermost(a.term, Reducer)) for a in sums + ranked
    ) or len(singles + sums + ranked) < len(atoms):
        raise Stuck("the statistic has one function of the sample inside another")
    if singles and sample.covariates:
        raise Stuck("single observations are not handled together with covariates")
    blocks = [Block(sample.density.named(s), s) for s in singles]
    if singles and not ranked and len(sums) == 1:  # the sum, less the terms of the single observations
        work.require(n > len(singles))
        rest, h, _ = sum_block(sums[0].term, sample, n - len(singles), work, names[0])
        return [
            *blocks,
            Block(rest.density, gather(Total(h, n), work.dom) - Add(*(put(h, {sample.row: s}) for s in singles))),
        ]
    if not sums and not ranked:
        return blocks
    if not singles and not sums and len(ranked) <= 2 and len({r.term for r in ranked}) == 1:
        return order_blocks(ranked, sample, work, names)
    if not singles and not ranked and len(sums) == 1:
        try:
            return [sum_block(sums[0].term, sample, n, work, names[0])[0]]
        except Stuck:
            if not (n.is_Integer and n <= 30 and as_table(sample.density).is_table) or sample.covariates:
                raise
            return [Block(convolved(sums[0].term, sample, names[0], work), sums[0])]
    if not singles and len(sums) == 1 and len(ranked) == 1 and ranked[0].term == sample.row:
        h, law = summable(sums[0].term, sample, work)
        rising = work.dom.direction(h.diff(sample.row))
        if law.name == "Exponential" and isinstance(ranked[0], Least if rising > 0 else Greatest) and rising:
            work.require(n >= 2)
            (first,), rest = order_blocks(ranked, sample, work, names), Law("Gamma", n - 1, law.arguments[0])
            excess = gather(Total(h, n), work.dom) - n * refine(put(h, {sample.row: ranked[0]}), work.dom)
            work.say(
                r"The exponential law has no memory, so $# = # \sim #$, independently of $#$.",
                capital(names[1], names[1]),
                tidy(excess, work.dom),
                rest,
                ranked[0],
            )
            return [first, Block(as_density(rest, names[1], work), simplify(excess, work.dom))]
    if not singles and not ranked and len(sums) >= 2:
        for term in [
            *sorted((s.term for s in sums), key=lambda t: t.count_ops())[:2],
            *hints,
            Add(*(s.term for s in sums)),
        ]:
            sheet = work.aside()
            try:
                first, h, law = sum_block(term, sample, n, sheet, names[0])
            except Stuck:
                continue
            if find(law.name).residual and not sample.covariates:
                theorem, _, claim = find(law.name).residual.rpartition(":")
                statistic, rest = (quoted(side, law, n) for side in claim.split("~"))
                statistic = statistic.xreplace(
                    {next(iter(statistic.atoms(type(sample.row)) - set(sample.covariates))): h}
                )
                sheet.require(n >= 2)
                sheet.say(
                    r"By #, $# = # \sim #$, independently of $#$.",
                    Text(theorem or "a known result"),
                    capital(names[1], names[1]),
                    statistic,
                    tidy(rest, work.dom),
                    capital(names[0], names[0]),
                )
                work.adopt(sheet)
                return [first, Block(as_density(rest, names[1], work), gather(statistic, work.dom))]
    raise Stuck("the joint law of the parts of this statistic is not known")


def _one_sum(e: Expr, model: Declared, work: Work) -> Expr:
    """Where several sums enter only through one combination, as in Σ(x − a)², that combination as one sum."""
    e = simplify(model.recounted(e), work.dom) if model.recounted(e) != e else e
    sums = [a for a in random_atoms(e, model) if isinstance(a, Total)]
    if len(sums) < 2 or len({sample_of(s, model) for s in sums}) > 1:
        return e
    marks = {s: symbol(f"_s{i}") for i, s in enumerate(sums)}
    slopes = [e.xreplace(marks).diff(m) for m in marks.values()] if not e.has(*RANKED) else []
    if e.xreplace(marks).has(Ind):
        gaps = [(c.lhs - c.rhs).xreplace(marks) for c in e.xreplace(marks).atoms(Relational)]
        slopes = [gaps[0].diff(m) for m in marks.values()] if len(gaps) == 1 and isinstance(e, Ind) else []
    ratios = [simplify(s / slopes[-1], work.dom) for s in slopes] if slopes and slopes[-1] != 0 else []
    if not ratios or any(r.has(*marks.values()) for r in ratios):
        return e
    joined = Total(simplify(Add(*(r * s.term for r, s in zip(ratios, sums, strict=True))), work.dom), sums[0].size)
    square = coefficients(joined.term, sample_of(sums[0], model).row, work.dom)
    shift = square[1] ** 2 / (4 * square[2]) if square and len(square) == 3 else S.Zero
    whole = Total(simplify(joined.term + shift, work.dom), joined.size)
    rest = Add(*(r * s for r, s in zip(ratios[:-1], sums, strict=False)))
    return simplify(e.xreplace({sums[-1]: whole - total(shift, joined.size, work.dom) - rest}), work.dom)


def decompose(statistics: list[Expr], model: Declared, work: Work) -> tuple[list[Expr], list[Block]]:
    """The statistics in new variables, with the blocks that give the joint law of those."""
    statistics = [gather(e, work.dom) for e in statistics]
    statistics = [_one_sum(statistics[0], model, work)] if len(statistics) == 1 else statistics
    blocks: list[Block] = []
    atoms = {a for e in statistics for a in random_atoms(e, model)}
    for x, y in ((symbol("x"), symbol("y")), (symbol("x1"), symbol("y1"))) if model.paired else ():
        first, second = model.samples
        if y in atoms and atoms <= {x, y} and second.covariates:  # one pair
            return statistics, [
                Block(first.density.named(x), x),
                Block(second.density.subs({first.row: x, second.x: y}), y, tied=True),
            ]
    for sample in reversed(model.samples) if model.paired else model.samples:
        if sample.censored is not None or sample.start is not None:
            raise Stuck("laws of statistics are not derived for a censored sample or a chain")
        own = list(
            dict.fromkeys(a for e in statistics for a in random_atoms(e, model) if sample_of(a, model) == sample)
        )
        taken = [*statistics, *model.symbols, *(b.variable for b in blocks)]
        first = unused("t u v w r q", work, *taken)
        names = [first, unused("u v w r q k", work, *taken, first)]
        try:
            sheet = work.aside()
            found = _blocks(
                own, sample, sheet, names, [t.term for e in statistics if isinstance(t := as_one_sum(e), Total)]
            )
            work.adopt(sheet)
        except Stuck:
            if not (sample.size in (2, 3) and any(isinstance(a, Total) for a in own)) or sample.covariates:
                raise
            spelt = {
                a: Add(*(put(a.term, {sample.row: symbol(f"{sample.x}{i + 1}")}) for i in range(sample.size)))
                for a in own
                if isinstance(a, Total)
            }
            return decompose([e.xreplace(spelt) for e in statistics], model, work)
        statistics = [gather(e, work.dom) if len(found) == 1 else e for e in statistics]
        if (
            model.paired
            and sample is model.samples[1]
            and any(
                model.is_random(s)
                for b in found
                for s in (*b.density.free_symbols, *(r for p in b.density.pieces for r in p.formula.atoms(Reducer)))
            )
        ):
            raise Stuck("the law of this statistic depends on the first of each pair")
        for block in reversed(
            [b for b in found if b.statistic != b.variable]
        ):  # each block takes the place of one atom
            marks = {a: symbol(f"_a{i}") for i, a in enumerate(random_atoms(block.statistic, model))}
            others = [a for b in found[: found.index(block)] for a in random_atoms(b.statistic, model)]
            atom = next(a for a in marks if a not in others and sample_of(a, model) == sample)
            line = linear(block.statistic.xreplace(marks), marks[atom], work.dom)
            if line is None:
                raise Stuck("the statistic could not be written in variables with known laws")
            value = ((block.variable - line[0]) / line[1]).xreplace({m: a for a, m in marks.items()})
            statistics = [e.xreplace({atom: value}) for e in statistics]
        blocks += found
    inside = within(blocks, work.dom)
    statistics = [
        simplify(
            e.replace(
                lambda r: isinstance(r, Relational) and r.has(Reducer),
                lambda r: r.func(simplify(r.lhs - r.rhs, inside), 0),
            ),
            inside,
        )
        for e in statistics
    ]
    if any(
        model.is_random(a) and a not in [b.variable for b in blocks] for e in statistics for a in random_atoms(e, model)
    ):
        raise Stuck("the joint law of the parts of this statistic is not known")
    return statistics, blocks


def _sum_of_named(e: Expr, blocks: list[Block], y: Symbol, work: Work) -> Density | None:
    """A sum of functions of independent blocks, whose laws are of one family that is closed under sums."""
    variables = [b.variable for b in blocks]
    terms = collect(e, variables, work.dom)
    shift, laws, sheet = terms.pop(S.One, S.Zero), [], work.aside()
    if any(b.tied for b in blocks) or any(len(t.free_symbols & set(variables)) > 1 for t in terms):
        return None
    for b in blocks:
        law = name_of(
            transform(b.density, Add(*(c * t for t, c in terms.items() if t.has(b.variable))), y, sheet.aside()),
            work.dom,
        )
        if law is None or not find(law.name).total:
            return None
        laws.append(
            quoted(find(law.name).total, law, symbol("_n")).replace(lambda t: isinstance(t, Total), lambda t: t.term)
        )
    if len({law.name for law in laws}) > 1:
        return None
    summed = [isinstance(a, Total) for a in quoted(find(laws[0].name).total, laws[0], symbol("_n")).arguments]
    columns = list(zip(*(law.arguments for law in laws), strict=True))
    if not any(summed) or not all(
        adds or all(is_zero(a - column[0], work.dom) for a in column)
        for adds, column in zip(summed, columns, strict=True)
    ):
        return None
    law = Law(
        laws[0].name,
        *(
            simplify(Add(*column), work.dom) if adds else column[0]
            for adds, column in zip(summed, columns, strict=True)
        ),
    )
    work.say("The terms are independent, with the laws $#$, so their sum has the law $#$.", laws, law)
    return transform(as_density(law, variables[0], work), variables[0] + shift, y, work)


def _merged(e: Expr, used: list[Block], w: Symbol, work: Work) -> tuple[Expr, list[Block]]:
    """With one variable in the place of two that enter only through a linear combination, or through one term."""
    variables, inside = [b.variable for b in used], within(used, work.dom)
    for a, b in combinations(used, 2) if not any(b.tied for b in used) else ():
        slopes = [e.diff(c.variable) for c in (a, b)]
        if not varies(slopes[0] / slopes[1], variables, inside) and not depends(
            weight := simplify(slopes[0] / slopes[1], inside), variables
        ):
            part = weight * a.variable + b.variable
            if merged := _sum_of_named(part, [a, b], w, work):
                rest = [c for c in used if c not in (a, b)]
                return S(e.xreplace({a.variable: 0, b.variable: w})), [*rest, Block(merged, part)]
    pair, others = set(variables[-2:]), set(variables[:-2])
    parts = [
        p.func(*(a for a in p.args if a.free_symbols & pair))
        for p in e.atoms(Add, Mul)
        if p.free_symbols >= pair and all(not (a.free_symbols & pair and a.free_symbols & others) for a in p.args)
    ]
    part = next((p for p in parts if not e.subs(p, w).free_symbols & pair), None)
    if part is None:
        raise Stuck("the statistic depends on more than two variables")
    merged = _sum_of_named(part, used[-2:], w, work) or combine_two(used[-2].density, used[-1].density, part, w, work)
    return e.subs(part, w), [Block(merged, part), *used[:-2]]


def law_of(statistic: Expr, model: Declared, y: Symbol, work: Work) -> Density:
    work.taken.add(y)
    (e,), blocks = decompose([statistic], model, work)
    used = [
        b
        for i, b in enumerate(blocks)
        if e.has(b.variable) or any(c.tied and e.has(c.variable) for c in blocks[i + 1 : i + 2])
    ]
    if not used:
        raise Stuck("the statistic is constant")
    if len(used) == 1:
        return transform(used[0].density, e, y, work)
    try:
        if named := _sum_of_named(e, used, y, work):
            return named
    except Stuck:
        pass
    while len(used) > 2:
        e, used = _merged(e, used, unused("w r q k", work, e), work)
    try:
        return combine_two(used[0].density, used[1].density, e, y, work)
    except Stuck:
        if used[1].tied:  # the reciprocal of a ratio may be linear in the inner variable
            w = unused("w r q k", work, e)
            return transform(combine_two(used[0].density, used[1].density, 1 / e, w, work), 1 / w, y, work)
        return combine_two(used[1].density, used[0].density, e, y, work)
