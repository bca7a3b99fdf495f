"""The paragraph to paste into a paper, and the facts about priors and software behind it."""

import platform
from importlib.metadata import version

import numpy as np

from cookbook.analysis.approximation import Approximation
from cookbook.analysis.fit import Fit
from cookbook.analysis.reference import Reference
from cookbook.analysis.report.findings import Findings
from cookbook.analysis.sensitivity import FACTOR
from cookbook.basics import counted, listed, to_uncertainty, trimmed
from cookbook.model import Choice, Recipe, caveats

SAMPLERS = {
    "nuts": "the No-U-Turn sampler",
    "hmc": "Hamiltonian Monte Carlo",
    "metropolis": "the Metropolis–Hastings algorithm",
    "gibbs": "Gibbs sampling",
}
_IMPROPER = {"Flat()": "a flat density", "Jeffreys()": "Jeffreys' prior"}
_LIBRARIES = ("bayes-cookbook", "PyMC", "PyTensor", "nutpie", "ArviZ", "NumPy", "SciPy", "pandas")


def versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES} | {"Python": platform.python_version()}


def shared_priors(recipe: Recipe) -> list[tuple[list[str], Choice]]:
    """Each prior with the parameters that have it, so that a hundred slopes take one line."""
    sharing: dict[tuple[str, str], tuple[list[str], Choice]] = {}
    for name, choice in recipe.priors.items():
        if not (choice.known and choice.default):  # such as an ordinal model's intercept
            sharing.setdefault((str(choice), reason(choice)), ([], choice))[0].append(name)
    return list(sharing.values())


def reason(choice: Choice) -> str:
    """A mixture without a reason of its own has those of its parts."""
    parts = "; ".join(part.why for _, part in choice.stated.parts if part.why)
    return (choice.stated.why or parts).strip()


def methods(findings: Findings) -> str:
    recipe, used = findings.posterior.recipe, versions()
    libraries = ["bayes-cookbook", "PyMC", "ArviZ"]
    if not isinstance(findings.posterior, Fit | Approximation | Reference):
        libraries = ["bayes-cookbook", "NumPy", "SciPy"]
    elif isinstance(findings.posterior, Fit) and findings.posterior.settings.sampler == "nuts":
        libraries.insert(2, "nutpie")
    sentences = [f"We fitted {recipe.description}."]
    if dropped := findings.posterior.analysis.dropped:
        sentences.append(f"We left out {counted(dropped, 'row')} with missing values.")
    sentences += [*caveats(recipe), *_priors(recipe), *_computation(findings), *_results(findings)]
    sentences.append(f"We used {listed(f'{name} {used[name]}' for name in libraries)}.")
    return " ".join(sentences)


def _priors(recipe: Recipe) -> list[str]:
    chosen = [f"for {name}, {prior}" for name, prior in (recipe.own.priors or dict)().items()]
    usual, fixed = list[str](), list[str]()
    for names, choice in shared_priors(recipe):
        why, prior = reason(choice).rstrip(".").removeprefix("the default, "), str(choice.stated)
        note = f" ({why})" if why else ""
        if not choice.known:
            text = f"for {listed(names, 12)}, {_IMPROPER.get(prior) or trimmed(prior)}{note}"
            (usual if choice.default else chosen).append(text)
        else:
            value = trimmed(f"{choice.stated.parameters['value']:.12g}")
            fixed.append(f"{listed(names)} at {value}{note}")
    groups = {
        f"We chose the prior{'s' * (len(chosen) > 1)}:": chosen,
        f"We kept the default prior{'s' * (len(usual) > 1)}:": usual,
        "We fixed": fixed,
    }
    return [f"{lead} {_series(parts)}." for lead, parts in groups.items() if parts]


def _series(parts: list[str]) -> str:
    """Semicolons, since the parts have commas of their own."""
    *first, last = parts if len(parts) <= 12 else [*parts[:12], "the others that the table gives"]
    return f"{'; '.join(first)}; and {last}" if first else last


def _computation(findings: Findings) -> list[str]:
    posterior = findings.posterior
    if isinstance(posterior, Fit):
        s = posterior.settings
        thinning = "no thinning" if s.thin == 1 else f"one draw kept in every {s.thin:,}"
        how = [
            f"We sampled the posterior with {SAMPLERS[s.sampler]}, in {counted(s.chains, 'chain')} "
            f"of {counted(s.draws, 'draw')} after {counted(s.tune, 'warm-up step')} each, with "
            f"{thinning} (seed {s.seed})."
        ]
        if posterior.retries:
            runs = counted(len(posterior.retries), "earlier run")
            how.append(f"We discarded {runs} that failed the diagnostics.")
    elif isinstance(posterior, Approximation):
        how = [
            f"We approximated the posterior by {posterior.options.method} variational inference "
            f"with a normal distribution q, in {counted(len(posterior.elbo), 'step')} "
            f"(seed {posterior.seed})."
        ]
    elif isinstance(posterior, Reference):
        return [
            f"We computed the posterior without MCMC, by adaptive {posterior.title[0].lower()}"
            f"{posterior.title[1:]}, with Pareto smoothing (seed {posterior.seed})."
        ]
    else:
        return ["We computed the posterior without sampling, in closed form or by quadrature."]
    return [*how, posterior.diagnose().sentence, posterior.check().sentence]


def _results(findings: Findings) -> list[str]:
    if not findings.reliable:
        return ["The fit is unreliable, so we report no estimates from it."]
    moments = np.isfinite(findings.summary[["mean", "sd"]]).all(axis=None)
    estimates = "medians, means and standard deviations" + " where they exist" * (not moments)
    sentences = [f"We report posterior {estimates}, with {findings.intervals(findings.kind)}."]
    if findings.posterior.recipe.predictors:
        sentences.append("Effects on the expected outcome are averaged over the fitted rows.")
    if findings.test:
        sentences.append(findings.test)
    if findings.conflict.checked and len(findings.conflict.index):
        sentences.append(findings.conflict.sentence)
    if not isinstance(varied := findings.sensitivity, str) and varied.checked:
        how = f"with their widths multiplied and divided by {FACTOR}"
        if findings.posterior.recipe.own.scalable:
            how = f"raised to the powers 1/{FACTOR} and {FACTOR}"
        if "wider" in varied.posteriors:
            sentences.append(f'We refitted with "wider" and "narrower" priors, {how}.')
        sentences.append(varied.sentence)
    if not isinstance(findings.predictive, str) and findings.predictive.checked:
        said = findings.predictive.sentence
        sentences.append(f"In a posterior predictive check, {said[0].lower()}{said[1:]}")
    if not isinstance(loo := findings.scores["loo"], str) and not loo.doubt:
        doubt = ", which may be unreliable" if loo.warning else ""
        elpd, se = to_uncertainty(loo.elpd, loo.se, spread=loo.se)
        sentences.append(
            "Leave-one-out cross-validation gave an expected log predictive density of "
            f"{elpd} (standard error {se}){doubt}."
        )
    if not isinstance(comparison := findings.comparisons.get("loo", ""), str):
        sentences.append(comparison.sentence)
    return sentences
