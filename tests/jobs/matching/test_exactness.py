"""Our matching agrees with the bindings' symmetricMatch on seeded, generated expressions."""

import itertools
import os
import random

import pytest

from benchmarks import make_pool
from tests.jobs.oracle import disagreements

NOW = 1_800_000_000
NAMES = ["A", "b", "Cc", "D", "Start"]
CONSTANTS = [
    *["0", "1", "2", "-3", "1.0", "2.5", "true", "true", "FALSE", "undefined", "error", "9007199254740993"],
    *['"a"', '"A"', '"b,a"', '""', '"1"', '"é"', '"É"', "{1, 2}", '{"a"}', "[D = 2]", 'real("nan")'],
]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">=", "=?=", "=!=", "is", "isnt"]
SEEDS = int(os.environ.get("POOLPOLICY_TEST_SEEDS", 40))


def reference(rng):
    name = rng.choice([*NAMES, "Missing"])
    return rng.choice(["", "", "MY.", "TARGET.", "TARGET.", "target."]) + rng.choice([name, name.upper()])


def expression(rng, depth, hiding):
    if depth <= 0 or rng.random() < 0.12:
        return reference(rng) if rng.random() < 0.7 else rng.choice(CONSTANTS)
    forms = [
        *["({} && {})", "({} || {})", "({} || {} || {})", "!{}", "({} ? {} : {})", "ifThenElse({}, {}, {})"],
        *[f"({{}} {rng.choice(COMPARISONS)} {{}})"] * 8,
        *["({} + {})", "({} * {})", "(({}) ?: ({}))", "isUndefined({})", "isError({})", "strcat({}, {})"],
        *["stringListMember({}, {})", "member({}, {})", "(time() - CurrentTime + {})", 'regexp("^a", {})', "({}).D"],
        *['eval("b")', "countMatches(D == {}, {{[D = 1], [b = 2]}})", "countMatches(MY.A, {{[D = 1]}})"],
        *(['TARGET["A"]', "eval({})", "other.Cc"] if hiding else []),
    ]
    return rng.choice(forms).format(*(expression(rng, depth - 1, hiding) for _ in range(3)))


def ads(rng, count, hiding, tangled):
    requirements = [expression(rng, rng.randint(1, 3), hiding) for _ in range(3)]
    requirements += ["true", "true", "Start", f"Start && {expression(rng, 2, hiding)} =!= error"]
    # The bindings, which are the oracle, crash on a cycle through these.
    candidates = (expression(rng, rng.randint(0, 2), hiding) for _ in range(100))
    computed = [text for text in candidates if "countMatches" not in text and "eval(" not in text][:2]
    return [
        {"Requirements": rng.choice(requirements)}
        | {name: rng.choice(computed if rng.random() < tangled else CONSTANTS) for name in NAMES if rng.random() < 0.8}
        for _ in range(count)
    ]


@pytest.mark.parametrize(("hiding", "tangled", "share"), [(False, 0, 1), (False, 0.25, 0.25), (True, 0.1, 0.1)])
def test_generated_expressions_match_as_the_bindings_say(hiding, tangled, share):
    matches = 0
    for seed in range(int(SEEDS * share)):
        rng = random.Random(f"{seed} {hiding} {tangled}")
        found, matched = disagreements(ads(rng, 20, hiding, tangled), ads(rng, 20, hiding, tangled), NOW)
        assert not found, (seed, len(found), found[0])
        matches += matched
    assert matches > 100


def test_many_distinct_values_on_both_sides_compare_exactly(monkeypatch):
    monkeypatch.setattr("poolpolicy.core.condor.matching.comparison._FEW_CELLS", 0)
    rng = random.Random(1)
    for symbol in ["<", ">=", "==", "=!="]:
        jobs = [{"Requirements": f"TARGET.X {symbol} X", "X": str(rng.randint(0, 90) / 2)} for _ in range(60)]
        slots = [{"Requirements": "true", "X": rng.choice(["{}", "{}.0"]).format(n)} for n in range(0, 40, 2)]
        found, matches = disagreements(jobs, slots, NOW)
        assert not found
        assert matches


