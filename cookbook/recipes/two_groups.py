"""The difference between the means of two groups, each with a spread of its own.

    y ~ Normal(mu[group], sigma[group])        difference = mu[b] - mu[a]

The groups share nothing, so each is a normal mean, and the difference is the convolution of their
posteriors. Under the default priors those are Student's t, and it is the Behrens-Fisher
distribution. With `family="student_t"` the values have heavy tails, so outliers count for little.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from cookbook.analysis import Analysis
from cookbook.basics import Array, Draws, InputError
from cookbook.exact import LOG_2PI, POSITIVE, REAL, Marginal, Normal, StudentT
from cookbook.inputs import Label, Missing, Origin, one_of, positive_number, read_rows
from cookbook.model import Declare, Form, Parameter, Recipe, priors, statistics
from cookbook.model.choices import Role, choose, choose_noise
from cookbook.model.observations import Observations, unobserved
from cookbook.recipes.normal_mean import reduced_model
from cookbook.solutions.two_means import TwoMeans, with_difference

_UNNAMED = ("a", "b")
_NU = 4


def two_groups_model(
    measurements: Any, group_idx: Any, labels: Any, nu: Any, mu_prior: Declare, sigma_prior: Declare
) -> Any:
    import pymc as pm

    with pm.Model(coords={"group": labels, "observation": range(len(measurements))}) as model:
        measurements = pm.Data("measurements", measurements, dims="observation")
        group_idx = pm.Data("group_idx", group_idx, dims="observation")
        mu = mu_prior("mu", dims="group")
        sigma = sigma_prior("sigma", dims="group")
        pm.Deterministic("difference", mu[1] - mu[0])
        centre = mu[group_idx]
        scale = sigma[group_idx]
        if nu is None:
            pm.Normal("y", mu=centre, sigma=scale, observed=measurements, dims="observation")
        else:
            pm.StudentT("y", nu, mu=centre, sigma=scale, observed=measurements, dims="observation")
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
    data, origin = read_two(a, b, missing=missing)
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


def read_two(
    a: object = (), b: object = (), *, missing: Missing = "raise"
) -> tuple[Observations, Origin]:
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

    function, read = two_groups, read_two
    unit = "one measurement"
    meanings = {"mu": "mean"}
    rivals = True

    @property
    def description(self) -> str:
        a, b = (f"{len(self.solution.groups[j].data):,} in {self.labels[j]}" for j in (0, 1))
        family = "normal" if self.nu is None else f"Student-t (nu = {self.nu:g})"
        return f"a {family} model of two groups of measurements, {a} and {b}"

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        sigma = {} if self.priors["sigma"].known else {"sigma": Parameter(POSITIVE, self.labels)}
        return {"mu": Parameter(REAL, self.labels), **sigma, "difference": Parameter()}

    def data_arguments(self) -> dict[str, Any]:
        a, b = (group.data.y for group in self.solution.groups)
        family = {} if self.nu is None else {"family": "student_t", "nu": self.nu}
        return {"a": a, "b": b, "labels": list(self.labels), **family}

    def model(self) -> partial[Any]:
        data: dict[str, Any] = {"measurements": self.data.y, "group_idx": self.data.given["group"]}
        data |= {"labels": list(self.labels), "nu": self.nu}
        return partial(two_groups_model, **data, **self.declared)

    @cached_property
    def solution(self) -> TwoMeans:
        return TwoMeans(self.data, self.priors, self.labels, self.nu)

    def reduction(self) -> Form:
        groups: list[Any] = self.solution.groups
        if self.nu is None:
            n, mean, spread = np.transpose([group.sufficient for group in groups])
            model = partial(reduced_model, n=n, mean=mean, spread=spread, **self.declared)
            form = self.reduced(model, -len(self.data) * LOG_2PI / 2)
        else:
            origin = np.array([group.posterior.origin for group in groups])
            model = partial(reduced_robust_model, origin=origin, nu=self.nu, **self.declared)
            a, b = (group.posterior.condensed for group in groups)
            offset, count = np.hstack([a, b])
            in_b = np.repeat([0.0, 1.0], [len(a[0]), len(b[0])])
            height = len(self.data) * StudentT(self.nu, 0, 1).logpdf(0)
            form = self.reduced(model, height, offset=offset, count=count, in_b=in_b)
        return replace(form, constrain=lambda u: with_difference(form.natural(u)))

    def complete(self, draws: Draws) -> Draws:
        draws = super().complete(draws)
        return with_difference(draws) if "mu" in draws else draws

    def prior_draws(self, n: int, rng: np.random.Generator) -> Draws:
        return with_difference(super().prior_draws(n, rng))

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        group = rows.given["group"]
        mu, sigma = draws["mu"][group], np.broadcast_to(draws["sigma"], draws["mu"].shape)[group]
        return Normal(mu, sigma) if self.nu is None else StudentT(self.nu, mu, sigma)

    def statistics(self) -> dict[str, statistics.Statistic]:
        found = statistics.OF_MEASUREMENTS | {"largest residual": statistics.largest_residual}
        for place, label in enumerate(self.labels):  # opposite skews would cancel
            if (own := self.data.given["group"] == place).sum() > 2:
                found[f"skewness in {label}"] = statistics.within(own, statistics.skewness)
        return found

    def raw_estimates(self) -> tuple[Array, None]:
        means = [g.sufficient[1] if len(g.data) else np.nan for g in self.solution.groups]
        return np.array(means), None

    def new_rows(self, group: object = None) -> Observations:
        """A new measurement in the `group` with this label, or by default one in each."""
        names = [str(label) for label in self.labels]
        wanted: Any = names if group is None else np.atleast_1d(np.asarray(group, object))
        places = [names.index(one_of(str(label), names, "group")) for label in wanted]
        return unobserved({"group": np.array(places, int)}, tuple(self.labels[i] for i in places))
