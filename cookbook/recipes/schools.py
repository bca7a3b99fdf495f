"""Several estimates of related effects, each with a known standard error: a meta-analysis.

    theta[j] ~ Normal(mu, tau)        y[j] ~ Normal(theta[j], se[j])

Integrating theta out leaves y[j] ~ Normal(mu, √(se[j]² + tau²)), which is normal in mu, so mu
integrates out too and only tau needs quadrature. Given mu and tau, each estimate is shrunk:

    B = se² / (se² + tau²)        theta ~ Normal(B·mu + (1 - B)·y,  se·√(1 - B))

Complete pooling is tau = 0. With no pooling, each theta has the prior `mu` to itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np

from cookbook import priors, statistics
from cookbook.analysis import Analysis
from cookbook.arrays import Array, Draws, Values
from cookbook.choices import Role, choose, declared_priors, require_proper_scale
from cookbook.declarations import Declare
from cookbook.errors import ImproperPosterior, InputError
from cookbook.exact import pointwise
from cookbook.exact.condense import condense
from cookbook.exact.conditionals import GIBBS_MEANS, GIBBS_SCALES, interwoven, shrunk, standardised
from cookbook.exact.families import LOG_2PI, Normal
from cookbook.exact.hpd import FUNNEL, no_single_mode
from cookbook.exact.location import Bell, Location
from cookbook.exact.marginal import Marginal
from cookbook.exact.mixture import Stack, average
from cookbook.exact.peaks import Landmark, maximise
from cookbook.exact.support import POSITIVE, REAL
from cookbook.form import Axis, Coordinates, Form
from cookbook.inputs import Label, Missing, read_rows
from cookbook.observations import Observations, unobserved
from cookbook.options import one_of
from cookbook.phrases import counted
from cookbook.recipe import Conditional, Groups, Parameter, Recipe

type Pooling = Literal["partial", "complete", "none"]
POOLINGS = ("partial", "complete", "none")


def schools_model(y: Any, se: Any, labels: Any, mu_prior: Declare, tau_prior: Declare) -> Any:
    """Each effect is drawn from one population. Non-centred, which NUTS finds easier."""
    import pymc as pm

    with pm.Model(coords={"group": labels}) as model:
        mu = mu_prior("mu")
        tau = tau_prior("tau")
        offset = pm.Normal("offset", mu=0, sigma=1, dims="group")
        theta = pm.Deterministic("theta", mu + tau * offset, dims="group")
        pm.Normal("y", mu=theta, sigma=se, observed=y, dims="group")
    return model


def centred_model(y: Any, se: Any, labels: Any, mu_prior: Declare, tau_prior: Declare) -> Any:
    """The same model as it is usually written. Where tau is small, it narrows into a funnel."""
    import pymc as pm

    with pm.Model(coords={"group": labels}) as model:
        mu = mu_prior("mu")
        tau = tau_prior("tau")
        theta = pm.Normal("theta", mu=mu, sigma=tau, dims="group")
        pm.Normal("y", mu=theta, sigma=se, observed=y, dims="group")
    return model


def unpooled_model(y: Any, se: Any, labels: Any, prior: Declare) -> Any:
    """Each effect is estimated from its own measurement alone."""
    import pymc as pm

    with pm.Model(coords={"group": labels}) as model:
        theta = prior("theta", dims="group")
        pm.Normal("y", mu=theta, sigma=se, observed=y, dims="group")
    return model


def reduced_model(
    variance: Any, count: Any, total: Any, squares: Any, origin: Any, **declare: Declare
) -> Any:
    """With theta integrated out. For each variance: the count, and Σ and Σ² of y - origin."""
    import pymc as pm

    with pm.Model() as model:
        mu = declare["mu_prior"]("mu") - origin
        spread = variance + declare["tau_prior"]("tau") ** 2
        misfit = squares - 2 * mu * total + count * mu**2
        pm.Potential("y", -(count * pm.math.log(spread) + misfit / spread).sum() / 2)
    return model


def schools(
    y: object,
    se: object,
    labels: object = None,
    mu: priors.Prior | None = None,
    tau: float | priors.Prior | None = None,
    pooling: Pooling = "partial",
    *,
    missing: Missing = "raise",
) -> Analysis:
    """Combine estimates `y` that have standard errors `se`.

    Reports each group's effect `theta[label]`, and their population's mean `mu` and spread `tau`.
    By default `mu` is `Flat()`, and `tau` is half-Cauchy with the median standard error as its
    scale; a number fixes it. `pooling` is `"partial"`, `"complete"` or `"none"`.

    >>> pooled = schools([28, 8, -3], se=[15, 10, 16], labels=["A", "B", "C"], tau=5).exact()
    >>> pooled.shrinkage().round(2).to_dict()
    {'A': 0.9, 'B': 0.8, 'C': 0.91}
    """
    data, dropped = _read(y, se, labels, missing=missing)
    mean = choose(mu, priors.Flat(), "mu", Role.LOCATION)
    if one_of(pooling, POOLINGS, "pooling") != "partial" and tau is not None:
        raise InputError(f'tau is {tau!r}, but pooling="{pooling}" has no tau. Remove one of them.')
    if pooling == "none":
        return Analysis(Unpooled(data, {"theta": mean}, data.labels), dropped)  # type: ignore[arg-type]
    if tau is None and pooling == "partial" and not len(data):
        raise InputError("With no groups, tau has no default scale. Pass a prior for tau.")
    typical = np.median(data.given["se"]) if len(data) else 1.0
    default = priors.HalfCauchy(typical) if pooling == "partial" else priors.Point(0)
    spread = choose(priors.Point(0) if tau == 0 else tau, default, "tau", Role.SCALE)
    return Analysis(Pooled(data, {"mu": mean, "tau": spread}, data.labels), dropped)  # type: ignore[arg-type]


def _read(
    y: object, se: object, labels: object = None, *, missing: Missing = "raise"
) -> tuple[Observations, int]:
    rows = read_rows({"y": y, "se": se}, missing=missing, labels=labels, grouped=True)
    given = {"se": rows.positive("se"), "group": np.arange(len(rows))}
    return Observations(rows["y"], given, rows.labels), rows.dropped


@dataclass(frozen=True, eq=False, repr=False)
class Schools(Recipe):
    """What the pooled and the unpooled models have in common."""

    labels: tuple[Label, ...]
    name = "schools"
    unit = "one group's estimate, with its standard error"

    @property
    def pooling(self) -> str:
        if "tau" not in self.priors:
            return "none"
        return "complete" if self.priors["tau"].known and self.priors["tau"].default else "partial"

    @property
    def description(self) -> str:
        pooling = self.pooling.replace("none", "no")
        return f"a normal model of {counted(len(self.labels), 'group')}, with {pooling} pooling"

    def _data(self) -> dict[str, Any]:
        return {"y": self.data.y, "se": self.data.given["se"], "labels": list(self.labels)}

    def data_arguments(self) -> dict[str, Any]:
        return self._data() | {"pooling": self.pooling}

    def joined(self, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], int]:
        more, dropped = _read(*args, **kwargs)
        labels = list(more.labels or ())
        numbered = all(isinstance(label, int) for label in (*self.labels, *labels))
        from_zero = set(labels) <= set(range(len(labels) + dropped))
        if numbered and from_zero and len(args) < 3 and "labels" not in kwargs:
            labels = [label + max(self.labels, default=-1) + 1 for label in labels]  # type: ignore[operator]
        se = np.append(self.data.given["se"], more.given["se"])
        joined = {"y": np.append(self.data.y, more.y), "se": se, "labels": [*self.labels, *labels]}
        return self.data_arguments() | joined, dropped

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        return Normal(draws["theta"][rows.given["group"]], rows.column("se"))

    def raw_estimates(self) -> tuple[Array, Array | None]:
        return self.data.y, self.data.given["se"]

    def statistics(self) -> dict[str, statistics.Statistic]:
        return {
            "minimum": statistics.minimum,
            "maximum": statistics.maximum,
            "dispersion": statistics.dispersion,
        }

    def new_rows(self, se: object = None) -> Observations:
        """New groups, measured with these standard errors: by default, the median one."""
        if self.pooling == "none":
            raise InputError(
                'With pooling="none" there is no population to draw a new group from. Pool them.'
            )
        se = np.median(self.data.given["se"]) if se is None and len(self.data) else se
        rows = read_rows({"se": se})
        rows.require("se", rows["se"] >= 0, "it cannot be negative. Pass 0 for the true effect.")
        return unobserved({"se": rows["se"]})


@dataclass(frozen=True, eq=False, repr=False)
class Pooled(Schools):
    def __post_init__(self) -> None:
        groups, flat = len(self.data), not self.priors["mu"].prior.proper
        if flat and not groups:
            raise ImproperPosterior(
                f"The posterior is improper: there are no groups, and {self.priors['mu']} has "
                "infinite mass. Add data, or pass a proper prior such as mu=cb.Normal(0, 10)."
            )
        require_proper_scale(
            self.priors["tau"],
            growth_at_zero=0,
            decay=groups - flat,
            at_zero="no data can rule out that the groups are all alike",
            at_infinity=f"{counted(groups, 'group')} cannot bound the spread between groups",
        )

    @cached_property
    def sufficient(self) -> tuple[float, dict[str, Array]]:
        """An origin near the data, and a few sums that stand for any number of groups."""
        y, variance = self.data.y, self.data.given["se"] ** 2
        origin = float(np.average(y, weights=1 / variance)) if len(y) else 0.0
        sums = condense(variance, np.ones(len(y)), y - origin, (y - origin) ** 2)
        return origin, dict(zip(("variance", "count", "total", "squares"), sums, strict=True))

    @cached_property
    def posterior(self) -> Location:
        (origin, sums), groups = self.sufficient, len(self.data)

        def bell(log_tau: Array) -> Bell:
            weights = 1 / (sums["variance"] + np.exp(2 * log_tau)[..., None])
            precision, total = weights @ sums["count"], weights @ sums["total"]
            mean = total / precision if groups else total
            log_height = np.log(weights) @ sums["count"] - (
                weights @ sums["squares"] - total * mean
            )
            return Bell(
                (log_height - groups * LOG_2PI) / 2, origin + mean, POSITIVE.free(precision)
            )

        sizes = [np.median(self.data.given["se"]), self.data.y.std()] if groups else [1]
        landmarks = [Landmark(np.log(size), (groups + 1) ** -0.5) for size in sizes if size]
        return Location(self.priors["mu"].prior, self.priors["tau"].prior, bell, landmarks)

    @property
    def parameters(self) -> dict[str, Parameter]:
        tau = {} if self.priors["tau"].known else {"tau": Parameter(POSITIVE)}
        return {"mu": Parameter(), **tau, "theta": Parameter(REAL, self.labels)}

    def model(self) -> partial[Any]:
        return partial(schools_model, **self._data(), **declared_priors(self.priors))

    def offsets(self, draws: Draws) -> Array:
        return standardised(draws["theta"] - draws["mu"], draws["tau"])

    def _axes(self) -> list[Axis]:
        axes = Axis("mu", REAL), Axis("tau", POSITIVE)
        return [axis for axis in axes if not self.priors[axis.name].known]

    def form(self) -> Form:
        origin, sums = self.sufficient
        model = partial(reduced_model, origin=origin, **declared_priors(self.priors))
        constant = -len(self.data) * LOG_2PI / 2
        return Form(model, self._axes(), self.posterior.coordinates(), sums, constant)

    def other_forms(self) -> dict[str, Callable[[], Form]]:
        forms = {"centred": partial(self._whole, True), "non-centred": partial(self._whole, False)}
        return {} if self.pooling == "complete" else forms  # type: ignore[return-value]

    def _whole(self, centred: bool) -> Form:
        """Every theta sampled too, in coordinates that do nothing about the funnel."""
        size, theta = len(self.labels), self.marginal("theta")
        data: dict[str, Any] = (
            self._data() | {"labels": tuple(range(size))} | declared_priors(self.priors)
        )
        marginals = [self.marginal(axis.name) for axis in self._axes()]
        around = Coordinates.around(*marginals, theta if centred else Normal(np.zeros(size), 1))
        axes = [*self._axes(), Axis("theta" if centred else "offset", REAL, size)]
        model = partial(centred_model if centred else schools_model, **data)
        form = Form(model, axes, around.straight(), tune=1000)

        def with_theta(u: Array) -> Draws:
            draws = self.complete(form.natural(u))
            offset = draws.pop("offset")
            theta = {"theta": draws["mu"] + draws["tau"] * offset}
            return {axis.name: draws[axis.name] for axis in self._axes()} | theta

        return form if centred else replace(form, constrain=with_theta)

    def conditionals(self, blocked: bool) -> list[Conditional]:
        mu, tau = self.priors["mu"].prior, self.priors["tau"].prior
        if not (
            isinstance(mu, GIBBS_MEANS) and isinstance(tau, (*GIBBS_SCALES, priors.HalfNormal))
        ):
            return super().conditionals(blocked)
        return interwoven(self.data.y, self.data.given["se"], mu, tau)

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        if name != "theta":
            return self.posterior.mu if name == "mu" else self.posterior.scale
        return average(self.posterior.nodes.log_weights, self._at_nodes(*self._estimates(groups)))

    def _estimates(self, groups: Groups) -> tuple[Array, Array]:
        return self.data.y[groups, None], self.data.given["se"][groups, None]

    def _at_nodes(self, y: Array, se: Array) -> Normal:
        _, log_tau, mean, sd = self.posterior.nodes
        return shrunk(y, se, mean, sd, np.exp(log_tau))

    def latent(self, draws: Draws, groups: Groups = slice(None)) -> dict[str, Marginal]:
        return {"theta": shrunk(*self._estimates(groups), draws["mu"], 0, draws["tau"])}

    def population(self, draws: Draws) -> dict[str, Marginal]:
        return {"theta": Normal(draws["mu"] + np.zeros((len(self.labels), 1)), draws["tau"])}

    def shrinkage(self) -> Array:
        log_weights, log_tau, _, _ = self.posterior.nodes
        return 1 / (1 + (np.exp(log_tau) / self.data.column("se")) ** 2) @ np.exp(log_weights)

    @property
    def log_normaliser(self) -> float:
        return self.posterior.log_evidence

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return dict(zip(("mu", "tau"), self.posterior.draw(n, rng), strict=True))

    def log_posterior(self, draws: Draws) -> Array:
        return self.posterior.log_posterior(draws["mu"], draws["tau"])

    def map(self) -> dict[str, Values]:
        if not self.priors["tau"].known:
            raise no_single_mode(FUNNEL)
        return self._point(*self.posterior.mode())

    def mle(self) -> dict[str, Values]:
        """With theta integrated out: the empirical Bayes estimate."""
        if not len(self.data):
            raise InputError("There are no groups, so the likelihood has no maximum. Add data.")
        bell, tau = self.posterior.bell, self.priors["tau"].prior
        if isinstance(tau, priors.Point):
            log_tau = POSITIVE.free(tau.value)
        else:
            log_tau = maximise(lambda u: bell(u).log_height, POSITIVE, self.posterior.landmarks)
        return self._point(bell(np.array([log_tau])).centre.item(), float(np.exp(log_tau)))

    def _point(self, mu: float, tau: float) -> dict[str, Values]:
        theta = shrunk(self.data.y, self.data.given["se"], mu, 0, tau).mu
        return {"mu": mu, "tau": tau, "theta": theta}

    def scores(self, rows: Observations) -> pointwise.Scores:
        (log_weights, log_tau, mean, sd), y, se = (
            self.posterior.nodes,
            rows.column("y"),
            rows.column("se"),
        )
        # Left out, a group is a new one from the population, which keeps its digits at any tau.
        as_new = pointwise.normal(y, np.hypot(se, np.exp(log_tau)), Normal(mean, sd))
        scores = pointwise.normal(y, se, self._at_nodes(y, se))
        return scores._replace(left_out=as_new.left_out).averaged(log_weights)

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        log_weights, log_tau, mean, sd = self.posterior.nodes
        effect, estimate = _new_group(rows.column("se"), mean, np.hypot(sd, np.exp(log_tau)))
        return average(log_weights, effect), average(log_weights, estimate)

    def forecast_given(self, draws: Draws, rows: Observations) -> tuple[Marginal | None, Marginal]:
        return _new_group(rows.column("se"), draws["mu"], draws["tau"])


def _new_group(se: Array, mean: Array, sd: Array) -> tuple[Normal, Normal]:
    """A new group's effect, and the estimate of it."""
    return Normal(mean + np.zeros_like(se), sd), Normal(mean, np.hypot(sd, se))


