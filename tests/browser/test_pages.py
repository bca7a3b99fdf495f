"""Saved reports and the built manual, opened from disk as their readers would open them."""

import io
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

import cookbook as cb

pytestmark = pytest.mark.browser

SITE = Path(__file__).parents[2] / "build/site"
LABELS = [f"{'a_very_long_name_' * 4}{j}_end" for j in range(40)]
BEYOND_THE_EDGE = """() => [...document.querySelectorAll("th, td, img, p, dd")]
    .filter(part => part.getBoundingClientRect().right > window.innerWidth + 1).length"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Long labels, long numbers, every column, and so many rows that the table is folded."""
    path, y = tmp_path_factory.mktemp("report") / "r.html", np.random.default_rng(0).normal(size=40)
    cb.schools(-1e8 + 3 * y, np.ones(40), labels=LABELS).sample(seed=1).report().save(path)
    return path.as_uri()


def test_on_a_phone_every_cell_is_on_the_screen_beside_its_heading(offline, report):
    offline.set_viewport_size({"width": 360, "height": 740})
    offline.goto(report)
    offline.get_by_text("All 42 rows").click()
    assert offline.evaluate(BEYOND_THE_EDGE) == 0
    cell = offline.locator("td[data-heading='Tail ESS']").last
    assert "Tail ESS" in cell.evaluate("cell => getComputedStyle(cell, '::before').content")


@pytest.mark.parametrize(("paper", "width"), [("A4", 718), ("Letter", 740)])
def test_on_paper_no_row_or_column_is_cut(offline, report, paper, width):
    offline.set_viewport_size({"width": width, "height": 1000})  # less margins of 1 cm
    offline.emulate_media(media="print")
    offline.goto(report)
    assert offline.evaluate(BEYOND_THE_EDGE) == 0
    pdf = offline.pdf(format=paper, margin=dict.fromkeys(("top", "right", "bottom", "left"), "1cm"))
    pages = ["".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(pdf)).pages]
    assert [k for k in LABELS if not any(f"theta[{k}]" in page for page in pages)] == []
    assert "max_rows=60))" in "".join(pages)


def test_no_page_of_the_manual_needs_a_network_or_shows_raw_maths(offline):
    pages = sorted(SITE.glob("docs/**/*.html")) + sorted(SITE.glob("notebooks/*.html"))
    assert len(pages) > 60
    for page in pages:
        offline.goto(page.as_uri())
        expect(offline.locator(".math:not(:has(.MathJax)):not(.MathJax *):visible")).to_have_count(
            0, timeout=60_000
        )
        text = offline.locator("article").first.inner_text()
        assert not [raw for raw in (r"\frac", r"\text", "$$", "model not found") if raw in text], (
            page
        )
        assert offline.evaluate("[...document.images].every(image => image.naturalWidth)"), page
    offline.goto((SITE / "notebooks/01-the-coin.html").as_uri())
    expect(offline.locator(".MathJax .mfrac").first).to_be_visible()
    expect(offline.get_by_text("It takes 12.")).to_be_hidden()


@pytest.mark.parametrize(
    ("query", "page"),
    [
        ("logistic regression", "logistic-regression"),
        ("survival", "survival-times"),
        ("t test", "t-test"),
    ],
)
def test_search_finds_the_page_for_a_problem(offline, query, page):
    offline.goto(f"{(SITE / 'search.html').as_uri()}?q={query}")
    expect(offline.locator(".search-summary")).to_contain_text("Search finished")
    first = offline.locator("ul.search > li > a").evaluate_all("all => all.map(a => a.href)")[:5]
    assert any(f"gallery/{page}.html" in link for link in first), first


def test_the_index_of_the_reference_leads_to_a_method(offline):
    offline.goto((SITE / "docs/reference.html").as_uri())
    offline.locator("#index").get_by_role("link", name="Posterior.effect").click()
    expect(offline.get_by_role("heading", name="Posterior.effect")).to_be_in_viewport()


@pytest.mark.parametrize("page", ["docs/recipes", "notebooks/01-the-coin"])
def test_a_line_of_100_characters_fits_on_a_laptop(offline, page):
    offline.set_viewport_size({"width": 1280, "height": 800})
    offline.goto((SITE / f"{page}.html").as_uri())
    hidden = offline.locator(".highlight pre:visible").evaluate_all(
        """all => all.map(pre => {
            pre.textContent = "x".repeat(100);
            return pre.scrollWidth - pre.clientWidth;
        })"""
    )
    assert (
        max(hidden)
        == offline.evaluate("document.body.scrollWidth - document.body.clientWidth")
        == 0
    )
