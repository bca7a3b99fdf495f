"""Which terms a formula asks for, in Wilkinson and Rogers' notation.

formulae's own algebra takes `a:b` and `b:a` for two terms, and has no bound on the 2**30 terms of
a product of thirty columns, so the operators are applied here.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from formulae import expr

from cookbook.basics import DESIGN_COLUMNS, InputError
from cookbook.inputs.formula import expressions
from cookbook.inputs.formula.expressions import Apply, Category, Column, Factor, columns_of
from cookbook.inputs.formula.syntax import Node, operator_of, parse, quoted, written
from cookbook.inputs.pasted import show

type Term = tuple[Factor, ...]  # a product; the empty one is the intercept

_LEFT_SIDE = re.compile(r"""(`[^`]*`|"[^"]*"|'[^']*'|[^~])*""")
_MOST_PRODUCTS = 50 * DESIGN_COLUMNS  # many of a power's products are repeats


class GroupTerm(NamedTuple):
    """`(terms | a:b)`, or with `||` if they are not `correlated`."""

    columns: tuple[str, ...]
    terms: tuple[Term, ...]
    correlated: bool


@dataclass(frozen=True)
class Formula:
    response_name: str
    response: Column | Apply
    terms: tuple[Term, ...]
    groups: tuple[GroupTerm, ...]
    """Those of one factor are next to each other."""

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        terms = (*self.terms, *(term for group in self.groups for term in group.terms))
        return tuple(dict.fromkeys(factor for term in terms for factor in term))

    @cached_property
    def parts(self) -> tuple[expressions.Expression | Category, ...]:
        """All that it computes, on either side. Each comes before the parts inside it."""
        wholes = self.response, *self.factors
        return tuple(part for whole in wholes for part in expressions.parts_of(whole))

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for factor in self.factors for name in columns_of(factor)))

    @cached_property
    def group_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for group in self.groups for name in group.columns))

    @cached_property
    def right_side(self) -> tuple[str, ...]:
        return *self.predictors, *self.group_columns


@lru_cache(maxsize=256)
def read_formula(text: str) -> Formula:
    try:
        left, right = parse(text)
        response = _response(left)
        terms, groups = _right_side(right)
    except (RecursionError, OverflowError):
        raise InputError(
            "The formula is nested too deeply, or holds too large a number. "
            "Compute its long parts as columns of the data."
        ) from None
    left_side = _LEFT_SIDE.match(text)
    assert left_side  # it matches the empty string
    formula = Formula(left_side[0].strip().replace("`", ""), response, terms, groups)
    if not terms:
        raise InputError(
            f"The formula {show(text)} has no intercept and no predictors. Remove its 0 or -1, "
            "or add a predictor."
        )
    # A change from a baseline, I(after - before) ~ before, has one column on the left alone.
    if set(columns_of(response)) <= set(formula.right_side):
        raise InputError(
            f"{show(columns_of(response)[0])} is on both sides of {show(text)}, so it would "
            "predict itself. Remove it from the right."
        )
    return formula


def refuse_dot(text: str, names: Sequence[str]) -> None:
    """Spell out R's `y ~ .`, which would take in every ID and note column unseen."""
    left, _, right = text.partition("~")
    if re.match(r"\s*\.\s*($|[-+*:^])", right):
        try:
            used = columns_of(read_formula(f"{left}~ 1").response)
        except InputError:
            used = [left.strip()]
        others = " + ".join(quoted(name) for name in names if name not in used) or "1"
        raise InputError(
            f"A formula cannot use '.' for all other columns. Name them: {left.strip()} ~ {others}"
        )


def _response(node: Node) -> Column | Apply:
    if isinstance(node, expr.Binary | expr.Unary | expr.Grouping):
        raise InputError(
            f"The response must be one column, not {written(node)}. For arithmetic on columns "
            f"write I({written(node)})."
        )
    response = expressions.read_factor(node)
    if isinstance(response, Category) or (isinstance(response, Apply) and response.width > 1):
        raise InputError(
            f"The response must be one column of numbers, not {response.name}. Use the column "
            "itself, with family='bernoulli' if it has two outcomes."
        )
    return response


def _right_side(node: Node) -> tuple[tuple[Term, ...], tuple[GroupTerm, ...]]:
    intercept, rest, groups = True, [], dict[frozenset[str], list[GroupTerm]]()
    for added, part in _summands(node):
        inner = part.expression if isinstance(part, expr.Grouping) else part
        if written(inner) in ("0", "1") and isinstance(inner, expr.Literal):
            intercept = added == (inner.value == 1)
        elif operator_of(inner) == "PIPE":
            if not added:
                raise _misplaced(inner)
            for term in _group_terms(inner):
                same = groups.setdefault(frozenset(term.columns), [])
                same.append(term._replace(columns=same[0].columns) if same else term)
        else:
            rest.append((added, part))
    return (*[()] * intercept, *_sum(rest)), tuple(chain(*groups.values()))


