"""Three live panels for a notebook: paste data, move a control, and watch the answer change.

Each function returns an `Explorer`, which shows as a widget when it is a cell's last value. Keyword
arguments set the controls that it starts with. No browser is needed to drive one:

>>> import cookbook as cb
>>> explorer = cb.explore.conjugate(data="H H T")
>>> explorer.set(data="H H H H H H H T T T", alpha=1, beta=1).summary["posterior"]
'Beta(8, 4)'

`set` returns once the new picture has been rendered, so timing it times a whole redraw.
`explorer.figure()` is the same picture as a Matplotlib figure, and `reset()` starts again.
"""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cookbook.explore.panel import Explorer

__all__ = ["conjugate", "map_vs_mle", "variational"]


def conjugate(**controls: Any) -> Explorer:
    """Prior, likelihood and posterior with its 95% band, and the predictive for a new observation.

    Controls: `model` (`"coin"`, `"normal mean"` or `"rate"`) and `data`; `alpha` and `beta` for a
    Beta or Gamma prior; `prior_mean`, `prior_sd` and the known `sigma` for a normal mean; and
    `truth` and `size`, from which `generate()` simulates data.
    """
    return _open("updating", controls)


def map_vs_mle(**controls: Any) -> Explorer:
    """The data-fit term, the penalty and their sum for a normal mean, with both estimates marked.

    Controls: `data` and the known `sigma`; `prior` (`"Normal"` or `"Laplace"`), `prior_mean` and
    `prior_scale`; and `truth` and `size`, from which `generate()` simulates data.
    """
    return _open("penalties", controls)


def variational(**controls: Any) -> Explorer:
    """A logistic-normal q closing in on a coin's exact posterior, and the ELBO by step.

    Controls: `data`; the Beta prior's `alpha` and `beta`; the starting `m` and `log_s`; `steps`,
    `learning_rate` and `samples`; and `truth` and `size`, from which `generate()` simulates data.
    `stage`, from 0 to 20, is how far along the ascent to look; Step and Play move it.
    The first picture waits a few seconds for the model to compile.
    """
    return _open("ascent", controls)


def _open(module: str, controls: dict[str, Any]) -> Explorer:
    if find_spec("ipywidgets") is None:
        raise ModuleNotFoundError(
            "The explorers need ipywidgets, which is in bayes-cookbook's notebooks extra. "
            'In a checkout, run: pip install ".[notebooks]"',
            name="ipywidgets",
        )
    return import_module(f"{__name__}.{module}").explorer().start(**controls)