NUMBERS = [*map(str, range(-6, 30)), "0.1", "0.3", "2.5", "1e300", "4503599627370497", "true"]
ODDITIES = ["undefined", "error", '"3"', "{1}", "TARGET.Y + 1", 'relTime("5")']


def arithmetic(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        mixed = ["max({MY.X, TARGET.Y})", "ifThenElse(TARGET.Z > 2, MY.Z, 1)", "MY.X % 3", "-TARGET.X"]
        return rng.choice(
            ["MY.X", "MY.Y", "TARGET.X", "TARGET.X", "TARGET.Y", "Z", *rng.sample(NUMBERS, 2), rng.choice(mixed)]
        )
    return f"({arithmetic(rng, depth - 1)} {rng.choice('++--**/')} {arithmetic(rng, depth - 1)})"


def test_arithmetic_across_both_ads_is_exact():
    def side(rng, requirements):
        values = NUMBERS + ODDITIES * (rng.random() < 0.3)
        kept = {"X": values, "Y": rng.sample(values, 3), "Z": rng.sample(values, 2)}
        return [{"Requirements": requirements} | {n: rng.choice(v) for n, v in kept.items()} for _ in range(24)]

    matches = 0
    for seed in range(2 * SEEDS):
        rng = random.Random(seed)
        test = f"{arithmetic(rng, rng.randint(1, 3))} {rng.choice(COMPARISONS)} {arithmetic(rng, rng.randint(0, 1))}"
        test = rng.choice(["{}", "{}", "!({})", "({}) || true"]).format(test)
        found, matched = disagreements(side(rng, test), side(rng, "true"), NOW)
        assert not found, (seed, len(found), found[0])
        matches += matched
    assert matches > 5000


@pytest.mark.parametrize(
    "clause",
    [
        make_pool.CLAUSES_OF_25["TARGET.RequestDisk <= MY.Disk"],
        "MY.Disk - TARGET.RequestDisk > 500",
        "TARGET.RequestDisk * 1.0 / MY.Disk <= 0.9",
        "MY.Disk - TARGET.RequestDisk >= (MY.Cpus - TARGET.RequestCpus) * 20",
    ],
)
def test_arithmetic_across_both_ads_is_not_evaluated_pair_by_pair(clause, monkeypatch):
    monkeypatch.setattr("poolpolicy.core.condor.matching.pairwise.MAX_PAIRS", 100)
    cached = {"catalogs": "{c0}", "c0": '[CatalogID = "a"; CatalogSize = 300]'}
    asks = {"RequestedCatalogs": '"a"', "RequestedCatalogIDs": '{"a"}'}
    slots = [
        {"Requirements": clause, "Disk": str(40 * n + 1), "Cpus": str(n % 8)} | (cached if n % 2 else {})
        for n in range(40)
    ]
    jobs = [
        {"Requirements": "true", "RequestDisk": str(31 * n), "RequestCpus": str(n % 3)} | (asks if n % 2 else {})
        for n in range(40)
    ]
    found, matches = disagreements(jobs, slots, NOW)
    assert not found
    assert 200 < matches < 1400


def test_a_clause_that_refers_to_the_attribute_around_it_sees_it_as_undefined():
    slots = [{"Requirements": "Start", "Start": f"true && {test}(Start)"} for test in ("isUndefined", "isBoolean")]
    assert disagreements([{"Requirements": "true"}], slots, NOW) == ([], 1)


def test_a_generated_glidein_pool_matches_as_the_bindings_say():
    rng = random.Random(3)
    sites = [make_pool.make_site(rng, number) for number in range(50)]
    slots = make_pool.make_slots(rng, sites, 300, NOW)
    queue = make_pool.make_jobs(rng, sites, sorted({slot["Machine"] for slot in slots}), NOW)
    jobs = list(itertools.islice((job for job in queue if job["ProcId"] == 0), 120))
    texts = [[{name: make_pool.render(value) for name, value in ad.items()} for ad in side] for side in (jobs, slots)]
    found, matches = disagreements(*texts, NOW)
    assert not found
    assert matches > 1000
