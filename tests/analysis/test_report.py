"""The report holds what a reporting checklist asks for, and never more than the fit can bear."""

import re
from html.parser import HTMLParser
from importlib.metadata import version

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from markdown_it import MarkdownIt
from scipy import stats

import cookbook as cb

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

AWKWARD = ["<blink>x</blink>", "a | b", "**bold** _it_", "[a](b) é", "$5 to $10", "```", "&amp;"]


class Page(HTMLParser):
    """What a browser would make of a page: its tags, and the text of its cells and as a whole."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.rows, self.pieces, self.inside = [], [], [], [], None
        self.feed(html)
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]
        self.inside = tag
        if tag == "tr":
            self.rows.append([])

    def handle_endtag(self, tag):
        self.inside = None

    def handle_data(self, data):
        if self.inside != "style":
            self.pieces.append(data)
        if self.inside in ("td", "th"):
            self.rows[-1].append(data)

    def row(self, first):
        return [row[1:] for row in self.rows if row[:1] == [first]][-1]


def pages(report):
    markdown = MarkdownIt("commonmark").enable("table")
    return Page(report.html()), Page(markdown.render(report.markdown()))


@pytest.fixture(scope="module")
def coin():
    return cb.coin(7, trials=10, prior=cb.Beta(2, 2, why="most coins are near fair"))


@pytest.fixture(scope="module")
def report(coin):
    return coin.sample(seed=12345, tune=500, thin=2).report()


def test_a_fit_reports_the_whole_checklist(report):
    # Half as wide a prior is Beta(8, 8), which moves the median by over half an sd.
    assert stats.beta(9, 5).median() - stats.beta(15, 11).median() > stats.beta(9, 5).std() / 2
    assert report.verdict.table["outcome"].tolist() == ["passed"] * 3 + ["flagged", "passed"]
    for fact in ("7 successes in 10", "Beta(alpha=2, beta=2)", "4 chains", "seed 12345", "95%"):
        assert fact in report.methods
    for page in pages(report):
        assert page.text.index(report.verdict.sentence) < page.text.index(report.methods)
        assert ["p", "Beta(alpha=2, beta=2)", "most coins are near fair"] in page.rows
        assert page.row("the No-U-Turn sampler") == ["4", "1,000", "500", "1 in 2", "12345"]
        assert page.row("Parameter")[-3:] == ["R-hat", "Bulk ESS", "Tail ESS"]
        assert page.row("successes")[0] == "7"
        assert page.row("WAIC")
        assert 'pm.Binomial("y", n=trials, p=p' in page.text
        assert f"PyMC {version('pymc')}" in page.text
        assert len(page.links) == 2
        assert all(link.startswith("data:image/png") for link in page.links)


def test_an_exact_report_with_a_rival(coin):
    fair = cb.coin(7, trials=10, prior=cb.Point(0.5)).exact()
    report = coin.exact().report({"fair": fair}, prob=0.9)
    truth = stats.beta(9, 5)
    elpd = 7 * np.log(8 / 13) + 3 * np.log(4 / 13)  # each flip, predicted from the other nine
    for page in pages(report):
        expected = [truth.mean(), truth.std(), truth.median(), *truth.interval(0.9)]
        assert page.row("p") == [f"{value:.2f}" for value in expected]  # as the sd is 0.12
        assert "90% equal-tailed" in page.text
        assert page.row("LOO")[0] == f"{elpd:.1f}"
        by_loo = next(row for row in page.rows if row[0] == "this model")
        assert float(by_loo[3]) == round(
            elpd - 10 * np.log(0.5), len(by_loo[4]) - 2
        )  # as its error is
        assert "SE of difference" in page.row("Model, by WAIC")
    assert "without sampling" in report.methods


def test_an_unreliable_fit_withholds_its_conclusions(coin):
    fit = coin.sample(draws=30, seed=1, strict=False)
    report = fit.report({"exact": coin.exact()})
    assert not report.verdict.ok
    assert report.verdict.sentence.startswith("Unreliable")
    for page in pages(report):
        assert "Withheld" in page.text
        assert f"{fit['p'].mean():.4g}" not in page.text
        assert not {"Mean", "elpd", "Observed"} & {cell for row in page.rows for cell in row}
    assert (
        "The fit of 'short' is unreliable" in Page(coin.exact().report({"short": fit}).html()).text
    )


def test_conflict_and_misfit_reach_the_verdict():
    newcomb = cb.datasets.newcomb()["time"]  # two gross outliers, and a mean near 26
    report = cb.normal_mean(newcomb, prior=cb.Normal(60, 2)).exact().report(kind="hdi")
    assert not report.verdict.ok
    assert "prior conflict, prior sensitivity and predictive fit" in report.verdict.sentence
    page = Page(report.html())
    assert ["mu", "Normal(mu=60, sigma=2)", "No reason was given. Add one with why=."] in page.rows
    assert "Jeffreys() (default)" in page.text
    assert "95% highest-density" in page.text


def test_users_text_stays_text():
    size, text = len(AWKWARD), " ".join(AWKWARD)
    data = [*range(size), np.nan], np.ones(size + 1), [*AWKWARD, "gone"]
    pooled = cb.schools(*data, tau=cb.HalfNormal(3, why=f"{text}\n# why"), missing="drop")
    rival = cb.schools(*data, pooling="complete", missing="drop").exact()
    for page in pages(pooled.exact().report({f"1. {text}": rival}, title=text)):
        assert not {"blink", "a", "em", "ol"} & set(page.tags)
        assert page.tags.count("h1") == page.tags.count("pre") == 1
        assert all(len(page.row(f"theta[{label}]")) == 5 for label in AWKWARD)
        assert f"{text} # why" in page.text
        assert "left out 1 row" in page.text


@pytest.mark.parametrize(
    ("analysis", "reason"),
    [
        (lambda: cb.coin([]), "There are no observations"),
        (lambda: cb.schools([1, 2, 3], [1, 1, 1], pooling="none"), "LOO does not exist"),
        (
            lambda: cb.coin(7, 10, cb.Mixture([1, 1], [cb.Point(0.5), cb.Beta(1, 1)])),
            "There is no PyMC script",
        ),
    ],
)
def test_what_cannot_be_had_says_why(analysis, reason):
    assert reason in Page(analysis().exact().report().html()).text


def test_a_variational_report(coin):
    report = coin.approximate(seed=3).report()
    assert "mean-field variational inference" in report.methods
    assert "KL" in report.verdict.table.loc["Agreement", "detail"]


def test_your_own_model_is_checked_for_all_but_prior_conflict():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), 1, observed=np.array([1.2, 0.4, 2.0]))
    report = cb.from_pymc(model).sample(seed=1).report()
    assert "Not checked: prior conflict." in report.verdict.sentence
    assert "for mu, Normal(mu=0, sigma=10)" in report.methods


def test_a_sensitive_parameter_of_one_row_is_not_named():
    with pm.Model(coords={"patient": ["Ann", "Bob", "Cyd"]}) as model:
        level = pm.Normal("level", 0, 1, dims="patient")
        pm.Normal("y", level, 1, observed=[0.0, 0.5, 9.0], dims="patient")
    fit = cb.from_pymc(model).sample(seed=1)
    assert "depends on the prior" in fit.report().html()
    assert "level[Cyd]" not in fit.report().html()
    assert "level[Cyd]" in fit.report(data=True).html()


def test_many_groups_are_folded_away():
    y = pd.Series(np.linspace(-9, 9, 200), [f"s{i}" for i in range(200)]).sample(
        200, random_state=0
    )
    html = cb.schools(y, np.ones(200)).exact().report().html()
    shown = Page(re.sub(r"(?s)<details>.*?</details>", "", html))
    groups = [row[0] for row in shown.rows if row[0].startswith("theta")]
    assert groups == [f"theta[s{i}]" for i in (*range(5), *range(195, 200))]
    assert Page(html).row("theta[s100]")


def test_styles_stay_inside_the_report(report):
    html = report._repr_html_()
    css = re.sub(r"/\*.*?\*/|@media[^{]*\{", "", re.search(r"(?s)<style>(.*)</style>", html)[1])
    selectors = [part for rule in re.findall(r"([^{}]+)\{", css) for part in rule.split(",")]
    assert selectors
    assert all(selector.strip().startswith(".cb-report") for selector in selectors)
    assert "body" not in Page(html).tags


def test_saving(report, tmp_path):
    report.save(tmp_path / "é.html")
    report.save(str(tmp_path / "a.md"))
    assert (tmp_path / "é.html").read_text("utf-8").startswith("<!DOCTYPE html>")
    assert (tmp_path / "a.md").read_text("utf-8").startswith("# A binomial model")
    with pytest.raises(cb.InputError, match=r"\.html or \.md"):
        report.save(tmp_path / "a.pdf")


def test_bad_arguments(coin):
    exact = coin.exact()
    for arguments in ({"prob": 95}, {"kind": "hpd"}, {"title": 3}, {"rivals": [exact]}):
        with pytest.raises(cb.InputError, match=next(iter(arguments))):
            exact.report(**arguments)
    with pytest.raises(cb.InputError):
        exact.report({"other data": cb.coin(3, trials=20).exact()})
