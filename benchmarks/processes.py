"""New processes, the peers' environments, and memory."""

import json
import os
import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from importlib.metadata import distributions
from multiprocessing import get_context
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / ".peers"
_NAMED = {
    "samplers": ("numpyro", "jax", "cmdstanpy", "conjugate-models"),
    "bambi": ("bambi", "pymc"),
}


def peer_python(name):
    """The interpreter of a peer's environment, or None if it is not installed."""
    python = PEERS / name / "bin" / "python"
    return python if python.exists() else None


def peer_versions():
    found = []
    for environment, names in _NAMED.items():
        path = [str(folder) for folder in PEERS.glob(f"{environment}/lib/*/site-packages")]
        for name in names:
            found += [f"{name} {d.version}" for d in distributions(name=name, path=path)]
    for name in ("cmdstan", "rstanarm"):
        records = PEERS.glob(f"{name}/conda-meta/*{name}-*.json")
        found += [f"{name} {record.name.split('-')[-2]}" for record in records]
    return found


def output(*command, **options):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{done.stderr[-3000:]}")
    return done.stdout


def call(function, *args, python=sys.executable, **options):
    """`"module:name"` called in a new process, through JSON. None if `python` is None."""
    if python is None:
        return None
    module, name = function.split(":")
    script = (
        f"import json, sys; from {module} import {name}\n"
        f"print('\\n' + json.dumps({name}(*json.loads(sys.argv[1]))))"
    )
    return json.loads(output(python, "-c", script, json.dumps(args), **options).splitlines()[-1])


def workers(count=None):
    """A pool of new processes. They fill the cores, so each is told to keep to one thread."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    return ProcessPoolExecutor(count, get_context("spawn"))


def peak_memory():
    """The most bytes that this process has held, since `forget_peak()` where that works."""
    if sys.platform == "linux":  # where getrusage would include the parent's peak
        status = Path("/proc/self/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def forget_peak():
    """Only Linux can. Elsewhere, a peak covers the whole life of the process."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
