"""The regression families. Each is one record, and nothing outside this folder names one."""

from cookbook.recipes.regression.families import amounts, basic, ordered, zeros
from cookbook.recipes.regression.families.record import Family

FAMILIES: dict[str, Family] = basic.FAMILIES | amounts.FAMILIES | {"ordinal": ordered.ORDINAL}
FAMILIES |= {
    f"{kind}_{name}": zeros.with_zeros(FAMILIES[name], hurdle=kind == "hurdle")
    for kind, names in {
        "zero_inflated": ("poisson", "negative_binomial"),
        "hurdle": ("poisson", "negative_binomial", "gamma", "lognormal"),
    }.items()
    for name in names
}
