"""Named laws. Each is a declaration; all that is said of it is derived as for a typed density."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches

from ..core.errors import InputError


@dataclass(frozen=True)
class Entry:
    name: str
    arguments: tuple[str, ...]
    line: str  # a model line in the arguments
    other: dict[str, str] = field(default_factory=dict)  # keyword: "argument = its value in that keyword"
    total: str = ""  # the law of a sum of independent observations, in which sum(...) runs over their arguments
    aliases: tuple[str, ...] = ()
    residual: str = ""  # "theorem: statistic ~ law", for a statistic that is independent of the sum
    counts: tuple[str, ...] = ()  # arguments that are whole numbers, and known unless `parameters` names them

    @property
    def discrete(self) -> bool:
        """Without reading the line, which takes too long to do for each entry."""
        return bool(re.search(r"\bx\s*(\\?in\b|∈|=)|\bP\(", self.line))


CATALOGUE: dict[str, Entry] = {}


def read_signature(signature: str) -> tuple[str, tuple[str, ...]]:
    name, _, arguments = signature.strip(" )").partition("(")
    if not (name.isalnum() and name[0].isupper() and arguments):
        raise InputError("write the signature as `Name(first, second)`, with a capital letter")
    return name, tuple(a.strip() for a in arguments.split(","))


def declare(
    signature: str, line: str, total: str = "", aliases: str = "", counts: str = "", residual: str = "", **other: str
) -> None:
    """`signature` is as "Lomax(shape, scale)", and `line` is its model line.

    Each further keyword offers another way to give an argument, as rate="scale = 1/rate".
    """
    name, words = read_signature(signature)
    CATALOGUE[name] = Entry(name, words, line, other, total, tuple(aliases.split()), residual, tuple(counts.split()))


def find(name: str) -> Entry:
    spellings = {s.lower(): e for e in CATALOGUE.values() for s in (*e.aliases, e.name)}
    if name.lower() in spellings:
        return spellings[name.lower()]
    near = get_close_matches(name.lower(), spellings, 1)
    hint = f"did you mean `{spellings[near[0]].name}`?" if near else "`symstat laws` lists them, or type the density"
    raise InputError(f"`{name}` is not a named law; {hint}")


RATE, SCALE = {"rate": "scale = 1/rate"}, {"scale": "rate = 1/scale"}
SPREAD = {"sd": "variance = sd^2", "precision": "variance = 1/precision"}
COUNTS = "x in {0, 1, ...}"

# fmt: off
declare("Normal(mean, variance)", "exp(-(x - mean)^2/(2*variance))/sqrt(2*pi*variance), variance > 0",
        "Normal(sum(mean), sum(variance))", "N Gaussian",
        residual="Cochran's theorem: sum((x - xbar)^2) ~ Gamma((n - 1)/2, 1/(2*variance))", **SPREAD)
declare("Exponential(rate)", "rate*exp(-rate*x), x > 0, rate > 0", "Gamma(sum(1), rate)", "Exp", mean="rate = 1/mean", **SCALE)
declare("Gamma(shape, rate)", "rate^shape*x^(shape - 1)*exp(-rate*x)/gamma(shape), x > 0, shape, rate > 0",
        "Gamma(sum(shape), rate)", "Erlang", **SCALE)
declare("Uniform(low, high)", "1/(high - low), low < x < high, low < high", aliases="U Unif")
declare("Beta(a, b)", "x^(a - 1)*(1 - x)^(b - 1)/beta(a, b), 0 < x < 1, a, b > 0")
declare("InverseGamma(shape, scale)", "scale^shape*x^(-shape - 1)*exp(-scale/x)/gamma(shape), x > 0, shape, scale > 0",
        aliases="InvGamma")
declare("Pareto(shape, minimum)", "shape*minimum^shape/x^(shape + 1), x >= minimum, shape, minimum > 0")
declare("InverseGaussian(mean, shape)",
        "sqrt(shape/(2*pi*x^3))*exp(-shape*(x - mean)^2/(2*mean^2*x)), x > 0, mean, shape > 0",
        "InverseGaussian(sum(1)*mean, sum(1)^2*shape)", "Wald",
        residual="Tweedie's theorem: sum(1/x - 1/xbar) ~ Gamma((n - 1)/2, shape/2)")
declare("LogNormal(mean, variance)", "exp(-(log(x) - mean)^2/(2*variance))/(x*sqrt(2*pi*variance)), x > 0, variance > 0",
        **SPREAD)
declare("Cauchy(location, scale)", "scale/(pi*(scale^2 + (x - location)^2)), scale > 0", "Cauchy(sum(location), sum(scale))")
declare("Laplace(location, scale)", "exp(-abs(x - location)/scale)/(2*scale), scale > 0", aliases="DoubleExponential", **RATE)
declare("Logistic(location, scale)", "exp(-(x - location)/scale)/(scale*(1 + exp(-(x - location)/scale))^2), scale > 0")
declare("Weibull(shape, scale)", "shape*x^(shape - 1)*exp(-(x/scale)^shape)/scale^shape, x > 0, shape, scale > 0", **RATE)
declare("Rayleigh(scale)", "x*exp(-x^2/(2*scale^2))/scale^2, x > 0, scale > 0")
declare("ChiSquared(df)", "x^(df/2 - 1)*exp(-x/2)/(2^(df/2)*gamma(df/2)), x > 0, df > 0", aliases="ChiSquare Chi2")
declare("StudentT(df)", "gamma((df + 1)/2)*(1 + x^2/df)^(-(df + 1)/2)/(sqrt(pi*df)*gamma(df/2)), df > 0", aliases="Student")
declare("F(df1, df2)",
        "(df1/df2)^(df1/2)*x^(df1/2 - 1)*(1 + df1*x/df2)^(-(df1 + df2)/2)/beta(df1/2, df2/2), x > 0, df1, df2 > 0")
declare("LocationScaleT(df, location, scale)",
        "gamma((df + 1)/2)*(1 + (x - location)^2/(df*scale^2))^(-(df + 1)/2)/(scale*sqrt(pi*df)*gamma(df/2)), df, scale > 0")
declare("Lomax(shape, scale)", "shape*scale^shape/(scale + x)^(shape + 1), x > 0, shape, scale > 0")
declare("BetaPrime(a, b)", "x^(a - 1)*(1 + x)^(-a - b)/beta(a, b), x > 0, a, b > 0")
declare("Gumbel(location, scale)", "exp(-(x - location)/scale - exp(-(x - location)/scale))/scale, scale > 0")
declare("Frechet(shape, scale)", "shape*scale^shape*x^(-shape - 1)*exp(-(scale/x)^shape), x > 0, shape, scale > 0")
declare("HalfNormal(scale)", "sqrt(2/pi)*exp(-x^2/(2*scale^2))/scale, x > 0, scale > 0")
declare("HalfCauchy(scale)", "2*scale/(pi*(scale^2 + x^2)), x > 0, scale > 0")
declare("Maxwell(scale)", "sqrt(2/pi)*x^2*exp(-x^2/(2*scale^2))/scale^3, x > 0, scale > 0")
declare("Chi(df)", "x^(df - 1)*exp(-x^2/2)/(2^(df/2 - 1)*gamma(df/2)), x > 0, df > 0")
declare("Nakagami(shape, spread)",
        "2*(shape/spread)^shape*x^(2*shape - 1)*exp(-shape*x^2/spread)/gamma(shape), x > 0, shape, spread > 0")
declare("Levy(scale)", "sqrt(scale/(2*pi))*x^(-3/2)*exp(-scale/(2*x)), x > 0, scale > 0")
declare("ShiftedExponential(location, rate)", "rate*exp(-rate*(x - location)), x >= location, rate > 0", **SCALE)
declare("Power(shape, maximum)", "shape*x^(shape - 1)/maximum^shape, 0 < x < maximum, shape, maximum > 0")
declare("Kumaraswamy(a, b)", "a*b*x^(a - 1)*(1 - x^a)^(b - 1), 0 < x < 1, a, b > 0")
declare("LogLogistic(shape, scale)",
        "shape*x^(shape - 1)/(scale^shape*(1 + (x/scale)^shape)^2), x > 0, shape, scale > 0", aliases="Fisk")
declare("Burr(c, k)", "c*k*x^(c - 1)/(1 + x^c)^(k + 1), x > 0, c, k > 0")
declare("Gompertz(shape, rate)", "shape*rate*exp(rate*x - shape*(exp(rate*x) - 1)), x > 0, shape, rate > 0")
declare("LogUniform(low, high)", "1/(x*log(high/low)), low < x < high, 0 < low < high")
declare("Triangular(mode)", "Piecewise((2*x/mode, x < mode), (2*(1 - x)/(1 - mode), True)), 0 < x < 1, 0 < mode < 1")
declare("Semicircle(radius)", "2*sqrt(radius^2 - x^2)/(pi*radius^2), -radius < x < radius, radius > 0")
declare("VonMises(concentration)",
        "exp(concentration*cos(x))/(2*pi*besseli(0, concentration)), -pi < x < pi, concentration > 0")
declare("GeneralisedNormal(shape, scale)", "shape*exp(-(abs(x)/scale)^shape)/(2*scale*gamma(1/shape)), shape, scale > 0",
        aliases="GeneralizedNormal")
declare("Bernoulli(p)", "p^x*(1 - p)^(1 - x), x in {0, ..., 1}, 0 <= p <= 1", "Binomial(sum(1), p)", "Bern Ber")
declare("Binomial(trials, p)", "binomial(trials, x)*p^x*(1 - p)^(trials - x), x in {0, 1, ..., trials}, 0 <= p <= 1, trials >= 1",
        "Binomial(sum(trials), p)", "Bin Binom", "trials")
declare("Poisson(mean)", f"exp(-mean)*mean^x/factorial(x), {COUNTS}, mean >= 0", "Poisson(sum(mean))", "Pois Poi",
        rate="mean = rate")
declare("Geometric(p)", "p*(1 - p)^(x - 1), x in {1, 2, ...}, 0 < p <= 1", aliases="Geom Geo")
declare("NegativeBinomial(successes, p)",
        f"binomial(x + successes - 1, x)*p^successes*(1 - p)^x, {COUNTS}, successes > 0, 0 < p <= 1",
        "NegativeBinomial(sum(successes), p)", "NegBin NB")
declare("DiscreteUniform(low, high)", "1/(high - low + 1), x in {low, ..., high}, low <= high")
declare("BetaBinomial(trials, a, b)",
        "binomial(trials, x)*beta(x + a, trials - x + b)/beta(a, b), x in {0, 1, ..., trials}, a, b > 0, trials >= 1",
        counts="trials")
declare("LogSeries(p)", "-p^x/(x*log(1 - p)), x in {1, 2, ...}, 0 < p < 1", aliases="Logarithmic")
declare("Zeta(power)", "x^(-power)/zeta(power), x in {1, 2, ...}, power > 1", aliases="Zipf")
declare("YuleSimon(shape)", "shape*beta(x, shape + 1), x in {1, 2, ...}, shape > 0")
# fmt: on
