"""A report opens with its reader's answer, and its methods and script can be used as they are."""

import re

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import cookbook as cb

DATA = cb.datasets


def opening(report):
    assert report.sections[0].title == "Answer"
    return " ".join(
        getattr(b, "text", getattr(b, "caption", "")) for b in report.sections[0].blocks
    )


def test_an_ab_report_names_the_winner_the_lift_and_the_cost_of_being_wrong():
    arms = cb.proportions([120, 145], 1000, labels=["old", "new"]).exact()
    a, b = stats.beta([[121], [146]], [[881], [856]]).rvs((2, 10**6), random_state=0)
    text, html = opening(arms.report()), arms.report().html()
    assert "that new has the higher proportion is 95.0%" in text
    assert f"a lift of {100 * np.median(b / a - 1):.0f}%" in text
    assert "higher proportion is better, choose new" in text and "0.00032" in text
    assert "lower proportion is better, choose old" in text
    assert html.index("choose new") < html.index("Prior sensitivity") < html.index("We fitted")
    assert "choose new" not in opening(arms.report(best="lowest"))
    with pytest.raises(cb.InputError, match="highest"):
        arms.report(best="new")


def test_a_regression_opens_with_its_effects():
    text = opening(cb.regression("dist ~ speed", DATA.cars()).exact().report())
    assert "speed, the mean of dist changes on average by 3.9 (95% between 3.1 and 4.8)" in text


def test_a_meta_analysis_of_any_size_opens_with_its_forest_plot():
    assert "A forest plot" in opening(cb.schools([1, 3, 2], [1, 1, 1]).exact().report())


def test_a_t_test_opens_with_the_bayes_factor_of_r():
    sleep = DATA.extra_sleep()
    report = cb.t_test(sleep["drug_1"], sleep["drug_2"], paired=True).exact().report()
    said = "Against the null of a standardised effect of 0, the Bayes factor is 17.26"
    assert said in opening(report) and said in report.methods


def test_a_multilevel_report_says_how_much_the_groups_differ():
    posterior = cb.regression("reaction ~ days + (1 | subject)", DATA.sleep_study()).exact()
    said = opening(posterior.report()).partition("subject to another, the standard deviation")[2]
    middle, low, high = map(
        float, re.match(r" is (\d+) .95% between (\d+) and (\d+)", said).groups()
    )
    assert middle == round(posterior["tau"].median()) and low < 37.12 < high  # lme4's REML estimate


def test_the_figure_of_a_difference_has_the_sign_of_the_sentence(monkeypatch):
    monkeypatch.setattr("cookbook.analysis.report.answers.picture", lambda figure, caption: figure)
    report = cb.proportions({"old": 52, "new": 27}, 300).exact().report()
    assert "The difference is 0.08" in report.sections[0].blocks[0].text
    assert report.sections[0].blocks[-1].axes[1].get_xlabel() == "p[old] − p[new]"


def test_a_difference_of_draws_is_a_histogram_with_no_curve_to_end_in_a_cliff():
    figure = cb.proportions([52, 27], 300).sample(seed=1).decide().plot()
    assert figure.axes[1].get_legend_handles_labels()[1] == ["draws", "95% interval"]


def test_no_title_of_a_statistic_runs_off_the_figure():
    posterior = cb.regression("reaction ~ days + (1 | subject)", DATA.sleep_study()).exact()
    figure = posterior.ppc(seed=1).plot("statistics")
    figure.draw_without_rendering()
    boxes = [ax.title.get_window_extent() for ax in figure.axes]
    assert all(box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)


def test_only_a_figure_that_shows_an_hdi_is_captioned_so():
    line = cb.regression("dist ~ speed", DATA.cars()).exact().report(kind="hdi")
    assert "highest-density" not in opening(line)
    assert "shading shows 95% highest-density" in opening(cb.coin(7, 10).exact().report(kind="hdi"))


@pytest.mark.parametrize(
    "analysis",
    [
        lambda: cb.coin(7, 10, prior=cb.Beta.between(0.3, 0.8)),
        lambda: cb.normal_mean([1.2, 3.3, 2.1], sigma=np.pi, prior=cb.Normal(np.e, 10 / 3)),
        lambda: cb.schools([1.1, 3.7, 2.2], [1 / 3, 1 / 7, 1 / 9]),
        lambda: cb.proportions([1, 5, 9], 20, pooling="partial"),
        lambda: cb.rates([1, 5, 9], 7.0, pooling="partial"),
        lambda: cb.t_test([1, 2, 4], [3, 5, 9]),
        lambda: cb.categories([3, 9, 4]),
        lambda: cb.regression("log_radon ~ floor + (1 | county)", DATA.radon()),
    ],
)
def test_the_methods_have_no_long_numbers_and_no_apology_for_a_default(analysis):
    report = analysis().exact().report()
    assert not re.search(r"\.\d{6}|\(\)|Capped|NoiseScaled", report.methods)
    rows = [row for block in report.sections[2].blocks for row in getattr(block, "rows", ())]
    assert not [row for row in rows if "(default)" in row[1] and "No reason" in row[2]]


def test_a_prior_keeps_the_digits_that_its_width_needs():
    prior = cb.Normal(299_792.458123, 1 / 3)
    methods = cb.normal_mean([299_792.1], 1, prior).exact().report().methods
    assert "Normal(mu=299792.46, sigma=0.3333)" in methods


def test_the_priors_of_your_own_model_are_written_out():
    with pm.Model() as model:
        scale = pm.Exponential("scale", 1 / 3)
        pm.Gamma("wait", alpha=[2, 3], beta=4)
        pm.Potential("penalty", -(pm.Normal("x", 1, 2 * scale) ** 2))
    methods = cb.from_pymc(model).sample(100, seed=1, strict=False).report().methods
    assert "for scale, Exponential(mu=3)" in methods  # PyMC's own name for the mean
    assert "Gamma(alpha=[2, 3], scale=0.25)" in methods
    assert "Normal(mu=1, sigma=a function of scale)" in methods
    assert "<constant>" not in methods and "model of no data" not in methods


@pytest.mark.parametrize("sampler", ["nuts", "metropolis", "hmc"])
def test_the_script_runs_with_the_settings_of_the_fit(sampler, monkeypatch):
    fit = cb.coin(7, 10).sample(60, 2, 70, seed=5, sampler=sampler, thin=2, strict=False)
    script, calls, sample = (
        fit.report(prob=0.8, kind="hdi").sections[-2].blocks[-1].text,
        [],
        pm.sample,
    )

    def recorded(**options):
        calls.append(options)
        return sample(**options, cores=1, quiet=True, compute_convergence_checks=False)

    monkeypatch.setattr(pm, "sample", recorded)
    exec(script, made := {"__name__": "__main__"})
    assert made["idata"].posterior["p"].shape == (2, 60)
    assert (calls[0]["tune"], calls[0]["random_seed"]) == (70, 5)
    step = {"metropolis": pm.Metropolis, "hmc": pm.HamiltonianMC}.get(sampler, type(None))
    assert isinstance(calls[0].get("step"), step)
    assert 'ci_prob=0.8, ci_kind="hdi"' in script and "random_seed=5" in fit.code()


def test_a_predictive_check_of_few_groups_has_a_row_for_each():
    arms = cb.proportions([120, 45], [1000, 300], labels=["A", "B"], prior=cb.Beta(2, 12)).exact()
    (ax,) = arms.ppc(seed=1).plot().axes
    assert [label.get_text() for label in ax.get_yticklabels()] == ["A", "B"]
    assert list(ax.lines[0].get_xdata()) == [0.12, 0.15]
