"""Every check and score of one posterior, worked out once, and the verdict that they add up to."""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from cookbook.analysis.approximation import Approximation
from cookbook.analysis.conflict import conflict
from cookbook.analysis.fit import Fit
from cookbook.analysis.posterior import Posterior
from cookbook.analysis.reference import Reference
from cookbook.analysis.results import Comparison, PredictiveCheck
from cookbook.analysis.sensitivity import Sensitivity, sensitivity
from cookbook.basics import ImproperPosterior, InputError, UnreliableFit, Verdict, listed
from cookbook.basics.tables import Table
from cookbook.checks import elpd
from cookbook.checks.comparison import ranked
from cookbook.checks.elpd import Elpd
from cookbook.checks.predictive import posterior_check
from cookbook.model import caveats

WITHHELD = "Withheld, because the fit is unreliable."
CRITERIA = ("loo", "waic")


class Check(NamedTuple):
    name: str
    outcome: str
    """passed, flagged, failed, not checked or not needed."""
    detail: str


def attempt[T](work: Callable[[], T]) -> T | str:
    """The result, or else why this model and these data cannot give one."""
    try:
        return work()
    except (ImproperPosterior, InputError, UnreliableFit) as error:
        return str(error)


@dataclass(frozen=True, eq=False)
class Findings:
    """A finding that cannot be had is text, which says why."""

    posterior: Posterior
    name: str
    rivals: Mapping[str, Posterior]
    prob: float
    kind: str
    progress: bool
    data: bool
    """Whether the rows of the data were asked for."""

    @cached_property
    def private(self) -> bool:
        """Whether rows are withheld. Not where each is a group's total or published estimate."""
        recipe = self.posterior.recipe
        rows, estimates = recipe.data, recipe.raw_estimates()
        grouped = estimates is not None and isinstance(rows.labels, tuple)
        total = len(rows) == 1 and bool({"trials", "exposure"} & rows.given.keys())
        return not (self.data or grouped or total or not len(rows))

    @cached_property
    def hidden(self) -> dict[str, str]:
        """The rows of the summary that would give the data away, each with its parameter."""
        names = self.posterior.recipe.own.row_parameters if self.private else []
        return {row: name for row, (name, _) in self.posterior.rows.items() if name in names}

    def discreet(self, text: str) -> str:
        """A diagnostic names the worst parameter, and with it the label of a row."""
        if not any(f"{name}[" in text for name in set(self.hidden.values())):
            return text
        rows = "|".join(map(re.escape, sorted(self.hidden, key=len, reverse=True)))
        return re.sub(rows, lambda row: f"{self.hidden[row[0]]}[…]", text)

    @property
    def reliable(self) -> bool:
        return self.posterior.reliable

    def intervals(self, kind: str) -> str:
        shape = "equal-tailed" if kind == "eti" else "highest-density"
        return f"{100 * self.prob:g}% {shape} credible intervals"

    def shown_parameters(self, among: Iterable[str]) -> dict[str, Any]:
        """The option that keeps a plot to the parameters that may be shown."""
        hidden = set(self.hidden.values())
        return {"parameters": [name for name in among if name not in hidden]} if hidden else {}

    @cached_property
    def summary(self) -> Table:
        return self.posterior.summary(self.prob, self.kind, self.posterior.recipe.usual or None)

    @cached_property
    def test(self) -> str:
        """The Bayes factor in words, if the recipe has a usual null."""
        recipe = self.posterior.recipe
        if (null := recipe.usual_null) is None:
            return ""
        factor = attempt(partial(self.posterior.analysis.test, **null))
        if isinstance(factor, str):
            return ""
        said = listed(f"a {recipe.meanings.get(k, k)} of {value:g}" for k, value in null.items())
        said = whole[0] if (whole := recipe.null(**null)) else said
        return f"Against the null of {said}, t{factor.sentence[1:]}"

    @cached_property
    def conflict(self) -> Verdict:
        found = attempt(lambda: conflict(self.posterior.analysis, self.seed, self.progress))
        return Verdict(False, found, checked=False) if isinstance(found, str) else found

    @cached_property
    def sensitivity(self) -> Sensitivity | str:
        analysis = self.posterior.analysis
        vary = partial(sensitivity, analysis, None, self.prob, self.seed, self.progress)
        found = self._concluded(partial(vary, fitted=self.posterior, clash=self.conflict))
        return _without(found, analysis.notes)

    @cached_property
    def predictive(self) -> PredictiveCheck | str:
        check = partial(posterior_check, self.posterior, None, None, self.seed, self.progress)
        found = self._concluded(lambda: PredictiveCheck.of(check(self.private)))
        return _without(found, self.posterior.notes)

    @property
    def seed(self) -> int:
        """So that one posterior always gives one report."""
        return getattr(self.posterior, "seed", 0)

    @cached_property
    def scores(self) -> dict[str, Elpd | str]:
        """By criterion."""
        return {ic: self._concluded(partial(self._score, ic, self.posterior)) for ic in CRITERIA}

    def _score(self, ic: str, posterior: Posterior) -> Elpd:
        if ic == "waic":
            return elpd.waic(posterior, self.progress)
        return elpd.loo(posterior, self.progress, named=not self.private)

    @cached_property
    def comparisons(self) -> dict[str, Comparison | str]:
        """By criterion."""
        return {ic: self._compared(ic) for ic in CRITERIA if self.rivals}

    def _compared(self, ic: str) -> Comparison | str:
        """Rivals of other data are the caller's mistake, and so that error is let through."""
        if isinstance(own := self.scores[ic], str):
            return own
        if unsound := [repr(name) for name, rival in self.rivals.items() if not rival.reliable]:
            return f"The fit of {listed(unsound)} is unreliable. Mend it, or leave it out."
        models, score = {self.name: self.posterior, **self.rivals}, partial(self._score, ic)
        try:
            with _quietly():
                ranking = ranked(models, ic, lambda p: own if p is self.posterior else score(p))
                return Comparison.of(ranking)
        except ImproperPosterior as error:
            return f"A rival has none. {error}"

    def _concluded[T](self, work: Callable[[], T]) -> T | str:
        with _quietly():
            return attempt(work) if self.reliable else WITHHELD

    @cached_property
    def checklist(self) -> list[Check]:
        if isinstance(self.posterior, Fit | Approximation):
            computation = [
                _check("Convergence", self.posterior.diagnose(), "failed"),
                _check("Agreement", self.posterior.check(), "failed"),
            ]
        elif isinstance(self.posterior, Reference):
            computation = [
                Check("Convergence", "passed", f"{self.posterior.title}."),
                Check("Agreement", "not checked", "This is the reference. sample() tests it."),
            ]
        else:
            computation = [
                Check("Convergence", "not needed", "Nothing was sampled."),
                Check("Agreement", "not needed", "This is the exact answer."),
            ]
        clash = _check("Prior conflict", self.conflict, "flagged")
        if self.conflict.ok and not len(self.conflict.index):  # no prior was there to be tested
            clash = clash._replace(outcome="not needed")
        checks = [
            *computation,
            clash,
            _check("Prior sensitivity", self.sensitivity, "flagged"),
            _check("Predictive fit", self.predictive, "flagged"),
        ]
        return [check._replace(detail=self.discreet(check.detail)) for check in checks]

    @cached_property
    def verdict(self) -> Verdict:
        """Whatever passed, what could not be checked is named too."""
        names, outcomes, details = zip(*self.checklist, strict=True)

        def those(outcome: str) -> str:
            return listed(c.name.lower() for c in self.checklist if c.outcome == outcome)

        remedy = ""
        if isinstance(self.posterior, Fit | Approximation) and not self.reliable:
            failed = those("failed")
            sentence = f"Unreliable: the fit failed on {failed}, so conclusions are withheld."
            remedy = self.posterior.diagnose().remedy or self.posterior.check().remedy
        else:
            if flagged := those("flagged"):
                sentence = f"Read with care: the model was flagged on {flagged}."
            elif passed := those("passed"):
                many = "s" * (outcomes.count("passed") > 1)
                sentence = f"No problem was found in the check{many} of {passed}."
            else:
                sentence = "The answer is exact, but no check of the model could be made."
            sentence += f" Not checked: {those('not checked')}." * ("not checked" in outcomes)
        recipe, bad = self.posterior.recipe, bool({"failed", "flagged"} & set(outcomes))
        checked = bad or ("passed" in outcomes and bool(recipe.data.informative.any()))
        columns = {"outcome": outcomes, "detail": details}
        sentence = " ".join([*caveats(recipe), sentence])
        return Verdict(checked and not bad, sentence, columns, names, remedy, checked)


def _without[V: Verdict](found: V | str, notes: list[str]) -> V | str:
    """A check's sentence ends with the notes, which the report gives in their own places."""
    if isinstance(found, str):
        return found
    return replace(found, sentence=found.sentence.removesuffix(" ".join(notes)).strip())


def _check(name: str, found: Verdict | str, bad: str) -> Check:
    if isinstance(found, str):
        return Check(name, "not checked", found)
    return Check(name, "passed" if found.ok else bad if found.failed else "not checked", str(found))


def _quietly() -> warnings.catch_warnings:
    """A doubtful LOO warns, and says the same in its notes, which the report prints."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)