def _group_terms(node: Node) -> Iterator[GroupTerm]:
    """One for each factor on the right of the bar: `a / b` is `a` and `a:b`."""
    terms, inner = _right_side(node.left)
    if inner or not terms:
        raise _misplaced(node)
    for factors in expand(node.right):
        if any(isinstance(factor, Apply) for factor in factors):
            raise InputError(
                f"After the | of ({written(node)}) must come the name of a column of labels. "
                "Compute it as a column of the data."
            )
        columns = tuple(columns_of(factor)[0] for factor in factors)
        yield GroupTerm(columns, terms, correlated=node.operator.lexeme == "|")


def _summands(node: Node) -> list[tuple[bool, Node]]:
    """The parts of a sum, and whether each is added. A loop, as there may be thousands."""
    parts = []
    while operator_of(node) in ("PLUS", "MINUS"):
        parts.append((operator_of(node) == "PLUS", node.right))
        node = node.left
    parts.append((True, node))
    return [
        (added == (part.operator.kind == "PLUS"), part.right)
        if isinstance(part, expr.Unary)
        else (added, part)
        for added, part in reversed(parts)
    ]


def _sum(parts: list[tuple[bool, Node]]) -> list[Term]:
    terms: dict[frozenset[Factor], Term] = {}
    for added, part in parts:
        for term in expand(part):
            if added:
                terms.setdefault(frozenset(term), term)
            elif terms.pop(frozenset(term), None) is None:
                raise InputError(
                    f"The formula removes {written(part)}, which it had not added. "
                    "To subtract one column from another, write I(a - b)."
                )
        _require_few(len(terms), DESIGN_COLUMNS)
    return list(terms.values())


def expand(node: Node) -> list[Term]:
    if isinstance(node, expr.Grouping):
        return _sum(_summands(node.expression))
    if isinstance(node, expr.Literal | expr.Unary | expr.Assign):
        raise InputError(
            f"{written(node)} cannot be a term here. Put arithmetic inside I(), as in I(2 * x), "
            "and a column's name in backticks if it is not a plain word."
        )
    match operator_of(node):
        case None:
            return [(expressions.read_factor(node),)]
        case "COLON":
            return _distinct(_products(expand(node.left), expand(node.right)))
        case "STAR":
            left, right = expand(node.left), expand(node.right)
            return _distinct([*left, *right, *_products(left, right)])
        case "SLASH":
            left, right = expand(node.left), expand(node.right)
            outer = tuple(factor for term in left for factor in term)
            return _distinct([*left, *_products([outer], right)])
        case "STAR_STAR":
            return _power(node)
        case "PIPE":
            raise _misplaced(node)
    raise InputError(f"{written(node)} cannot be a term as it is. Write I({written(node)}).")


def _power(node: Node) -> list[Term]:
    terms = base = expand(node.left)
    order = node.right.value if isinstance(node.right, expr.Literal) else 0
    if len(base) < 2 or type(order) is not int or order < 1:
        arithmetic = written(node).replace(" ** ", "**")
        raise InputError(
            f"Outside I(), ** crosses terms, as in (a + b + c)**2. For the power, "
            f"write I({arithmetic})."
        )
    for _ in range(min(order, len(base)) - 1):
        terms = _distinct([*terms, *_products(terms, base)])
    return terms


def _products(left: list[Term], right: list[Term]) -> Iterator[Term]:
    _require_few(len(left) * len(right), _MOST_PRODUCTS)
    return (tuple(dict.fromkeys(first + second)) for first in left for second in right)


def _distinct(terms: Iterable[Term]) -> list[Term]:
    first: dict[frozenset[Factor], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    _require_few(len(first), DESIGN_COLUMNS)
    return list(first.values())


def _require_few(count: int, limit: int) -> None:
    if count > limit:
        raise InputError(
            f"The formula has more terms than the limit of {DESIGN_COLUMNS:,} columns. "
            "Use fewer predictors or interactions."
        )


def _misplaced(node: Node) -> InputError:
    return InputError(
        f"{written(node)} cannot be fitted so. Add each group term in brackets of its own, with "
        "what varies before the bar, as in y ~ x + (1 + x | group)."
    )
