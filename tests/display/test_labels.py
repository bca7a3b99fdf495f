"""A figure names what it shows, and its labels can be read and told apart."""

import base64
import io
import re
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from scipy import stats

import cookbook as cb
from cookbook.drawing import fonts, style

pytestmark = pytest.mark.filterwarnings("error")
LONG = "The same long beginning that goes on and on for over sixty characters"
TWINS = {
    "late": [f"{LONG} {k}" for k in "ABC"],
    "middle": [f"{LONG} {k} {LONG}" for k in "ABC"],
    "both": [f"{LONG} A {LONG} A {LONG}", f"{LONG} A {LONG} B {LONG}", f"{LONG} B {LONG} B {LONG}"],
    "spaces": ["a b", "a  b", "a\tb"],
}
GROUPS = pd.DataFrame(
    {
        "x": np.arange(1.0, 9),
        "g": list("aabbccdd"),
        "y": [1.2, 1.9, 11.1, 12.2, 24.8, 26.1, 6.9, 8.3],
    }
)


def texts(figure):
    figure.savefig(io.BytesIO(), dpi=30)
    return [text.get_text() for text in figure.findobj(plt.Text) if text.get_visible()]


def said(figure):
    return " ".join(" ".join(texts(figure)).split())


def band(ax, start):
    (artist,) = [a for a in ax.collections if str(a.get_label()).startswith(start)]
    return artist.get_paths()[0].vertices.T


@pytest.mark.parametrize("labels", TWINS.values(), ids=TWINS)
def test_shortened_labels_stay_distinct(labels):
    for most in (18, 32):
        short = style.distinct(labels, most)
        assert len(set(short)) == 3
        assert max(map(len, short)) <= most + 8


@pytest.mark.parametrize("kind", ["late", "middle"])
def test_every_plot_tells_long_labels_apart(kind):
    labels = TWINS[kind]
    analysis = cb.proportions([1, 5, 9], [10] * 3, labels)
    exact, fit = analysis.exact(), analysis.sample(seed=1)
    rows = pd.DataFrame({"y": [1.0, 2, 3, 5, 7, 9], "g": labels * 2})
    regression = cb.regression("y ~ 0 + g", rows).exact()
    models = {label: cb.coin(7, 10, cb.Beta(k, k)).exact() for k, label in enumerate(labels, 1)}
    for draw in (
        *(lambda k=k: exact.plot(k) for k in ("posterior", "forest", "shrinkage", "predictive")),
        *(lambda k=k: fit.plot(k) for k in ("trace", "pairs")),
        *(lambda k=k: regression.plot(k) for k in ("line", "coefficients", "posterior")),
        exact.decide().plot,
        analysis.sensitivity().plot,
        cb.compare(models).plot,
    ):
        shown = " ".join(text for text in texts(draw()) if "…" in text)
        assert set(re.findall(r"\b[ABC]\b", shown)) == set("ABC")


