"""What is added to a rendered HTCondor file when it is published: its blocks, and then a stamp of its whole text.

A block is laid over the stored text of the newest revision, so it brings no other change with it, even after an
upgrade has changed how files are rendered.
"""

import re

from poolpolicy.core.condor.classads.literals import quote
from sites.policy import stamps
from sites.policy.codec import digest_of_text
from sites.policy.own_settings import advertise
from sites.render.blocks import BANS_COMMENT, SLOTS_COMMENT
from sites.render.pilots.blocks import without_pilot_blocks
from sites.rules.block import BAN_RULE, BLOCK_RULE

_DIGEST_COMMENT = "# The digest of the lines above, by which the dashboard knows this very file."
_STARTS = (
    *(f"# Rule: {rule.refusal}." for rule in (BLOCK_RULE, BAN_RULE)),
    SLOTS_COMMENT,
    BANS_COMMENT,
    _DIGEST_COMMENT,
)
_OVERLAY = re.compile(rf"\n(?:{'|'.join(map(re.escape, _STARTS))})")
_HEADER_NUMBER = re.compile(r"\A(\W*PoolPolicy channel [\w-]+ revision )[0-9]+")
_STAMPED_NUMBER = re.compile(rf"^({stamps.REVISION}(?:Of\w+)? = )[0-9]+$", re.MULTILINE)
_STAMPED_DIGEST = re.compile(rf'^{stamps.FILE_DIGEST}\w* = "(\w+)"$', re.MULTILINE)
_ANY_DIGEST = re.compile(rf"^(?:{stamps.DIGEST}|{stamps.FILE_DIGEST}\w*) = .*\n", re.MULTILINE)
# The daemon that advertises each file's stamps.
READERS = {"condor": "STARTD", "negotiator": "NEGOTIATOR", "schedd": "SCHEDD"}


def with_overlay(files: dict[str, str], number: int, blocks: dict[str, str]) -> dict[str, str]:
    """The files under this revision number. `blocks` has the section of blocks for each file that takes one."""
    return {
        name: _stamped(text + blocks.get(name, ""), READERS[name]) if name in READERS else text
        for name, text in without_overlay(files, number).items()
    }


def without_overlay(files: dict[str, str], number: int) -> dict[str, str]:
    """The files as they were rendered, but under this number."""
    bodies = {
        name: _OVERLAY.split(text, maxsplit=1)[0]
        for name, text in without_pilot_blocks(with_number(files, number)).items()
    }
    # The forms for pilots keep the number that they stamp, since a pilot gets no block.
    stamped = {name: _STAMPED_NUMBER.sub(rf"\g<1>{number}", bodies[name]) for name in bodies.keys() & READERS}
    return bodies | stamped


def with_number(files: dict[str, str], number: int) -> dict[str, str]:
    """The files with this number in their first line."""
    return {name: _HEADER_NUMBER.sub(rf"\g<1>{number}", text) for name, text in files.items()}


def file_digest(text: str) -> str:
    """The digest that a file makes its daemon advertise, or "" if it has none."""
    match = _STAMPED_DIGEST.search(text.rpartition(_DIGEST_COMMENT)[2])
    return match[1] if match else ""


def without_digests(text: str) -> str:
    """Returns the text without its digests, which in a diff would only repeat that something has changed."""
    return _ANY_DIGEST.sub("", text)


def _stamped(text: str, daemon: str) -> str:
    digest = {stamps.file_digest_of(daemon): quote(digest_of_text(text))}
    return f"{text}\n{_DIGEST_COMMENT}\n{advertise(digest, daemon)}\n"
