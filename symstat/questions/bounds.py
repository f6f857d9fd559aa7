"""Tail bounds: Markov, Chebyshev, Hoeffding, Chernoff and Berry–Esseen."""

from sympy import Abs, Rational, S, exp, log, oo, sqrt

from ..core.algebra import linear, refine
from ..core.answer import Answer, Ask
from ..core.errors import Absent, InputError, Stuck
from ..core.limits import limit
from ..core.model import Declared
from ..core.nodes import Phi, Total, put, symbol
from ..core.sample import gather
from ..core.solve import extent
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.expectation import covariance, expect
from ..laws.moments import expectation, variance
from ..laws.statistics import random_atoms
from ..laws.transform import transform
from .distribution import single
from .optimise import maximise

BERRY_ESSEEN = Rational(4748, 10000)  # Shevtsova's constant for identically distributed terms


def bound(model: Declared, ask: Ask, work: Work) -> Answer:
    sample, event, t = single(model), ask.of, ask.t
    if not hasattr(event, "gts"):
        raise InputError("`of` must be a tail event, such as `xbar - mu >= h`")
    fixed, statistic = gather(event.gts - event.lts, work.dom).as_independent(
        *random_atoms(gather(event, work.dom), model), as_Add=True
    )
    scale, core = statistic.as_coeff_Mul()
    threshold, sides = -fixed, 1
    typed = gather(event.gts, work.dom)
    if not work.dom.nonnegative(statistic) and ask.method == "markov" and not model.is_random(event.lts):
        statistic, threshold = (typed, event.lts) if work.dom.nonnegative(typed) else (statistic, threshold)
    method = ask.method or ("markov" if work.dom.nonnegative(statistic) else "chebyshev")
    if method == "markov":
        if not work.dom.nonnegative(statistic):
            lo, hi = sample.density.ends(work.dom)
            raise (
                Absent("Markov's inequality needs a variable that is never negative")
                if (statistic, lo) == (sample.x, -oo) or (statistic, hi) == (-sample.x, oo)
                else Stuck("the variable was not shown to be non-negative")
            )
        work.require(threshold > 0)
        value = expectation(statistic, model, work) / threshold
        work.say("By Markov's inequality, the probability is at most the mean over the threshold.")
        return Answer().put("value", value, r"P \le")
    if isinstance(core, Abs) and scale > 0:
        statistic, threshold, sides = core.args[0], threshold / scale, 2
    mean = simplify(expectation(statistic, model, work), work.dom)
    if sides == 2 and mean != 0:
        raise Stuck("the event is not centred at the mean")
    gap = simplify(threshold - mean, work.dom)
    work.require(gap > 0)
    if method == "chebyshev":
        value = variance(statistic, model, work) / gap**2
        work.say(
            "By Chebyshev's inequality, the probability is at most the variance over the squared distance $#$ from the mean.",
            gap,
        )
        return Answer().put("value", value, r"P \le")
    atoms = random_atoms(statistic, model)
    line = linear(statistic.xreplace({atoms[0]: symbol("_sum")}), symbol("_sum"), work.dom) if len(atoms) == 1 else None
    if not line or not (isinstance(atoms[0], Total) or atoms[0].is_Symbol):
        raise Stuck("the event is not about a sum of independent terms")
    count, g = (
        (sample.size, line[1] * put(atoms[0].term, {sample.row: sample.x}))
        if isinstance(atoms[0], Total)
        else (S.One, line[1] * sample.x)
    )
    if method == "hoeffding":
        lo, hi = transform(sample.density, g / line[1], ask.y, work.aside()).ends(work.dom)
        if oo in (hi, -lo):
            raise Absent("Hoeffding's inequality needs bounded terms")
        work.say(
            "Each term lies in an interval of length $#$, so Hoeffding's inequality applies.", Abs(line[1]) * (hi - lo)
        )
        return Answer().put("value", sides * exp(-2 * gap**2 / (count * (line[1] * (hi - lo)) ** 2)), r"P \le")
    one = expect(g, sample.density, work)
    if method == "berry-esseen":
        spread = covariance(g, g, sample.density, work)
        third = expect(Abs(g - one) ** 3, sample.density, work)
        work.say(
            "By the Berry–Esseen theorem, quoted with the constant 0.4748, each tail is within that constant times the third absolute moment, standardised, of the normal one."
        )
        return Answer().put(
            "value",
            sides
            * (1 - Phi(gap / sqrt(count * spread)) + BERRY_ESSEEN * third / (spread ** Rational(3, 2) * sqrt(count))),
            r"P \le",
        )
    value = S.Zero
    for side in (1, -1)[:sides]:
        sheet, unit = work.aside(work.dom.assume(t > 0)), abs(line[1].as_coeff_Mul()[0]) * line[1].as_coeff_Mul()[1]
        generating = expect(exp(t * side * g / unit), sample.density, sheet)
        exponent = refine(count * log(generating) - t * (side * count * one + gap) / unit, sheet.dom)
        sheet.say(
            "For $# > 0$, Markov's inequality for the exponential bounds the logarithm of the probability by", t
        ).show(Tex("K(#)", t), tidy(exponent, sheet.dom))
        work.steps += sheet.steps
        try:
            best = maximise(-exponent, (t,), [t > 0, *sheet.conditions], work, Tex("(-K)"))[t]
            value += exp(exponent.xreplace({t: best}))
        except Absent:
            end = extent(t, sheet.dom).hi.value
            value += (least := exp(limit(exponent, t, end, sheet.dom)))
            work.say(
                r"Each $#$ gives a bound, so their limit $#$ as $# \to #$ is one too.", t, tidy(least, work.dom), t, end
            )
    return Answer().put("value", value, r"P \le")
