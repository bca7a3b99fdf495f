"""From a formula and a table to the arrays of a regression.

    syntax       text to formulae's tree
    expressions  what a formula may compute
    terms        which terms a formula asks for
    ambiguity    formulas that would not do what they seem to
    spelling     when two labels are one
    frames       the user's columns as numbers or levels
    selection    the columns that are used, and the rows that are complete
    bases        centres, polynomials and splines
    evaluation   computing expressions on those columns
    matrix       which columns code each term, and filling them
    groups       who is in which group, and what varies by it
    pinned       what a formula learned from its rows, as plain data
    design       all of these in turn

The parser and contrasts are formulae's. Its evaluator is never run: that would call
whatever a formula names.
"""

from cookbook.inputs.formula.design import Design, read_design
from cookbook.inputs.formula.groups import Grouping
from cookbook.inputs.formula.pinned import Pinned

__all__ = ["Design", "Grouping", "Pinned", "read_design"]
