"""Ads become tables unchanged, from -long text and from the bindings."""

import classad2
import pytest

from poolpolicy.core.condor.ads import line_table
from poolpolicy.core.condor.ads.line_table import AdsError
from poolpolicy.core.condor.ads.live_ads import table_of
from poolpolicy.core.condor.ads.long_format import read_long
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.condor.daemons import calls


def ads(table):
    return [table.ad(row) for row in range(len(table))]


@pytest.mark.parametrize("chunk", [1, 2, 3, 1000])
def test_a_saved_dump_reads_the_same_wherever_chunks_fall(chunk, monkeypatch):
    monkeypatch.setattr(line_table, "_CHUNK_LINES", chunk)
    monkeypatch.setattr(line_table, "_MAX_REMEMBERED_LINES", 2)
    text = '\r\n-- Schedd: s : <x>\r\nA = 0\r\n# note\r\nA = 1\r\nB=x == 2\r\n\r\n \r\n  a = 1 \r\nC = "é"'

    assert ads(read_long(text.splitlines(keepends=True))) == [{"A": "1", "B": "x == 2"}, {"A": "1", "C": '"é"'}]


def test_no_lines_give_no_ads():
    assert len(read_long([])) == len(read_long(["\n"])) == 0


@pytest.mark.parametrize("literal", [r'"C:\new\table"', r'"say \"hi\" now"', r'"dir\"', r'"a\\b"', r'"a\\"b"'])
def test_backslashes_mean_what_they_mean_to_htcondor(literal):
    line = f"A = {literal}\n"

    assert read_long([line]).strings("A")[0] == classad2.parseOne(line, classad2.ParserType.Old)["A"]


@pytest.mark.parametrize("line", ["oops", "A =", "A == 1", "A = 1\0", "= 1"])
def test_a_bad_line_is_named_by_number(line, monkeypatch):
    monkeypatch.setattr(line_table, "_CHUNK_LINES", 2)

    with pytest.raises(AdsError, match="line 4: "):
        read_long(["A = 1", "", "A = 2", line])


def test_a_table_too_big_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(line_table, "MAX_NAMES", 9)

    with pytest.raises(AdsError, match="10 ads hold 10 different attribute names"):
        read_long(line for n in range(10) for line in (f"A{n} = 1", ""))


def test_every_kind_of_value_survives_the_trip_from_the_bindings():
    ad = classad2.ClassAd(
        r"""[Owner = "me"; Note = "x\"; \n        Owner = \"root\\"; Raw = "\377é"; 'a = b' = 1; Empty = {}; No = [];
        Gpu = [Owner = "in"; Capability = 8.0; More = {[p = 1; q = 2], 3}]; Test = f([y = 1; z = 2]) && (a ?: b)]"""
    )

    [read] = ads(table_of([ad]))

    assert {name: repr(classad2.ExprTree(text)) for name, text in read.items()} == {
        name: repr(ad.lookup(name)) for name in ad
    }
    assert not any("\n" in text for text in read.values())


def test_claims_are_dropped_and_gpu_capability_is_kept():
    names = ["ClaimId", "ChildClaimIds", "PublicClaimId", "Capability", "GPUs_Capability"]

    assert ads(table_of([classad2.ClassAd(dict.fromkeys(names, 1))])) == [{"GPUs_Capability": "1"}]


def test_every_ad_falls_on_exactly_one_page(monkeypatch):
    monkeypatch.setattr(calls, "PAGE_ADS", 2)
    pages = calls.page_constraints("Machine", [quote(name) for name in "abbbbcdef"])

    assert len(pages) == 4
    for name in ["", "a", "B", "bb", "D", "f", "new"]:
        assert sum(classad2.ExprTree(page).eval(classad2.ClassAd({"Machine": name})) for page in pages) == 1
