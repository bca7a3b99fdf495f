"""The difference between the means of two groups, each with a spread of its own.

    y ~ Normal(mu[group], sigma[group])        difference = mu[b] - mu[a]

The groups share nothing, so each is a normal mean, and the difference is the convolution of their
posteriors. Under the default priors those are Student's t, and it is the Behrens-Fisher
distribution. With `family="student_t"` the values have heavy tails, so outliers count for little.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from cookbook import priors, statistics
from cookbook.analysis import Analysis
from cookbook.arrays import Array, Draws, Values
from cookbook.choices import Role, choose, choose_noise, declared_priors
from cookbook.declarations import Declare
from cookbook.errors import ImproperPosterior, InputError
from cookbook.exact.difference import difference
from cookbook.exact.families import LOG_2PI, Normal, StudentT
from cookbook.exact.marginal import Marginal
from cookbook.exact.mixture import Stack
from cookbook.exact.pointwise import Scores
from cookbook.exact.support import POSITIVE, REAL
from cookbook.form import Axis, Coordinates, Form
from cookbook.inputs import Label, Missing, read_rows
from cookbook.observations import Observations, unobserved
from cookbook.options import one_of, positive_number
from cookbook.origin import Origin
from cookbook.recipe import Conditional, Groups, Parameter, Recipe
from cookbook.recipes.normal_mean import NormalMean
from cookbook.recipes.student_mean import StudentMean

_UNNAMED = ("a", "b")
_NU = 4


def two_groups_model(
    y: Any, group: Any, labels: Any, mu_prior: Declare, sigma_prior: Declare
) -> Any:
    """Each group scatters around its own `mu`, with its own `sigma`."""
    import pymc as pm

    with pm.Model(coords={"group": labels, "observation": range(len(y))}) as model:
        mu = mu_prior("mu", dims="group")
        sigma = sigma_prior("sigma", dims="group")
        pm.Deterministic("difference", mu[1] - mu[0])
        pm.Normal("y", mu=mu[group], sigma=sigma[group], observed=y, dims="observation")
    return model


def robust_model(
    y: Any, group: Any, labels: Any, nu: float, mu_prior: Declare, sigma_prior: Declare
) -> Any:
    """Each group scatters around its own `mu`, with tails that allow for outliers."""
    import pymc as pm

    with pm.Model(coords={"group": labels, "observation": range(len(y))}) as model:
        mu = mu_prior("mu", dims="group")
        sigma = sigma_prior("sigma", dims="group")
        pm.Deterministic("difference", mu[1] - mu[0])
        pm.StudentT("y", nu=nu, mu=mu[group], sigma=sigma[group], observed=y, dims="observation")
    return model


def reduced_model(n: Any, mean: Any, spread: Any, mu_prior: Declare, sigma_prior: Declare) -> Any:
    """The normal model from three numbers a group."""
    import pymc as pm

    with pm.Model(coords={"group": _UNNAMED}) as model:
        mu, sigma = mu_prior("mu", dims="group"), sigma_prior("sigma", dims="group")
        squares = (spread / sigma) ** 2 + n * ((mu - mean) / sigma) ** 2
        pm.Potential("y", -n * pm.math.log(sigma) - squares / 2)
    return model


def reduced_robust_model(
    offset: Any, count: Any, in_b: Any, origin: Any, nu: Any, **declare: Declare
) -> Any:
    """The Student-t model, with `count` values at each `offset` from their group's `origin`."""
    import pymc as pm

    with pm.Model(coords={"group": _UNNAMED}) as model:
        mu = declare["mu_prior"]("mu", dims="group") - origin
        sigma = declare["sigma_prior"]("sigma", dims="group")
        centre, scale = (pm.math.switch(in_b, pair[1], pair[0]) for pair in (mu, sigma))
        misfit = (nu + 1) / 2 * pm.math.log(1 + ((offset - centre) / scale) ** 2 / nu)
        pm.Potential("y", -count * (pm.math.log(scale) + misfit))
    return model


def two_groups(
    a: object,
    b: object,
    labels: object = _UNNAMED,
    prior: priors.Prior | None = None,
    sigma: float | priors.Prior | None = None,
    family: Literal["normal", "student_t"] = "normal",
    *,
    nu: float = _NU,
    missing: Missing = "raise",
) -> Analysis:
    """Compare two independent sets of measurements. The `difference` of their means is b minus a.

    `prior` is for each `mu`, and by default `Flat()`. `sigma` is a number if it is known, or else
    the prior for each group's own, by default `Jeffreys()`. Two Series with different names are
    labelled by them. `family="student_t"` allows for outliers, the more so the smaller `nu` is;
    `sigma` is then the scale of the t, and not the standard deviation.

    >>> posterior = two_groups([4.2, 5.6, 5.2, 6.1, 4.5], [6.3, 5.1, 5.5, 5.5, 6.2]).exact()
    >>> round(posterior["difference"].mean(), 2)
    0.6
    """
    data, origin = _read(a, b, missing)
    chosen = {
        "mu": choose(prior, priors.Flat(), "prior", Role.LOCATION),
        "sigma": choose_noise(sigma, priors.Jeffreys()),
    }
    if chosen["mu"].known:
        raise InputError(
            f"prior is {prior!r}, which fixes both means and leaves no difference to estimate. "
            "Pass a prior with some width, such as cb.Normal(0, 10)."
        )
    robust = one_of(family, ("normal", "student_t"), "family") == "student_t"
    if (nu := positive_number(nu, "nu")) != _NU and not robust:
        raise InputError(f'nu is {nu:g}, but a normal model has none. Add family="student_t".')
    recipe = TwoGroups(data, chosen, _labels(labels, a, b), nu if robust else None)
    return Analysis(recipe, origin.dropped, origin)


