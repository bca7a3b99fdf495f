"""A density from disk is the right one, or is not used."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import cookbook as cb
from cookbook.demo import EXAMPLES
from cookbook.inference import stored
from cookbook.inference.density import pack

FIT = """
import sys, cookbook as cb
for analysis in cb.coin({}, trials=10), cb.rate([3, 5], prior=cb.Gamma(2, 1)):
    print(repr(next(iter(analysis.sample(seed=1).draws.values())).mean().item()))
print("pymc" in sys.modules or "pytensor" in sys.modules)
"""


def fit(cache, successes=7, folder=None):
    environment = os.environ | {"COOKBOOK_CACHE": str(cache)}
    folder = folder or Path(cb.__file__).parents[1]
    command = [sys.executable, "-c", FIT.format(successes)]
    return subprocess.check_output(command, env=environment, cwd=folder, text=True).split()


def test_a_later_process_needs_no_pymc_and_a_changed_source_is_compiled_again(tmp_path):
    *first, compiled = fit(cache := tmp_path / "cache")
    assert compiled == "True" and fit(cache) == [*first, "False"]
    mean, _, compiled = fit(cache, successes=2)
    assert compiled == "False" and float(mean) == pytest.approx(3 / 12, abs=4 * 0.12 / 400**0.5)
    shutil.copytree(Path(cb.__file__).parent, tmp_path / "cookbook")
    with (tmp_path / "cookbook/exact/links.py").open("a") as file:
        file.write("# changed\n")
    assert fit(cache, folder=tmp_path) == [*first, "True"]


def constant(value):
    return numba.cfunc("float64()")(lambda: value)


def value_of(shape):
    found = stored.recall(shape)
    return found and type(constant(0.0).ctypes)(found.address)()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("COOKBOOK_CACHE", str(tmp_path))
    for shape, value in (("a", 1.0), ("b", 2.0)):
        stored.keep(shape, constant(value))
    assert (value_of("a"), value_of("b")) == (1, 2)
    return stored._path("a"), stored._path("b")


@pytest.mark.parametrize(
    "harm",
    [
        lambda a, b: a.write_bytes(a.read_bytes()[:-1]),
        lambda a, b: a.write_bytes(a.read_bytes().replace(b"\xf0\x3f", b"\x08\x40")),  # 1 becomes 3
        lambda a, b: a.write_bytes(b""),
        lambda a, b: a.write_bytes(b.read_bytes()),
        lambda a, b: a.chmod(0o666),
    ],
    ids=["cut", "altered", "empty", "another's", "open to all"],
)
def test_a_file_in_doubt_is_not_used_and_is_replaced(files, harm):
    harm(*files)
    assert value_of("a") is None
    stored.keep("a", constant(1.0))
    assert value_of("a") == 1


def test_another_user_processor_or_edit_since_import_rules_a_file_out(files, monkeypatch):
    for home, name, value in [
        (os, "getuid", lambda: -1),
        (stored, "_setting", lambda: "another machine"),
        (cb, "IMPORTED", 0),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(home, name, value)
            assert value_of("a") is None


def test_only_our_own_code_is_stored_and_each_shape_apart(files):
    assert stored._path((constant,)) is None and stored._path((lambda: 1,)) is None
    priors = cb.Gamma(2, 1), cb.InverseGamma(2, 1), cb.HalfNormal(1), cb.Exponential(1), None
    paths = {stored._path(pack(cb.rate([3], prior=p).engine.form()).shape) for p in priors}
    assert len(paths - {None}) == len(priors)


@pytest.mark.parametrize("recipe", EXAMPLES)
def test_each_recipe_with_an_exact_answer_can_be_stored(files, recipe):
    assert stored._path(pack(EXAMPLES[recipe].build().engine.form()).shape)


def test_a_folder_that_cannot_be_written_costs_only_the_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("COOKBOOK_CACHE", str(tmp_path / "file/cache"))
    assert stored.keep("a", constant(1.0)).address and stored.recall("a") is None
