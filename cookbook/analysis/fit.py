"""A posterior sampled by MCMC, with the verdicts on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike

import numpy as np
from xarray import DataTree

from cookbook.analysis.sampled import Sampled
from cookbook.analysis.summaries import Columns
from cookbook.analysis.trees import data_tree
from cookbook.basics import Array, Draws, Verdict, draw_count, listed
from cookbook.checks import agreement, diagnostics
from cookbook.checks.importance import Weighted, importance_reference, missed_mode
from cookbook.inference.chains import Chains, Settings

_CROWD = 100  # groups


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Sampled):
    chains: Chains
    settings: Settings
    retries: tuple[str, ...] = ()
    """What was wrong with each earlier attempt, and what was changed."""

    @property
    def title(self) -> str:
        s = self.settings
        sampler = s.sampler.upper() if s.sampler in ("nuts", "hmc") else s.sampler.title()
        return f"{sampler} fit, {s.chains} × {s.draws:,} draws, seed {s.seed}"

    @property
    def sampled(self) -> Draws:
        return self.chains.draws

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def acceptance_rate(self) -> float:
        """The share of proposals accepted after warm-up; for NUTS, their mean chance of it."""
        stats = self.chains.stats
        return float(np.mean(stats.get("accepted", stats.get("acceptance_rate", 1.0))))

    @property
    def effective_draws(self) -> float:
        columns = self.diagnose().columns
        return float(np.nan_to_num([columns["ess_bulk"], columns["ess_tail"]], nan=1).min())

    @property
    def efficiency(self) -> float:
        return np.nan_to_num(self.diagnose().columns["ess_bulk"]).mean() / draw_count(self.sampled)

    @property
    def reliable(self) -> bool:
        return not (self.diagnose().failed or self.check().failed)

    @property
    def notes(self) -> list[str]:
        failure = next((v for v in (self.diagnose(), self.check()) if v.failed), None)
        notes = super().notes
        if "accepted" in self.chains.stats:
            notes = [*notes, f"{self.acceptance_rate:.1%} of proposals were accepted."]
        if failure is not None:
            return [f"UNRELIABLE. {failure}", *notes]
        return notes + ([] if self.check().checked else [self.check().sentence])

    @cached_property
    def idata(self) -> DataTree:
        """The draws, the sampler's statistics and the data, named as `model` names them."""
        return data_tree(self.recipe, self.draws, self.settings.chains, self.chains.stats)

    def diagnose(self) -> Verdict:
        """Whether no diagnostic failed: R-hat, bulk and tail ESS, divergences and tree depth."""
        return self._diagnosis

    def check(self) -> Verdict:
        """Whether the draws agree with the answer computed without MCMC."""
        return self._agreement

    def code(self, data: str | PathLike[str] | None = None) -> str:
        """As `analysis.code()`, with this fit's sampler, draws, warm-up, chains and seed."""
        from cookbook.display.code import script

        return script(self.recipe, data, settings=self.settings)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a NetCDF file that `cb.load` and ArviZ both open."""
        from cookbook.analysis.saving import save

        save(self, path)

    @property
    def _chain_count(self) -> int:
        return self.settings.chains

    @cached_property
    def _measures(self) -> tuple[list[str], diagnostics.Measures]:
        names, values = self.recipe.watched(self.sampled)
        return names, diagnostics.Measures(values.reshape(len(values), self.settings.chains, -1))

    @cached_property
    def _diagnosis(self) -> Verdict:
        s = self.settings
        found = diagnostics.diagnose(*self._measures, self.chains.stats, s.sampler, s.options)
        return self._with_scope(found)

    def _with_scope(self, verdict: Verdict) -> Verdict:
        """A pass says so if it covers only some of the sampled rows."""
        sizes = [len(values) for values in self.sampled.values() if values.ndim > 1]
        seen = len(verdict.index) - len(self.sampled) + len(sizes)
        if not verdict.ok or seen >= sum(sizes):
            return verdict
        effects = f"{seen} of the {sum(sizes):,} sampled effects"
        scope = f"That covers the coefficients, the spreads and {effects}."
        return replace(verdict, sentence=f"{verdict.sentence} {scope}")

    @cached_property
    def _agreement(self) -> Verdict:
        recipe, (names, measures) = self.recipe, self._measures
        reference: agreement.Reference | str
        if solution := recipe.solution:
            marginals = [solution.marginal(k) for k in recipe.parameters if k in self.sampled]
            reference = agreement.exact_reference(marginals, measures)
        elif isinstance(weighted := Weighted.of(self.analysis.engine, self.seed), str):
            reference = weighted
        else:
            values = recipe.watched({k: weighted.draws[k] for k in self.sampled})[1]
            if (failure := missed_mode(names, values, weighted.weights, measures)) is not None:
                return failure
            reference = weighted.doubt or importance_reference(values, weighted, measures)
        if isinstance(reference, str):
            sentence = f"The fit is diagnosed only: it has no reference, because {reference}."
            return Verdict(False, sentence, checked=False)
        return self._with_scope(agreement.compare(names, measures, reference))

    @cached_property
    def _precisions(self) -> dict[str, Columns]:
        return {}

    def _is_crowd(self, name: str) -> bool:
        return name not in self.sampled and len(self.parameters[name].labels or ()) > _CROWD

    def _precision(self, name: str, sd: Array) -> Columns:
        """ArviZ's measures for each row. Groups that were drawn afresh at each draw can hardly mix
        worse than what was sampled, so very many are given the worst of that."""
        if self._is_crowd(name):
            columns, least = self.diagnose().columns, self.effective_draws
            worst = {k: (np.max if k == "r_hat" else np.min)(v) for k, v in columns.items()}
            errors = {"mcse_mean": sd / np.sqrt(least), "mcse_sd": sd / np.sqrt(2 * least)}
            return {k: np.full(len(sd), value) for k, value in worst.items()} | errors
        values = np.atleast_2d((self.sampled if name in self.sampled else self.draws)[name])
        return diagnostics.by_row(
            values,
            self.settings.chains,
            lambda each: each.columns | {f"mcse_{m}": each.mcse(m) for m in ("mean", "sd")},
        )

    def _remarks(self, names: Sequence[str]) -> list[str]:
        crowds = listed(filter(self._is_crowd, names))
        note = f"R-hat, ESS and MCSE for {crowds} are from the worst of the sampled parameters."
        return [f"{note} az.summary(fit.idata) has each group's own."] * bool(crowds)

    def _annotated(self, name: str, columns: Columns) -> Columns:
        if name not in self._precisions:
            self._precisions[name] = self._precision(name, columns["sd"])
        found = self._precisions[name]
        moments = {f"mcse_{m}": np.isfinite(columns[m]) for m in ("mean", "sd")}
        return columns | {k: np.where(moments.get(k, True), v, np.nan) for k, v in found.items()}
