"""Choosing among groups: which is best, by how much, and what a wrong choice would cost."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cookbook.analysis.contest import Contest
from cookbook.analysis.posterior import Posterior
from cookbook.analysis.solved import Exact
from cookbook.basics import Array, InputError, chunks, counted, paragraphs, told_apart
from cookbook.checks.empirical import Empirical
from cookbook.exact import REAL, Marginal, Normal
from cookbook.exact.difference import Lift, difference
from cookbook.exact.panels import Panelled
from cookbook.exact.ranking import Ranking
from cookbook.inputs import Label, one_of, positive_number, probability, read_rows, whole_number
from cookbook.waiting import bar

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MOST_BY_QUADRATURE = 50  # groups; the cost of their ranks grows as the cube
_DRAWS = 4000, 40_000  # the fewest and the most
_VALUES = 20_000_000  # drawn, between those limits


def decide(
    posterior: Posterior,
    parameter: str | None,
    best: str,
    baseline: Any,
    rope: Any,
    prob: float,
    seed: int,
) -> Decision:
    grouped = {k: p.labels for k, p in posterior.parameters.items() if p.labels is not None}
    if not grouped:
        raise InputError(
            f"There are no groups to choose among in {posterior.recipe.description}. For a region "
            "of practical equivalence on one parameter, use posterior[name].within(low, high)."
        )
    name = next(iter(grouped)) if parameter is None else one_of(parameter, grouped, "parameter")
    if len(labels := grouped[name]) < 2:
        raise InputError(f"{name} has {counted(len(labels), 'group')}, but a choice needs two.")
    highest = one_of(best, ("highest", "lowest"), "best") == "highest"
    baseline = labels[0 if baseline is None else _place(labels, baseline, "baseline")]
    rope, prob, seed = _region(rope), probability(prob, "prob"), whole_number(seed, "seed", 0)
    method = _method(posterior, name, len(labels), highest, seed)
    return Decision(posterior, name, labels, baseline, rope, prob, method)


def _place(labels: tuple[Label, ...], label: object, argument: str) -> int:
    if np.isscalar(label) and label in labels:
        return labels.index(label)
    names = [str(known) for known in labels]
    return names.index(one_of(str(label), names, argument))


def _region(rope: object) -> tuple[float, float] | None:
    if rope is None:
        return None
    if not np.iterable(rope):
        return -(reach := positive_number(rope, "rope")), reach
    ends = read_rows({"rope": rope})["rope"]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise InputError(
            f"rope is {rope!r}, but it must be a pair (low, high) with low below high, or one "
            "number for that much either side of zero."
        )
    return float(ends[0]), float(ends[1])


def _method(
    posterior: Posterior, name: str, groups: int, highest: bool, seed: int
) -> Ranking | Contest:
    exact = isinstance(posterior, Exact)
    if exact and posterior.recipe.independent_groups and groups <= MOST_BY_QUADRATURE:
        ranking = Ranking([Panelled(posterior.marginal(name, j)) for j in range(groups)], highest)
        if ranking.dependable:
            return ranking
    wanted = int(np.clip(_VALUES // groups, *_DRAWS))
    values = posterior.joint_draws(wanted, np.random.default_rng(seed))[name]
    return Contest(values, highest, min(values.shape[-1], posterior.effective_draws), seed)


@dataclass(frozen=True, eq=False, repr=False)
class Decision:
    """`table` has a row for each group, and `contrasts` one for each rival of the baseline."""

    posterior: Posterior
    parameter: str
    labels: tuple[Label, ...]
    baseline: Label
    rope: tuple[float, float] | None
    prob: float
    _method: Ranking | Contest
    _rows: bool = False
    """Whether the labels are the names of quantities, and not groups of one."""
    _level: float | None = None
    """If there is one such quantity, the number that it is set against, as the first label."""

    @property
    def best(self) -> str:
        return "highest" if self._method.highest else "lowest"

    @cached_property
    def p_best(self) -> dict[Label, float]:
        """By label, the probability of being the best. Groups that tie share it."""
        return dict(zip(self.labels, self._method.p_best.tolist(), strict=True))

    @cached_property
    def expected_loss(self) -> dict[Label, float]:
        """By label, how far the group is expected to fall short of whichever is really best."""
        merit = self._each("mean") * (1 if self._method.highest else -1)
        can_soar, can_sink = ~(merit < np.inf), ~(merit > -np.inf)
        boundless = (can_sink | (can_soar.sum() > can_soar)) & (self._method.loss > 0)
        loss = np.where(boundless, np.inf, self._method.loss)
        return dict(zip(self.labels, loss.tolist(), strict=True))

    @property
    def choice(self) -> Label:
        """The group with the least expected loss; among equals, the likeliest to be best."""
        return self.ranked[0]

    @cached_property
    def ranked(self) -> tuple[Label, ...]:
        """The groups in that order, from the `choice` down."""
        return tuple(sorted(self.labels, key=lambda k: (self.expected_loss[k], -self.p_best[k])))

    def _each(self, method: str) -> Array:
        parts = chunks(len(self.labels), 1000)
        marginals = (self.posterior.marginal(self.parameter, part) for part in parts)
        return np.concatenate([getattr(marginal, method)() for marginal in marginals])

    def difference(self, a: object, b: object) -> Marginal:
        """The posterior of group `b` minus group `a`."""
        places = self._pair(a, b)
        return self._with_moments(self._method.difference(*places), difference, places)

    def lift(self, a: object, b: object) -> Marginal:
        """The posterior of b / a - 1, the relative change from group `a` to group `b`."""
        places = self._pair(a, b)
        if not self._positive(places[0]):
            raise InputError(
                f"{self.parameter}[{a}] may be zero or negative, so a change relative to it has "
                "no meaning. Use difference()."
            )
        return self._with_moments(self._method.lift(*places), Lift, places)

    def _pair(self, a: object, b: object) -> tuple[int, int]:
        places = _place(self.labels, a, "a"), _place(self.labels, b, "b")
        if places[0] == places[1]:
            raise InputError(f"a and b are both {a!r}. Name two different groups.")
        return places

    def _positive(self, place: int) -> bool:
        if self.posterior.parameters[self.parameter].support is REAL:
            return False
        return isinstance(self._method, Ranking) or self._method.values[place].min() > 1e-150

    def _with_moments(self, found: Marginal, contrast: Any, places: tuple[int, int]) -> Marginal:
        """Draws always have a mean, so the groups' exact tails are asked whether one exists."""
        if not isinstance(found, Empirical):
            return found
        known = [self.posterior.known(self.parameter, place) for place in places]
        if all(known):
            return replace(found, exact=contrast(*known))
        if contrast is Lift:  # with no exact tails to ask, a ratio is not trusted to have moments
            return replace(found, exact=Normal(np.nan, np.nan))
        a, b = (self.posterior.marginal(self.parameter, place) for place in places)
        return replace(found, exact=Normal(b.mean() - a.mean(), np.hypot(a.std(), b.std())))

    @cached_property
    def table(self) -> pd.DataFrame:
        """By group: `p_best`, `expected_loss`, and the median `rank` with its interval."""
        from cookbook.basics.tables import table

        loss = list(self.expected_loss.values())
        columns: dict[str, Any] = {"p_best": self._method.p_best, "expected_loss": loss}
        ranks = self._method.ranks(self._levels)
        columns |= zip(("rank", "rank_lb", "rank_ub"), ranks, strict=True)
        if isinstance(self._method, Contest):
            columns["mcse_p_best"], of_loss = self._method.errors
            settled = np.isfinite(self._each("std")).all()
            columns["mcse_loss"] = np.where(settled, of_loss, np.nan)
        return table(columns, self.labels, self.notes)

    @property
    def _levels(self) -> Array:
        return np.array([0.5, (1 - self.prob) / 2, (1 + self.prob) / 2])

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """Each group against the baseline: the median `difference` and `lift` with their intervals,
        `p_better`, and `p_rope`, the probability that the difference lies within the `rope`."""
        from cookbook.basics.tables import table

        rivals = [j for j, k in enumerate(self.labels) if k != self.baseline]
        rows = [self._contrast(j) for j in bar(len(rivals), "Comparing", iterable=rivals)]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        intervals = f"{100 * self.prob:g}% equal-tailed intervals"
        notes = [f"Against {self.baseline}: medians, with {intervals}.", *self.posterior.notes]
        return table(columns, [self.labels[j] for j in rivals], notes)

    def _contrast(self, place: int) -> dict[str, float]:
        base = self.labels.index(self.baseline)
        gap = self._method.difference(base, place)
        lift = {"lift": self._method.lift(base, place)} if self._positive(base) else {}
        row: dict[str, float] = {}
        for name, marginal in ({"difference": gap} | lift).items():
            found = marginal.ppf(self._levels)
            if abs(found[0]) < 1e-12 * np.abs(found[1:]).min():  # equal groups, and rounding error
                found[0] = 0
            row |= zip((name, f"{name}_lb", f"{name}_ub"), found, strict=True)
        tie = gap.within(0, 0)
        row["p_better"] = gap.sf(0) + tie / 2 if self._method.highest else gap.cdf(0) - tie / 2
        return row | ({"p_rope": gap.within(*self.rope)} if self.rope else {})

    @property
    def notes(self) -> list[str]:
        method, notes = self._method, self.posterior.notes
        if isinstance(method, Ranking):
            return notes
        error = f"a probability has a Monte Carlo error of up to {0.5 / np.sqrt(method.ess):.2g}"
        return [f"From {method.values.shape[-1]:,} joint draws, so {error}.", *notes]

    @cached_property
    def sentence(self) -> str:
        """The conclusion in plain words."""
        choice, loss = self.choice, self.expected_loss[self.choice]
        if isinstance(self._method, Contest) and not self._method.loss.any():
            return f"This model gives every group the same {self.parameter}, so none is best."
        heavy = "infinite, because the tails are so heavy"
        cost = told_apart(loss)[0] if np.isfinite(loss) else heavy
        claim, act = f"{self._called(choice)} is the {self.best}", "choosing it"
        if self._level is not None:
            side = "above" if (choice == self.labels[1]) == self._method.highest else "below"
            claim, act = f"{self.labels[1]} is {side} {self.labels[0]}", "acting on that"
        text = f"{claim} with probability {percent(self.p_best[choice])}"
        text += f", and the expected loss of {act} is {cost}."
        if choice == self.baseline and len(self.labels) > 2:
            return text
        chosen = self.labels.index(choice)
        place = 1 - chosen if choice == self.baseline else chosen
        row = self._contrast(place)
        gap, low, high = (told_apart(row[f"difference{end}"])[0] for end in ("", "_lb", "_ub"))
        subject = f"{self._called(self.labels[place])} minus {self._called(self.baseline)}"
        subject = "It" if self._level == 0 and place == 1 else subject
        text += f" {subject} is {gap} ({100 * self.prob:g}% between {low} and {high})"
        if self.rope:
            (least, most), chance = self.rope, percent(row["p_rope"])
            text += f", and lies from {least:g} to {most:g} with probability {chance}"
        return f"{text}."

    def _called(self, label: Label) -> str:
        return str(label) if self._rows else f"{self.parameter}[{label}]"

    def plot(self) -> Figure:
        """Each group's probability of being best, and its difference from the baseline."""
        from cookbook.display.winners import plot_decision

        return plot_decision(self)  # type: ignore[arg-type]  # which only reads its attributes

    def __str__(self) -> str:
        return " ".join([self.sentence, *self.posterior.notes])

    def __repr__(self) -> str:
        return f"{self.sentence}\n\n{self.table!r}\n\n{self.contrasts!r}"

    def _repr_html_(self) -> str:
        return paragraphs([self.sentence]) + self.table._repr_html_() + self.contrasts._repr_html_()


def percent(chance: float) -> str:
    return "over 99.9%" if chance > 0.999 else "under 0.1%" if chance < 0.001 else f"{chance:.1%}"
