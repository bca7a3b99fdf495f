"""Measurements, flips and counts."""

from typing import Any

from cookbook.exact import Binomial, NegativeBinomial, Normal, Poisson, StudentT
from cookbook.exact.links import LINKS, log_within
from cookbook.model import priors, statistics
from cookbook.recipes.regression.families.record import Family
from cookbook.solutions.general import log_gamma
from cookbook.solutions.kernels import (
    BinomialKernel,
    NegativeBinomialKernel,
    PoissonKernel,
    StudentTKernel,
)


def normal(pm: Any, mu: Any, sigma: Any) -> dict[str, Any]:
    return {"mu": mu, "sigma": sigma}


def known_errors(pm: Any, mu: Any, se: Any) -> dict[str, Any]:
    return {"mu": mu, "sigma": se}


def student_t(pm: Any, mu: Any, nu: Any, sigma: Any) -> dict[str, Any]:
    return {"nu": nu, "mu": mu, "sigma": sigma}


def log_student_t(xp: Any, eta: Any, at: Any) -> Any:
    nu, sigma = at.get("nu", at["size"]), at["sigma"]
    rows = StudentTKernel.log_rows(xp, eta, at["y"], nu, sigma)
    if "nu" not in at:
        return rows
    return log_gamma(xp, (nu + 1) / 2) - log_gamma(xp, nu / 2) - xp.log(nu) / 2 + rows


def bernoulli(pm: Any, mu: Any) -> dict[str, Any]:
    return {"p": mu}


def log_bernoulli(xp: Any, eta: Any, at: Any) -> Any:
    return log_within(xp, at["link"], eta, eta, at["y"] > 0, at["y"] < 1)


def binomial(pm: Any, mu: Any, trials: Any) -> dict[str, Any]:
    return {"n": trials, "p": mu}


def log_binomial(xp: Any, eta: Any, at: Any) -> Any:
    hit, miss = (log_within(xp, at["link"], eta, eta, first, 1 - first) for first in (1, 0))
    return at["y"] * hit + (at["size"] - at["y"]) * miss


def poisson(pm: Any, mu: Any) -> dict[str, Any]:
    return {"mu": mu}


def log_poisson(xp: Any, eta: Any, at: Any) -> Any:
    return PoissonKernel.log_rows(xp, eta, at["y"], at["size"], None)


def negative_binomial(pm: Any, mu: Any, overdispersion: Any) -> dict[str, Any]:
    """The variance is mu + overdispersion · mu². PyMC's `mu=` would refuse an exposure of 0."""
    return {"n": 1 / overdispersion, "p": 1 / (1 + overdispersion * mu)}


def log_negative_binomial(xp: Any, eta: Any, at: Any) -> Any:
    y, excess = at["y"], at["overdispersion"] + 1e-9  # below that, the two log gammas would cancel
    rows = NegativeBinomialKernel.log_rows(xp, eta, y, at["size"], excess)
    if isinstance(y, int):  # a hurdle's 0
        return rows
    return log_gamma(xp, y + 1 / excess) - log_gamma(xp, 1 / excess) + y * xp.log(excess) + rows


_OF_COUNTS = {"dispersion": statistics.dispersion, "zeros": statistics.zeros}
_OF_ERRORS = {"largest residual": statistics.largest_residual, "skewness": statistics.skewness}

NORMAL = Family(
    "normal",
    ("identity",),
    "Normal",
    normal,
    lambda mu, _, at: Normal(mu, at["sigma"]),
    _OF_ERRORS,
    scales={"sigma": None},
    gaussian=True,
    variants={
        "se": Family(
            "normal",
            ("identity",),
            "Normal",
            known_errors,
            lambda mu, se, _: Normal(mu, se),
            _OF_ERRORS | {"dispersion": statistics.dispersion},
            lambda xp, eta, at: -(((at["y"] - eta) / at["size"]) ** 2) / 2,
            size="se",
        )
    },
)
_STUDENT_T = Family(
    "Student-t",
    ("identity",),
    "StudentT",
    student_t,
    lambda mu, nu, at: StudentT(at.get("nu", nu), mu, at["sigma"]),
    {"minimum": statistics.minimum, "maximum": statistics.maximum},
    log_student_t,
    scales={"sigma": None, "nu": priors.Gamma(2, 0.1)},
    outcomes="outliers",
)
FAMILIES = {
    "normal": NORMAL,
    "student_t": _STUDENT_T._replace(
        size="nu", scales={"sigma": None}, kernel=StudentTKernel, variants={"nu": _STUDENT_T}
    ),
    "bernoulli": Family(
        "Bernoulli",
        tuple(LINKS),
        "Bernoulli",
        bernoulli,
        lambda p, one, _: Binomial(one, p),
        {"successes": statistics.total, "dispersion": statistics.dispersion},
        log_bernoulli,
        outcomes="flips",
        kernel=BinomialKernel,
    ),
    "binomial": Family(
        "binomial",
        tuple(LINKS),
        "Binomial",
        binomial,
        lambda p, trials, _: Binomial(trials, p),
        _OF_COUNTS,
        log_binomial,
        size="trials",
        outcomes="counts",
        kernel=BinomialKernel,
    ),
    "poisson": Family(
        "Poisson",
        ("log",),
        "Poisson",
        poisson,
        lambda rate, exposure, _: Poisson(exposure * rate),
        _OF_COUNTS,
        log_poisson,
        size="exposure",
        outcomes="counts",
        kernel=PoissonKernel,
    ),
    "negative_binomial": Family(
        "negative binomial",
        ("log",),
        "NegativeBinomial",
        negative_binomial,
        lambda rate, exposure, at: NegativeBinomial(exposure * rate, 1 / at["overdispersion"]),
        _OF_COUNTS,
        log_negative_binomial,
        size="exposure",
        scales={"overdispersion": priors.HalfCauchy(1)},
        outcomes="counts",
        kernel=NegativeBinomialKernel,
    ),
}
