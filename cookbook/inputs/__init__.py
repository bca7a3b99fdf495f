"""Reads what users give: rows of data, pasted text, options and formulas."""

from cookbook.inputs.columns import Label
from cookbook.inputs.options import choose_seed, one_of, positive_number, probability, whole_number
from cookbook.inputs.pasted import show
from cookbook.inputs.rows import Missing, Origin, Rows, read_flips, read_rows
