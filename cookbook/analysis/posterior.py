"""The verbs that exact, sampled and variational posteriors share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cookbook.analysis import summaries
from cookbook.analysis.summaries import Columns
from cookbook.basics import InputError, paragraphs, require_room
from cookbook.basics.arrays import Draws, chunks, draw_count, take_draws
from cookbook.basics.workers import without_caches
from cookbook.exact import Marginal, single
from cookbook.inputs import positive_number, probability
from cookbook.model import Belief, Forecaster, Observations, Recipe
from cookbook.model.naming import spelt_out

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from cookbook.analysis import Analysis
    from cookbook.analysis.asking.answer import Answer
    from cookbook.analysis.decisions import Decision
    from cookbook.analysis.report import Report
    from cookbook.analysis.results import PredictiveCheck
    from cookbook.checks.elpd import Loo, Waic
    from cookbook.model.statistics import UserStatistics


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Belief):
    analysis: Analysis

    @property
    def root(self) -> Posterior:
        """The posterior of the model itself, without anything that was asked of it."""
        return self

    def summary(
        self, prob: float = 0.95, kind: str = "eti", parameters: str | Iterable[str] | None = None
    ) -> pd.DataFrame:
        """A row a parameter, unrounded. `kind` is `"eti"` (equal-tailed) or `"hdi"` (shortest).

        `parameters` names those to show. By default they are all, but for any Deterministic of
        your own model that has a value for each observation.
        """
        return summaries.summary(self, prob, kind, parameters)

    def _annotated(self, name: str, columns: Columns) -> Columns:
        """One parameter's part of the summary, with any measures of its precision."""
        return columns

    def _remarks(self, names: Sequence[str]) -> list[str]:
        return []

    @property
    def _chain_count(self) -> int:
        return 1

    def derive(self, **functions: Callable[..., Any]) -> Answer:
        """The posterior with a row more for each function, which takes joint draws by name.

        Its arguments name parameters, as in `odds=lambda p: p / (1 - p)`. Or it has one, which
        holds them all and their rows, as in `gap=lambda d: d["p[B]"] - d["p[A]"]`. Draws run along
        the last axis, and groups along the first. A function may use an earlier one's result.
        """
        from cookbook.analysis.asking.derive import derive

        return derive(self, functions)

    def means(
        self, column: str | None = None, by: str | None = None, *, at: object = None, **options: Any
    ) -> Answer:
        """The expected outcome, `mean[level]`, if every fitted row had each level of `column`.

        It is averaged over those rows; with `by`, over the rows of each level of that column. `at`
        chooses the levels, or some values of a measurement. A regression also takes
        `group_effects=False` for the typical group, and `per=` for a rate per so much exposure.
        """
        from cookbook.analysis.asking.effects import means

        return means(self, column, by, at, options)

    def effect(
        self,
        column: str | None = None,
        by: str | None = None,
        scale: str = "difference",
        *,
        at: object = None,
        baseline: object = None,
        **options: Any,
    ) -> Answer:
        """The average `effect` of a column on the expected outcome.

        A category, a 0/1 column or the values `at` are compared with the `baseline`, by default the
        first, as a `"difference"`, `"ratio"` or `"odds_ratio"` of their `means`. Any other column
        gives its average slope, or the ratio for one unit more. The rest is as for `means`.
        """
        from cookbook.analysis.asking.effects import effect

        return effect(self, column, by, scale, at, baseline, options)

    def forecaster(self, rows: Observations) -> tuple[Sequence[Any], Forecaster]:
        labels = range(len(rows)) if rows.labels is None else rows.labels
        return labels, lambda part: self._forecast(rows.take(part))

    def _forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        raise NotImplementedError

    def predict(self, *args: Any, prob: float = 0.95, **kwargs: Any) -> pd.DataFrame:
        """For each new row: the expected outcome with its interval (`mean`, `mean_lb`, `mean_ub`),
        and the sd and interval of a new observation (`sd`, `new_lb`, `new_ub`).

        The arguments are the recipe's: `trials=` for a coin, `exposure=` for a rate, `se=` for a
        new school, a DataFrame for a regression, and the names of its `pm.Data` for your own model.
        A regression's `group_effects=False` gives the typical group, whose effects are zero.
        Durations also get their `median`, and ordered levels each their chance, `p[level]`.
        """
        rows = self.recipe.new_rows(*args, **kwargs)
        return summaries.predictions(self.root, rows, probability(prob, "prob"))

    def predictive(self, *args: Any, **kwargs: Any) -> Marginal:
        """The whole distribution of one new observation. The arguments are those of `predict`."""
        labels, forecast = self.forecaster(self.recipe.new_rows(*args, **kwargs))
        if len(labels) != 1:
            raise InputError(f"predictive() takes one new row, not {len(labels):,}. Use predict().")
        return single(forecast(slice(None))[1])

    def shrinkage(self) -> pd.Series:
        """How far each group is pulled toward the population, from 0 (not at all) to 1."""
        import pandas as pd

        recipe = self.recipe
        if (values := recipe.shrinkage(self.sampled)) is None:
            raise InputError(f"cb.{recipe.name} has no groups to pool here, so nothing is shrunk.")
        groups = {k: p.labels for k, p in recipe.parameters.items() if p.labels is not None}
        labels = spelt_out(recipe.parameters, groups) if len(groups) > 1 else list(*groups.values())
        return pd.Series(values, index=labels, name="shrinkage")

    def decide(
        self,
        parameter: str | None = None,
        *,
        best: str = "highest",
        baseline: object = None,
        rope: float | tuple[float, float] | None = None,
        prob: float = 0.95,
        seed: int = 0,
    ) -> Decision:
        """Which group is best, by how much, and what choosing wrongly would cost.

        `parameter` is by default the first that has groups, and `best` is `"highest"` or
        `"lowest"`. Each group is compared with the `baseline`, by default the first. `rope` is the
        region of practical equivalence for those differences: a pair, or a number for that much
        either side of zero. Up to 50 independent groups of an exact posterior are compared by
        quadrature, and any others by joint draws, which `seed` fixes.
        """
        from cookbook.analysis.decisions import decide

        return decide(self, parameter, best, baseline, rope, prob, seed)

    def trials_needed(self, width: float, prob: float = 0.95, assurance: float = 0.8) -> int:
        """The fewest further trials after which, with probability `assurance`, the equal-tailed
        `prob` interval will be no wider than `width` from end to end.

        For a coin that is the interval for `p`. For an A/B test it is the interval for the
        difference, and the trials are for each arm. With no data yet, this plans from the prior.
        """
        from cookbook.exact.planning import trials_needed

        if not (arms := self.recipe.solution and self.recipe.solution.arms()):
            raise InputError(
                "trials_needed() plans for cb.coin, and for cb.proportions with two groups and no "
                f"pooling, but this is {self.recipe.description}."
            )
        width, prob = positive_number(width, "width"), probability(prob, "prob")
        return trials_needed(arms, width, prob, probability(assurance, "assurance"))

    def plot(self, kind: str | None = None, **options: Any) -> Figure:
        """A figure. With no `kind`, the one that suits the model."""
        from cookbook.display.plots import plot_posterior

        return plot_posterior(self, kind, **options)

    def loo(self, progress: bool = True, *, by: str | None = None) -> Loo:
        """Leave-one-out cross-validation: exact on an exact posterior, else PSIS with repairs.

        With `by`, a column of a regression, whole groups are left out and predicted as new ones.
        """
        from cookbook.checks.elpd import loo, loo_by

        return loo(self.root, progress) if by is None else loo_by(self.root, by, progress)

    def waic(self, progress: bool = True) -> Waic:
        """The widely applicable information criterion, on the scale of the elpd."""
        from cookbook.checks.elpd import waic

        return waic(self.root, progress)

    def ppc(
        self,
        statistic: UserStatistics = None,
        draws: int | None = None,
        seed: int | None = None,
        progress: bool = True,
        *,
        by: str | None = None,
    ) -> PredictiveCheck:
        """Simulate data from the posterior, and set the real data beside them.

        `statistic` is a function of one data set, such as `np.min`, or a dict of them, in place of
        the recipe's own. `draws` data sets are simulated: 1,000, fewer past 100,000 rows, and up
        to 30,000 if the verdict is a close call. With `by`, a column of a regression, each of its
        groups is judged apart, by default on its mean and sd.
        """
        from cookbook.analysis.results import PredictiveCheck
        from cookbook.checks.predictive import posterior_check

        found = posterior_check(self.root, statistic, draws, seed, progress, by=by)
        return PredictiveCheck.of(found)

    def report(
        self,
        rivals: Mapping[str, Posterior] | None = None,
        prob: float = 0.95,
        kind: str = "eti",
        title: str | None = None,
        progress: bool = True,
        *,
        data: bool = False,
        best: str | None = None,
    ) -> Report:
        """Everything that a Bayesian reporting checklist asks for, on one page.

        It shows in a notebook, and `.save("name.html")` or `.save("name.md")` writes one file.
        `rivals` are other posteriors of the same data, by name, to compare with this one. `prob`
        and `kind` set the intervals, as in `summary`. An unreliable fit gets no conclusions.
        The rows of the data are left out of the script, figures and notes, unless `data=True`.
        `best`, `"highest"` or `"lowest"`, says which of several groups would be the one to choose.
        """
        from cookbook.analysis.report import report

        return report(self, rivals, prob, kind, title, progress, data, best)

    __getstate__ = without_caches

    def __repr__(self) -> str:
        return f"{self.title}: {self.recipe.description}\n{summaries.glance(self)!r}"

    def _repr_html_(self) -> str:
        heading = paragraphs([f"{self.title}: {self.recipe.description}"])
        return heading + summaries.glance(self)._repr_html_()