@dataclass(frozen=True, eq=False, repr=False)
class Unpooled(Schools):
    @cached_property
    def posteriors(self) -> list[Location]:
        """Each group is a normal mean with one observation."""

        def alone(y: float, se: float) -> Location:
            bell = Bell(-np.log(se) - LOG_2PI / 2, y, -2 * np.log(se))
            return Location(
                self.priors["theta"].prior, priors.Point(se), lambda u: bell, [Landmark(0, 1)]
            )

        return list(map(alone, self.data.y, self.data.given["se"]))

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(REAL, self.labels)}

    def model(self) -> partial[Any]:
        return partial(unpooled_model, **self._data(), prior=self.priors["theta"].prior.pymc())

    def form(self) -> Form:
        size = len(self.labels)
        model = partial(self.model(), labels=tuple(range(size)))
        return Form(model, [Axis("theta", REAL, size)], Coordinates.around(self.marginal("theta")))

    def conditionals(self, blocked: bool) -> list[Conditional]:
        if not isinstance(self.priors["theta"].prior, GIBBS_MEANS):
            return super().conditionals(blocked)
        theta = self.marginal("theta")
        return [lambda state, rng: {"theta": theta.rvs(seed=rng)}]

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        prior, y, se = (
            self.priors["theta"].prior,
            self.data.y[groups],
            self.data.given["se"][groups],
        )
        if isinstance(prior, priors.Normal):
            return shrunk(y, se, prior.mu, 0, prior.sigma)
        if not prior.proper:
            return Normal(y, se)
        places = np.arange(len(self.labels))[groups]
        return (
            Stack([self.posteriors[j].mu for j in places])
            if places.ndim
            else self.posteriors[places].mu
        )

    def shrinkage(self) -> Array:
        return np.zeros(len(self.labels))

    @property
    def log_normaliser(self) -> float:
        return sum(posterior.log_evidence for posterior in self.posteriors)

    def without(self, row: int) -> Self:
        if not self.priors["theta"].prior.proper:
            raise ImproperPosterior(
                f"With no pooling and {self.priors['theta']}, nothing predicts a group that is "
                "left out. Pool the groups, or pass a proper prior such as mu=cb.Normal(0, 10)."
            )
        return super().without(row)

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return {"theta": self.marginal("theta").rvs((n, len(self.labels)), rng).T}

    def log_posterior(self, draws: Draws) -> Array:
        return self.marginal("theta").logpdf(draws["theta"].T).sum(axis=-1)

    def map(self) -> dict[str, Values]:
        return {"theta": np.array([posterior.mode()[0] for posterior in self.posteriors])}

    def mle(self) -> dict[str, Values]:
        return {"theta": self.data.y}

    def scores(self, rows: Observations) -> pointwise.Scores:
        def alone(y: float, se: float, group: int) -> pointwise.Scores:
            posterior = self.posteriors[group]
            log_weights, _, mean, sd = posterior.nodes
            scores = pointwise.normal(np.array([[y]]), se, Normal(mean, sd)).averaged(log_weights)
            proper = self.priors["theta"].prior.proper
            return scores._replace(
                left_out=np.array([posterior.log_evidence if proper else np.nan])
            )

        return pointwise.Scores(
            *np.hstack(list(map(alone, rows.y, rows.given["se"], rows.given["group"])))
        )