def test_an_installed_font_draws_what_the_default_cannot(tmp_path, monkeypatch):
    letters = "\U00016a40\U00016a41"  # of the Mro script, which few machines have a font for
    names, pen = [".notdef", "a", "b"], TTGlyphPen(None)
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(dict(zip(map(ord, letters), names[1:], strict=True)))
    builder.setupGlyf(dict.fromkeys(names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (500, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Planted", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path := str(tmp_path / "planted.ttf"))
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [path])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    fonts._fonts.cache_clear()
    try:  # a missing glyph would warn
        assert letters[0] in texts(cb.schools([1, 2], [1, 1], list(letters)).exact().plot("forest"))
    finally:
        fonts._fonts.cache_clear()


def test_a_report_leaves_other_scripts_to_the_browser():
    labels = ["北京", "上海 <script>", "$广州$", "深圳\x01", "ไทย"]
    report = cb.schools([28, 8, -3, 7, 1], [15, 10, 16, 11, 9], labels).exact().report()
    encoded, _ = re.findall(r'<img src="data:image/svg\+xml;base64,(.*?)"', report.html())
    drawing = ElementTree.fromstring(base64.b64decode(encoded))
    assert set(labels[:3]) <= set(drawing.itertext())
    assert not [node for node in drawing.iter() if node.tag.endswith("script")]
    assert len(encoded) < 100_000
    assert "svg" not in re.findall(r"data:image/(\w+)", report.markdown())


def test_the_line_says_what_is_held_fixed():
    rows = GROUPS.assign(wool=list("ABABABAA"), dose=[1, 2, 3, 4, 4, 6, 7, 9])
    posterior = cb.regression("y ~ x + wool + dose", rows).exact()
    assert "Held fixed: wool = A and dose = 4" in said(posterior.plot("line", predictor="x"))
    assert "Held fixed" not in said(cb.regression("y ~ x", rows).exact().plot("line"))


@pytest.mark.parametrize("sampled", [False, True])
def test_the_line_of_a_varying_intercept_is_the_average_groups(sampled):
    analysis = cb.regression("y ~ x + (1 | g)", GROUPS, sigma=1, tau=10)
    posterior = analysis.sample(seed=1) if sampled else analysis.exact()
    figure = posterior.plot("line")
    X, Z = np.c_[np.ones(8), GROUPS["x"]], pd.get_dummies(GROUPS["g"]).to_numpy(float)
    weights = np.linalg.inv(np.eye(8) + 100 * Z @ Z.T)  # generalised least squares
    covariance = np.linalg.inv(X.T @ weights @ X)
    mean, variance = X[0] @ covariance @ X.T @ weights @ GROUPS["y"], X[0] @ covariance @ X[0]
    for start, sd in (
        ("95% for the mean", variance**0.5),
        ("95% for a new", (variance + 101) ** 0.5),
    ):
        x, y = band(figure.axes[0], start)
        # A 2.5% point from n draws has a standard error of 2.67 sd / √n.
        error = 4 * 2.67 * sd / posterior.effective_draws**0.5 + 1e-6
        ends = y[x == 1].min(), y[x == 1].max()
        np.testing.assert_allclose(ends, stats.norm(mean, sd).interval(0.95), atol=error)
    assert "the mean of the average g" in said(figure)
    assert "a new observation in a new g" in said(figure)


def test_each_interval_for_a_new_group_is_named():
    schools = cb.schools([28, 8, -3, 7], [15, 10, 16, 12]).exact()
    assert "a new group's true effect" in said(schools.plot("forest"))
    assert "a new group's true effect" in schools.report().markdown()
    assert "estimate, at a standard error of 13.5" in said(schools.plot("predictive"))
    assert "a new group's true effect" in said(schools.plot("predictive", se=0))
    shares = cb.proportions([1, 5, 9], [10] * 3, list("ABC"), pooling="partial").exact()
    assert "a new group's true proportion" in said(shares.plot("forest"))
    assert "successes in 20 trials, in a new group" in said(shares.plot("predictive", trials=20))
    assert "group B" in said(shares.plot("predictive", trials=20, group="B"))


def test_the_predictive_plot_draws_both_groups():
    samples = [1.0, 2, 4, 5], [7.0, 9, 10, 14, 15]
    figure = cb.two_groups(*samples, labels=["old", "new"]).exact().plot("predictive")
    for ax, y, label in zip(figure.axes, samples, ("old", "new"), strict=True):
        x, density = ax.lines[0].get_data()
        scale = np.std(y, ddof=1) * np.sqrt(1 + 1 / len(y))
        np.testing.assert_allclose(density, stats.t(len(y) - 1, np.mean(y), scale).pdf(x))
        assert label in ax.get_title()
    assert figure.axes[0].get_xlim() == figure.axes[1].get_xlim()


def test_the_predictive_plot_draws_each_of_several_rows():
    assert len(cb.rates([1, 5, 9], [2, 2, 2]).exact().plot("predictive").axes) == 3
    cars = cb.regression("dist ~ speed", cb.datasets.cars()).exact()
    assert len(cars.plot("predictive", new_data={"speed": [5, 20]}).axes) == 2
    assert "The first 12 of 50 rows" in said(cars.plot("predictive"))
    with pytest.raises(cb.InputError, match="no row"):
        cars.plot("predictive", new_data=cb.datasets.cars()[:0])
