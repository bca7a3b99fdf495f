"""The explorers and plots in a real JupyterLab, driven through Chromium.

Nothing here sleeps and hopes: each step waits for what the page should come to show. Set
SCREENSHOTS to a folder to keep a picture of each explorer.
"""

import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

PATIENCE = 180  # seconds; reached only if something is broken
LAB_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
SEVEN_OF_TEN = "H H H H H H H T T T"
KERNEL_IS_IDLE = """() => {
    const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
    return kernel?.connectionStatus === "connected" && kernel.status === "idle";
}"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A server on a free loopback port, which reads and writes only scratch folders."""
    root = tmp_path_factory.mktemp("lab")
    folders = {
        name: root / name.lower()
        for name in (
            *("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"),
            *("JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"),
        )
    }
    for plugin, settings in LAB_SETTINGS.items():
        path = folders["JUPYTERLAB_SETTINGS_DIR"] / f"@jupyterlab/{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    (work := root / "work").mkdir()
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    environment |= {name: str(path) for name, path in folders.items()}
    environment["JUPYTER_TOKEN"] = token = secrets.token_hex()
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        '--ServerApp.jpserver_extensions={"jupyter_lsp": False}',
    ]
    with (log := root / "server.log").open("w") as output:
        server = subprocess.Popen(command, cwd=work, env=environment, stdout=output, stderr=output)
    try:
        yield work, address(server, folders["JUPYTER_RUNTIME_DIR"], log), token
    finally:
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()


def address(server, runtime, log):
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        if "is running at" in log.read_text():
            return json.loads((runtime / f"jpserver-{server.pid}.json").read_text())["url"]
        time.sleep(0.2)
    pytest.fail(f"JupyterLab did not start:\n{log.read_text()}")


@pytest.fixture(scope="module")
def notebook(lab, browser):
    """One notebook, run from the top in a fresh kernel. Gives each cell's output by name."""
    cells = {
        "plot": "import cookbook as cb\ncb.coin(7, trials=10).exact().plot()",
        "conjugate": "cb.explore.conjugate(alpha=1, beta=1)",
        "map_vs_mle": "cb.explore.map_vs_mle()",
        "variational": "cb.explore.variational()",
        "static": "cb.explore.conjugate().figure()",
        "last": "print('all run')",
    }
    work, url, token = lab
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    document = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(code) for code in cells.values()],
        metadata={"kernelspec": kernel},
    )
    nbformat.write(document, work / "explore.ipynb")
    expect.set_options(timeout=1000 * PATIENCE)
    page = browser.new_page(viewport={"width": 1500, "height": 1100})
    page.set_default_timeout(1000 * PATIENCE)
    page.goto(f"{url}lab/tree/explore.ipynb?token={token}")
    page.wait_for_function(KERNEL_IS_IDLE)
    page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells'); }")
    areas = page.locator(".jp-Notebook .jp-Cell-outputArea")
    outputs = {name: areas.nth(place) for place, name in enumerate(cells)}
    errors = page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
    expect(outputs["last"].get_by_text("all run").or_(errors).first).to_be_attached()
    assert errors.all_inner_texts() == []
    yield outputs
    page.close()


def paste(panel, text):
    panel.get_by_placeholder("Type or paste data").fill(text)


def slide(panel, label, value):
    """Type into a slider's readout, which moves it to exactly that value."""
    readout = panel.locator(".widget-slider", has_text=label).locator(".widget-readout")
    readout.fill(str(value))
    readout.press("Enter")


def shows(panel, name, value):
    entry = panel.get_by_role("status").locator(f"div:has(> div:text-is({json.dumps(name)})) > b")
    expect(entry).to_have_text(value)


def refuses_rubbish(panel, name):
    """The message appears over the last good picture, and goes when the text is mended."""
    box, picture = panel.get_by_placeholder("Type or paste data"), panel.locator("img")
    good, before = box.input_value(), panel.get_by_role("status").inner_text()
    paste(panel, "1 0 <i>rubbish</i> $1$")
    expect(panel.get_by_role("alert")).to_contain_text("<i>rubbish</i>")
    assert panel.get_by_role("status").inner_text() == before
    expect(picture).to_have_css("opacity", "0.25")
    expect(picture).to_have_js_property("naturalWidth", 940)
    if folder := os.environ.get("SCREENSHOTS"):
        panel.screenshot(path=Path(folder) / f"{name}.png")
    paste(panel, good)
    expect(panel.get_by_role("alert")).to_have_count(0)
    expect(picture).to_have_css("opacity", "1")


