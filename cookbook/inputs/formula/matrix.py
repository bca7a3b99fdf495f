"""Which columns code each term, and filling them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np
from formulae.categorical import Sum, Treatment
from formulae.contrasts import pick_contrasts

from cookbook.basics import DESIGN_CELLS, DESIGN_COLUMNS, InputError
from cookbook.inputs.columns import Label
from cookbook.inputs.formula.evaluation import Evaluator, position
from cookbook.inputs.formula.expressions import Apply, Category, Factor, is_spline
from cookbook.inputs.formula.frames import Codes, Floats
from cookbook.inputs.formula.terms import Term
from cookbook.inputs.pasted import show

type Categories = Mapping[Factor, tuple[Label, ...]]


@dataclass(frozen=True)
class Coded:
    """A factor's columns. A category's `contrast` has a row for each level."""

    factor: Factor
    names: tuple[str, ...]
    contrast: Floats | None = None
    full_spline: bool = False


@dataclass(frozen=True)
class Block:
    """Columns that are every product of one column from each factor."""

    term: str
    factors: tuple[Coded, ...]

    @property
    def names(self) -> list[str]:
        combinations = product(*(coded.names for coded in self.factors))
        return [":".join(names) or "Intercept" for names in combinations]


def plan(
    terms: Sequence[Term], categories: Categories, rows: int, full_splines: bool
) -> tuple[Block, ...]:
    """The blocks of the design, in the formula's order.

    B-splines sum to 1, as a category's indicators do. With `full_splines` they are coded by the
    same rule: all are kept, unless another term holds their sum.
    """

    def width(factor: Factor, in_full: bool) -> int:
        if factor in categories:
            return len(categories[factor]) - (not in_full)
        return factor.width + in_full if isinstance(factor, Apply) else 1

    # The design spans all of a term's cells, so this check can come before the work of coding.
    require_room(rows, max(prod(width(f, f in categories) for f in t) for t in terms), categories)
    splines = {factor for term in terms for factor in term if full_splines and is_spline(factor)}
    codings = list(_codings(terms, {*categories, *splines}))
    columns = sum(prod(width(*item) for item in coding.items()) for _, coding in codings)
    require_room(rows, columns, categories)
    blocks = tuple(
        Block(
            ":".join(factor.name for factor in term) or "Intercept",
            tuple(_code(factor, full, categories) for factor, full in coding.items()),
        )
        for term, coding in codings
    )
    name, count = Counter(name for block in blocks for name in block.names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} coefficients would be named {show(name)}. Rename a column.")
    return blocks


def fill(blocks: Sequence[Block], codes: Mapping[Factor, Codes], evaluate: Evaluator) -> Floats:
    """The design matrix, a column at a time: in Fortran order each is written in one sweep."""
    rows, names = len(evaluate.frame), [block.names for block in blocks]
    require_room(rows, sum(map(len, names)), {})
    X = np.empty((rows, sum(map(len, names))), order="F")
    columns = iter(X.T)
    for block, block_names in zip(blocks, names, strict=True):
        sources = [_source(coded, codes, evaluate) for coded in block.factors]
        choices = product(*(values for values, _ in sources))
        for name, choice in zip(block_names, choices, strict=True):
            factors = (values[take] for values, (_, take) in zip(choice, sources, strict=True))
            column = next(columns)
            column[:] = next(factors, 1.0)
            for values in factors:
                with np.errstate(all="ignore"):
                    column *= values
                evaluate.checked(name, column)
    X.flags.writeable = False
    return X


def lack_level(
    terms: Sequence[Term], categories: Categories, codes: dict[Factor, Codes], evaluate: Evaluator
) -> bool:
    """Would full splines fit more than centred ones? The text cannot say: a column may be all 1."""
    if not any(is_spline(factor) for term in terms for factor in term):
        return False
    plans = [plan(terms, categories, len(evaluate.frame), b) for b in (False, True)]
    centred, full = ([block.names for block in blocks] for blocks in plans)
    if centred == full:
        return False
    X = (fill(blocks, codes, evaluate) for blocks in plans)
    fewer, more = (np.linalg.matrix_rank(x / np.abs(x).max(axis=0).clip(1e-300)) for x in X)
    return bool(more > fewer)


def _source(
    coded: Coded, codes: Mapping[Factor, Codes], evaluate: Evaluator
) -> tuple[Floats, Codes | slice]:
    """A factor's columns, and which of their entries each row takes."""
    if coded.contrast is not None:
        return coded.contrast.T, codes[coded.factor]
    compute = evaluate.in_full if coded.full_spline else evaluate
    return np.atleast_2d(compute(coded.factor).T), slice(None)  # type: ignore[arg-type]


def require_room(rows: int, columns: int, categories: Categories) -> None:
    if columns <= DESIGN_COLUMNS and rows * columns <= DESIGN_CELLS:
        return
    remedy = "Use fewer terms or rows."
    if categories:
        factor, labels = max(categories.items(), key=lambda item: len(item[1]))
        remedy += (
            f" {factor.name} has {len(labels):,} levels: if it is an ID, remove it, "
            "or give it a varying intercept with (1 | group)."
        )
    raise InputError(
        f"The design would have {rows:,} rows and at least {columns:,} columns, past the limit of "
        f"{DESIGN_COLUMNS:,} columns or {DESIGN_CELLS:,} cells. {remedy}"
    )


def _codings(
    terms: Sequence[Term], levelled: set[Factor]
) -> Iterator[tuple[Term, dict[Factor, bool]]]:
    """Each block's factors, and whether each keeps all its levels, so that none is redundant.

    Terms can overlap only if they have the same numeric factors. Among those, simpler terms must
    choose first, whatever their order in the formula; formulae leaves that to its caller.
    Splines choose last, so that `0 + bs(x) + g` has a coefficient for each level of g.
    """
    families: dict[frozenset[Factor], dict[Term, list[Factor]]] = defaultdict(dict)
    for term in sorted(terms, key=lambda term: (sum(map(is_spline, term)), len(term))):
        numeric = frozenset(factor for factor in term if factor not in levelled)
        families[numeric][term] = [factor for factor in term if factor in levelled]
    picked = {}
    for family in families.values():
        picked.update(pick_contrasts(family))
    for term in terms:
        for coding in picked[term]:
            yield term, {f: coding.get(f, False) for f in term if f in coding or f not in levelled}


def _code(factor: Factor, in_full: bool, categories: Categories) -> Coded:
    if factor not in categories:
        if isinstance(factor, Apply) and (width := factor.width + in_full) > 1:
            names = tuple(f"{factor.name}[{i}]" for i in range(width))
            return Coded(factor, names, full_spline=in_full)
        return Coded(factor, (factor.name,))
    labels, coding = categories[factor], Treatment()
    if isinstance(factor, Category):
        omitted = factor.omitted
        if omitted is not None:
            omitted = labels[position(omitted, labels, factor.column)]
        coding = Sum(omitted) if factor.coding == "Sum" else Treatment(omitted)
    code = coding.code_with_intercept if in_full else coding.code_without_intercept
    contrast = code(list(labels))
    names = tuple(f"{factor.name}[{label}]" for label in contrast.labels)
    return Coded(factor, names, contrast.matrix.astype(np.float64))
