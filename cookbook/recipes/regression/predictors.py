"""What every regression shares: its priors, its likelihood and its new rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from cookbook.basics import Array, Draws, Values
from cookbook.exact import REAL, Marginal
from cookbook.exact.links import LINKS
from cookbook.exact.outcomes import Censored
from cookbook.inputs import Missing, one_of
from cookbook.inputs.formula.groups import group_levels
from cookbook.model import Axis, Choice, Parameter, Profile, Recipe, Solution, priors
from cookbook.model.defaults import Correlated
from cookbook.model.observations import Observations
from cookbook.model.statistics import Statistic
from cookbook.recipes.regression import calls, extras, profiles
from cookbook.recipes.regression.applied import Applied
from cookbook.recipes.regression.averages import Averages
from cookbook.recipes.regression.chosen import as_arguments
from cookbook.recipes.regression.criticism import usual_statistics
from cookbook.recipes.regression.description import describe
from cookbook.recipes.regression.responses import distinct
from cookbook.recipes.regression.slopes import covariance_root, loadings
from cookbook.solutions.coefficients import Coefficients, Penalty
from cookbook.solutions.general import Cutpoints, General, Zeros
from cookbook.solutions.kernels import Maker


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Recipe):
    table: Applied

    unit = "one row of the data"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.table.design.columns

    @property
    def description(self) -> str:
        return describe(self.table, self.data)

    @cached_property
    def solution(self) -> Solution | None:
        normal = self.penalty.gaussian and not any(self.priors[k].bounded for k in self.columns)
        return self.sketch if isinstance(self.sketch, Solution) and normal else None

    @property
    def sketch(self) -> Coefficients | None:
        raise NotImplementedError

    @cached_property
    def correlated(self) -> tuple[list[str], Array]:
        """The slopes that share a prior, and a root of its covariance."""
        chosen = {column: self.priors[column].prior for column in self.columns}
        names = [name for name, prior in chosen.items() if isinstance(prior, Correlated)]
        return names, covariance_root(partial(loadings, self.table.design), list(chosen.values()))

    @cached_property
    def penalty(self) -> Penalty:
        return Penalty.of([self.priors[k].prior for k in self.columns], self.correlated[1])

    def prior_draws(self, n: int, rng: np.random.Generator) -> Draws:
        draws, (names, root) = super().prior_draws(n, rng), self.correlated
        draws |= dict(zip(names, root @ rng.standard_normal((len(names), n)), strict=True))
        if self.extra:
            at_mean = self.mean_row @ self.beta(draws)
            draws |= extras.prior_draws(self.extra, self.table.link, at_mean, rng)
        return draws

    @cached_property
    def extra(self) -> Zeros | Cutpoints | None:
        return extras.block(self.table, self.priors)

    @property
    def mean_row(self) -> Array:
        return self.data.given["X"].mean(axis=0)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """An ordinal model has no intercept."""
        held = "Intercept" if self.levels else None
        return {name: parameter for name, parameter in super().parameters.items() if name != held}

    @cached_property
    def levels(self) -> Sequence[Any]:
        return self.table.levels

    @property
    def outcome(self) -> str:
        return self.table.design.response

    @property
    def durations(self) -> bool:
        """Without `event=`, a lognormal outcome is as likely to be an amount."""
        family = self.table.record
        return family.durations and ("event" in self.table.options or not family.linear)

    def variables(self, draws: Draws) -> dict[str, Array]:
        found = super().variables(draws)
        if self.extra:
            at_mean = self.mean_row @ self.beta(draws)
            found |= extras.variables(self.extra, self.priors, self.table.link, draws, at_mean)
        return found

    @cached_property
    def kind(self) -> Maker | None:
        """What makes its likelihood's kernel. None for the normal family."""
        family = self.table.record
        weighted = "weights" in self.table.options and family.outcomes != "outliers"
        if family.kernel and self.table.link == family.links[0] and not weighted:
            return family.kernel.of
        return self._general if family.log_rows else None

    def _general(self, rows: Observations) -> General:
        family = self.table.record
        assert family.log_rows
        return General(
            rows.y,
            rows.given["size"],
            rows,
            family.log_rows,
            self.table.link,
            family.outcomes,
            family.zeros == "hurdle",
            list(family.scales),
            self.extra,
            lambda rows, eta, draws: self.distribution(eta, draws, rows).logpdf(rows.column("y")),
        )

    @cached_property
    def stated(self) -> tuple[Observations, Mapping[str, Choice], tuple[str, ...], Penalty]:
        """What a sketch is made from. A general kernel takes each distinct row just once."""
        rows = distinct(self.data) if self.kind == self._general else self.data
        return rows, self.priors, self.columns, self.penalty

    def prior_given(self, name: str, others: Mapping[str, Values]) -> priors.Prior:
        if name not in self.correlated[0]:
            return super().prior_given(name, others)
        own = (joint := self.penalty.joint)[:, self.columns.index(name)]
        pull = own @ (joint @ self.beta({"Intercept": 0.0, **others}))
        return priors.Normal(others[name] - pull / (own @ own), 1 / np.linalg.norm(own))

    def offsets(self, draws: Draws) -> Array | None:
        names, root = self.correlated
        return np.linalg.solve(root, [draws[name] for name in names]) if names else None

    def beta(self, draws: Mapping[str, Values]) -> Array:
        """The coefficients as one array, a row each."""
        return np.array([draws[column] for column in self.columns])

    def predictor(self, draws: Draws, rows: Observations) -> Array:
        return rows.given["X"] @ self.beta(draws)

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        return self.distribution(self.predictor(draws, rows), draws, rows)

    def distribution(self, eta: Array, draws: Draws, rows: Observations) -> Marginal:
        family, link = self.table.record, self.table.link
        mu = eta
        if not (family.linear or link == "identity"):
            mu = np.exp(eta.clip(-300, 300)) if link == "log" else LINKS[link].cdf(eta)
        at: dict[str, Any] = {name: draws[name] for name in family.scales}
        at |= extras.at_rows(self.extra, self.levels, link, draws, rows) if self.extra else {}
        size = rows.column("size") if "size" in rows.given else np.ones(1)
        found = family.distribution(mu, size, at)
        return Censored(found, rows.column("limit")) if "limit" in rows.given else found

    def further_predictions(self, draws: Draws, rows: Observations) -> dict[str, Array]:
        found: Any = self.likelihood(draws, rows)
        if self.levels:
            return {f"p[{level}]": p for level, p in zip(self.levels, found.chances, strict=True)}
        return {"median": found.ppf(0.5)}

    @property
    def declared(self) -> dict[str, Any]:
        return {"scales": {k: self.priors[k].prior.pymc() for k in self.table.record.scales}}

    def group_arguments(self, rows: Observations) -> tuple[dict[str, Any], dict[str, Any]]:
        """The plain model's `groups`, and their `data`."""
        return {}, {}

    def model(self) -> partial[Any]:
        return calls.plain_call(self)

    def statistics(self) -> dict[str, Statistic]:
        return usual_statistics(self)

    def group_profiles(
        self, predictor: str | None, by: str | None
    ) -> tuple[str, Sequence[Any], Callable[[int], Profile]]:
        return profiles.by_group(self, predictor, by)

    def axes(self) -> list[Axis]:
        width = len(self.columns)
        return [Axis("beta", REAL, width, self.columns), *super().axes()[width:]]

    def few_levels(self, most: int) -> list[str]:
        design = self.table.design
        return [name for name in design.predictors if 1 < design.frame[name].nunique() <= most]

    def batches(self, by: object) -> tuple[Sequence[Any], Array]:
        design = self.table.design
        groups = {group.name: group for group in design.groups}
        name = one_of(by, dict.fromkeys([*groups, *design.pinned.groups, *design.predictors]), "by")
        if name in groups:
            return groups[name].levels, self.data.given["levels"][:, groups[name].place]
        found = group_levels(design.frame[name], sort=True)
        return found.labels, found.codes

    def original_outcomes(self) -> tuple[Array, Values]:
        return self.table.design.raw_y, self.table.design.log_jacobian

    def new_rows(self, new_data: object = None, *, group_effects: object = True) -> Observations:
        """By default, the rows that were fitted. `group_effects` may name some factors."""
        new_data = self.table.frame if new_data is None else new_data
        return self.table.new_rows(new_data, group_effects)

    def profile(self, predictor: str | None = None) -> Profile | None:
        return profiles.profile(self, predictor)

    def profiles_by(self, predictor: str | None, by: object) -> dict[Any, Profile]:
        return profiles.by_level(self, predictor, by)

    @property
    def predictors(self) -> list[str]:
        return list(self.table.design.predictors)

    def response(self, group_effects: object = True, per: object = None) -> Averages:
        return Averages.of(self, group_effects, per)

    def tested(self, name: str) -> Sequence[str]:
        """A term's name stands for all its columns."""
        terms = self.table.design.terms
        one_of(name, dict.fromkeys([*terms, *self.priors]), "The name to test")
        return terms.get(name, [name])

    def data_arguments(self) -> dict[str, Any]:
        return self.table.arguments

    def prior_arguments(self) -> dict[str, Any]:
        return super().prior_arguments() | as_arguments(self.priors, self.table.slopes)

    def joined(self, data: object, *, missing: Missing = "raise") -> tuple[dict[str, Any], int]:
        table = self.table.followed_by(data, missing)
        return table.arguments, table.design.dropped
