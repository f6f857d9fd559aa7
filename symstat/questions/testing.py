"""The question `test`, and the likelihood-ratio, Wald and score tests."""

from dataclasses import replace

from sympy import Abs, And, Eq, Expr, Matrix, Max, Min, Piecewise, S, Symbol, oo, sign, sqrt

from ..core.algebra import is_zero
from ..core.answer import Answer, Ask
from ..core.calculus import derivative
from ..core.errors import Absent, InputError, Stuck
from ..core.limits import limit
from ..core.model import Declared, Density
from ..core.nodes import STANDARD_NORMAL, Cdf, Law, Phi, Quantile
from ..core.sample import gather
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from .coarsening import function_of
from .estimation import estimates
from .evidence import posterior_probability
from .hypotheses import Hypotheses, read_hypotheses
from .information import gradient, information, information_grows, inverse, mle_variance, regular
from .likelihood import log_likelihood, support_facts
from .sufficiency import minimal
from .thresholds import exact_test, neyman_pearson
from .twins import refuse_twins

APPROXIMATE = "The size and the p-value are approximate."


def _large_sample(model: Declared, ask: Ask, h: Hypotheses, method: str, work: Work) -> Answer:
    theta, answer, k = model.parameters, Answer(), len(h.gaps)
    value = log_likelihood(model, work)
    signed = None
    if method == "wald":
        spread = mle_variance(h.gaps, model, work)
        best = estimates(model, work)
        statistic = (Matrix(h.gaps).T * inverse(spread, work) * Matrix(h.gaps))[0].xreplace(best)
        signed = (h.gaps[0] / sqrt(spread[0])).xreplace(best)
        work.say(
            "The Wald statistic is the squared distance of the MLE from the null, in estimated standard errors:"
        ).show(
            Tex("W"),
            *[Tex(r"\frac{\left(#\right)^2}{#}", *(tidy(e.xreplace(best), work.dom) for e in (h.gaps[0], spread[0])))]
            * (k == 1),
            tidy(statistic, work.dom),
        )
    else:
        refuse_twins(h.gaps, model)
        work.say("Under the null, $#$.", [Tex("# = #", *item) for item in h.fixed.items()])
        null = estimates(model, work, h.fixed)
        if method == "score":
            matrix = information(model, work).xreplace(null)
            if matrix.has(S.NaN, S.ComplexInfinity):
                matrix = information(model, work).applyfunc(lambda e: _at(e, null, work))
            u, inverted = (
                Matrix([gather(derivative(value, p).xreplace(null), work.dom) for p in theta]),
                inverse(matrix, work),
            )
            statistic, slope = (u.T * inverted * u)[0], gradient(h.gaps[0], model).xreplace(null)
            signed = (slope.T * inverted * u)[0] / sqrt((slope.T * inverted * slope)[0])
            score, there = (
                m.applyfunc(lambda e: tidy(e, work.dom)).as_immutable() if len(m) > 1 else tidy(m[0], work.dom)
                for m in (u, matrix)
            )
            work.say("At the null, the score and the information are").show(Tex(r"U = #, \quad I_n = #", score, there))
            work.say("So the score statistic is").show(
                Tex("R"), Tex(r"\frac{U^2}{I_n}" if len(u) == 1 else r"U^\top I_n^{-1} U"), tidy(statistic, work.dom)
            )
        else:
            best = estimates(model, work.say("Over the whole parameter space:"))
            statistic = simplify(gather(2 * (value.xreplace(best) - value.xreplace(null)), work.dom), work.dom)
            tops = [tidy(gather(value.xreplace(at), work.dom), work.dom) for at in (null, best)]
            work.say(r"The maxima of $\ell$, under the null and over the whole space, are").show(
                Tex(r"\ell_0"), tops[0]
            )
            work.say("and").show(Tex(r"\ell_1"), tops[1])
            work.say("So").show(Tex(r"-2 \log \Lambda"), Tex(r"2(\ell_1 - \ell_0)"), tidy(statistic, work.dom))
            gap = simplify(h.gaps[0].xreplace(best), work.dom)
            if h.side:
                statistic = Piecewise((statistic, h.side * gap > 0), (0, True))
            outside = [
                f
                for f in (S(f.xreplace(null)) for f in support_facts(model))
                if f is not S.true and not is_zero(f.lhs - f.rhs, work.dom)
            ]
            if outside:
                work.say(
                    "That holds where $#$. Elsewhere the null cannot have given the data, and is rejected.", outside
                )
                if h.side and not h.simple:
                    raise Stuck(
                        "the likelihood ratio of a one-sided hypothesis about an end of the support is not derived"
                    )
                statistic = Piecewise((statistic, And(*outside)), (oo, True))
            answer.put("statistic", statistic, r"-2 \log \Lambda")
            sheet = work.aside()
            if ask.using is not None and len(theta) == 1:
                signed_form = gather(ask.using.replace(Abs, lambda e: e), work.dom)
                if not function_of(minimal(model, work.aside()).statistics, [signed_form], model, work.dom):
                    raise Stuck("the likelihood ratio was not shown to be a function of the prescribed statistic")
            try:
                exact = exact_test(
                    model, replace(ask, method="umpu" if not h.side or len(theta) > 1 else "ump"), h, sheet
                )
                clipped = (
                    not h.side and not support_facts(model) and any(v.has(Max, Min, Piecewise) for v in best.values())
                )
                if exact.implicit or clipped:
                    raise Stuck("the thresholds have no closed form")
                work.say(
                    "The statistic is a monotone function of the one below, on each side, so the test has an exact form."
                ).steps.extend(s for s in sheet.steps if s not in work.steps)
                answer.fields |= (
                    {name: e for name, e in exact.fields.items() if name in ("reject", "p_value", "power", "critical")}
                    if "randomise" not in exact.fields
                    else {"p_value": exact.fields["p_value"]}
                )
                answer.labels |= exact.labels
                work.require(*sheet.conditions)
                return answer
            except (Stuck, Absent):
                pass
            try:
                regular(model, work.aside())
            except Absent:
                answer.missing["p_value"] = ("unsolved", "the model is not regular, so Wilks' theorem does not apply")
                return answer
            signed = sign(gap) * sqrt(Abs(statistic.args[0][0] if isinstance(statistic, Piecewise) else statistic))
    answer.put("statistic", statistic, *[] if method == "lrt" else ["W" if method == "wald" else "R"])
    edges = [S(f.xreplace(h.fixed)) for f in work.dom.facts if f.has(*h.fixed) and not model.is_random(f)]
    if not all(work.dom.decide(f) or work.dom.decide(f) is None and f.has(*theta) for f in edges):
        answer.missing["p_value"] = (
            "unsolved",
            "the null lies on the boundary of the parameter space, where the χ² limit fails",
        )
        return answer
    try:
        information_grows(model, h.fixed, work)
    except Stuck as stuck:
        answer.missing["p_value"] = ("unsolved", str(stuck))
        return answer
    answer.notes["approximate"] = S.true
    if h.side:
        z = tidy(h.side * signed, work.dom)
        work.say("Its signed root $#$ is asymptotically standard normal under the null.", z).caveat(APPROXIMATE)
        return answer.put("reject", z > Quantile(STANDARD_NORMAL, 1 - ask.size), r"\text{reject if}").put(
            "p_value", 1 - Phi(z), "p"
        )
    law, shown = Law("ChiSquared", k), tidy(statistic, work.dom)
    work.say(
        ("By Wilks' theorem" if method == "lrt" else "In a regular model")
        + " it is asymptotically $#$ under the null.",
        law,
    ).caveat(APPROXIMATE)
    return answer.put("reject", shown > Quantile(law, 1 - ask.size), r"\text{reject if}").put(
        "p_value", 1 - Cdf(law, shown), "p"
    )


