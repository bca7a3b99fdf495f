"""What the explorers share: controls in, a picture and a summary out, and never a stale one."""

import asyncio
import io
import re
import threading
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple, Self

import ipywidgets as widgets
import numpy as np
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from traitlets import TraitError

from cookbook.basics import ImproperPosterior, InputError, UnreliableFit
from cookbook.drawing import style
from cookbook.exact import Marginal
from cookbook.explore.controls import WIDE, reading, simulated
from cookbook.inputs import one_of

type Settings = Mapping[str, Any]
"""The value of every control, by name."""
type Panels = Sequence[Axes]

_SIZE, _DPI = (9.4, 3.7), 100
_GATHER = 0.02  # seconds in which to collect the changes that arrived during the last redraw
_FRAME = 0.15  # seconds between the pictures of a play
_FOR_GENERATING = ("truth", "size")
_ADVICE_FOR_CODE = re.compile(r"(?<=\.) [^.]*\b(success|missing)=.*")  # a panel has neither
_ARGUMENT = re.compile(r"^\w+(?=, line \d)")
_STALE, _OUT_OF_DATE = "cookbook-stale", "Out of date: this is the last result that could be drawn."
# Without its kernel a widget is the words "model not found". It is the output after the still.
_HIDE_IF_DEAD = (
    ".jp-OutputArea-child:has(.cookbook-still) + :not(:has(.cookbook-explorer)) { display: none }"
)


class View(NamedTuple):
    summary: dict[str, str]
    draw: Callable[[Panels], None]


