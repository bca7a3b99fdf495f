"""What every regression shares: its table, the priors on its coefficients, and its new rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cookbook import declarations, priors, statistics
from cookbook.arrays import Array, Draws, Values
from cookbook.choices import Choice, Role, choose, declared_priors
from cookbook.defaults import SAVED, Correlated
from cookbook.errors import ImproperPosterior, InputError
from cookbook.exact.gaussian import null_space
from cookbook.exact.penalty import Penalty
from cookbook.exact.support import POSITIVE, REAL
from cookbook.form import Axis, times
from cookbook.formula import Design, Pinned, read_design
from cookbook.formula.table import as_frame
from cookbook.inputs import Missing, Rows, read_rows
from cookbook.layout import variable_name
from cookbook.observations import Observations, unobserved
from cookbook.options import one_of
from cookbook.phrases import counted, listed
from cookbook.recipe import Parameter, Profile, Recipe
from cookbook.recipes.profiles import profile
from cookbook.recipes.slopes import covariance_root

COEFFICIENT_PRIORS = (priors.Flat, priors.Jeffreys, priors.Normal, priors.Laplace, priors.StudentT)
_MOST_GROUPINGS, _MOST_SLOPES = 3, 10  # that are tested; each further test weakens the others


class Table(NamedTuple):
    """A formula applied to the data, with the arguments that would apply it again."""

    design: Design
    family: str
    options: dict[str, Any]
    intercept: Any = None
    slopes: Any = None

    @property
    def size_column(self) -> str | None:
        """The column of exposures or of trials."""
        return self.options.get("exposure", self.options.get("trials"))

    def observations(self, **given: Array) -> Observations:
        return Observations(self.design.y, {"X": self.design.X, **given}, self.design.frame.index)

    def coefficient_priors(
        self,
        default: Callable[[int], priors.Prior] = lambda column: priors.Flat(),
        kinds: tuple[type[priors.Prior], ...] = COEFFICIENT_PRIORS,
    ) -> dict[str, Choice]:
        """`default` gives the prior for the slope at a position, if the user gave none."""
        columns = self.design.columns
        if self.intercept is not None and "Intercept" not in columns:
            raise InputError("intercept= was given, but the formula has no intercept. Remove one.")
        slopes = [column for column in columns if column != "Intercept"]
        given = dict.fromkeys(slopes, self.slopes)
        if isinstance(self.slopes, Mapping):
            names = {k: v for k, v in self.design.terms.items() if k != "Intercept"}
            names |= {column: (column,) for column in slopes}
            given = dict.fromkeys(slopes)
            unspaced = {name.replace(" ", ""): name for name in names if "(" in name}
            chosen = {unspaced.get(str(k).replace(" ", ""), k): v for k, v in self.slopes.items()}
            # A prior for one column outranks one for its whole term.
            for key in sorted(chosen, key=lambda key: key in slopes):
                given |= dict.fromkeys(names[one_of(key, names, "a key of slopes")], chosen[key])
        return {
            column: choose(given[column], default(place), "slopes", Role.LOCATION, kinds)
            if column in given
            else choose(self.intercept, priors.Flat(), "intercept", Role.LOCATION, kinds)
            for place, column in enumerate(columns)
        }

    def with_scales(self, coefficients: dict[str, Choice], **scales: Choice) -> dict[str, Choice]:
        for name in scales.keys() & coefficients.keys():
            raise InputError(f'The column "{name}" has the name of a parameter. Rename the column.')
        return coefficients | scales


def read_table(
    formula: str | Pinned, data: object, family: str, options: dict[str, Any], missing: Missing
) -> Table:
    options = {name: value for name, value in options.items() if value is not None}
    sizes = {name: options[name] for name in ("exposure", "trials") if name in options}
    for name, column in sizes.items():
        if not isinstance(column, str):
            raise InputError(f'{name} must name a column of the data, as in {name}="{name}".')
    design = read_design(
        formula,
        data,
        missing=missing,
        binary=family == "bernoulli",
        success=options.get("success"),
        extra=list(sizes.values()),
    )
    return Table(design, family, options)


def declare_coefficients(centre: Any, ridge: Any, heavy_tails: Any, joint: Any) -> Any:
    """The coefficients as one vector, under the priors that `Penalty` describes."""
    import pymc as pm

    beta = pm.Flat("beta", shape=centre.shape)
    penalty = (ridge * (beta - centre)) ** 2 / 2
    if heavy_tails is not None:
        lasso, student, nu = heavy_tails
        penalty += lasso * abs(beta - centre)
        penalty += (nu + 1) / 2 * pm.math.log1p((student * (beta - centre)) ** 2 / nu)
    tied = 0 if joint is None else (times(joint, beta) ** 2).sum() / 2
    pm.Potential("prior", -penalty.sum() - tied)
    return beta


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Recipe):
    table: Table
    name = "regression"
    unit = "one row of the data"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.table.design.columns

    @property
    def scales(self) -> list[str]:
        """The parameters beside the coefficients that are not fixed."""
        return [k for k, c in self.priors.items() if c.role is Role.SCALE and not c.known]

    @property
    def description(self) -> str:
        family = self.table.family.replace("_t", "-t").replace("_", " ")
        family = family.capitalize() if family in ("bernoulli", "poisson", "student-t") else family
        rows, details = counted(len(self.data), "row"), ", ".join(self.details)
        family += " regression" + (f" ({details})" if details else "")
        return f"a {family}, {self.table.design.formula}, on {rows}"

    @property
    def details(self) -> list[str]:
        """What the formula leaves unsaid, and without which the coefficients cannot be read."""
        return []

    @cached_property
    def parameters(self) -> dict[str, Parameter]:  # type: ignore[override]
        scales = dict.fromkeys(self.scales, Parameter(POSITIVE))
        return dict.fromkeys(self.columns, Parameter()) | scales

    @cached_property
    def correlated(self) -> tuple[list[str], Array]:
        """The slopes that share a prior, and a root of its covariance."""
        chosen = {column: self.priors[column].prior for column in self.columns}
        names = [name for name, prior in chosen.items() if isinstance(prior, Correlated)]
        return names, covariance_root(self.table.design, list(chosen.values()))

    @cached_property
    def penalty(self) -> Penalty:
        return Penalty.of([self.priors[k].prior for k in self.columns], self.correlated[1])

    def prior_draws(self, n: int, rng: np.random.Generator) -> Draws:
        draws, (names, root) = super().prior_draws(n, rng), self.correlated
        return draws | dict(zip(names, root @ rng.standard_normal((len(names), n)), strict=True))

    def prior_given(self, name: str, others: Mapping[str, Values]) -> priors.Prior:
        if name not in self.correlated[0]:
            return super().prior_given(name, others)
        own = (joint := self.penalty.joint)[:, self.columns.index(name)]
        centre = others[name] - own @ (joint @ self.beta(others)) / (own @ own)
        return priors.Normal(centre, 1 / np.linalg.norm(own))

    def offsets(self, draws: Draws) -> Array | None:
        names, root = self.correlated
        return np.linalg.solve(root, [draws[name] for name in names]) if names else None

    def beta(self, draws: Mapping[str, Values]) -> Array:
        """The coefficients as one array, a row each."""
        return np.array([draws[column] for column in self.columns])

    def named(self, beta: Array) -> Draws:
        return dict(zip(self.columns, beta, strict=True))

    def declared(self) -> dict[str, Any]:
        """The arguments that the plain model functions share."""
        mixed = {
            column: partial(declarations.correlated, loadings=loadings.tolist())
            for column, loadings in zip(*self.correlated, strict=True)
        }
        each = {variable_name(k): mixed.get(k) or self.priors[k].prior.pymc() for k in self.columns}
        return {
            "X": self.data.given["X"],
            "y": self.data.y,
            "priors": each,
        } | self.declared_scales()

    def declared_scales(self) -> dict[str, Any]:
        scales = {k: c for k, c in self.priors.items() if c.role is Role.SCALE}
        return declared_priors(scales)

    def declared_vector(self) -> partial[Any]:
        p = self.penalty
        heavy_tails = None if p.gaussian else [p.lasso, p.student, p.nu]
        joint = p.joint if len(p.joint) else None
        return partial(
            declare_coefficients,
            centre=p.centre,
            ridge=p.ridge,
            heavy_tails=heavy_tails,
            joint=joint,
        )

    def axes(self) -> list[Axis]:
        vector = Axis("beta", REAL, len(self.columns), self.columns)
        return [vector, *(Axis(name, POSITIVE) for name in self.scales)]

    def unidentified(self, r: Array, among: Array) -> str | None:
        """Why the data cannot tell apart the coefficients `among`, if so. `r` is their triangle."""
        if not among.any() or not len(vanishing := null_space(r[:, :-1][:, among])):
            return None
        if len(self.data) < among.sum():
            rows = counted(len(self.data), "row")
            return f"{rows} cannot settle {counted(among.sum(), 'coefficient')}"
        names = np.array(self.columns)[among][np.abs(vanishing).max(axis=0) > 1e-6]
        if len(names) == 1:
            return f"the column {names[0]} is zero throughout"
        return f"the columns {listed(names, most=12)} are collinear"

    def require_identified(self, r: Array) -> None:
        if reason := self.unidentified(r, self.penalty.flat):
            raise ImproperPosterior(
                f"The posterior is improper: {reason}, and their priors are flat. Remove a column, "
                "or pass proper priors such as slopes=cb.Normal(0, 10) scaled to your units."
            )

    def require_maximum(self, r: Array) -> None:
        if reason := self.unidentified(r, np.ones(len(self.columns), bool)):
            raise InputError(f"The likelihood has no single maximum: {reason}. Use map().")

    def shape_statistics(self, beta: Array) -> dict[str, statistics.Statistic]:
        """Do the residuals bend, or fan out, along the fitted values?"""
        fitted = self.data.given["X"] @ beta
        if (
            len(fitted) < 8
            or len(np.unique(fitted)) < 3
            or fitted.std() < 1e-12 * abs(fitted.mean())
        ):
            return {}
        line = (fitted - fitted.mean()) / fitted.std()
        bend = line**2 - 1 - line * np.mean(line**3)
        return {
            "curvature": lambda y, residuals: residuals @ bend / np.linalg.norm(bend),
            "trend in spread": lambda y, residuals: np.abs(residuals) @ line / np.sqrt(len(line)),
        }

    def group_statistics(self, spread: bool) -> dict[str, statistics.Statistic]:
        """Does a slope, or the `spread`, differ between groups where the model says it does not?"""
        design, found = self.table.design, {}
        sources = design.sources
        for name, codes in list(design.groupings().items())[:_MOST_GROUPINGS]:
            # A column's slope can differ between groups only if no term lets it do so already.
            shared = [bool(s) and name not in s and s | {name} not in sources for s in sources]
            X = self.data.given["X"][:, np.flatnonzero(shared)[:_MOST_SLOPES]]
            if len(codes) == len(X) and (slopes := statistics.slopes_by_group(X, codes)):
                found[f"difference in slopes by {name}"] = slopes
            if len(codes) == len(X) and spread and (spreads := statistics.spread_by_group(codes)):
                found[f"difference in spread by {name}"] = spreads
        return found

    def original_outcomes(self) -> tuple[Array, Values]:
        return self.table.design.raw_y, self.table.design.log_jacobian

    def new_rows(self, new_data: object = None) -> Observations:
        """By default, the rows that were fitted."""
        new_data = self.table.design.frame if new_data is None else new_data
        rows = self.table.design.new_rows(new_data)
        given = {"X": rows.X} | ({} if rows.group_index is None else {"group": rows.group_index})
        if (column := self.table.size_column) is not None:
            frame = as_frame(new_data, "new_data").rename(columns=str)
            if column not in frame:
                raise InputError(f'new_data has no column "{column}". Add it; 1 gives a unit rate.')
            given["size"] = self.checked_sizes(self.table, read_rows({column: frame[column]}))
        return unobserved(given, rows.index)

    @staticmethod
    def checked_sizes(table: Table, rows: Rows) -> Array:
        column = str(table.size_column)
        rows.require(column, rows[column] >= 0, "it cannot be negative. Correct or remove it.")
        return rows.counts(column) if "trials" in table.options else rows[column]

    def profile(self, predictor: str | None = None) -> Profile | None:
        return profile(self.table.design, self.data, self.table.size_column, predictor)

    def data_arguments(self) -> dict[str, Any]:
        design = self.table.design
        return {
            "formula": design.pinned,
            "data": design.frame,
            "family": self.table.family,
        } | self.table.options

    def prior_arguments(self) -> dict[str, Any]:
        if not isinstance(slopes := self.table.slopes, Mapping):
            return super().prior_arguments()
        # A default from a file that is still the default is left to follow any new data.
        saved = {name for name, prior in slopes.items() if getattr(prior, "why", None) == SAVED}
        chosen = {k: v for k, v in slopes.items() if not (k in saved and self.priors[k].default)}
        return super().prior_arguments() | {"slopes": chosen}

    def joined(self, data: object, *, missing: Missing = "raise") -> tuple[dict[str, Any], int]:
        before, more = self.table.design.frame, self.table.design.more_rows(data)
        numbered = more.index.dtype.kind == before.index.dtype.kind == "i"
        if numbered and more.index.isin(before.index).any():  # both count from 0, so count on
            more = more.set_axis(more.index + before.index.max() + 1)
        both = pd.concat([before, more])
        for column in before.select_dtypes("category"):  # the declared order sets the baseline
            levels = before[column].cat.categories
            added = pd.Index(both[column].dropna().unique().tolist()).difference(levels)
            both[column] = pd.Categorical(both[column].astype(object), [*levels, *added])
        design = read_table(
            self.table.design.formula, both, self.table.family, self.table.options, missing
        ).design
        relearned = {"formula": design.pinned, "data": design.frame}
        return self.data_arguments() | relearned, design.dropped