def _at(e: Expr, values: dict[Symbol, Expr], work: Work) -> Expr:
    for p, v in values.items():
        e = limit(e, p, v, work.dom.without(p))
    return e


def test(model: Declared, ask: Ask, work: Work) -> Answer:
    if ask.using is not None and ask.method in ("wald", "score", "bayes"):
        raise InputError(f"`using` does not go with the {ask.method} method, which has a statistic of its own")
    if ask.prior is not None and ask.method != "bayes":
        raise InputError('`prior` goes with method = "bayes"')
    if isinstance(ask.null, Density):
        if not isinstance(ask.alternative, Density):
            raise InputError("if the null is a model line, the alternative must be one too")
        if ask.method not in (None, "ump", "lrt"):
            raise Stuck("between two model lines, only the most powerful test is derived")
        return neyman_pearson(model, ask.null, ask.alternative, ask, work)
    if ask.method == "bayes":
        if ask.prior is None or isinstance(ask.null, Eq) and not ask.prior.layers[0].discrete:
            raise InputError("the Bayes test needs a `prior` that gives the null a positive probability")
        if ask.size.is_number:
            raise InputError("the Bayes test has no size to choose; leave `size` out")
        claims = [ask.null, *[ask.alternative] * (ask.alternative is not None)]
        found = [posterior_probability(model, replace(ask, of=claim), work) for claim in claims]
        if any(f.implicit for f in found):
            raise Stuck("the posterior probability of the null has no closed form; ask for `probability`")
        null, other = found[0].fields["value"], found[-1].fields["value"]
        work.say("Under 0–1 loss, the Bayes test rejects when the null is less probable than the alternative.")
        bar = S.Half if len(found) == 1 or is_zero(null + other - 1, work.dom) else other
        return Answer().put("reject", null < bar, r"\text{reject if}").put("posterior", null, r"P(H_0 \mid x)")
    h = read_hypotheses(model, ask, work)
    if ask.method in (None, "lrt") and not h.adjoining:
        if ask.method:
            work.say(
                "The likelihood ratio compares the two hypotheses alone. Where it is monotone, its test is the one below."
            )
        answer = exact_test(
            model,
            ask if not ask.method else replace(ask, method="umpu" if len(model.parameters) > 1 else "ump"),
            h,
            work,
        )
    elif ask.method in (None, "ump", "umpu"):
        sheet = work.aside()
        try:
            answer = exact_test(model, ask, h, sheet)
            work.adopt(sheet)
        except (Stuck, Absent):
            if ask.method:
                work.steps += sheet.steps
                raise
            answer = _large_sample(
                model,
                ask,
                h,
                "lrt",
                work.caveat("No exact optimal test was found, so this is the likelihood-ratio test."),
            )
    else:
        answer = _large_sample(model, ask, h, ask.method, work)
    answer.null = h.fixed
    return answer