@pytest.mark.parametrize("cell", ["plot", "static"])
def test_a_figure_shows_exactly_once(notebook, cell):
    expect(notebook[cell].locator("img")).to_have_count(1)
    assert not "".join(notebook[cell].locator("pre").all_inner_texts()).strip()


def test_a_live_explorer_shows_one_picture(notebook):
    expect(notebook["conjugate"].get_by_role("button", name="Reset")).to_be_visible()
    expect(notebook["conjugate"].locator("img:visible")).to_have_count(1)


def test_conjugate(notebook):
    panel = notebook["conjugate"].locator(".cookbook-explorer")
    paste(panel, "H T T")
    shows(panel, "posterior", "Beta(2, 3)")
    panel.get_by_placeholder("Type or paste data").press_sequentially(" H" * 20, delay=10)
    shows(panel, "posterior", "Beta(22, 3)")
    paste(panel, SEVEN_OF_TEN)
    shows(panel, "95% interval", "0.390 to 0.891")
    slide(panel, "α, successes", 9)
    shows(panel, "posterior", "Beta(16, 4)")
    refuses_rubbish(panel, "conjugate")

    panel.get_by_role("combobox").select_option(label="rate")
    shows(panel, "observations", "6")
    paste(panel, "2\n0\n3")
    shows(panel, "posterior", "Gamma(14, 4)")
    panel.get_by_role("button", name="Generate data").click()
    shows(panel, "observations", "20")
    panel.get_by_role("button", name="Reset").click()
    shows(panel, "posterior", "Beta(8, 4)")


def test_map_vs_mle(notebook):
    panel = notebook["map_vs_mle"].locator(".cookbook-explorer")
    paste(panel, "1 2 3")
    shows(panel, "MAP", "0.857")  # 2 · 3 / (3 + 4)
    panel.get_by_role("combobox").select_option(label="Laplace")
    shows(panel, "MAP", "0.667")  # 2 - 4 / 3
    slide(panel, "scale", 0.5)
    shows(panel, "MAP", "0.00")
    refuses_rubbish(panel, "map_vs_mle")


def test_variational(notebook):
    panel = notebook["variational"].locator(".cookbook-explorer")
    paste(panel, SEVEN_OF_TEN + " T T")
    shows(panel, "exact posterior", "Beta(8, 6)")
    shows(panel, "gradient check", "passed")
    refuses_rubbish(panel, "variational")
    for step in ("0", "3"):
        panel.get_by_role("button", name="Step").click()
        shows(panel, "step", step)
    panel.get_by_role("button", name="Play").click()
    shows(panel, "step", "1,000")
    slide(panel, "learning rate", 0.0001)
    shows(panel, "gradient check", "failed")


def test_a_chapter_that_is_not_yet_trusted_shows_its_explorers_picture(lab, browser):
    """JupyterLab strips what it finds unsafe from the HTML of a notebook that was run elsewhere."""
    work, url, token = lab
    chapter = nbformat.read(Path(__file__).parents[2] / "notebooks/01-the-coin.ipynb", 4)
    chapter.cells = [c for c in chapter.cells if "cb.explore." in c.source and "outputs" in c]
    nbformat.write(chapter, work / "chapter.ipynb")
    page = browser.new_page()
    page.goto(f"{url}lab/workspaces/chapter/tree/chapter.ipynb?token={token}")
    picture = page.locator(".jp-Cell-outputArea img").first
    expect(picture).to_have_js_property("naturalWidth", 940, timeout=60_000)
    page.close()


def test_reopened_without_its_kernel_an_explorer_is_a_picture(notebook):
    """Last, since it ends the kernel that the other tests share."""
    saved, other = notebook["conjugate"], notebook["map_vs_mle"]
    page = saved.page
    page.evaluate("async () => { await jupyterapp.shell.currentWidget.context.save(); }")
    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    page.reload()
    expect(saved.get_by_text("model not found")).to_be_attached()
    expect(saved.get_by_text("model not found")).to_be_hidden()
    expect(saved.locator("img:visible")).to_have_js_property("naturalWidth", 940)
    shows(saved, "posterior", "Beta(8, 4)")
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder) / "reopened.png")

    page.wait_for_function(KERNEL_IS_IDLE)
    for place in (0, 1):
        page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {place}")
        page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-cell'); }")
    expect(saved.get_by_role("button", name="Reset")).to_be_visible()
    expect(saved.locator("img:visible")).to_have_count(1)
    expect(other.locator(".cookbook-still img")).to_be_visible()
