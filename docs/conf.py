"""Sphinx's settings. The source is the top of the repository, so links need no rewriting."""

import re
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

import gallery
from docstrings import reference
from jupyter_server_mathjax.app import STATIC_ASSETS_PATH

import cookbook

project = html_title = "bayes-cookbook"
release = cookbook.__version__
extensions = ["myst_nb"]

root_doc = "README"
include_patterns = [
    "*.md",
    "docs/*.md",
    "docs/gallery/*.md",
    "data/*.md",
    "notebooks/*.md",
    "notebooks/*.ipynb",
]
exclude_patterns = [".*", "**/.*", "build"]  # or the search would walk through the environments

myst_enable_extensions = ["amsmath", "attrs_block", "dollarmath", "html_image"]
myst_heading_anchors = 3

nb_execution_mode = "off"
nb_merge_streams = True

html_theme = "furo"
html_show_copyright = html_copy_source = False
html_static_path = ["style", str(STATIC_ASSETS_PATH)]
html_css_files = ["outputs.css"]

# Jupyter's copy of MathJax goes into the site, which then needs no network.
mathjax_path = "MathJax.js?config=TeX-AMS-MML_HTMLorMML-full"
mathjax2_config = {
    "tex2jax": {"processClass": "math"},
    "HTML-CSS": {"availableFonts": [], "webFont": "STIX-Web", "imageFont": None},
    "messageStyle": "none",
}


def toctree(caption, pages):
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```\n"])


def extend(app, page, source):
    """Add what only the site can show, so that the pages stay plain Markdown."""
    if page == root_doc:
        manual = re.findall(r"^\| \[.*?\]\((.*?)\.md\)", source[0], re.MULTILINE)
        chapters = sorted(f"notebooks/{path.stem}" for path in app.srcdir.glob("notebooks/*.ipynb"))
        beside = [f"notebooks/{name}" for name in ("glossary", "translation", "reading")]
        source[0] += toctree("Manual", [*manual, "Bundled data <data/README>"])
        source[0] += toctree("Course", ["notebooks/README", *chapters, *beside])
    elif page == "docs/reference":
        source[0] += "\n" + reference()
    elif page == "docs/gallery":
        source[0] = gallery.index()


def add_gallery(app):
    shutil.rmtree(folder := app.srcdir / "docs/gallery", ignore_errors=True)
    folder.mkdir()
    for section in gallery.sections():
        gallery.write(folder, *section)


def add_index(app, error):
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("builder-inited", add_gallery)
    app.connect("source-read", extend)
    app.connect("build-finished", add_index)
