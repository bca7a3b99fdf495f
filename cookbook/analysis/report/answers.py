"""What a report opens with: the answer to its reader's question, in their words."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from cookbook.analysis.asking.answer import Answer, estimate
from cookbook.analysis.decisions import Decision, percent
from cookbook.analysis.posterior import Posterior
from cookbook.analysis.report.findings import WITHHELD, Findings, attempt
from cookbook.basics import InputError, listed, to_uncertainty
from cookbook.display.plots import kinds
from cookbook.display.rendering import Block, Grid, Text, picture
from cookbook.model import spelt_out

_MOST = 8  # effects, estimates or groups; the section of estimates has them all
_MOST_RANKED = 1000
_CAUSE = (
    "Each effect changes one predictor, keeps the others as they were, and is averaged over the "
    "rows. It is a cause only if the design of the study makes it one."
)
_CAPTIONS = {
    "posterior": "The posterior distribution of each parameter. The shading shows {}.",
    "forest": "A forest plot of posterior estimates, with {}.",
    "coefficients": "The coefficients, on the scale of the linear predictor, with {}.",
    "line": "The fitted line. The inner band shows {} for the mean.",
    "groups": "Each group's fitted line, with {}.",
    "survival": "The fitted survival curves, with {}.",
    "levels": "The chance of each level, with {}.",
}


def answer(findings: Findings, asked: Posterior, best: str | None) -> Iterator[Block]:
    if not findings.reliable:
        yield Text(WITHHELD, "warning")
        return
    decisions = _decisions(asked, best, findings.prob)
    if isinstance(asked, Answer):
        yield Text(findings.discreet(asked.said(findings.prob)), "lead")
    if decisions:
        yield from _choice(decisions, _noun(asked), settled=bool(best))
    if not isinstance(asked, Answer):
        if asked.recipe.predictors:
            yield from _effects(findings)
        elif said := _estimates(findings, with_groups=not decisions):
            yield Text(said, "lead")
        if findings.test:
            yield Text(findings.test, "lead")
    yield Text(f"These estimates are medians, with {findings.intervals('eti')}.", "aside")
    if findings.verdict.failed:
        yield Text(findings.verdict.sentence, "warning")
    if decisions and len(decisions[0].labels) == 2:
        caption = "The chance that each is ahead, and the posterior of their difference."
        as_said = replace(decisions[0], baseline=decisions[0].ranked[1])  # so with the same sign
        yield picture(as_said.plot(), f"{caption} Its equal-tailed interval is shaded.")
    elif not isinstance(figure := attempt(partial(_figure, findings, asked)), str):
        yield figure


def _decisions(asked: Posterior, best: str | None, prob: float) -> list[Decision]:
    """Nothing in the data says whether more is better, so unless `best` does, both are answered."""
    if best:
        return [asked.decide(best=best, prob=prob)]
    if isinstance(asked, Answer) or not asked.recipe.rivals:
        return []
    count = len(asked.parameters[asked.grouped[0]].labels or ())
    ways = ["highest", "lowest"] * (1 < count <= _MOST_RANKED)
    return [asked.decide(best=way, prob=prob) for way in ways]


def _noun(asked: Posterior) -> str:
    if isinstance(asked, Answer):
        means = asked.source if asked.question and asked.question.baseline is not None else asked
        return means.question.axis if isinstance(means, Answer) and means.question else "value"
    return asked.recipe.meanings.get(asked.grouped[0], asked.grouped[0])


def _choice(decisions: list[Decision], noun: str, settled: bool) -> Iterator[Block]:
    first = decisions[0]
    if not any(first.expected_loss.values()):
        yield Text(f"This model gives every group the same {noun}, so none is best.", "lead")
        return
    yield Text(_lead(first, noun), "lead")
    for decision in decisions:
        choice, other = decision.ranked[:2]
        loss, better = decision.expected_loss, decision.best.removesuffix("st") + "r"
        yield Text(
            f"{'As' if settled else 'If'} a {better} {noun} is better, choose {_called(choice)}. "
            f"The expected cost of being wrong is then {_cost(loss[choice])} in the {noun}, "
            f"against {_cost(loss[other])} for choosing {_called(other)}."
        )
    if len(first.labels) > 2:
        yield Grid(
            ["Group", noun[0].upper() + noun[1:], f"Chance of the {first.best}", "Expected loss"],
            [
                [str(k), _of(first, k), percent(first.p_best[k]), _cost(first.expected_loss[k])]
                for k in first.ranked[:_MOST]
            ],
            numeric=True,
        )


def _called(label: object) -> str:
    return f"group {label}" if str(label)[:1].isdigit() or len(str(label)) < 2 else str(label)


def _of(decision: Decision, label: object) -> str:
    own = decision.posterior.marginal(decision.parameter, decision.labels.index(label))
    return estimate(own, decision.prob)


def _cost(loss: float) -> str:
    return to_uncertainty(loss, spread=loss)[0] if np.isfinite(loss) else "without bound"


def _lead(decision: Decision, noun: str) -> str:
    winner, second = decision.ranked[:2]
    rank = decision.best if len(decision.labels) > 2 else f"{decision.best[:-2]}r"
    gap = estimate(decision.difference(second, winner), decision.prob)
    text = (
        f"The probability that {_called(winner)} has the {rank} {noun} is "
        f"{percent(decision.p_best[winner])}. The {noun} is {_of(decision, winner)} for "
        f"{_called(winner)}, and {_of(decision, second)} for {_called(second)}"
        f"{', the runner-up' * (len(decision.labels) > 2)}. The difference is {gap}"
    )
    if not isinstance(lift := attempt(partial(decision.lift, second, winner)), str):
        ends = 100 * np.array([lift.median(), *lift.interval(decision.prob)])
        middle, low, high = to_uncertainty(*ends)
        text += f", a lift of {middle}% (between {low}% and {high}%) over {_called(second)}"
    return f"{text}."


def _effects(findings: Findings) -> Iterator[Block]:
    """The fitted groups' own effects would give an average that is surer than the population's."""
    posterior = findings.posterior
    columns, typical = posterior.recipe.predictors, bool(posterior.grouped)

    def said(column: str) -> Text:
        found = posterior.effect(column, group_effects=not typical)
        if findings.private and _singles_out(found, column):
            raise InputError("It would give a row away.")
        return Text(found.said(findings.prob), "lead")

    for column in columns[:_MOST]:
        text = attempt(partial(said, column))
        yield Text(f"For {column}, see the estimates.") if isinstance(text, str) else text
    if rest := columns[_MOST:]:
        yield Text(f"For {listed(rest)}, see the estimates.")
    yield Text(_CAUSE + " These are for the typical group." * typical, "aside")
    yield from _spreads(findings)


def _spreads(findings: Findings) -> Iterator[Block]:
    """How much the groups of each factor differ."""
    posterior, factors = findings.posterior, dict[str, list[str]]()
    for name in posterior.grouped:
        column, _, factor = name.rpartition("|")
        if rows := [row for row in (f"tau[{name}]", "tau") if column and row in posterior.rows]:
            what = "the intercept" if column == "1" else f"the coefficient of {column}"
            spread = estimate(posterior[rows[0]], findings.prob)
            factors.setdefault(factor, []).append(f"{spread} for {what}")
    for factor, spreads in factors.items():
        yield Text(f"From one {factor} to another, the standard deviation is {listed(spreads)}.")


def _singles_out(effect: Answer, column: str) -> bool:
    """The mean of a level with one row may be that row's value."""
    levels = effect.question is not None and effect.question.baseline is not None
    return levels and np.bincount(effect.recipe.batches(column)[1]).min() == 1