def _read(a: object, b: object, missing: Missing) -> tuple[Observations, Origin]:
    first, second = read_rows({"a": a}, missing=missing), read_rows({"b": b}, missing=missing)
    group = np.repeat([0, 1], [len(first), len(second)])
    data = Observations(np.append(first["a"], second["b"]), {"group": group})
    later = len(first) + first.dropped + Origin.of(second).gaps
    return data, Origin(np.append(Origin.of(first).gaps, later))


def _labels(labels: object, a: object, b: object) -> tuple[Label, ...]:
    names = [getattr(values, "name", None) for values in (a, b)]
    texts = {str(name).strip() for name in names if isinstance(name, str | int | float | np.number)}
    if labels is _UNNAMED or labels is None:
        labels = names if len(texts - {"", "nan"}) == 2 else _UNNAMED
    return read_rows({"the pair of groups": [0, 1]}, labels=labels, grouped=True).labels


@dataclass(frozen=True, eq=False, repr=False)
class TwoGroups(Recipe):
    labels: tuple[Label, ...]
    nu: float | None = None
    """None for the normal family."""
    name = "two_groups"
    unit = "one measurement"

    def __post_init__(self) -> None:
        _ = self.groups  # each refuses a posterior that is improper

    @cached_property
    def groups(self) -> list[NormalMean]:
        build = NormalMean if self.nu is None else partial(StudentMean, nu=self.nu)
        groups: list[NormalMean] = []
        for place, label in enumerate(self.labels):
            try:
                own = Observations(self.data.y[self.data.given["group"] == place])
                groups.append(build(own, self.priors))
            except ImproperPosterior as error:
                raise ImproperPosterior(f"Group {label!r}: {error}") from None
        return groups

    @property
    def description(self) -> str:
        a, b = (f"{len(g.data):,} in {k}" for g, k in zip(self.groups, self.labels, strict=True))
        family = "normal" if self.nu is None else f"Student-t (nu = {self.nu:g})"
        return f"a {family} model of two groups of measurements, {a} and {b}"

    @property
    def parameters(self) -> dict[str, Parameter]:
        sigma = {} if self.priors["sigma"].known else {"sigma": Parameter(POSITIVE, self.labels)}
        return {"mu": Parameter(REAL, self.labels), **sigma, "difference": Parameter()}

    def complete(self, draws: Draws) -> Draws:
        draws = super().complete(draws)
        return _with_difference(draws) if "mu" in draws else draws

    def prior_draws(self, n: int, rng: np.random.Generator) -> Draws:
        return _with_difference(super().prior_draws(n, rng))

    def _together(self, each: Iterable[dict[str, Values]]) -> dict[str, Values]:
        """The two groups' values as this recipe's parameters."""
        a, b = each
        both = {name: np.array([a[name], b[name]]) for name in a if name in self.parameters}
        return _with_difference(both) if "mu" in both else both

    def _apart(self, values: dict[str, Values]) -> list[dict[str, Values]]:
        sigma = np.broadcast_to(values["sigma"], np.shape(values["mu"]))
        return [{"mu": values["mu"][place], "sigma": sigma[place]} for place in (0, 1)]

    def model(self) -> partial[Any]:
        data: dict[str, Any] = {"y": self.data.y, **self.data.given, "labels": list(self.labels)}
        if self.nu is None:
            return partial(two_groups_model, **data, **declared_priors(self.priors))
        return partial(robust_model, **data, nu=self.nu, **declared_priors(self.priors))

    def form(self) -> Form:
        axes = [Axis(name, p.support, 2) for name, p in self.parameters.items() if p.labels]
        posteriors: list[Any] = [group.posterior for group in self.groups]
        coordinates = _interleaved(*(posterior.coordinates() for posterior in posteriors))
        if self.nu is None:
            n, mean, spread = np.transpose([group.sufficient for group in self.groups])
            model = partial(
                reduced_model, n=n, mean=mean, spread=spread, **declared_priors(self.priors)
            )
            rows, height = {}, -LOG_2PI / 2
        else:
            origin = np.array([posterior.origin for posterior in posteriors])
            model = partial(
                reduced_robust_model, origin=origin, nu=self.nu, **declared_priors(self.priors)
            )
            a, b = (posterior.condensed for posterior in posteriors)
            offset, count = np.hstack([a, b])
            in_b = np.repeat([0.0, 1.0], [len(a[0]), len(b[0])])
            rows = {"offset": offset, "count": count, "in_b": in_b}
            height = StudentT(self.nu, 0, 1).logpdf(0)
        form = Form(model, axes, coordinates, rows, len(self.data) * height)
        return replace(form, constrain=lambda u: _with_difference(form.natural(u)))

    def conditionals(self, blocked: bool) -> list[Conditional]:
        """The groups are independent, so drawing both at once is the same as taking turns."""

        def both(steps: tuple[Conditional, ...], state: Draws, rng: np.random.Generator) -> Draws:
            pairs = zip(steps, self._apart(state), strict=True)
            return self._together(step(own, rng) for step, own in pairs)

        try:
            sweeps = [group.conditionals(blocked) for group in self.groups]
        except InputError:
            return super().conditionals(blocked)
        return [partial(both, steps) for steps in zip(*sweeps, strict=True)]

    @cached_property
    def _difference(self) -> Marginal:
        return difference(*(group.marginal("mu") for group in self.groups))

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        if name == "difference":
            return self._difference
        if (places := np.arange(2)[groups]).ndim:
            return Stack([self.groups[place].marginal(name) for place in places])
        return self.groups[places].marginal(name)

    @property
    def log_normaliser(self) -> float:
        return sum(group.log_normaliser for group in self.groups)

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return self._together(group.draw(n, rng) for group in self.groups)

    def log_posterior(self, draws: Draws) -> Array:
        a, b = self._apart(self.complete(draws))
        return self.groups[0].log_posterior(a) + self.groups[1].log_posterior(b)

    def map(self) -> dict[str, Values]:
        return self._together(group.map() for group in self.groups)

    def mle(self) -> dict[str, Values]:
        return self._together(group.mle() for group in self.groups)

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        group = rows.given["group"]
        mu, sigma = draws["mu"][group], np.broadcast_to(draws["sigma"], draws["mu"].shape)[group]
        return Normal(mu, sigma) if self.nu is None else StudentT(self.nu, mu, sigma)

    def scores(self, rows: Observations) -> Scores:
        found = np.empty((len(Scores._fields), len(rows)))
        for place, group in enumerate(self.groups):
            if len(own := np.flatnonzero(rows.given["group"] == place)):
                found[:, own] = group.scores(rows.take(own))
        return Scores(*found)

    def statistics(self) -> dict[str, statistics.Statistic]:
        found = self.groups[0].statistics() | {"largest residual": statistics.largest_residual}
        for place, label in enumerate(self.labels):  # opposite skews would cancel
            if (own := self.data.given["group"] == place).sum() > 2:
                found[f"skewness in {label}"] = statistics.within(own, statistics.skewness)
        return found

    def raw_estimates(self) -> tuple[Array, None]:
        return np.array([g.sufficient[1] if len(g.data) else np.nan for g in self.groups]), None

    def new_rows(self, group: object = None) -> Observations:
        """A new measurement in the `group` with this label, or by default one in each."""
        names = [str(label) for label in self.labels]
        wanted: Any = names if group is None else np.atleast_1d(np.asarray(group, object))
        places = [names.index(one_of(str(label), names, "group")) for label in wanted]
        return unobserved({"group": np.array(places, int)}, tuple(self.labels[i] for i in places))

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        each = [group.forecast(group.new_rows()) for group in self.groups]
        expected, new = zip(*(each[place] for place in rows.given["group"]), strict=True)
        return Stack(expected), Stack(new)

    def data_arguments(self) -> dict[str, Any]:
        a, b = (group.data.y for group in self.groups)
        family = {} if self.nu is None else {"family": "student_t", "nu": self.nu}
        return {"a": a, "b": b, "labels": list(self.labels), **family}

    def joined(
        self, a: object = (), b: object = (), *, missing: Missing = "raise"
    ) -> tuple[dict[str, Any], int]:
        (more, origin), arguments = _read(a, b, missing), self.data_arguments()
        for place, name in enumerate("ab"):
            arguments[name] = np.append(arguments[name], more.y[more.given["group"] == place])
        return arguments, origin.dropped


def _with_difference(values: dict[str, Values]) -> dict[str, Values]:
    return values | {"difference": values["mu"][1] - values["mu"][0]}


def _interleaved(a: Coordinates, b: Coordinates) -> Coordinates:
    """Two groups' coordinates in the order of the form: both means, then both scales."""
    both = a.joined(b)
    if a.funnel is None or b.funnel is None or both.skew is None:
        return both
    order = [0, 2, 1, 3]
    share, pull, floor = np.array([a.funnel[:3], b.funnel[:3]])[..., 0].T
    mixed = Coordinates(both.centre[order], np.diag(both.factor)[order], both.skew[order])
    return mixed.following([2, 3], share, pull, floor)
