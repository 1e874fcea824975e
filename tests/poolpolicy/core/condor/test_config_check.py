"""A file that would hurt a daemon is refused, with the cause."""

import pytest

from poolpolicy.core.condor.config.check import ConfigError
from tests.checked import check_config

GOOD = """\
# You may include notes, and mention $ENV(HOME) in them.
Rule = TARGET.Owner =?= "prod" || \\
    TARGET.Owner =?= "sim"
STARTD_ATTRS = $(STARTD_ATTRS) Rule
START = ($(START)) && MY.Rule
RANK = ifThenElse(($(RANK:0)) is undefined, 0, ($(RANK:0))) + 1
if defined Rule
  USE_PID_NAMESPACES = False
endif
JOB_TRANSFORM_Tag @=end
  SET Tag 1
@end
"""


def test_a_sound_file_passes_whatever_our_environment_says(monkeypatch):
    monkeypatch.setenv("_CONDOR_START", "((")

    assert check_config(GOOD, expressions=["START", "RANK"]) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("START = a &&", "START is not a valid expression"),
        ("START =", "START is empty"),
        ("START = true] junk", "found ']'"),
        ('START = absTime("never")', "HTCondor refuses"),
        ("START = ($(RANK)) + 1", "START is not a valid"),
        ("START = $(RANK) 1", "START on a node with its own START and RANK"),
        ("STARTD_ATTRS = Rule\nRule = (", "Rule is not a valid"),
        ("STARTD_ATTRS = Missing", "Missing is empty"),
        ("if true\nA = 1", "cannot load"),
        ("A = $(B)\nB = $(A)", "refer to each other"),
        ("A = 1\nstray words", "Line 2 is not of the form"),
        ("A = $ENV(HOME)", "Line 1 draws on"),
        ("A = $EN\\\nV(HOME)", "Line 2 draws on"),
        ("use ROLE : Execute", "Line 1 draws on"),
        ("A = 1 \\\n", "middle of a value"),
        ("A @=end\nx", "lacks @end"),
        ("# note \\\nSTART = false", "joins a comment"),
        ("A = 1\0", "control character"),
    ],
)
def test_a_harmful_file_is_refused_with_its_cause(text, message):
    with pytest.raises(ConfigError, match=message):
        check_config(text, expressions=["START"])


@pytest.mark.parametrize(
    "line",
    [
        "include command : {}",
        " INCLUDE : {} |",
        "@include : {} |",
        "inc\\\nlude command : {}",
        "LOCAL_CONFIG_FILE = {} |",
        "tool.local_config_file = {} |",
        "N = LOCAL_CONFIG_FILE\n$(N) = {} |",
    ],
)
def test_checking_a_file_never_runs_a_command(line, tmp_path):
    with pytest.raises(ConfigError, match="Line"):
        check_config(line.format(f"/usr/bin/touch {tmp_path}/ran"), expressions=[])

    assert not (tmp_path / "ran").exists()