def _estimates(findings: Findings, with_groups: bool) -> str:
    """Of many groups, those that are highest."""
    posterior, recipe = findings.posterior, findings.posterior.recipe
    names = [name for name in recipe.meanings or recipe.usual if name in recipe.parameters]
    rows = [name for name in names if name in recipe.scalars]
    if with_groups and not (rows and recipe.meanings):
        members = spelt_out(recipe.parameters, [name for name in names if name not in rows])
        if recipe.meanings and len(members) > _MOST:
            members = findings.summary["median"][members].nlargest(3).index.tolist()
        rows += [row for row in members if row not in findings.hidden]

    def said(row: str) -> str:
        name, place = posterior.rows[row]
        subject = f"The {recipe.meanings[name]}" if name in recipe.meanings else row
        if name in recipe.meanings and place is not None:
            subject += f" of {(recipe.parameters[name].labels or ())[place]}"
        return f"{subject} is {estimate(posterior[row], findings.prob)}."

    return " ".join(map(said, rows[:_MOST]))


def _figure(findings: Findings, asked: Posterior) -> Block:
    """The one that suits the model. Only a density can show a highest-density interval."""
    if isinstance(asked, Answer):
        caption = f"{asked.title.partition('. ')[0]}, with {findings.intervals('eti')}."
        return picture(asked.plot(prob=findings.prob), caption)
    kind = "forest" if asked.recipe.name == "schools" else next(iter(kinds(asked)))
    options = findings.shown_parameters(asked.recipe.usual)
    if kind == "posterior":
        options["interval"] = findings.kind
    elif kind in ("line", "forest", "groups", "survival"):
        options["data"] = not findings.private
    figure = asked.plot(kind, prob=findings.prob, **options)
    intervals = findings.intervals(findings.kind if kind == "posterior" else "eti")
    return picture(figure, f"{_CAPTIONS[kind].format(intervals)} {figure.get_label()}".strip())
