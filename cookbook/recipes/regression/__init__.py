"""Regression from a formula. The models are in `plain`, and the families in `families`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cookbook.analysis import Analysis
from cookbook.basics import InputError
from cookbook.inputs import Missing, Origin, one_of, positive_number
from cookbook.inputs.formula import Pinned
from cookbook.inputs.formula.frames import as_frame
from cookbook.model import priors
from cookbook.model.priors import Prior
from cookbook.recipes.regression.applied import Applied, read_table, record_of
from cookbook.recipes.regression.chosen import chosen_priors
from cookbook.recipes.regression.families import FAMILIES
from cookbook.recipes.regression.glm import Ungrouped
from cookbook.recipes.regression.multilevel import Multilevel
from cookbook.recipes.regression.predictors import Regression
from cookbook.recipes.regression.spreads import require_spreads
from cookbook.recipes.regression.varying import Varying


def regression(
    formula: str | Pinned,
    data: object,
    intercept: Prior | None = None,
    slopes: Prior | Mapping[str, Prior] | None = None,
    sigma: float | Prior | None = None,
    family: str = "normal",
    *,
    alpha: float | None = None,
    beta: float | None = None,
    tau: float | Prior | Mapping[str, float | Prior] | None = None,
    rho: float | Prior | Mapping[str, Prior] | None = None,
    overdispersion: float | Prior | None = None,
    shape: float | Prior | None = None,
    precision: float | Prior | None = None,
    nu: float | Prior | None = None,
    cutpoints: priors.Dirichlet | None = None,
    zero: str | Pinned | None = None,
    zero_priors: Prior | Mapping[str, Prior] | None = None,
    link: str | None = None,
    event: str | None = None,
    weights: str | None = None,
    se: str | None = None,
    exposure: str | None = None,
    trials: str | None = None,
    success: object = None,
    missing: Missing = "raise",
) -> Analysis:
    """Regress an outcome on predictors, from a `formula` such as `"y ~ x + g"` and a DataFrame.

    `intercept` is the prior on the intercept as reported. `slopes` is one prior for all the other
    coefficients, or a dict by column or by term. They may be `Flat`, `Normal`, `Laplace`,
    `StudentT`, `Cauchy` or `Uniform`. `sigma` is the noise's sd, or its prior. In the precision
    form, `alpha` puts Normal(0, 1/√alpha) on every coefficient and `beta` sets sigma to 1/√beta.

    `family` says what the outcome is:

    - a measurement: `"normal"`, with any known standard errors in the column `se`; or
      `"student_t"`, with `nu` degrees of freedom (4), or a prior on them
    - a yes or no: `"bernoulli"`, where `success` names the outcome that counts; or `"binomial"`,
      out of the column `trials`. These and `"ordinal"` also take `link="probit"` or `"cloglog"`.
    - a count per unit of the column `exposure`: `"poisson"` or `"negative_binomial"`
    - an ordered level: `"ordinal"`, with the prior `cutpoints` on the levels' chances
    - an amount: `"gamma"` or `"lognormal"`; or a share: `"beta"`
    - a duration: `"weibull"`, `"lognormal"` or `"exponential"`. The column `event` is 1 or true
      where it happened, and 0 or false where the row was censored.
    - a count with extra zeros: `"zero_inflated_"` or `"hurdle_"` before a count's family; or an
      amount that may be 0: `"hurdle_gamma"` or `"hurdle_lognormal"`. `zero` is a formula such as
      `"~ x"` for the log odds of those zeros, and `zero_priors` holds its Normal priors.

    `overdispersion`, `shape` and `precision` are numbers or priors, like `sigma`. The column
    `weights` says how many times each row counts.

    Group terms are lme4's: `(1 | g)`, `(x | g)`, `(x || g)`, `(1 | a / b)` and any sum of them.
    `tau` is one prior for the sds of all their effects, or a dict such as `{"x|g": prior}`. `rho`
    is the prior on their correlations, by default `LKJ(1)`.

    >>> from cookbook import datasets
    >>> regression("dist ~ speed", datasets.cars()).exact()["speed"]
    <StudentT(48, 3.93241, 0.415513): mean 3.932, sd 0.4244, 95% between 3.097 and 4.768>
    """
    if alpha is not None:
        _refuse_both("alpha", slopes=slopes)
        slopes = priors.Normal(0, positive_number(alpha, "alpha") ** -0.5)
    if beta is not None:
        _refuse_both("beta", sigma=sigma)
        sigma = positive_number(beta, "beta") ** -0.5
    options = {"nu": nu, "exposure": exposure, "trials": trials, "success": success}
    options |= {"se": se, "event": event, "zero": zero}
    given: dict[str, Any] = {"sigma": sigma, "overdispersion": overdispersion, "shape": shape}
    given |= {"nu": nu, "precision": precision, "cutpoints": cutpoints, "zero_priors": zero_priors}
    _require_options(family, options | given)
    if link is not None:
        one_of(link, record_of(family, options).links, f'With family="{family}", link')
    options |= {"link": link, "weights": weights}

    table = read_table(formula, data, family, options, missing)
    if alpha is not None and intercept is None and "Intercept" in table.design.columns:
        intercept = priors.Normal(0, alpha**-0.5)
    table = table._replace(intercept=intercept, slopes=slopes)
    for name, value in {"tau": tau, "rho": rho}.items():
        if value is not None and not table.design.groups:
            raise InputError(
                f"{name}= is for group terms. Add one, such as (1 | group), to the formula."
            )
    recipe = _recipe(table, given | {"tau": tau, "rho": rho})
    return Analysis(recipe, table.design.dropped, _origin(table, data))


Regression.function = regression


def _require_options(family: str, given: Mapping[str, object]) -> None:
    record = record_of(family, given)
    for name, value in given.items():
        if value is not None and name not in record.options:
            if name in FAMILIES[family].options:
                raise InputError(
                    f"{name}= does not apply beside se=, which gives each row's noise. For spread "
                    "between rows, add (1 | study)."
                )
            other = next(k for k, f in FAMILIES.items() if name in f.options)
            raise InputError(
                f'{name}= does not apply to family="{family}". Remove it, or pass family="{other}".'
            )


def _recipe(table: Applied, given: Mapping[str, Any]) -> Regression:
    data, groups = table.observations(), table.design.groups
    chosen = chosen_priors(table, data, given)
    if not groups:
        return Ungrouped(data, chosen, table)
    inexact = (*priors.HEAVY, priors.Uniform)
    heavy = any(isinstance(chosen[column].prior, inexact) for column in table.design.columns)
    if groups[0].lone and table.record.gaussian and not heavy:
        return Varying(data, chosen, table)
    require_spreads(table.design, chosen)
    return Multilevel(data, chosen, table)


def _origin(table: Applied, data: object) -> Origin:
    design, gaps = table.design, np.empty(0, int)
    if design.dropped and "weights" not in table.options:
        given, kept = as_frame(data, "data"), design.frame.index
        if not given.index.is_unique:  # then only positions can say which rows were kept
            given = given.reset_index(drop=True)
            again = read_table(design.formula, given, table.family, table.options, "drop")
            kept = again.design.frame.index
        gaps = np.flatnonzero(~given.index.isin(kept))
    return Origin(gaps, columns=design.frame)


def _refuse_both(precision: str, **other: object) -> None:
    ((name, value),) = other.items()
    if value is not None:
        raise InputError(f"{precision}= and {name}= say the same thing in two ways. Pass just one.")
