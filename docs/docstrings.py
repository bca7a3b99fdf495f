"""The reference as Markdown. The docstrings are Markdown too, which autodoc would misread."""

import inspect
import re
from collections import ChainMap
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cached_property
from itertools import groupby
from types import FunctionType

import cookbook as cb
from cookbook.analysis.batch import Batch
from cookbook.analysis.bayes_factor import BayesFactor
from cookbook.analysis.decisions import Decision
from cookbook.analysis.posterior import Posterior
from cookbook.analysis.report import Report
from cookbook.analysis.results import Calibration, Comparison, PredictiveCheck
from cookbook.analysis.sensitivity import Sensitivity
from cookbook.basics.verdict import Verdict
from cookbook.exact.marginal import Marginal
from cookbook.model.priors import KINDS, Prior

POSTERIORS = (Posterior, cb.Exact, cb.Reference, cb.Fit, cb.Approximation, cb.Answer, Marginal)
RESULTS = (
    *(Verdict, PredictiveCheck, Sensitivity, Calibration),
    *(Comparison, BayesFactor, Decision, Report, Batch),
)
# These are how the library's own layers talk to a posterior.
_INTERNAL = {
    *("effective_draws", "efficiency", "engine", "forecaster", "joint_draws", "marginal", "of"),
    *("require_data", "rows", "sampled", "solution", "title"),
    *("fits", "known", "landmarks", "log_density", "on", "orders", "parts", "prior_on", "root"),
    *("outline", "said", "tail_orders", "usual"),
    *("ascent", "columns", "curves", "find_pit", "given_seed", "index", "origin", "quantities"),
    *("question", "remarks", "replicates", "sections", "sides", "size", "source", "weighted"),
}


def reference():
    public = {name: getattr(cb, name) for name in cb.__all__}
    sections = {
        "Recipes": [public.pop(name) for name in cb.RECIPES],
        "Priors": [Prior, *(public.pop(name) for name in KINDS)],
        "Analyses and posteriors": [cb.Analysis, *POSTERIORS],
        "Results": RESULTS,
    }
    rest = [item for item in public.values() if item not in (cb.Analysis, *POSTERIORS)]
    sections["Other names"] = rest
    entries = [(heading, list(map(_entry, items))) for heading, items in sections.items()]
    text = "\n\n".join(f"## {heading}\n\n" + "\n\n".join(found) for heading, found in entries)
    return f"## Index\n\n{_index(text)}\n\n{text}"


def _index(text):
    """Every name and method, by its first letter."""
    names = re.findall(r"^\((.*?)\)=\n###+ (.*)", text, re.MULTILINE)
    names.sort(key=lambda pair: pair[1].rpartition(".")[2].lower())
    letters = groupby(names, lambda pair: pair[1].rpartition(".")[2][0].upper())
    return "\n\n".join(
        f"**{letter}** " + " · ".join(f"[{name}](#{anchor})" for anchor, name in found)
        for letter, found in letters
    )


def _heading(level, name):
    """Anchors ignore case, so one for `cb.coin` and one for a class must differ by more."""
    return f"({'class' if name[0].isupper() else 'cb'}.{name})=\n{'#' * level} {name}"


def _entry(item):
    name = item.__name__.rpartition(".")[2]
    if inspect.ismodule(item):
        parts = [_text(item), *(_member(name, key, getattr(item, key)) for key in item.__all__)]
    elif item in (cb.Analysis, Prior, *POSTERIORS, *RESULTS):
        members = _members(item)
        told = [_member(name, key, member) for key, member in members.items() if _text(member)]
        rest = [f"`{key}{_call(member)}`" for key, member in members.items() if not _text(member)]
        held = [f"`{key}`" for key in _fields(item) if key not in members]
        plain = f"Members: {', '.join(held + rest)}{', and those below' * bool(told)}."
        parts = [_text(item), plain * bool(held + rest), *told]
    elif inspect.isclass(item) and issubclass(item, Exception):
        parts = [_text(item)]
    else:
        parts = [f"`cb.{name}{_signature(item)}`", _text(item)]
    return "\n\n".join([_heading(3, name), *parts])


def _members(kind):
    """Its own, and those of any base of ours that has no entry."""
    bases = [base for base in kind.__bases__ if base not in (*POSTERIORS, *RESULTS)]
    inherited = [vars(base) for base in bases if base.__module__.startswith("cookbook")]
    return {
        name: getattr(kind, name)
        for name, member in ChainMap(vars(kind), *inherited).items()
        if not name.startswith("_") and name not in _INTERNAL
        if isinstance(member, FunctionType | classmethod | property | cached_property)
    }


def _fields(kind):
    names = [field.name for field in fields(kind)] if is_dataclass(kind) else []
    hidden = _INTERNAL - {"fits", "title"}  # a batch's and a report's are for users
    return [name for name in names if not name.startswith("_") and name not in hidden]


def _member(owner, name, member):
    call = f"`{name}{_call(member)}`" * callable(member)
    return "\n\n".join([_heading(4, f"{owner}.{name}"), call, _text(member)])


def _call(member):
    return _signature(member) if callable(member) else ""


def _signature(function):
    """Without the annotations, most of which name types that users never meet."""
    parameters = inspect.signature(function).parameters.values()
    ours = [p for p in parameters if p.name != "self" and not isinstance(p.default, Enum)]
    bare = [p.replace(annotation=p.empty) for p in ours]
    return str(inspect.Signature(bare))


def _text(item):
    text = inspect.cleandoc(item.__doc__ or "")
    if text.startswith(f"{getattr(item, '__name__', '')}("):  # a dataclass's stand-in for one
        return ""
    return re.sub(r"^>>> .*(\n.+)*", _example, text, flags=re.MULTILINE)


def _example(found):
    """A doctest runs in its own module, but its reader has only `cb`."""
    names = rf"(?<![\w.])(?:priors\.)?((?:{'|'.join(cb.__all__)})\(|datasets\.)"
    lines = [
        re.sub(names, r"cb.\1", line) if line.startswith((">>>", "...")) else line
        for line in found[0].splitlines()
        if not re.match(r">>> (from|import) cookbook\b", line)
    ]
    return "\n".join(["```pycon", *lines, "```"])