def with_latent(recipe: Recipe, draws: Draws, rng: np.random.Generator) -> Draws:
    """`draws`, completed with the fixed parameters, and with those that were integrated out."""
    draws = recipe.complete(draws)
    n = draw_count(draws)
    for name, (_, labels) in recipe.parameters.items():
        if name not in draws and labels is None:
            some = (take_draws(draws, part) for part in chunks(n, len(recipe.data)))
            draws = draws | {name: np.hstack([recipe.latent(d)[name].rvs(seed=rng) for d in some])}
    missing = {k: len(p.labels or ()) for k, p in recipe.parameters.items() if k not in draws}
    require_room(n, sum(missing.values()))
    if together := recipe.drawn(draws, rng):
        return draws | together
    latent = {name: np.empty((size, n)) for name, size in missing.items()}

    def fill(part: slice, rng: np.random.Generator) -> None:
        conditionals = recipe.latent(draws, part)
        for name, values in latent.items():
            values[part] = conditionals[name].rvs(values[part].shape, rng)

    parts = list(chunks(max(missing.values(), default=0), n))
    if len(parts) > 1:  # NumPy draws outside the interpreter's lock
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(fill, parts, rng.spawn(len(parts))))
    elif parts:
        fill(parts[0], rng)
    return draws | latent
