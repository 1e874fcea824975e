"""Reading and writing GLIDEIN_Resource_Slots text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sites.layouts.resources import LayoutError, ResourceSlot, format_resource_slots, parse_resource_slots
from tests.sites.layouts.nodes import REAL_SPECS


@pytest.mark.parametrize(
    "text",
    [
        "ioslot,2,4096,static,1GB;GPUs,,,main",
        " ioslot , 2 , 4 gb , STATIC , 1024 mb ;\r\n gpus, Type = Main ;\n",
        "disk=1g,type=static,memory=4GiB,number=2,name=ioslot\nGPUS,type=main",
        '\ufeff<attr name="GLIDEIN_Resource_Slots" const="True" type="string"\n'
        ' value="ioslot,2,4GB,static,1GB;GPUs,type=main"/>',
        "value=\u201cioslot,2,4GB,static,1GB;GPUs,type=main\u201d",
    ],
)
def test_a_spec_means_the_same_however_it_is_typed(text):
    specs = parse_resource_slots(text)
    assert specs == (ResourceSlot("ioslot", 2, 4096, "static", "1GB"), ResourceSlot("GPUs", type="main"))
    assert format_resource_slots(specs) == "ioslot,2,4096,static,1GB;GPUs,,,main"


@pytest.mark.parametrize("text", ["", "GPUs,0", "io,disk=1/4", "io,disk=12.5%", "io,2,25%", *REAL_SPECS])
def test_written_specs_read_back_the_same(text):
    specs = parse_resource_slots(text)
    assert parse_resource_slots(format_resource_slots(specs)) == specs


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("GPUs,3,main", "“main” is a type, but stands where the memory goes. Write type=main"),
        ("io;IO,2", "IO is named twice"),
        ("io,2,number=3", "the number is given twice"),
        ("io,-1", "whole number"),
        ("io,0", "the number is 0"),
        ("io,2,100%", "from 1% to 99%"),
        ("io,3,2,static", "less than 1 MB each"),
        ("io,type=fixed", "“fixed” is not a type"),
        ("io,ram=1", "“ram” is not a parameter"),
        ("io,disk=150%", "below 100%"),
        ("io,disk=1/0", "not a share or a size"),
        ("io,1,1,static,1%,x", "more than five"),
        ("Memory,2", "clashes"),
        ("State", "clashes"),
        ("GPU,2", "Write GPUs"),
        ("$(START)", "the name must be"),
        (",2", "the name must be"),
        ("GPUs,type=static", "Give their number"),
        ("io,257,type=static", "the limit is 256"),
        (";".join(f"r{number}" for number in range(17)), "the limit is 16"),
        ("x" * 4001, "the limit is 4,000"),
        ('<attr name="GLIDEIN_CPUS" value="8"/>', "Paste one line"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_spec_is_refused_with_its_cause(text, cause):
    with pytest.raises(LayoutError) as refusal:
        parse_resource_slots(text)
    assert cause in str(refusal.value)
    assert refusal.value.field == "resource_slots"


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from([*',,,;=\n %/$(\\"<0', "io", "GPUs", "2", "1GB", "static", "disk", "type"])))
def test_any_text_is_refused_or_reads_back_the_same(pieces):
    try:
        specs = parse_resource_slots("".join(pieces))
    except LayoutError:
        return
    assert parse_resource_slots(format_resource_slots(specs)) == specs
