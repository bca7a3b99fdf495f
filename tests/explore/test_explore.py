"""The explorers, driven through their controls with no browser."""

import asyncio
import sys

import numpy as np
import pytest
from scipy import stats

import cookbook as cb

pytestmark = pytest.mark.filterwarnings("error")


def test_the_coin_gives_the_textbook_answer():
    summary = cb.explore.conjugate(data="H H H H H H H T T T", alpha=1, beta=1).summary
    assert summary["posterior"] == "Beta(8, 4)"
    assert (summary["mean"], summary["95% interval"]) == ("0.667", "0.390 to 0.891")


def test_the_normal_mean_and_the_rate_do_too():
    normal = {"data": "99\n100\n101", "sigma": 1, "prior_mean": 0, "prior_sd": 100}
    explorer = cb.explore.conjugate(**normal, model="normal mean")
    assert explorer.summary["posterior"].startswith("Normal(99.9967, 0.57734")
    explorer.set(model="rate", data="2, 0, 3", alpha=1, beta=1)
    assert explorer.summary["posterior"] == "Gamma(6, 4)"
    new = stats.nbinom(6, 4 / 5)
    assert explorer.summary["new observation"] == f"mean {new.mean():.4g}, sd {new.std():.3g}"


def test_each_model_keeps_its_own_data_and_shows_its_own_controls():
    explorer = cb.explore.conjugate(data="HHH").set(model="normal mean")
    assert not explorer.message and explorer.controls["alpha"].layout.display == "none"
    assert explorer.set(model="coin").settings["data"] == "HHH"
    assert explorer.controls["alpha"].layout.display is None


def test_no_data_shows_the_prior():
    assert cb.explore.conjugate(data="", alpha=3, beta=5).summary["posterior"] == "Beta(3, 5)"


@pytest.mark.parametrize("name", ["conjugate", "map_vs_mle", "variational"])
def test_bad_text_gets_a_message_and_the_last_good_picture_stays(name):
    explorer = getattr(cb.explore, name)(data="1 0 1")
    picture, summary = explorer.png, explorer.summary
    assert picture.startswith(b"\x89PNG")
    explorer.controls["data"].value = "1 <b>rubbish 0"
    assert "<b>rubbish" in explorer.message and "success=" not in explorer.message
    assert "&lt;b&gt;rubbish" in explorer.widget.children[1].value
    assert (explorer.png, explorer.summary) == (picture, summary)
    assert explorer.figure().axes[0].lines
    assert not explorer.set(data="1 0 1 1").message and explorer.png != picture


@pytest.mark.parametrize("name", ["conjugate", "map_vs_mle", "variational"])
def test_a_picture_keeps_nothing_of_the_one_before(name):
    explorer = getattr(cb.explore, name)(data="1 0 1")
    picture = explorer.png
    assert explorer.set(data="0 " * 500).set(data="1 0 1").png == picture


def test_a_burst_of_typing_is_drawn_once_from_its_last_keystroke():
    explorer = cb.explore.conjugate(alpha=1, beta=1)
    before = explorer.redraws

    async def type_quickly():
        for heads in range(1, 31):
            explorer.controls["data"].value = "H" * heads
        await asyncio.sleep(0.1)

    asyncio.run(type_quickly())
    assert explorer.redraws == before + 1
    assert explorer.summary["posterior"] == "Beta(31, 1)"


@pytest.mark.parametrize(
    ("model", "truth", "sd"), [("coin", 0.2, 0.4), ("normal mean", -40, 2), ("rate", 9, 3)]
)
def test_generated_data_come_from_the_true_value(model, truth, sd):
    explorer = cb.explore.conjugate(model=model, truth=truth, size=400).generate(seed=1)
    values = np.array(explorer.settings["data"].split(), float)
    assert explorer.summary["observations"] == "400"
    assert abs(values.mean() - truth) < 4 * sd / np.sqrt(400)


def test_an_impossible_setting_gets_a_message():
    assert "the true chance is 1.5" in cb.explore.conjugate(truth=1.5).generate().message
    assert "sigma is 0" in cb.explore.map_vs_mle().set(sigma=0).message


