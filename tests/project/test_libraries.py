"""What is assumed of the parts of our libraries that they do not document."""

import numpy as np
import patsy
import pytest
from arviz_stats.base import array_stats
from formulae import categorical, expr
from formulae.contrasts import pick_contrasts
from formulae.parser import ParseError, Parser
from formulae.scanner import ScanError, Scanner
from numpy.testing import assert_array_equal

import cookbook as cb
from cookbook.inference.density import Density


def test_psislw_negates_its_input_and_normalises_its_output():
    log_weights = np.random.default_rng(0).normal(0, 0.1, 1000)
    smooth, _ = array_stats.psislw(-log_weights)
    assert np.corrcoef(smooth, log_weights)[0, 1] > 0.99
    assert np.exp(smooth).sum() == pytest.approx(1)


def test_pytensor_s_jitted_function_takes_plain_arrays():
    density = Density(cb.normal_mean([1, 2, 4], sigma=1).engine.form())
    (top, flat), (value, slope) = density(np.zeros(1)), density(np.ones(1))
    assert (value - top, flat[0], slope[0]) == pytest.approx((-0.5, 0, -1), abs=1e-9)


def test_nutpie_s_raw_trace_has_every_statistic_that_is_read():
    found = cb.coin(7, trials=10).sample(seed=1, max_depth=1, strict=False).idata.sample_stats
    assert found["tree_depth"].max() == found["n_steps"].max() == 1
    assert found["reached_max_treedepth"].any() and found["diverging"].dtype == bool
    assert 0.5 < found["acceptance_rate"].mean() < 1 and found["step_size"].min() > 0


def tree(text):
    return Parser(Scanner(text).scan(add_intercept=False)).parse()


def test_formulae_s_scanner_and_parser_have_the_methods_that_are_overridden_and_called():
    scanner = Scanner("^x")
    assert (scanner.code, scanner.current, scanner.match("^"), scanner.current) == (
        "^x",
        0,
        True,
        1,
    )
    scanner.add_token("NUMBER", 2.0)
    assert [(t.kind, t.lexeme, t.literal) for t in scanner.tokens] == [("NUMBER", "^", 2.0)]
    assert callable(scanner.scan_token)
    parser = Parser(Scanner("-f(x) z").scan(add_intercept=False))
    assert parser.match(["PLUS", "MINUS"]) and parser.previous().kind == "MINUS"
    assert isinstance(parser.call(), expr.Call)
    assert (parser.at_end(), parser.peek().lexeme) == (False, "z")
    assert isinstance(parser.unary(), expr.Variable)


def test_formulae_s_tree():
    whole = tree("`a b` ~ f(-g['u'], k=2) + (1 | h)")
    call, group = whole.right.left, whole.right.right
    assert (whole.operator.kind, whole.left.expression.lexeme) == ("TILDE", "`a b`")
    assert (call.callee.name.lexeme, call.callee.level) == ("f", None)
    assert (call.args[0].right.level.value, call.args[0].right.level.lexeme) == ("u", "'u'")
    assert (call.args[1].name.name.lexeme, call.args[1].value.value) == ("k", 2)
    assert (group.expression.operator.kind, group.expression.left) == ("PIPE", expr.Literal(1))
    symbols = "+ - * / : ** == != < <= > >="
    kinds = "PLUS MINUS STAR SLASH COLON STAR_STAR EQUAL_EQUAL BANG_EQUAL LESS LESS_EQUAL GREATER"
    found = [tree(f"a {symbol} b").operator.kind for symbol in symbols.split()]
    assert found == [*kinds.split(), "GREATER_EQUAL"]


@pytest.mark.parametrize(
    ("text", "error", "says"),
    [("a $", ScanError, None), ("a +", ParseError, "how to parse ''"), ("`a", IndexError, None)],
)
def test_formulae_s_errors(text, error, says):
    with pytest.raises(error, match=says):
        tree(text)


def test_formulae_s_contrasts():
    picked = pick_contrasts({1: ["a"], 2: ["a", "b"]})
    assert picked == {1: [{"a": True}], 2: [{"a": True, "b": False}]}
    assert pick_contrasts({1: [], 2: ["a"]}) == {1: [{}], 2: [{"a": False}]}
    for coding in ("Treatment", "Sum"):
        ours, theirs = (getattr(module, coding)("q") for module in (categorical, patsy))
        for code in ("code_with_intercept", "code_without_intercept"):
            found, expected = (getattr(each, code)(["p", "q", "r"]) for each in (ours, theirs))
            assert_array_equal(found.matrix, expected.matrix)
            assert found.labels[-1] == "r"
