"""An attribute that few ads have costs little memory, and behaves like any other."""

import random
import tracemalloc

import numpy as np
import pytest

from poolpolicy.core.condor.ads.long_format import read_long
from poolpolicy.core.condor.ads.table import AdTable


def generated(seed, count=120):
    rng = random.Random(seed)
    chances = {"Always": 1, "Often": 0.5, "Rare": 0.04, "Rarer": 0.01}
    return [
        {name: str(rng.randrange(3)) for name, chance in chances.items() if rng.random() < chance} for _ in range(count)
    ]


def from_lines(ads):
    overridden = ([*(f"{name} = 9" for name in ad), *(f"{n} = {text}" for n, text in ad.items()), ""] for ad in ads)
    return read_long(line for lines in overridden for line in lines)


def assert_holds(table, ads):
    assert [table.ad(row) for row in range(len(table))] == ads
    for name in ("Always", "Often", "Rare", "Rarer", "Never"):
        column, expected = table.column(name), [ad.get(name, "") for ad in ads]
        assert [column.texts[code] for code in column.codes] == expected
        assert column.present().tolist() == [row for row, text in enumerate(expected) if text]
        for row in range(1, len(ads)):
            assert [column.texts[code] for code in column.at(np.array([row, 0]))] == [expected[row], expected[0]]


@pytest.mark.parametrize("build", [AdTable.from_ads, from_lines])
@pytest.mark.parametrize("seed", range(4))
def test_every_operation_keeps_each_ads_values(build, seed):
    ads, others = generated(seed), generated(seed + 10, 40)
    table = build(ads)
    rows = random.Random(seed).choices(range(len(ads)), k=200)

    assert_holds(table, ads)
    assert_holds(AdTable.from_bytes(table.to_bytes()), ads)
    assert_holds(table.take(np.array(rows)), [ads[row] for row in rows])
    assert_holds(table.take(np.empty(0, np.intp)), [])
    assert_holds(AdTable.concatenate([table, build([]), build(others)]), ads + others)
    assert_holds(table.with_values(np.array([0]), {"Rare": "7"}), [ads[0] | {"Rare": "7"}, *ads[1:]])


@pytest.mark.parametrize("seed", range(4))
def test_changed_parts_of_one_table_join_like_any_others(seed):
    ads, rng = generated(seed), random.Random(seed)
    table = AdTable.from_ads(ads)
    first, second = (rng.choices(range(len(ads)), k=30) for _ in range(2))
    changed = table.take(np.array(first)).with_values(np.array([2]), {"Rare": "7", "Never": "8"})
    parts = [changed.take(np.array([2, 1])), table.take(np.empty(0, np.intp)), table.take(np.array(second))]

    expected = [ads[first[2]] | {"Rare": "7", "Never": "8"}, ads[first[1]], *(ads[row] for row in second)]
    assert_holds(joined := AdTable.concatenate(parts), expected)
    assert_holds(AdTable.concatenate([joined, table.take(np.array([5]))]), [*expected, ads[5]])


def test_an_attribute_for_each_gpu_does_not_cost_a_cell_on_every_slot():
    count = 4000
    tracemalloc.start()
    try:
        table = read_long(line for n in range(count) for line in (f"GPUs_GPU_{n} = 1", ""))
        AdTable.concatenate([table, table.take(np.arange(count))]).to_bytes()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < count * count
