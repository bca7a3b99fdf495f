"""Plain PyMC models, as its users write them. Each simulates its own data from a generator."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy import special

MODELS = {}


def model(function):
    """Registers a function that fills in the model that is open when it is called."""

    def build(rng):
        with pm.Model() as built:
            function(rng)
        return built

    MODELS[function.__name__] = build
    return build


@model
def student_regression(rng):
    x = rng.normal(size=300)
    y = 1 + 2 * x + rng.standard_t(4, 300)
    x = pm.Data("x", x)
    mu = pm.Deterministic("mu", pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x)
    pm.StudentT("y", nu=4, mu=mu, sigma=pm.HalfNormal("sigma", 5), observed=pm.Data("seen", y))


@model
def robust_with_unknown_tails(rng):
    nu = pm.Gamma("nu", 2, 0.1)
    y = 50 + 3 * rng.standard_t(5, 120)
    pm.StudentT("y", nu, mu=pm.Normal("mu", 0, 100), sigma=pm.HalfCauchy("sigma", 5), observed=y)


@model
def growth_curve(rng):
    t = np.linspace(0, 20, 40)
    y = 80 / (1 + np.exp(-0.5 * (t - 9))) + rng.normal(0, 4, 40)
    top, rate, middle = pm.LogNormal("top", 4, 1), pm.HalfNormal("rate", 1), pm.Normal("mid", 10, 5)
    mu = top / (1 + pm.math.exp(-rate * (t - middle)))
    pm.Normal("y", mu, pm.HalfNormal("sigma", 10), observed=y)


@model
def michaelis_menten(rng):
    dose = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 3)
    y = 210 * dose / (0.065 + dose) + rng.normal(0, 11, 18)
    mu = pm.HalfNormal("v_max", 500) * dose / (pm.Exponential("k", 1) + dose)
    pm.Normal("y", mu, pm.HalfNormal("sigma", 50), observed=y)


@model
def one_compartment(rng):
    t = np.array([0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])

    def curve(ka, ke, volume, exp):
        return 320 * ka / (volume * (ka - ke)) * (exp(-ke * t) - exp(-ka * t))

    y = curve(1.5, 0.08, 30, np.exp) * rng.lognormal(0, 0.1, 10)
    ka, ke = pm.LogNormal("ka", 0.4, 0.5), pm.LogNormal("ke", -2.5, 0.5)
    mu = pm.math.log(curve(ka, ke, pm.LogNormal("volume", 3.4, 0.5), pm.math.exp))
    pm.LogNormal("y", mu, pm.HalfNormal("sigma", 0.3), observed=y)


@model
def autoregression(rng):
    y = np.zeros(150)
    for t in range(2, 150):
        y[t] = 0.5 * y[t - 1] - 0.3 * y[t - 2] + rng.normal()
    rho, sigma = pm.Normal("rho", 0, 0.5, shape=2), pm.HalfNormal("sigma", 2)
    pm.AR("y", rho, sigma, init_dist=pm.Normal.dist(0, 5), observed=y)


@model
def moving_average_by_scan(rng):
    shocks = rng.normal(size=101)
    y = 1 + shocks[1:] + 0.5 * shocks[:-1]
    mu, theta = pm.Normal("mu", 0, 5), pm.Uniform("theta", -1, 1)
    errors = pytensor.scan(
        lambda now, before, mu, theta: now - mu - theta * before,
        sequences=[pt.as_tensor(y)],
        outputs_info=[pt.zeros((), "float64")],
        non_sequences=[mu, theta],
        return_updates=False,
    )
    pm.Normal("y", y - errors, pm.HalfNormal("sigma", 2), observed=y)


@model
def garch(rng):
    y, variance = np.zeros(300), 1.0
    for t in range(1, 300):
        variance = 0.3 + 0.3 * y[t - 1] ** 2 + 0.4 * variance
        y[t] = rng.normal(0, np.sqrt(variance))
    omega, alpha, beta = pm.HalfNormal("omega", 1), pm.Beta("alpha", 2, 4), pm.Beta("beta", 2, 2)
    pm.GARCH11("y", omega=omega, alpha_1=alpha, beta_1=beta, initial_vol=1.0, observed=y)


@model
def normal_mixture(rng):
    y = np.where(rng.random(200) < 0.35, rng.normal(-2, 0.7, 200), rng.normal(2, 1, 200))
    ordered = pm.distributions.transforms.ordered
    mu = pm.Normal("mu", 0, 5, shape=2, transform=ordered, initval=[-1, 1])
    sigma = pm.LogNormal("sigma", 0, 0.5, shape=2)
    pm.NormalMixture("y", pm.Dirichlet("w", [2, 2]), mu, sigma, observed=y)


@model
def zero_inflated(rng):
    x = rng.normal(size=200)
    y = rng.poisson(np.exp(1 + 0.4 * x)) * (rng.random(200) < 0.7)
    mu = pm.math.exp(pm.Normal("a", 0, 2) + pm.Normal("b", 0, 1) * x)
    pm.ZeroInflatedPoisson("y", psi=pm.Beta("psi", 1, 1), mu=mu, observed=y)


@model
def gaussian_process(rng):
    x = np.sort(rng.uniform(0, 10, 30))
    kernel = pm.HalfNormal("eta", 2) ** 2 * pm.gp.cov.Matern52(1, pm.Gamma("ell", 4, 2))
    y, sigma = np.sin(x) + rng.normal(0, 0.3, 30), pm.HalfNormal("sigma", 1)
    pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", x[:, None], y, sigma=sigma)


@model
def censored_survival(rng):
    treated, limit = np.arange(120) % 2, 12
    y = np.minimum(rng.weibull(1.5, 120) * np.exp(2 + 0.4 * treated), limit)
    scale = pm.math.exp(pm.Normal("a", 2, 2) + pm.Normal("b", 0, 1) * treated)
    whole = pm.Weibull.dist(pm.LogNormal("shape", 0, 0.5), scale)
    pm.Censored("y", whole, lower=None, upper=limit, observed=y)


@model
def truncated(rng):
    y = rng.normal(1, 1, 400)
    mu, sigma = pm.Normal("mu", 0, 2), pm.HalfNormal("sigma", 2)
    pm.TruncatedNormal("y", mu, sigma, lower=0, observed=y[y > 0][:150])


@model
def eight_schools(rng):
    se = np.array([15, 10, 16, 11, 9, 11, 10, 18])
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    y = rng.normal(rng.normal(5, 5, 8), se)
    pm.Normal("y", mu + tau * pm.Normal("z", shape=8), se, observed=y)


@model
def varying_intercept_logistic(rng):
    group, x = np.arange(240) % 10, rng.normal(size=240)
    y = rng.random(240) < special.expit(0.7 * x + rng.normal(0, 0.6, 10)[group])
    effect = pm.Deterministic("effect", pm.HalfNormal("tau", 1) * pm.Normal("z", shape=10))
    eta = pm.Normal("a", 0, 2) + pm.Normal("b", 0, 1) * x + effect[group]
    pm.Bernoulli("y", logit_p=eta, observed=y)


@model
def centred_hierarchy(rng):
    group = np.arange(180) % 12
    y = rng.normal(10, 3, 12)[group] + rng.normal(size=180)
    means = pm.Normal("means", pm.Normal("mu", 0, 20), pm.HalfNormal("tau", 5), shape=12)
    pm.Normal("y", means[group], pm.HalfNormal("sigma", 5), observed=y)


@model
def simplex(rng):
    counts = rng.multinomial(60, [0.05, 0.1, 0.15, 0.2, 0.2, 0.3])
    pm.Multinomial("y", 60, pm.Dirichlet("p", np.ones(6)), observed=counts)


@model
def softmax_regression(rng):
    x = rng.normal(size=200)
    y = np.argmax(np.outer(x, [0, 1, -1]) + rng.gumbel(size=(200, 3)), axis=1)
    a, b = pm.ZeroSumNormal("a", 2, shape=3), pm.ZeroSumNormal("b", 2, shape=3)
    pm.Categorical("y", logit_p=a + b * x[:, None], observed=y)


@model
def ordinal(rng):
    x = rng.normal(size=200)
    y = np.digitize(x + rng.logistic(size=200), [-1.5, 0, 1.5])
    ordered = pm.distributions.transforms.ordered
    cuts = pm.Normal("cuts", 0, 3, shape=3, transform=ordered, initval=[-1, 0, 1])
    pm.OrderedLogistic(
        "y", eta=pm.Normal("b", 0, 2) * x, cutpoints=cuts, observed=y, compute_p=False
    )


@model
def correlated_outcomes(rng):
    y = rng.multivariate_normal([0, 1, 2], [[1, 0.5, 0], [0.5, 2, -0.4], [0, -0.4, 1]], 80)
    chol, _, _ = pm.LKJCholeskyCov("chol", n=3, eta=2, sd_dist=pm.Exponential.dist(1))
    pm.MvNormal("y", pm.Normal("mu", 0, 5, shape=3), chol=chol, observed=y)


@model
def smooth_switch(rng):
    year = np.arange(1851, 1962)
    y = rng.poisson(np.where(year < 1890, 3, 1))
    weight = pm.math.sigmoid((year - pm.Uniform("switch", 1851, 1962)) / 2)
    rate = (1 - weight) * pm.Exponential("early", 1) + weight * pm.Exponential("late", 1)
    pm.Poisson("y", rate, observed=y)


@model
def gamma_regression(rng):
    x = rng.uniform(1990, 2020, 100)
    y = rng.gamma(5, 2e4 * np.exp(0.03 * (x - 2000)) / 5)
    mean = pm.math.exp(pm.Normal("a", 0, 200) + pm.Normal("b", 0, 0.1) * x)
    shape = pm.Exponential("shape", 0.1)
    pm.Gamma("y", alpha=shape, beta=shape / mean, observed=y)


@model
def many_coefficients(rng):
    X = rng.normal(size=(1000, 200))
    y = X @ rng.normal(0, 0.3, 200) + rng.normal(size=1000)
    beta = pm.Normal("beta", 0, 1, shape=200)
    pm.Normal("y", X @ beta, pm.HalfNormal("sigma", 2), observed=y)
