"""Effective draws per second against CmdStan and NumPyro."""

import os
from dataclasses import astuple
from functools import partial

from benchmarks import workloads as w
from benchmarks.processes import PEERS, call, peer_python
from benchmarks.tables import COLUMNS, MISSING, Table, figure, higher, surviving
from benchmarks.timing import (
    CHAINS,
    DRAWS,
    OURS,
    SEED,
    effective_draws,
    effective_draws_of,
    per_second,
)

WORKLOADS = (w.COIN, w.SCHOOLS, w.REGRESSION, w.MANY_SCHOOLS, w.MANY_COUNTS, w.LONG_REGRESSION)
CAPTION = (
    "Effective draws per second of a later fit: the least bulk or tail ESS outside the groups' "
    "own parameters. Every side's time includes ArviZ's R-hat, bulk and tail ESS of those. Ours "
    "includes the check, and drawing every group. CmdStan is precompiled and NumPyro is under one "
    "reused `jax.jit`; both warm up for 1,000 steps, and are given the total of the counts. "
    "`Exact.draw` is not MCMC, and has no target."
)


def run():
    columns = ["CmdStan", "NumPyro", "ours", "the faster peer", *COLUMNS[2:]]
    with Table(CAPTION, columns) as table:
        for work in WORKLOADS:
            rates = []
            with table.row(str(work)) as cells:
                for peer in ("cmdstan", "numpyro"):
                    with surviving(f"{work}, {peer}", cells):
                        rate = peer_speed(peer, work)
                        cells.append(MISSING if rate is None else figure(rate))
                        rates += [rate] if rate else []
                ours = per_second(partial(fit, work), work.data, effective_draws_of, least=OURS)
                cells += higher(ours, max(rates, default=None), target=2)
            with table.row(f"{work}: `Exact.draw`") as cells:
                ours = per_second(partial(draw, work), work.data, least=OURS)
                cells += ["", "", *higher(ours, max(rates, default=None))]


def peer_speed(peer, work):
    if peer == "cmdstan" and not (PEERS / "stan" / work.kind).exists():
        return None
    function = f"benchmarks.peers.on_{peer}:speed"
    # Left to itself, glibc keeps what JAX frees, and a long regression takes over 18 GB.
    hungry = (peer, work) == ("numpyro", w.LONG_REGRESSION)
    frugal = {"MALLOC_MMAP_THRESHOLD_": "131072"} if hungry else {}
    return call(function, *astuple(work), python=peer_python("samplers"), env=os.environ | frugal)


def fit(work, data):
    """The gate makes the calls to ArviZ that `effective_draws` makes for the peers."""
    found = work.fit(data)
    _ = found.draws
    return found


def draw(work, data):
    posterior = work.analysis(data).exact().draw(CHAINS * DRAWS, seed=SEED).posterior
    scalars = (values.values for values in posterior.data_vars.values() if values.ndim == 2)
    return effective_draws(values.reshape(CHAINS, DRAWS) for values in scalars)
