"""The No-U-Turn sampler, as nutpie runs it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import nutpie

from cookbook.basics import Array
from cookbook.inference.bridge import Bridge
from cookbook.inference.chains import Chains, Settings, thinned
from cookbook.inference.starts import Start, dispersed, require_usable, starts
from cookbook.inputs import probability, whole_number
from cookbook.model import Form, Recipe
from cookbook.waiting import bar

_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "mean_tree_accept": "acceptance_rate",
    "n_steps": "n_steps",
    "step_size": "step_size",
}


def warm_up(form: Form) -> int:
    return form.tune


def sample(
    recipe: Recipe,
    form: Form,
    settings: Settings,
    progress: bool,
    *,
    start: Start = None,
    target_accept: float | None = None,
    max_depth: int = 10,
) -> Chains:
    steps = settings.draws * settings.thin
    target_accept = form.acceptance if target_accept is None else target_accept
    # nutpie's `mindepth` would double the ESS of one parameter, but it biases skewed posteriors.
    options = {
        "draws": steps,
        "tune": max(settings.tune, 1),  # nutpie panics without any
        "target_accept": probability(target_accept, "target_accept"),
        "maxdepth": whole_number(max_depth, "max_depth"),
    }
    density = Bridge(form, progress)
    require_usable(density)

    def run(begin: Callable[[np.random.Generator], Array], chains: int, seed: int) -> list[Any]:
        model = density.for_nutpie(begin)
        traces = _run(model, progress, chains=chains, seed=seed, **options)
        density.raise_any(model.user_data)
        return list(zip(*traces, strict=True))

    if start is None:
        traces = run(partial(dispersed, form), settings.chains, settings.seed % 2**64)
    else:  # nutpie does not say which chain it wants a start for, so they go one at a time
        rngs = settings.generators()
        traces = [
            run(partial(_beside, z), 1, int(rng.integers(2**63)))[0]
            for z, rng in zip(starts(form, start, rngs, density), rngs, strict=True)
        ]
    z = np.stack([_column(draws, "z").reshape(-1, form.size)[-steps:] for draws, _ in traces])
    stats = {
        new: np.stack([_column(found, old)[-steps:] for _, found in traces])
        for old, new in _STATS.items()
    }
    kept = z[:, settings.thin - 1 :: settings.thin].reshape(-1, form.size)
    return Chains(form.natural(form.free(kept)), thinned(stats, settings.thin))


def _beside(z: Array, rng: np.random.Generator) -> Array:
    """nutpie refuses a start where the gradient is zero, as it is at a mode."""
    return z + 1e-6 * rng.standard_normal(len(z))


def _run(model: Any, progress: bool, **options: Any) -> tuple[list[Any], list[Any]]:
    """nutpie's own wait swallows Ctrl-C and returns short chains, so the waiting is done here."""
    total = options["chains"] * (options["tune"] + options["draws"])
    with bar(total, "Sampling", progress) as shown:

        def report(chains: list[Any]) -> None:
            shown.update(sum(chain.finished_draws for chain in chains) - shown.n)

        running = nutpie.sample(
            model,
            blocking=False,
            progress_bar=False,
            progress_callback=None if shown.disable else report,
            return_raw_trace=True,  # building a DataTree would cost more than the sampling
            **options,
        )
        try:
            return running.wait().get_arrow_trace()
        except BaseException:
            with suppress(RuntimeError, ValueError):  # if it has stopped already
                running.cancel()
            raise


def _column(batch: Any, name: str) -> Array:
    import pyarrow  # type: ignore[import-untyped]

    column = pyarrow.array(batch.column(name))
    return (column.flatten() if name == "z" else column).to_numpy(zero_copy_only=False)