class Explorer:
    """A live panel. `summary`, `message` and `png` are what it shows now."""

    def __init__(
        self,
        title: str,
        sections: Mapping[str, Mapping[str, widgets.ValueWidget]],
        view: Callable[[Settings], View],
        source: Callable[[Settings], Marginal],
        panels: int,
        tools: Sequence[widgets.Widget] = (),
    ) -> None:
        """`source` gives the distribution to simulate from. The `tools` go beside Reset."""
        self.title, self._view, self._source = title, view, source
        self.controls = {name: c for section in sections.values() for name, c in section.items()}
        self.message, self.redraws = "", 0
        self._shown = View({}, lambda axes: None)
        self._drawn_for: Settings | None = None
        self._holding = self._waiting = False
        # JupyterLab may deliver a control's change on one thread while a cell runs on another.
        self._lock, self._rng = threading.RLock(), np.random.default_rng()

        # Building axes and solving their layout would take most of a redraw, so both happen once.
        self._canvas = FigureCanvasAgg(Figure(_SIZE, _DPI, layout="none"))
        margins = {"left": 0.07, "right": 0.98, "bottom": 0.22, "top": 0.92, "wspace": 0.22}
        for ax in self._canvas.figure.subplots(1, panels, squeeze=False, gridspec_kw=margins).flat:
            style.frame(ax)
        self._picture = widgets.Image(format="png", layout={"width": "100%"})
        self._summary, self._message = widgets.HTML(), widgets.HTML()
        self._still = f"cookbook-{self._picture.model_id}"
        self.widget = self._assemble(sections, tools)
        self._start = self.settings
        for control in self.controls.values():
            control.observe(self._changed, "value")

    @property
    def settings(self) -> dict[str, Any]:
        return {name: reading(control) for name, control in self.controls.items()}

    @property
    def summary(self) -> dict[str, str]:
        return self._shown.summary

    @property
    def stale(self) -> bool:
        """Whether the picture and the summary belong to earlier settings."""
        return self._drawn_for != self._drawing

    @property
    def _drawing(self) -> Settings:
        return {k: v for k, v in self.settings.items() if k not in _FOR_GENERATING}

    @property
    def png(self) -> bytes:
        return bytes(self._picture.value)

    def set(self, **controls: Any) -> Self:
        """Move controls as a user would, then redraw once before returning."""
        for name in controls:
            one_of(name, self.controls, "the control")
        with self._lock:
            self._holding = True
            try:
                # In the panel's order, since choosing a model brings that model's data with it.
                for name in filter(controls.__contains__, self.controls):
                    _move(self.controls[name], name, controls[name])
            finally:
                self._holding = False
                self._redraw()
        return self

    def start(self, **controls: Any) -> Self:
        """As `set`, and `reset` then comes back to these."""
        self._start = self.set(**controls).settings
        return self

    def reset(self) -> Self:
        """Put every control back as it was when the panel opened, as the button does."""
        return self.set(**self._start)

    def generate(self, seed: int | None = None) -> Self:
        """Replace the data with `size` simulated observations, as the button does."""
        rng, settings = self._rng if seed is None else np.random.default_rng(seed), self.settings
        try:
            text = simulated(self._source(settings), settings["size"], rng)
        except InputError as refusal:
            self._say(str(refusal))
            return self
        return self.set(data=text)

    def play(self, name: str, frame: int = 0) -> None:
        """Run a slider from `frame` to its end. Moving it by other means stops that."""
        slider, self._playing = self.controls[name], (run := object())

        def advance() -> None:
            if self._playing is run and slider.value == frame < slider.max and not self.message:
                self.play(name, frame + 1)

        self.set(**{name: frame})._later(_FRAME, advance)

    def figure(self) -> Figure:
        """The picture now shown, as a static figure."""
        figure, axes = style.panels(1, len(self._canvas.figure.axes), _SIZE)
        self.set()._shown.draw(axes)
        if self.stale:
            figure.suptitle(_OUT_OF_DATE, color=style.RED)
        return style.finished(figure)

    def _changed(self, change: object) -> None:
        """Changes share one waiting redraw, which reads the controls only when its turn comes."""
        if self._holding or self._waiting:
            return
        self._waiting = True
        self._later(_GATHER, self._redraw)

    @staticmethod
    def _later(seconds: float, work: Callable[[], None]) -> None:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # no kernel, so nothing else can be on its way
            work()
        else:
            loop.call_later(seconds, work)

    def _redraw(self) -> None:
        with self._lock:
            self._waiting = False
            try:
                if (settings := self._drawing) != self._drawn_for:
                    self._show(self._view(settings))
                    self._drawn_for = settings
            except (InputError, ImproperPosterior, UnreliableFit) as refusal:
                self._say(str(refusal))
            else:
                self._say("")

    def _show(self, view: View) -> None:
        figure, png = self._canvas.figure, io.BytesIO()
        figure.legends.clear()
        for ax in figure.axes:
            _wipe(ax)
        view.draw(figure.axes)
        self._canvas.print_png(png, pil_kwargs={"compress_level": 1})
        self._shown, self.redraws = view, self.redraws + 1
        self._picture.value, self._summary.value = png.getvalue(), _as_html(view.summary)

    def _say(self, message: str) -> None:
        self.message = message = _ARGUMENT.sub("The text", _ADVICE_FOR_CODE.sub("", message))
        old = _OUT_OF_DATE * bool(message and self.stale and self.summary)
        look = f"border-left: 4px solid {style.RED}; padding: 4px 10px; line-height: 1.4"
        alert = f'<div role="alert" style="{look}">{escape(message)} <b>{old}</b></div>'
        fade = f"<style>.{_STALE} {{ opacity: 0.25; filter: grayscale(1) }}</style>"
        self._message.value = alert + fade if message else ""
        for part in (self._picture, self._summary):
            (part.add_class if old else part.remove_class)(_STALE)

    def _assemble(
        self, sections: Mapping[str, Mapping[str, widgets.Widget]], tools: Sequence[widgets.Widget]
    ) -> widgets.Widget:
        reset = widgets.Button(description="Reset")
        reset.on_click(lambda button: self.reset())
        button = widgets.Button(description="Generate data", layout=WIDE)
        button.on_click(lambda button: self.generate())
        columns = []
        for heading, section in sections.items():
            rows = [widgets.HTML(f"<b>{heading}</b>"), *section.values()]
            rows += [button] if "size" in section else []
            columns.append(widgets.VBox(rows, layout={"flex": "1 1 0", "min_width": "220px"}))
        columns.append(widgets.HBox([*tools, reset], layout={"width": "100%"}))
        controls = widgets.HBox(columns, layout={"flex_flow": "row wrap", "grid_gap": "0 14px"})
        hide = f"<style>.{self._still} {{ display: none }}</style>"
        live = widgets.HTML(hide, layout={"display": "none"})
        parts = [controls, self._message, self._picture, self._summary, live]
        panel = widgets.VBox(parts, layout={"max_width": f"{_SIZE[0] * _DPI + 60:.0f}px"})
        # The last two keep MathJax from reading pasted dollar signs as a formula.
        for name in ("cookbook-explorer", "tex2jax_ignore", "mathjax_ignore"):
            panel.add_class(name)
        return panel

    def __repr__(self) -> str:
        lines = [f"{name}: {value}" for name, value in self.summary.items()]
        lines = lines * (not self.stale)
        heading = f"Explorer: {self.title} (live when the notebook is run)"
        return "\n  ".join(filter(None, [heading, *lines, self.message]))

    def _ipython_display_(self) -> None:
        """A still for a page with no kernel, then the widget, which hides the still if it lives.

        They are two outputs because JupyterLab prefers a widget, even a dead one, to all else.
        """
        source = f"data:image/png;base64,{b64encode(self.png).decode()}"
        result = f'<img src="{source}" alt="{escape(self.title)}">{self._summary.value}'
        still = (
            f'<div class="cookbook-still {self._still}"><style>{_HIDE_IF_DEAD}</style>'
            f"{result * (not self.stale)}<p>{escape(self.message)} "
            "<i>This explorer is live when the notebook is run.</i></p></div>"
        )
        display({"text/html": still, "text/plain": repr(self)}, raw=True)
        display(self.widget._repr_mimebundle_() | {"text/plain": ""}, raw=True)


def _move(control: widgets.ValueWidget, name: str, value: Any) -> None:
    """A widget would clamp a value silently, or refuse it in terms of its traits."""
    if isinstance(control, widgets.Dropdown):
        one_of(value, control.options, name)
    before = control.value
    try:
        control.value = value
    except TraitError:
        wanted = {str: "text", int: "a whole number"}.get(type(before), "a number")
        raise InputError(f"{name} is {value!r}, but it must be {wanted}.") from None
    if (nearest := control.value) != value:
        control.value = before
        raise InputError(f"{name} is {value!r}, but its control stops at {nearest!r}.")


def _wipe(ax: Axes) -> None:
    """Unlike `ax.clear()`, this keeps the ticks, which are slow to make."""
    for artist in filter(None, [*ax.lines, *ax.collections, *ax.texts, ax.get_legend()]):
        artist.remove()
    ax.relim()
    ax.autoscale()


def _as_html(summary: Mapping[str, str]) -> str:
    cells = "".join(
        f'<div><div style="opacity: 0.7">{escape(name)}</div><b>{escape(value)}</b></div>'
        for name, value in summary.items()
    )
    look = "display: flex; flex-wrap: wrap; gap: 6px 28px; line-height: 1.4; padding: 6px 10px"
    return f'<div role="status" style="{look}">{cells}</div>'
