"""What each answer about a random model must equal, by quadrature, enumeration and simulation."""

from functools import reduce
from itertools import combinations, combinations_with_replacement, pairwise, product

import numpy as np
from numpy import exp, inf, isinf, log, nan
from random_models import evaluate, grid, integrate, parse, walk

DRAWS = 20000


class Case:
    """A model at one parameter value and one sample size."""

    def __init__(self, model, theta, n):
        self.model, self.theta, self.n, self.at = model, np.array(theta), n, model.named(theta)
        self.x, self.w = self.nodes(4001)
        self.sound = abs(self.w.sum() - 1) < (1e-9 if model.discrete else 2e-3 if model.kind == "mix" else 1e-5)
        shares = self.w / self.w.sum()  # else an excess from the quadrature would keep the draws out of the tail
        total, u = (
            np.cumsum(shares),
            np.random.default_rng([model.seed, n, int(abs(theta[0]) * 999)]).random((n, DRAWS)),
        )
        u[:, 0] = 0.02 + 0.96 * u[:, 0]
        draws = self.x[total[:-1].searchsorted(u)] if model.discrete else np.interp(u, total - shares / 2, self.x)
        self.sample, self.draws = draws[:, 0], draws

    def __str__(self):
        return f"{self.model.named(self.theta.round(5).tolist())}, sample {self.sample.round(5).tolist()}"

    def nodes(self, size):
        low, high = self.model.ends(self.theta)
        x, dx = (np.arange(low, min(high + 1, low + size)), 1) if self.model.discrete else grid(low, high, size)
        w = exp(self.model.logpdf(x, self.theta)) * dx
        return x, np.where(w > 1e-200, w, 0)

    def env(self, sample=None):
        sample = self.sample if sample is None else sample
        return self.at | {"n": len(sample), "sample": sample, "x": sample[0], "t": 0.011}

    def mean(self, g, event=False):
        """The expectation of a formula or a function of the sample, and its error."""
        f = (lambda s: evaluate(g, self.env(s))) if isinstance(g, str) else g
        if self.n == 1 or (self.n == 2 and not event):
            x, w = (self.x, self.w) if self.n == 1 else self.nodes(161)
            samples, lost = np.array(np.meshgrid(*[x] * self.n)), abs(w.sum() - 1)
            value, error = integrate(f(samples), reduce(np.outer, [w] * self.n), not self.model.discrete)
            return value if lost < 2e-3 else nan, error + 3 * lost * (1 + abs(value))
        values = f(self.draws) + np.zeros(DRAWS)
        tame = np.isfinite(values).all() and (event or np.ptp(values) < 25 * values.std())
        return values.mean() if tame else nan, 2 * values.std() / DRAWS**0.5 + 5e-4

    def spread(self, text):
        (centre, slack), (square, _) = self.mean(text), self.mean(f"({text})^2")
        value, error = self.mean(lambda s: (evaluate(text, self.env(s)) - centre) ** 2)
        return inf if square == inf else value if centre < inf else nan, error + slack**2

    def loglik(self, theta, sample=None):
        return sum(self.model.logpdf(x, theta) for x in (self.sample if sample is None else sample))

    def scores(self, x):
        steps = np.eye(len(self.theta)) * 1e-6
        return [(self.model.logpdf(x, self.theta + h) - self.model.logpdf(x, self.theta - h)) / 2e-6 for h in steps]

    def information(self):
        """For one observation: the matrix, its inverse, and their relative error. Infinite where `none` is due."""
        size, ends, scores = len(self.theta), np.array(self.model.ends(self.theta)), self.scores(self.x)
        if (moves := ends != self.model.ends(self.theta + [1e-3, 3e-3][:size])).any():
            near, nearer = (self.model.logpdf(ends + [h, -h], self.theta)[moves] for h in (1e-7, 1e-10))
            return *np.full((2, size, size), inf if (nearer > near - 1e-3).any() else nan), 0
        matrix, errors = np.array(
            [[integrate(a * b, self.w, not self.model.discrete) for a in scores] for b in scores]
        ).T
        condition = np.linalg.cond(matrix) if np.isfinite(matrix).all() else inf
        matrix = matrix if condition < 1e5 else np.eye(size) * nan
        return matrix, np.linalg.inv(matrix), (errors.max() / matrix.diagonal().min() + 1e-4) * condition


