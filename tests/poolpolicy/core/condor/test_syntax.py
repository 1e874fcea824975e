"""Our parser reads expressions as HTCondor does."""

import random
import re

import classad2
import htcondor2  # noqa: F401  (sets the semantics that daemons use)
import pytest

from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.syntax import ExpressionError, Kind, TooComplex, conjuncts, parse, reference, walk

ATOMS = ["0", "1", "2", "3", "-7", "2.5", ".5", "1e1", "true", "FALSE", "undefined", '"s"', "a", "u", "'a'", "r.x"]
OPERATORS = ["||", "&&", "|", "^", "&", "==", "!=", "=?=", "=!=", " is ", " ISNT ", "<", "<=", ">", ">=", "<<", ">>"]
OPERATORS += [">>>", "+", "-", "*", "/", "?:", " ? : "]
NOISE = [*"()[]{},;.?:=!-~%'\"\\ eK0", "/*", "*/", "//", "\n", "0x1", '"\\0"', '"\\\\0"', "f(", "is", "é"]


def generate(rng, depth):
    if depth == 0:
        return rng.choice(ATOMS)
    shapes = ["{0}{o}{1}"] * 4 + ["{0} {o} {1}", "({0})", "-{0}", "!{0}", "~{0}", "{0} ? {1} : {2}"]
    shapes += ["ifThenElse({0}, {1}, {2})", "{{{0}, {1}}}[1]", "[x = {0}].x"]
    operands = [generate(rng, rng.randrange(depth)) for _ in range(3)]
    return rng.choice(shapes).format(*operands, o=rng.choice(OPERATORS))


def parenthesised(node):
    parts = [f"({parenthesised(child)})" for child in node.children]
    match node.kind:
        case Kind.BINARY | Kind.AND | Kind.OR | Kind.ELVIS:
            return f" {node.value} ".join(parts)
        case Kind.UNARY | Kind.PARENS:
            return node.value + parts[0]
        case Kind.TERNARY:
            return "{} ? {} : {}".format(*parts)
        case Kind.INDEX:
            return "{}[{}]".format(*parts)
        case Kind.CALL:
            return f"{node.value}({', '.join(parts)})"
        case Kind.LIST:
            return f"{{{', '.join(parts)}}}"
        case Kind.SELECT:
            return f"{parts[0]}.{node.value}"
        case Kind.RECORD:
            return f"[x = {parts[0]}]"
    return node.text


def htcondor_accepts(text):
    # The bindings ignore whatever follows the end of the ad, so a last attribute proves that they got there.
    try:
        return list(classad2.ClassAd(f"[v = ({text}\n); end = 1]")).count("end") == 1
    except classad2.ClassAdException:
        return False


def accepts(text):
    try:
        parse(text)
    except ExpressionError:
        return False
    return True


def value(text):
    return repr(classad2.ClassAd(f"[a = 5; r = [x = 9]; v = {text}]").eval("v"))


def test_generated_expressions_keep_their_value_when_our_tree_is_parenthesised():
    rng = random.Random(1)
    valid = [text for text in (generate(rng, 4) for _ in range(3000)) if htcondor_accepts(text)]

    assert len(valid) > 2000
    assert [text for text in valid if value(text) != value(parenthesised(parse(text)))] == []


def test_damaged_expressions_are_accepted_exactly_when_htcondor_accepts_them():
    rng = random.Random(2)
    texts = []
    for _ in range(10_000):
        text = generate(rng, 2)
        at = rng.randrange(len(text) + 1)
        texts.append(text[:at] + rng.choice(NOISE) + text[at + rng.randrange(2) :])

    # HTCondor's lexer swallows a doubled dot and takes 0x1.5 for a real. We refuse both.
    texts = [text for text in texts if not re.search(r"\.\.|0x\d+\.", text)]

    assert 1000 < sum(map(accepts, texts)) < 9000
    assert [text for text in texts if accepts(text) != htcondor_accepts(text)] == []


def test_conjuncts_come_through_parentheses_with_their_source_text():
    parts = conjuncts(parse("((a  >  1) && (b && (c || d))) && !e"))

    assert [part.text for part in parts] == ["a  >  1", "b", "c || d", "!e"]


def test_references_give_their_scope_and_lower_case_name():
    texts = ["Memory", "my.Cpus", "(TARGET.'Odd \"Name')", "other.x", ".x", "f(x)"]
    expected = [("", "memory"), ("my", "cpus"), ("target", 'odd "name'), None, None, None]

    assert [reference(parse(text)) for text in texts] == expected


def test_walk_visits_parents_first_and_operators_are_normalised():
    assert [node.value for node in walk(parse("Size(x) ISNT -1"))] == ["=!=", "size", "x", "-1"]


@pytest.mark.parametrize("operator", ["&&", "||"])
def test_a_chain_of_5000_is_one_node(operator):
    assert len(parse(operator.join(f"TARGET.x == {n}" for n in range(5000))).children) == 5000


@pytest.mark.parametrize(
    "piece", ["(", "!", "f(", "{", "[a=", "a?:", "a?b:", "a+", "a.", "a[", "a||b&&c|d^e&f==g<h<<i+j*("]
)
def test_deep_nesting_is_refused_before_it_can_exhaust_a_stack(piece):
    with pytest.raises(TooComplex, match="1,000 levels"):
        parse(piece * 2000 + "a")


def test_oversized_expressions_are_refused_with_the_limit():
    with pytest.raises(TooComplex, match="limit is 500,000"):
        parse("a" * (syntax.MAX_LENGTH + 1))
    with pytest.raises(TooComplex, match="50,000 parts"):
        parse("a&&" * syntax.MAX_NODES + "a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('Owner = "x"', "compare with == (column 7)"),
        ("Memory > 4GB", "takes no unit (column 11)"),
        ('a == "x', "never closed (column 6)"),
        ("a == \u201cx\u201d", "straight quotes (column 6)"),
        ("true] junk", "found ']' (column 5)"),
        ("", "the expression ends (column 1)"),
    ],
)
def test_an_error_gives_its_cause_and_column(text, message):
    with pytest.raises(ExpressionError) as caught:
        parse(text)

    assert message in str(caught.value)
