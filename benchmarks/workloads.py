"""Seeded data for each kind of model, and the call that analyses them under default priors."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks.timing import QUICK, SEED

FAMILIES = ("normal", "bernoulli", "binomial", "poisson", "negative_binomial", "student_t")
COUNTIES = 85  # in the radon survey
_QUICK_SIZE = 40


@dataclass(frozen=True)
class Workload:
    kind: str
    size: int
    """Rows, trials or groups."""
    columns: int = 0
    family: str = "normal"

    def __str__(self):
        if self.kind == "regression":
            name = "regression" if self.family == "normal" else self.family
            return f"{name}, {self.size:,} x {self.columns}"
        return _LABELS.get(self.kind, f"{self.kind}, {{:,}} rows").format(self.size)

    @property
    def huge(self):
        """Whether a sampler that visits every row needs half a minute."""
        return self.size >= 100_000

    def of_size(self, size):
        return replace(self, size=size)

    def data(self, repeat):
        """The same on every side of a comparison, and different for each repeat."""
        rng = np.random.default_rng([SEED, repeat])
        size = min(self.size, _QUICK_SIZE) if QUICK else self.size
        shape = (self.columns, self.family) if self.kind == "regression" else ()
        return _SIMULATORS[self.kind](rng, size, *shape)

    def analysis(self, data):
        import cookbook as cb

        match self.kind:
            case "regression" | "radon" | "slopes":
                return cb.regression(data["formula"], data["frame"], **data["options"])
            case "proportions" | "rates":
                return getattr(cb, self.kind)(*data.values(), pooling="partial")
            case "from_pymc":
                from benchmarks import plain

                return cb.from_pymc(plain.model("own", data))
            case _:
                return getattr(cb, self.kind)(*data.values())

    def fit(self, data, **options):
        """Construction, sampling and the gate."""
        return self.analysis(data).sample(seed=SEED, **options)


def _coin(rng, size):
    return {"successes": int(rng.binomial(size, rng.uniform(0.2, 0.8))), "trials": size}


def _measurements(rng, size):
    return {"y": rng.normal(rng.normal(0, 3), rng.uniform(0.5, 2), size)}


def _two_groups(rng, size):
    return {name: _measurements(rng, size)["y"] for name in "ab"}


def _counts(rng, size):
    return {"counts": rng.poisson(rng.uniform(1, 6), size)}


def _schools(rng, size):
    se = rng.uniform(9, 18, size)
    return {"y": rng.normal(rng.normal(8, rng.uniform(4, 10), size), se), "se": se}


def _proportions(rng, size):
    trials = rng.integers(20, 300, size)
    return {"successes": rng.binomial(trials, rng.beta(6, 24, size)), "trials": trials}


def _rates(rng, size):
    exposure = rng.uniform(2, 30, size)
    return {"counts": rng.poisson(rng.gamma(6, 0.25, size) * exposure), "exposure": exposure}


def _regression(rng, size, columns, family):
    import pandas as pd

    X = rng.normal(size=(size, columns))
    eta = rng.normal(0.5, 0.2) + X @ rng.normal(0, 0.3, columns)
    y = {
        "normal": lambda: rng.normal(eta),
        "student_t": lambda: eta + rng.standard_t(4, size),
        "bernoulli": lambda: rng.binomial(1, 1 / (1 + np.exp(-eta))),
        "binomial": lambda: rng.binomial(10, 1 / (1 + np.exp(-eta))),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative_binomial": lambda: rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, size)),
        "weibull": lambda: np.exp(eta) * rng.weibull(1.5, size),
        "ordinal": lambda: np.digitize(rng.logistic(eta), [-1, 0, 1, 2]),
        "hurdle_gamma": lambda: np.exp(eta) * rng.gamma(2, 0.5, size) * (rng.random(size) < 0.6),
    }[family]()
    # Each repeat has new names, so a new formula that caused a recompilation would be seen.
    names = [f"x{number}" for number in rng.choice(10_000, columns, replace=False)]
    frame, options = pd.DataFrame(X, columns=names).assign(y=y), {"family": family}
    if family == "binomial":
        frame["n"], options["trials"] = 10, "n"
    formula = "y ~ " + " + ".join(names)
    return {"X": X, "y": y, "frame": frame, "formula": formula, "options": options}


def _radon(rng, size):
    """The survey's own houses and counties, with new readings."""
    import cookbook as cb

    survey = cb.datasets.radon()
    frame = survey.iloc[rng.permutation(max(size, len(survey)))[:size] % len(survey)]
    county, floor = frame["county"].factorize(sort=True)[0], frame["floor"].to_numpy(float)
    y = rng.normal(rng.normal(1.5, 0.33, COUNTIES)[county] - 0.7 * floor, 0.75)
    frame = frame.assign(y=y).reset_index(drop=True)
    ours = {"frame": frame, "formula": "y ~ floor + (1 | county)", "options": {}}
    return {"floor": floor, "county": county, "y": y} | ours


def _slopes(rng, size):
    import pandas as pd

    g, x = np.arange(size) // 10, rng.normal(size=size)
    a, b = rng.normal(0, 0.5, (2, g[-1] + 1))
    frame = pd.DataFrame({"y": rng.normal(a[g] + (1 + b[g]) * x), "x": x, "g": g})
    return {"frame": frame, "formula": "y ~ x + (x | g)", "options": {}}


_SIMULATORS = {
    "slopes": _slopes,
    "t_test": _two_groups,
    "categories": lambda rng, size: {"counts": rng.poisson(20, size)},
    "change_point": lambda rng, size: {"y": rng.poisson(np.repeat([4, 1], size // 2))},
    "coin": _coin,
    "normal_mean": _measurements,
    "from_pymc": _measurements,
    "two_groups": _two_groups,
    "rate": _counts,
    "schools": _schools,
    "proportions": _proportions,
    "rates": _rates,
    "regression": _regression,
    "radon": _radon,
}
_LABELS = {
    "coin": "coin, {:,} flips",
    "schools": "{:,} schools",
    "rate": "rate, {:,} counts",
    "proportions": "{:,} pooled proportions",
    "rates": "{:,} pooled rates",
}

COIN = Workload("coin", 100)
MEAN = Workload("normal_mean", 100)
RATE = Workload("rate", 200)
SCHOOLS = Workload("schools", 8)
REGRESSION = Workload("regression", 500, 5)
PROPORTIONS = Workload("proportions", 50)
RATES = Workload("rates", 50)
RADON = Workload("radon", 919)
MANY_SCHOOLS = SCHOOLS.of_size(1000)
MANY_COUNTS = RATE.of_size(1_000_000)
LONG_REGRESSION = Workload("regression", 100_000, 10)
