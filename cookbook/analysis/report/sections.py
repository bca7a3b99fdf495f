"""What a report says, section by section, whichever way it is then rendered."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from cookbook.analysis.approximation import Approximation
from cookbook.analysis.fit import Fit
from cookbook.analysis.reference import Reference
from cookbook.analysis.report.findings import WITHHELD, Findings, attempt
from cookbook.analysis.report.methods import SAMPLERS, reason, shared_priors, versions
from cookbook.basics import counted, listed, to_uncertainty
from cookbook.basics.tables import Table, table
from cookbook.checks.predictive import EXTREMES
from cookbook.display.code import script
from cookbook.display.rendering import MOST_ROWS, Block, Code, Grid, Section, Text, grids, picture
from cookbook.display.replicates import statistics
from cookbook.model import Choice, interval_names

NO_REASON = "No reason was given. Add one with why=."
_PRIVATE = "No row of the data is in this report. For a copy with them, use report(data=True)."
_ENDS = 5  # of many groups, how many of the lowest and of the highest are shown
_PRECISION = {"r_hat": "R-hat", "ess_bulk": "Bulk ESS", "ess_tail": "Tail ESS"}
_STATISTICS = "Statistic", "Observed", "Simulated, 2.5%", "Simulated, 97.5%", "Tail probability"


def sections(findings: Findings) -> list[Section]:
    software = ", ".join(f"{name} {number}" for name, number in versions().items())
    parts: dict[str, Iterable[Block]] = {
        "Priors": _priors(findings),
        "Computation": _computation(findings),
        "Estimates": _estimates(findings),
        "Predictive checks": _predictive(findings),
        "LOO and WAIC": _scores(findings),
        **({"Comparison": _comparison(findings)} if findings.rivals else {}),
        "Code": _code(findings),
        "Software": [Text(f"{software}.")],
    }
    return [Section(title, list(blocks)) for title, blocks in parts.items()]


def _why_none(choice: Choice) -> str:
    if choice.known:
        return "Taken as known."
    if not choice.default:
        return NO_REASON
    return (
        "Meant to be weakly informative." if choice.prior.proper else "Meant to be uninformative."
    )


def _priors(findings: Findings) -> Iterator[Block]:
    recipe = findings.posterior.recipe
    if shared := shared_priors(recipe):
        rows = [[listed(names), str(c), reason(c) or _why_none(c)] for names, c in shared]
        yield Grid(["Parameter", "Prior", "Why"], rows)
    if own := recipe.own.priors:
        yield Grid(["Parameter", "Prior"], list(own().items()))
    if not isinstance(varied := findings.sensitivity, str) and varied.failed:
        yield Text(findings.discreet(varied.sentence), "warning")
        moves = varied.table["shift"].abs().groupby(level="parameter", sort=False).max()
        moves = moves[~moves.index.isin(findings.hidden)]
        medians = varied.table["median"].unstack()[list(varied.posteriors)]
        rows = [[k, *to_uncertainty(*medians.loc[k])] for k in moves.nlargest(_ENDS).index]
        yield Grid(["Medians that move most", *varied.posteriors], rows, numeric=True)


def _computation(findings: Findings) -> Iterator[Block]:
    posterior = findings.posterior
    if isinstance(posterior, Fit):
        yield from _sampling(posterior, findings)
    elif isinstance(posterior, Approximation):
        options = posterior.options
        settings = {
            "Method": f"{options.method} variational inference",
            "Steps": f"{len(posterior.elbo):,}",
            "Learning rate": f"{options.learning_rate:g}",
            "Samples a step": f"{options.samples:,}",
            "Seed": str(options.seed),
        }
        yield Grid(list(settings), [list(settings.values())])
        if "sd_ratio" in posterior.check().columns:
            ratios = _shown(posterior.check().table, findings)
            yield from grids(ratios, "Parameter", {"sd_ratio": "q's sd / true sd"})
        yield picture(posterior.plot("elbo"), "The ELBO at each step.")
    elif isinstance(posterior, Reference):
        yield Text(f"{posterior.title}, with seed {posterior.seed}. There are no chains.")
    else:
        yield Text(
            "The posterior was computed in closed form or by quadrature, so it has no sampler, "
            "chains or seed, and no R-hat or effective sample size."
        )


def _sampling(fit: Fit, findings: Findings) -> Iterator[Block]:
    s = fit.settings
    settings = {
        "Sampler": SAMPLERS[s.sampler],
        "Chains": f"{s.chains:,}",
        "Draws a chain": f"{s.draws:,}",
        "Warm-up": f"{s.tune:,}",
        "Thinning": "none" if s.thin == 1 else f"1 in {s.thin:,}",
        "Seed": str(s.seed),
    }
    yield Grid(list(settings), [list(settings.values())])
    if options := {**s.options, **({"form": s.form} if s.form else {})}:
        yield Text(f"Options: {', '.join(f'{k}={v!r:.200}' for k, v in options.items())}.")
    for number, retry in enumerate(fit.retries, 1):
        yield Text(findings.discreet(f"Run {number} was discarded. {retry}"))

    diagnosis, agreement = fit.diagnose(), fit.check()
    columns = {**diagnosis.columns, **{k: v for k, v in agreement.columns.items() if k == "z"}}
    measures = _shown(table(columns, diagnosis.index), findings)
    worst = np.argsort(-np.nan_to_num(measures["r_hat"], nan=np.inf), kind="stable")[: 2 * _ENDS]
    headings = _PRECISION | {"z": "Largest gap, in MCSE"}
    yield from grids(measures, "Parameter", headings, worst.tolist())
    if later := [name for name in fit.recipe.parameters if name not in fit.sampled]:
        yield Text(f"Not moved by the sampler, but found from each draw: {listed(later)}.", "aside")
    if not fit.reliable:
        draw = partial(fit.plot, "trace", **findings.shown_parameters(fit.sampled))
        if not isinstance(trace := attempt(draw), str):
            yield picture(trace, "The chains, to help find what went wrong.")


def _shown(rows: Table, findings: Findings) -> Table:
    return rows[~rows.index.isin(findings.hidden)]


def _estimates(findings: Findings) -> Iterator[Block]:
    if not findings.reliable:
        yield Text(f"{WITHHELD} {findings.verdict.remedy}", "warning")
        return
    posterior, summary = findings.posterior, _shown(findings.summary, findings)
    single = ", each the shortest single interval" * (findings.kind == "hdi")
    own = [note for note in findings.summary.notes if note not in posterior.notes]
    intervals = f"The intervals are {findings.intervals(findings.kind)}{single}."
    yield Text(" ".join([intervals, *posterior.analysis.notes, *own]))
    if findings.hidden:
        names = listed(dict.fromkeys(findings.hidden.values()))
        yield Text(f"Left out, as having a value for each row of the data: {names}.", "aside")
    lower, upper = interval_names(findings.kind, findings.prob)
    headings = {"mean": "Mean", "sd": "SD", "median": "Median", lower: "Lower", upper: "Upper"}
    tables = grids(summary, "Parameter", headings | _PRECISION, _foremost(findings, summary))
    if len(tables) > 1 and any(place is not None for _, place in posterior.rows.values()):
        note = f"Of many groups, the {_ENDS} lowest and the {_ENDS} highest are shown."
        yield Text(note, "aside")
    yield from tables


def _foremost(findings: Findings, summary: Table) -> list[int]:
    """The rows to show of a long summary: the first single parameters, and the outermost groups."""
    owners = np.array([findings.posterior.rows[row][0] for row in summary.index], object)
    medians, parameters = summary["median"].to_numpy(), findings.posterior.recipe.parameters
    singles, groups = list[int](), list[int]()
    for name, parameter in parameters.items():
        places = np.flatnonzero(owners == name)
        if parameter.labels is None:
            singles += places.tolist()
        else:
            ranked = places[np.argsort(medians[places], kind="stable")].tolist()
            groups += dict.fromkeys(ranked[:_ENDS] + ranked[-_ENDS:])
    return singles[:MOST_ROWS] + groups


def _predictive(findings: Findings) -> Iterator[Block]:
    if isinstance(check := findings.predictive, str) or not check.checked:
        yield Text(str(check))
        return
    yield Text(check.sentence, "plain" if check.ok else "warning")
    values = check.table[["observed", "eti95_lb", "eti95_ub", "tail_probability"]]
    rows = [[name, *_alike(*row), f"{tail:.2g}"] for name, *row, tail in values.itertuples()]
    for row, datum in zip(rows, values.rounded()["observed"], strict=True):
        if EXTREMES.search(row[0]) and datum != "nan":  # a value of the data keeps its digits
            row[1] = datum
    yield Grid(_STATISTICS, rows, numeric=True)
    if check.table["observed"].isna().any():
        yield Text("An observed value that would give away a row of the data is left out.", "aside")
    draw: Callable[[], Figure] = check.plot
    caption = "The data, beside some of the data sets simulated from the posterior."
    if findings.private:  # a curve of the data, or an extreme, would give rows away
        if not (names := [name for name in check.index if not EXTREMES.search(name)]):
            return
        draw = partial(statistics, check, names)
        caption = "Statistics of the data, beside those of data simulated from the posterior."
    if not isinstance(figure := attempt(draw), str):
        yield picture(figure, f"{caption} {figure.get_label()}".strip())


def _alike(observed: float, low: float, high: float) -> list[str]:
    """To the same place, which for counts is the units. A withheld value is NaN."""
    shown = [low, high] if np.isnan(observed) else [observed, low, high]
    if all(abs(x) < 1e9 and x % 1 == 0 for x in shown):
        texts = [f"{x:z,.0f}" for x in shown]
    else:
        texts = to_uncertainty(*shown, spread=(high - low) / 4)
    return ["–", *texts][-3:]


def _scores(findings: Findings) -> Iterator[Block]:
    scores = {ic.upper(): s for ic, s in findings.scores.items() if not isinstance(s, str)}
    if scores:
        count = counted(next(iter(scores.values())).n_data_points, "observation")
        yield Text(
            f"The expected log predictive density (elpd) over {count}, each of which is "
            f"{findings.posterior.recipe.unit}. Higher is better."
        )
        rows = []
        for ic, s in scores.items():
            elpd, se = to_uncertainty(s.elpd, s.se, spread=1 if s.doubt else s.se)
            rows.append([ic, elpd, "–" if s.doubt else se, f"{s.p:,.1f}"])
        yield Grid(["Criterion", "elpd", "Standard error", "Effective parameters"], rows, True)
    for doubt in dict.fromkeys(score.doubt for score in scores.values() if score.doubt):
        yield Text(f"{doubt.capitalize()}.", "aside")
    for place, (ic, score) in enumerate(scores.items()):
        for note in (note for note in score.notes if note not in findings.posterior.notes):
            note = f"{ic}: {note.removesuffix(' Use loo().')}"  # which is here, if there is one
            yield Text(note, "warning" if score.warning and not place else "aside")
    yield from _reasons(findings.scores)


def _comparison(findings: Findings) -> Iterator[Block]:
    headings = {"elpd": "elpd", "se": "SE", "elpd_diff": "Difference", "dse": "SE of difference"}
    for ic, comparison in findings.comparisons.items():
        if not isinstance(comparison, str):
            yield Text(comparison.sentence)
            if doubt := comparison.attrs["doubt"]:
                yield Text(f"Do not rely on the errors or the weights: {doubt}.", "aside")
            yield from grids(comparison, f"Model, by {ic.upper()}", headings | {"weight": "Weight"})
            yield from (Text(findings.discreet(note), "aside") for note in comparison.notes[1:])
    yield from _reasons(findings.comparisons, "There is no comparison by")


def _reasons(by_criterion: Mapping[str, object], lead: str = "There is no") -> Iterator[Block]:
    """Why a criterion is missing, said once if it is the same for both."""
    reasons = {ic.upper(): why for ic, why in by_criterion.items() if isinstance(why, str)}
    for why in dict.fromkeys(reasons.values()):
        missing = " or ".join(ic for ic in reasons if reasons[ic] == why)
        yield Text(
            why if why == WITHHELD or why.startswith(missing) else f"{lead} {missing}. {why}"
        )


def _code(findings: Findings) -> Iterator[Block]:
    if findings.private:
        yield Text(_PRIVATE, "aside")
    posterior, interval = findings.posterior, (findings.prob, findings.kind)
    settings = posterior.settings if isinstance(posterior, Fit) else None
    if settings is None:
        yield Text("This script samples the same model, which was not sampled here.", "aside")
    write = partial(script, posterior.recipe, None, not findings.private, settings, interval)
    code = attempt(lambda: Code(write()))
    yield Text(f"There is no PyMC script. {code}") if isinstance(code, str) else code
