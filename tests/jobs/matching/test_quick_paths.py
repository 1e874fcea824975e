"""Each way round evaluating pair by pair gives the bindings' answers, on seeded cases, and is really taken."""

import os
import random

import pytest

from benchmarks.awkward import KINDS, ads_of
from poolpolicy.core.condor.matching.text_index import TextIndex
from tests.jobs.oracle import disagreements

pytestmark = pytest.mark.slow

NOW = 1_800_000_000
SEEDS = int(os.environ.get("POOLPOLICY_TEST_SEEDS", 60))
ODDITIES = ["undefined", "error", "3", "2.5", "true", '""', '"é"', '"a\\tb"', "{}", '{"a", 1}', "TARGET.S", "[a = 1]"]
ITEMS = ["a", "A", "b", "ab", "a b", " a", "", "a.b", "a;b", "b1", "a-1"]
PIECES = [
    *"aabAB1.-^$|",
    "(a|b)",
    "(a)",
    "()",
    "[ab]",
    "[^a]",
    "[a-c]",
    "a*",
    "b+",
    ".?",
    "a{2}",
    "\\\\d",
    "\\\\.",
    "ab",
    "ab",
]
PIECES += ["(", "*", "(a)+", "a+?", "(?i)", "\\\\b", "[", "a{1,2}", "[.]", "[|(]", "a{0}"]
NUMBERS = [*map(str, range(12)), "2.5", "4.0", "9007199254740993", "4611686018427387904"]


@pytest.fixture(autouse=True)
def always_rewrite(monkeypatch):
    monkeypatch.setattr("poolpolicy.core.condor.matching.evaluation.FEW_PAIRS", 0)
    monkeypatch.setattr("poolpolicy.core.condor.matching.string_calls._PATTERNS_FOR_AN_INDEX", 2)


def check(cases):
    matches = 0
    for seed in range(SEEDS):
        rng = random.Random(seed)
        test, ad = cases(rng)
        test = rng.choice(["{}", "{}", "!({})", "({}) =?= true", "({}) =!= false", "({}) || true"]).format(test)
        found, matched = disagreements(*([ad() | {"Requirements": r} for _ in range(20)] for r in (test, "true")), NOW)
        assert not found, (seed, len(found), found[0])
        matches += matched
    assert 20 * SEEDS < matches < 380 * SEEDS


def sometimes_odd(rng, **values):
    return {
        name: rng.choice(ODDITIES) if rng.random() < 0.1 else text
        for name, text in values.items()
        if rng.random() < 0.95
    }


def test_lists_and_patterns():
    def cases(rng):
        def ad():
            items = rng.choices(ITEMS, k=rng.randint(1, 3))
            return sometimes_odd(
                rng,
                S=f'"{"".join(rng.choices(ITEMS, k=rng.choice([1, 1, 2])))}"',
                L=f'"{rng.choice([",", ", ", " ", ";"]).join(items)}"',
                M="{" + ",".join(f'"{item}"' for item in items) + "}",
                P=f'"{"".join(rng.choices(PIECES, k=rng.randint(0, 4)))}"',
            )

        calls = [
            *(f"stringList{name}Member({{}}S, {{}}L{more})" for name in ("", "I") for more in ("", ', ","', ', "; "')),
            *["stringListsIntersect({}L, {}L)", "member({}S, {}M)", "member({}S, split({}L))"],
            *["regexp({}P, {}S)", 'regexp({}P, {}L, "i")', "regexp({}P, {}L)", 'regexp("^a", {}S)'],
        ]
        return rng.choice(calls).format(*rng.choice([("MY.", "TARGET."), ("TARGET.", "")])), ad

    check(cases)


def test_the_index_of_texts_misses_no_text_that_holds_a_piece():
    rng = random.Random(1)
    texts = ["".join(rng.choices("aAb.", k=rng.randrange(30))) for _ in range(300)]
    index = TextIndex(texts)
    for text in filter(None, texts):
        piece = text[(start := rng.randrange(len(text))) : start + rng.randint(1, 14)]
        assert {place for place, each in enumerate(texts) if piece.lower() in each.lower()} <= set(
            index.candidates(piece)
        )
    assert index.candidates("abc") == TextIndex([]).candidates("ab") == TextIndex([""]).candidates("ab") == []


def test_values_that_read_the_other_ad():
    forms = [
        *["ifThenElse(TARGET.X > {}, {}, {})", "(X > {} ? Y : {})", "TARGET.X / 2 + {}", "min({{TARGET.X, {}}})"],
        *["max({{TARGET.Y - {}, MY.X}})", "TARGET.R + {}", "(TARGET.Y ? {} : TARGET.X)", "Z * -{}", "{}", "R ?: {}"],
    ]
    tests = ["TARGET.X >= R", "X >= TARGET.R", "X - TARGET.R > 1", "MY.R =?= TARGET.R", "isUndefined(TARGET.R)", "R"]

    def cases(rng):
        some = rng.sample(forms, 2)

        def ad():
            numbers = rng.choices(NUMBERS, k=6)
            more = {"Z": numbers[5]} if rng.random() < 0.1 else {}
            return sometimes_odd(rng, X=numbers[3], Y=numbers[4], R=rng.choice(some).format(*numbers), **more)

        return rng.choice(tests), ad

    check(cases)


@pytest.mark.parametrize("kind", KINDS)
def test_an_awkward_expression_is_not_evaluated_pair_by_pair(kind, monkeypatch):
    monkeypatch.setattr("poolpolicy.core.condor.matching.pairwise.MAX_PAIRS", 100)
    slots, jobs = ads_of(kind, 60, 60, is_plain=False)
    found, matches = disagreements(jobs, slots, NOW)
    assert not found and 0 < matches < 3600
