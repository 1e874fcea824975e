"""A dump reads the same however it was written or saved, and a damaged one is refused with its line."""

import gzip
from pathlib import Path

import classad2
import pytest

from poolpolicy.core.condor.ads import dumps
from poolpolicy.core.condor.ads.dumps import DumpError, read_dump

SMALL_POOL = Path(__file__).parent / "small_pool"
SLOTS = (SMALL_POOL / "condor_status.long").read_text()
JOBS = (SMALL_POOL / "condor_q.long").read_text()
JOB = "ClusterId = 1\nProcId = 0\nJobStatus = 1\n"
JSON_JOB = '{\n"ClusterId": 1,\n"ProcId": 0,\n"JobStatus": 1\n}'
XML_JOB = '<c>\n<a n="ClusterId"><i>1</i></a>\n<a n="ProcId"><i>0</i></a>\n<a n="JobStatus"><i>1</i></a>\n</c>\n'
XML = f'<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n{XML_JOB}</classads>\n'


@pytest.fixture(params=[50, 1 << 20], ids=["small blocks", "one block"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(dumps, "_BLOCK_CHARACTERS", request.param)


@pytest.fixture
def read(tmp_path):
    def read(data, wanted="jobs"):
        path = tmp_path / "dump"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        table = read_dump(path, wanted)
        return [table.ad(row) for row in range(len(table))]

    return read


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.rstrip(),
        lambda text: f"\n\n{text}\nTotal for query: 12 jobs; 0 completed, 0 removed, 5 idle, 5 running\n",
    ],
)
@pytest.mark.parametrize("name", ["condor_q.long", "condor_q.json"])
def test_the_way_a_file_was_saved_changes_nothing(read, save, name, blocks):
    text = (SMALL_POOL / name).read_text()

    assert len(read(text)) == 14
    assert read(save(text)) == read(text)


def test_ads_of_other_types_are_left_out(read):
    mixed = f'MyType = "Scheduler"\nName = "s"\n\n{SLOTS}{JOBS}'

    for wanted, alone in [("slots", SLOTS), ("jobs", JOBS)]:
        assert [sorted(ad.values()) for ad in read(mixed, wanted)] == [
            sorted(ad.values()) for ad in read(alone, wanted)
        ]


@pytest.mark.parametrize("job", [JOB, f"[\n{JSON_JOB}\n]\n", XML])
def test_a_job_belongs_to_the_schedd_of_the_banner_above_it(read, job):
    text = "".join(f"\n-- Schedd: {name} : <127.0.0.1:9618?... @ 01/02/26 10:00:00\n{job}" for name in "aba")

    assert [ad["PoolPolicySchedd"] for ad in read(text)] == ['"a"', '"b"', '"a"']


@pytest.mark.parametrize("text", ["", "\n", "[]", "All queues are empty\n", XML.replace(XML_JOB, "")])
def test_an_empty_queue_has_no_jobs(read, text):
    assert read(text) == []


def test_a_broken_or_huge_expression_is_left_for_the_analysis(read):
    deep = "(" * 500 + "1" + ")" * 500

    [job] = read(f"{JOB}Requirements = (Memory >\nRank = {deep}\n")

    assert (job["Requirements"], job["Rank"]) == ("(Memory >", deep)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{JOB}RequestMemory = 4 GB\n", "line 4: The value of RequestMemory .* takes no unit"),
        (f'{JOB}Cmd = "/bin/sl', "line 4: .* never closed.* cut off"),
        (f"{JOB}Reques", "line 4: 'Reques' is not of the form Name = value.* cut off"),
        (f"{JOB}Requirements = tr\0ue\n", "line 4: A NUL"),
        (JOB + JOB, "line 4: A second ClusterId"),
        (f"{JOB}\nRequestMemory = 1\n", "line 5: .* no ClusterId"),
        (f"{JOB}\n-- Failed to fetch ads from: <127.0.0.1:1> : s2\n", "line 5: Jobs are missing"),
        (f"[\n{JSON_JOB},\n", "line 7: The file is cut off"),
        (f"[\n{JSON_JOB[:-3]}", "line 5: This is not valid JSON.* cut off"),
        (f"[\n{JSON_JOB},\n7]", "line 7: Expected an ad"),
        ("[\n" + JSON_JOB.replace("0", '"\\/Expr(1 +)\\/"') + "]", "line 4: The value of ProcId"),
        ('[{"A":' + "[" * 5000 + "]" * 5000 + "}]", "line 1: A value nests more than"),
        (XML.removesuffix("</classads>\n"), "line 9: The file is cut off"),
        (XML.replace("<i>0</i>", "<e>1 +</e>"), "line 6: The value of ProcId"),
        (XML.replace("<i>0</i>", "<i>0</s>"), "line 6: This is not valid XML"),
        ('<!DOCTYPE classads [<!ENTITY a "b">]><classads/>', "line 1: This is not valid XML"),
        (gzip.compress(JOBS.encode(), mtime=0)[:-20], "gzip file is cut off"),
        (SLOTS, r"slot ads and no job ads\. Are the two files swapped"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "gzip",
)
def test_damage_is_named_with_its_file_and_line(read, text, message, blocks):
    with pytest.raises(DumpError, match=f"/dump.*{message}") as refusal:
        read(text)

    assert "\n" not in str(refusal.value)


def test_a_file_cut_off_anywhere_in_its_last_ad_is_refused(read):
    start, end = JOBS.rstrip().rindex("\n\n") + 3, JOBS.rindex("\nWhenToTransferOutput")

    for cut in range(start, end, 37):
        with pytest.raises(DumpError, match=r"line \d+: .*cut off"):
            read(JOBS[:cut])


def test_the_three_formats_of_the_real_tools_give_the_same_ads(read, make_pool):
    odd = r"""
        request_memory = 100000
        +Text = "a\b \"q\" <é> & 'x'"
        +List = {1, "a", x + 1, [a = 1.5; b = "q\"z"], undefined, {}}
        +Test = strcat("a\b", "\"<") =?= error
        +Numbers = {-3, 1e300, 2.0, real("INF"), true}
    """
    names = ["Text", "List", "Test", "Numbers", "Requirements", "PoolPolicySchedd"]
    pool = make_pool()
    pool.add_node("n1", gpus=1)
    pool.add_schedd("second")
    for schedd in ("cm", "second"):
        pool.submit("alice", odd, schedd=schedd)
    pool.wait_for_negotiation()
    forms = ["-long", "-json", "-xml"]
    queues = [read(pool.run("condor_q", "-allusers", "-global", form).stdout) for form in forms]
    slots = [read(pool.run("condor_status", "-any", form).stdout, "slots") for form in forms]

    def meaning(ads, names):
        return sorted([repr(classad2.ExprTree(ad[name])) for name in names] for ad in ads)

    assert {job["PoolPolicySchedd"] for job in queues[0]} == {f'"{pool.machine(host)}"' for host in ("cm", "second")}
    assert meaning(queues[0], names) == meaning(queues[1], names) == meaning(queues[2], names)
    names = ["Name", "Memory", "AvailableGPUs", "WithinResourceLimits", "AddressV1"]
    assert len(slots[0]) == 1
    assert meaning(slots[0], names) == meaning(slots[1], names) == meaning(slots[2], names)