def test_a_normal_prior_shrinks_and_a_laplace_prior_thresholds():
    explorer = cb.explore.map_vs_mle(data="1 2 3", sigma=2, prior_mean=0, prior_scale=1)
    assert float(explorer.summary["MLE"]) == 2
    assert float(explorer.summary["MAP"]) == pytest.approx(2 * 3 / (3 + 4), abs=0.005)
    assert float(explorer.set(prior="Laplace").summary["MAP"]) == pytest.approx(
        2 - 4 / 3, abs=0.005
    )
    assert float(explorer.set(prior_scale=0.5).summary["MAP"]) == 0


def test_q_reaches_the_best_logistic_normal_unless_it_is_cut_short():
    explorer = cb.explore.variational()
    m, s = map(float, explorer.summary["m, s"].split(","))
    assert explorer.summary["gradient check"] == "passed"
    # Within a twentieth of q's own width.
    assert (m, s) == pytest.approx((0.755896, 0.637852), abs=0.637852 / 20)
    assert explorer.set(steps=3).summary["gradient check"] == "failed"
    assert "UNRELIABLE" in explorer.figure().axes[0].get_title()


@pytest.mark.parametrize(
    ("controls", "message"),
    [
        ({"colour": 1}, '"alpha", "beta"'),
        ({"model": "dice"}, '"coin", "normal mean"'),
        ({"alpha": 1e6}, "stops at 1000"),
        ({"data": [1, 0]}, "must be text"),
    ],
)
def test_a_control_that_cannot_be_set_is_refused(controls, message):
    with pytest.raises(cb.InputError, match=message):
        cb.explore.conjugate(**controls)


@pytest.fixture
def displayed(monkeypatch):
    def outputs(explorer):
        found = []
        monkeypatch.setattr("cookbook.explore.panel.display", lambda data, raw: found.append(data))
        explorer._ipython_display_()
        return found

    return outputs


def test_it_displays_as_a_still_and_then_a_widget(displayed):
    still, live = displayed(cb.explore.conjugate())
    assert "application/vnd.jupyter.widget-view+json" in live
    assert "posterior: Beta(9, 5)" in still["text/plain"] and "Beta(9, 5)" in still["text/html"]


def test_without_ipywidgets_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(ImportError, match=r"\[notebooks\]"):
        cb.explore.conjugate()


@pytest.mark.parametrize("name", ["conjugate", "map_vs_mle", "variational"])
def test_reset_returns_to_how_the_panel_opened(name):
    explorer = getattr(cb.explore, name)(data="1 0 1")
    settings, summary = explorer.settings, explorer.summary
    explorer.set(**{"model": "rate"} if name == "conjugate" else {}, size=7, data="rubbish")
    assert (explorer.reset().settings, explorer.summary, explorer.message) == (
        settings,
        summary,
        "",
    )


def test_an_old_result_is_never_passed_off_as_current(displayed):
    explorer = cb.explore.conjugate(data="H H T", alpha=1, beta=1)
    assert "Beta(3, 2)" in repr(explorer) and "<img" in displayed(explorer)[0]["text/html"]
    explorer.set(data="H H rubbish")
    assert "Beta(3, 2)" not in repr(explorer) and "<img" not in displayed(explorer)[0]["text/html"]
    assert "Out of date" in explorer.widget.children[1].value
    assert "Out of date" in explorer.figure().get_suptitle()


@pytest.mark.parametrize("scale", [0.001, 0.01, 0.03, 0.1])
@pytest.mark.parametrize("centre", [0, 5])
def test_ridge_is_never_shown_at_the_centre_of_its_prior(scale, centre):
    explorer = cb.explore.map_vs_mle(data="1 2 3", sigma=2, prior_scale=scale, prior_mean=centre)
    pull = (2 - centre) * 0.75 / (0.75 + scale**-2)
    shown = float(explorer.summary["MAP"].replace("−", "-"))
    assert shown - centre == pytest.approx(pull, rel=0.05)  # to two digits
    assert (
        f"MAP {explorer.summary['MAP']}" in explorer.figure().axes[0].get_legend_handles_labels()[1]
    )


def test_the_ascent_can_be_stepped_and_played():
    explorer = cb.explore.variational(m=-1.5, log_s=0, stage=0)
    assert (explorer.summary["step"], explorer.summary["m, s"]) == ("0", "-1.5, 1")
    before = explorer.redraws
    explorer.play("stage")
    assert (explorer.summary["step"], explorer.redraws - before) == ("1,000", 20)
    assert explorer.set(steps=3, stage=7).summary["step"] == "0"