class Judge:
    """One method for each question. It takes the answer `a`, and yields claims `(field, got, want, error, place)`."""

    def __init__(self, model):
        self.model, self.names, self.spans = model, model.names, list(model.ranges.values())
        size, rng = len(self.names), np.random.default_rng(model.seed)
        self.points = model.inner(rng.uniform(-1, 1, (8, 2)))
        self.wide = np.vstack([model.inner(rng.uniform(-1.5, 1.5, (12, 2))), self.points[:4]]).T
        edges = model.inner([[-2, 0.3], [1.5, 0.3], [0.3, -2], [0.3, 1.5]][: 2 * size])
        halves = [p for p in np.round(2 * self.points[5:]) / 2 if all(map(model.allows, self.names, p))]  # find 0/0
        places = [*product([*self.points[:2], *edges, *halves], (1, 2)), *product(self.points[2:4], [5])]
        self.cases = [c for c in (Case(model, *place) for place in places) if c.sound]
        self.singles, self.last = [c for c in self.cases if c.n == 1], Case(model, self.points[3], 5)
        self.moving, self.priors = model.ends(self.points[0]) != model.ends(self.points[1]), {}
        nodes, widths = zip(*(grid(*r[:2], 8001 if size == 1 else 141) for r in self.spans), strict=True)
        self.mesh, self.cells = np.array(np.meshgrid(*nodes, indexing="ij")), reduce(np.outer, widths)
        x = self.last.x[:12] if model.discrete else self.last.draws[0, :40]
        table = np.diff(self.profile(x[None]), axis=1)
        table = table / np.maximum(abs(table).max(1, keepdims=True), 1)  # else one steep row hides the others
        sizes = np.linalg.svd(table)[1] if np.isfinite(table).all() and not self.moving else np.ones(9)
        rank = (sizes > 1e-6 * sizes[0]).sum()  # the dimension as an exponential family, if it clearly is one
        self.rank = rank if 0 < rank < 3 and (sizes[rank:] < 1e-12 * sizes[0]).all() else nan

    def profile(self, samples):
        """The log-likelihood up to a constant, down each column: a minimal sufficient statistic."""
        table = self.last.loglik(self.wide[..., None], samples)
        return np.maximum(table - table.max(0), -1e6) if self.moving else table - table[0]

    def moments(self, a):
        for c in self.singles:
            yield "mean", a("mean", c), *c.mean("x"), c
            yield "variance", a("variance", c), *c.spread("x"), c
            yield "cdf", a("cdf", c), *c.mean(lambda s: s[0] <= c.sample[0]), c
            for t in (-0.31, 0.23) + (-3, 3) * a.none("mgf"):
                want, error = c.mean(lambda s: exp(np.minimum(t * s[0], 600)))
                yield "mgf", a("mgf", c, t=t), want if want < 1e30 else inf if a.none("mgf") else nan, error, (c, t)

    def expect(self, a, of):
        return (("value", a("value", c), *c.mean(of), c) for c in self.cases)

    def variance(self, a, of):
        return (("value", a("value", c), *c.spread(of), c) for c in self.cases)

    def probability(self, a, of):
        return (("value", a("value", c), *c.mean(of, event=True), c) for c in self.cases)

    def entropy(self, a):
        return (("value", a("value", c), *c.mean(lambda s: -c.loglik(c.theta, s)), c) for c in self.singles)

    def kl(self, a, to):
        for c in self.singles:
            want, error = c.mean(lambda s: c.loglik(c.theta, s) - c.loglik(self.other, s))
            (low, high), (left, right) = self.model.ends(c.theta), self.model.ends(self.other)
            underflow = want == inf and left <= low and high <= right
            yield "value", a("value", c), nan if underflow else want, error, c

    def likelihood(self, a):
        for c, theta in product(self.cases, self.points[:2]):
            if (want := c.loglik(theta)) > -300 or (self.moving and want == -inf):
                yield "loglikelihood", a("loglikelihood", c, **self.model.named(theta)), want, 0, (c, theta)
                yield "likelihood", log(a("likelihood", c, **self.model.named(theta))), want, 0, (c, theta)

    def score(self, a):
        for c in self.cases:
            for name, want in zip(self.names, np.sum(c.scores(c.sample), 1), strict=True):
                yield name, a(name, c), want if abs(want) < 1e3 else nan, 1e-5 + 1e-4 * abs(want), c

    def fisher(self, a):
        for c, (j, k) in product(self.cases, combinations_with_replacement(range(len(self.names)), 2)):
            (matrix, _, error), field = c.information(), f"{self.names[j]},{self.names[k]}"
            yield field, a(field, c) / c.n, matrix[j, k], error * np.sqrt(matrix[j, j] * matrix[k, k]), c

    def crlb(self, a):
        for c, (k, name) in product(self.cases, enumerate(self.names)):
            _, inverse, error = c.information()
            yield name, a(name, c) * c.n, inverse[k, k], error * inverse[k, k], c

    def jeffreys(self, a):
        for c, d in pairwise(self.singles):
            (ours, _, error), (theirs, _, slack) = c.information(), d.information()
            want = inf if isinf(ours).any() else np.sqrt(np.linalg.det(ours) / np.linalg.det(theirs))
            yield "density", a("density", c) / (a.none("density") or a("density", d)), want, want * (error + slack), c
        total, error = integrate(a("density", self.last, **self.model.named(self.mesh)), self.cells)
        if "proper" in a.fields:
            yield "proper", a("proper", self.last), 0 if total == inf else 1 if error < 1e-4 * total else nan, 0, ()

    def mle(self, a, data=None):
        for c in [self.last] if data else self.cases:
            heights, best = c.loglik(self.mesh), np.array([a(name, c) for name in self.names])
            heights[(abs(self.mesh) > 1e5).any(0)] = -inf
            if a.none("theta") and heights.ndim == 1:  # refuted by a peak above everything near the edges
                rise = heights.max() - max(heights[:2000].max(), heights[-2000:].max())
                yield "theta", inf, heights.max() if 1e-3 < rise < inf else inf if rise == 0 else nan, 0, c
            elif not a.none("theta") and not np.isnan(best).any():
                yield "being in the space", all(map(self.model.allows, self.names, best)), True, 0, (c, best)
                near = best * (1 + np.array(list(product((0, 1e-11, -1e-11), repeat=len(best))))) + [[[0]], [[1e-13]]]
                height = max(c.loglik(near.T).max(), c.loglik(near.T - 2e-13).max())
                yield "the log-likelihood", height, max(height, heights.max()), 1e-5, (c, best)

    def mom(self, a):
        if not self.singles:
            return
        table = np.array([[c.mean(f"x^{k}") for c in self.singles[:2]] for k in (1, 2, 3, 4)]).reshape(4, -1, 2)
        orders = [k for k, t in enumerate(table, 1) if not np.ptp(t[:, 0]) < 1e-6 + 6 * t[:, 1].max() < 0.01][
            : len(self.names)
        ]
        if a.none("theta") and orders:
            yield "theta", inf, inf if isinf(table[orders[-1] - 1, :, 0]).all() else nan, 0, ()
        for c in self.cases:
            best = [float(a(name, c)) for name in self.names]
            if all(map(self.model.allows, self.names, best)) and (d := Case(self.model, best, 1)).sound:
                yield from ((f"moment {k}", np.mean(c.sample**k), *d.mean(f"x^{k}"), (c, best)) for k in orders)

    def family(self, a):
        yield "dimension", a("dimension", self.last), inf if self.moving else self.rank, 0, ()
        for c in self.singles if "base" in a.fields else ():
            pairs = zip(a.fields["natural"], a.fields["statistic"], strict=True)
            exponent = sum(a(f"({eta})*({t})", c) for eta, t in pairs) - a("log_partition", c)
            yield "the log-density", log(a("base", c)) + exponent, c.loglik(c.theta), 0, c

    def twins(self, f):
        """Pairs of samples on which `f` agrees: by enumeration, or by Newton's method from a shaken sample."""
        if self.model.discrete:
            samples = np.array(list(combinations_with_replacement(self.last.x[:6], 3))).T
            pairs = combinations(zip(samples.T, f(samples).T, strict=True), 2)
            return [np.array([x, y]).T for (x, s), (y, t) in pairs if abs(s - t).max() < 1e-11]
        x = np.sort(self.last.sample)[:, None]
        y, gaps = x + np.gradient(x, axis=0) * [[0.03], [-0.2], [0.1], [0.2], [-0.03]], np.eye(5, 6, 1) * 1e-7
        for _ in range(12):
            if not np.isfinite(values := f(y + gaps) - f(x)).all():
                return []
            y = y - np.linalg.pinv((values[:, 1:] - values[:, :1]) / 1e-7, 1e-6) @ values[:, :1]
        return [np.hstack([x, y])] if abs(f(y) - f(x)).max() < 1e-11 and abs(x - np.sort(y, 0)).max() > 1e-3 else []

    def sufficient(self, a, of=None):
        texts, c = [of] if of else a.fields.get("statistic", ["unknown"]), self.last
        statistic = lambda s: np.vstack([np.sort(s, 0) if t == "order" else a(f"({t})", c, s) for t in texts])  # noqa: E731
        holds = []
        for field, f, g in ("sufficient", statistic, self.profile), ("minimal", self.profile, statistic):
            gaps = [(np.ptp(g(pair), axis=1).max(), pair.T.tolist()) for pair in self.twins(f)]
            gap, pair = max(gaps, default=(nan, None))
            claim, clear = a(field, c) if of else 1, self.rank > 0 or self.model.discrete
            whole = not self.model.discrete or len(c.x) <= 6  # else a counterexample may lie past the values tried
            holds.append(
                0 if gap > 1e-5 and (clear or not holds) else 1 if gap < 1e-8 and (claim or clear and whole) else nan
            )
            yield field, claim, np.prod(holds), 0, pair
        yield "complete", a("complete", c), 1 if self.rank == len(self.names) and not of else nan, 0, ()
        means = np.array([d.mean(f"atan({of})") for d in self.cases if of and d.n == 2] or [(nan, nan)])
        yield "ancillary", a("ancillary", c), 0 if np.ptp(means[:, 0]) > 1e-3 + 6 * means[:, 1].max() else nan, 0, ()

    def identifiable(self, a):
        c, flips = self.last, np.array(list(product((1, -1), repeat=len(self.names))))[1:]
        others = [theta for theta in flips * c.theta if all(map(self.model.allows, self.names, theta))]
        alike = any(np.allclose(c.loglik(theta, c.draws), c.loglik(c.theta, c.draws)) for theta in others)
        local = self.model.kind == "mix" and len(self.names) > 1  # where its two parts agree, the weight is lost
        yield "value", a("value", c), 0 if alike else nan if local or np.isnan(c.information()[0]).any() else 1, 0, c

    def risk(self, a, estimator, of):
        for c in self.cases:
            yield "bias", a("bias", c), *c.mean(f"{estimator} - {of}"), c
            yield "variance", a("variance", c), *c.spread(estimator), c
            yield "mse", a("mse", c), *c.mean(f"({estimator} - {of})^2"), c

    def umvue(self, a, of=None):
        for field, target in [("value", of)] if of else zip(self.names, self.names, strict=True):
            for c in self.cases if field in a.fields else ():
                yield f"the mean of {field}", evaluate(target, c.at), *c.mean(lambda s: a(field, c, s)), c
            for pair in self.twins(self.profile)[:9] if field in a.fields and self.rank > 0 else ():
                yield f"{field}, on an equivalent sample,", *a(field, self.last, pair) + [0, 0], 0, pair.T.tolist()

    def named_law(self, a, c, variable, y):
        """The law that is named has the density that is given."""
        if a.names_a_law():
            family, *arguments = walk(parse(a.fields["law"]), c.env())
            density = (getattr(family, "pmf", None) or family.pdf)(y, *arguments)
            yield "law", density, a("density", c, **{variable: y}), 0, (c, y)

    def law(self, a, of):
        for c in self.cases:
            values = np.sort(evaluate(of, c.env(c.draws)))
            for low, high in values[np.array([[500, 6000], [6000, 14000], [14000, 19500]])]:
                y, dy = (np.array([low]), np.ones(1)) if self.model.discrete else grid(low, high, 801)
                got, slack = integrate(a("density", c, y=y), dy, not self.model.discrete)
                want, error = c.mean(lambda s: abs(evaluate(of, c.env(s)) - (y[0] + y[-1]) / 2) <= np.ptp(y) / 2, True)
                yield (
                    "density",
                    got if self.model.discrete or (got < inf and dy.sum() > 1e-9) else nan,
                    want,
                    error + slack,
                    (c, y[[0, -1]]),
                )
            yield from self.named_law(a, c, "y", values[7000])

    def asymptotic(self, a, of=None, estimator=None):
        for c in (d for d in self.cases if d.n == 1 and "limit" in a.fields):
            (mean, slack), (_, inverse, error) = c.mean("x"), c.information()
            limit, (variance, loose) = (
                (c.theta[0], (inverse[0, 0], error * inverse[0, 0])) if of else (mean, c.spread("x"))
            )
            yield "limit", a("limit", c, n=50), limit if limit < inf else nan, 0 if of else slack, c
            scale = 50 / a("rate", c, n=50) ** 2
            yield "variance", a("variance", c, n=50) * scale, variance if variance < inf else nan, loose, c

    def interval(self, a, of, level, method):
        def covered(s):
            return np.heaviside(c.theta[0] - a("lower", c, s), 1) * np.heaviside(a("upper", c, s) - c.theta[0], 1)

        for c in self.cases if "lower" in a.fields and "upper" in a.fields else ():
            got, error = c.mean(covered, event=True)
            yield (
                "the coverage",
                min(got, level) if self.model.discrete or "count(" in a.fields["lower"] else got,
                level,
                error,
                c,
            )

    def test(self, a, null, alternative, size, method):
        region = a.fields.get("reject", "unknown")
        edge = region.replace("> ", ">= ").replace("< ", "<= ")
        rule = f"I({region}) + ({a.fields.get('randomise', 0)})*(I({edge}) - I({region}))"
        nulls = [c for n in (1, 2, 5) if (c := Case(self.model, [self.other[0], *self.points[0][1:]], n)).sound]
        for c in nulls + self.cases:
            power, error = c.mean(lambda s: a(rule, c, s), event=True)
            want = size if c in nulls else min(power, size) if evaluate(null, c.at) else max(power, size)
            yield "the chance of rejecting", power, want, error, c
            yield "power", a("power", c) if "power" in a.fields else nan, power, error, c
            p = a("p_value", c) if "p_value" in a.fields else nan
            yield "rejecting", a(rule, c) == 1, p < size if abs(p - size) > 1e-6 and a(rule, c) >= 0 else nan, 0, (c, p)

    def posteriors(self):
        """For some cases, the prior by the likelihood as weights on the mesh, and their sum with its error."""
        prior = reduce(np.multiply, [law.pdf(self.mesh[k]) for k, law in enumerate(self.priors)], self.cells)
        for c in self.cases[:4] + self.cases[-1:]:
            weights = prior * exp(c.loglik(self.mesh)) / (prior.sum() if self.priors else 1)
            total, error = integrate(1.0, weights)
            yield (
                c,
                weights / total,
                total,
                error / total + (integrate(1.0, prior)[1] / prior.sum() if self.priors else 0),
            )

    def average(self, values, weights, total, slack):
        value, error = integrate(values, weights)
        return inf if total == inf else value if slack < 0.02 else nan, error + slack * abs(value)

    def posterior(self, a, prior):
        for c, weights, *rest in self.posteriors():
            heights = np.nan_to_num(weights / self.cells)
            k = np.unravel_index(weights.argmax(), weights.shape)
            got = a("density", c, **self.model.named(self.mesh[:, *k]))
            height = heights[k] if rest[1] < 0.02 or not a.none("density") else nan  # a rough integral may be infinite
            yield "density", got, inf if rest[0] == inf else height, heights[k] * rest[1], (c, self.mesh[:, *k])
            if len(self.names) == 1 and rest[0] < inf:
                yield "mean", a("mean", c), *(mean := self.average(self.mesh[0], weights, *rest)), c
                variance, error = self.average((self.mesh[0] - mean[0]) ** 2, weights, *rest)
                yield "variance", a("variance", c), variance, error + mean[1] ** 2, c
                top = heights[abs(self.mesh[0] - a("mode", c)).argmin() + np.array([-1, 0, 1 - len(heights)])].max()
                yield "the height at mode", top / heights.max() if a("mode", c) < inf else nan, 1, 0.01, c
                yield from self.named_law(a, c, "theta", self.mesh[0][k])

    def bayes(self, a, prior):
        for (c, *rest), (k, name) in product(self.posteriors(), enumerate(self.names)):
            yield name, a(name, c), *self.average(self.mesh[k], *rest), c

    def evidence(self, a, prior):
        for c, _, total, slack in self.posteriors() if self.priors else ():
            yield "value", a("value", c) / total, 1, slack, (c, total)

    def predictive(self, a, prior):
        for (c, *rest), k in product(self.posteriors(), (1, 2)):
            y = c.draws[0, k]
            yield "density", a("density", c, y=y), *self.average(exp(self.model.logpdf(y, self.mesh)), *rest), (c, y)

    def conjugate(self, a):
        names, at = [k for k in a.fields if k not in ("density", "law", "kernel")], self.model.named(self.mesh)
        before = dict(zip(names, (2.3, 3.1, 0.7, 1.9, 1.3), strict=False))
        prior = a("density", self.last, **before, **at) + 0 * self.cells
        for c in self.cases[:2] + [self.last] if 0.5 < np.nansum(prior * self.cells) < inf else ():
            weights = np.nan_to_num(prior * self.cells, posinf=0) * exp(c.loglik(self.mesh))
            (total, error), k = integrate(1.0, weights), np.unravel_index(weights.argmax(), weights.shape)
            after = {name: a(name, c, **before) for name in names} | self.model.named(self.mesh[:, *k])
            yield "the update", a("density", c, **after) * self.cells[k] / weights[k] * total, 1, error / total, c
            yield "the mass", 1, *integrate(np.minimum(prior, 1e300), self.cells), before
