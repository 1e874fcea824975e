"""What a site's custom clause may hold."""

import re
from collections.abc import Collection

from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import STRING
from poolpolicy.core.condor.classads.syntax import Kind, Node

MAX_CHARACTERS = 2000
MAX_PARTS = 300

# A config file expands $(, and a pilot's shell scripts act on the others, even inside quotes.
_UNSAFE = re.compile(r"[$\\'`#]|[^ -~\s]", re.ASCII)
_FUNCTIONS = re.compile(
    r"ifthenelse|is(undefined|error|string|integer|real|boolean|list)|int|real|string|bool|floor|ceiling|round|pow"
    r"|quantize|min|max|sum|avg|size|strcat|join|split(username)?|substr|to(upper|lower)|stri?cmp|(identical)?member"
    r"|(any|all)compare|regexp(member)?|stringlist(size|sum|avg|min|max|i?member|sintersect|i?subsetmatch|_regexpmember)"
    r"|version(cmp|gt|ge|lt|le|eq|_in_range)"
)
# What a claim changes in a slot, what differs between a partitionable slot and its pieces, and what moves by itself.
_CHANGING = re.compile(
    r"state|activity|entered\w+|remote\w+|preempting\w+|(global)?job(id|start|universe)|clientmachine|accountinggroup"
    r"|\w*claim\w*|currentrank|rank|start|requirements|withinresourcelimits|is_?owner|isvalidcheckpointplatform"
    r"|cpus|memory|disk|gpus|virtualmemory|swap|(assigned|available|child|totalslot|totaltime|recent|last|monitorself)\w+"
    r"|name|slot(id|type|typeid|weight)|slot[0-9]\w*|(partitionable|dynamic)slot|numdynamicslots|totaldisk"
    r"|\w*(loadavg|usage)|(keyboard|console)idle|cpu(is)?busy\w*|(my)?currenttime|clock(min|day)|imagesize"
    r"|\w*time_?(to_?live|remaining)|draining\w*|totaljob\w+|jobstarts|poolpolicy\w*|self|parent|root|toplevel"
    r"|gpus_\w+|dslotid|totalvirtualmemory|numpids|expectedmachine\w+"
)


def clean_clause(text: str, resources: Collection[str] = ()) -> str:
    """Returns it on one line, or raises ValueError. `resources` are the site's own, which jobs use up."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"The clause has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    if not (text := re.sub(rf"({STRING})|\s+", lambda found: found[1] or " ", text).strip()):
        return ""
    tree = syntax.parse(text)
    if unsafe := _UNSAFE.search(text) or re.search(r"[\t-\r]", text):
        way_out = " In a regexp, write (?!.) for the end, and [.] for a dot." * (unsafe[0] in "$\\")
        raise ValueError(f"A clause cannot hold {unsafe[0]!r}, which would not reach a node as it is written.{way_out}")
    if re.search(r"//|/\*", re.sub(STRING, "", text)):
        raise ValueError("A clause cannot hold a comment. Put that in the site's notes.")
    if sum(1 for _ in syntax.walk(tree)) > MAX_PARTS:
        raise ValueError(f"The clause has more than {MAX_PARTS} parts. Use stringListMember() for a long list.")
    if cause := _why_changing(tree, {name.lower() for name in resources}):
        raise ValueError(
            f"{cause} can change between the match and the claim, which crashes the startd with every job on it. "
            "Test the job's attributes, such as TARGET.RequestMemory, or the node's fixed ones, such as MY.TotalMemory."
        )
    return text


def _why_changing(node: Node, resources: Collection[str]) -> str:
    if (reference := syntax.reference(node)) and reference[1] not in ("my", "target"):
        scope, name = reference
        if name == "currenttime" or (scope != "target" and (name in resources or _CHANGING.fullmatch(name))):
            return (
                f"{node.text}, unlike a job's TARGET.{node.text}," if not scope and name != "currenttime" else node.text
            )
        return ""
    # Each of these can reach any attribute without naming it.
    if reference or node.kind in (Kind.SELECT, Kind.RECORD):
        return f"What {node.text[:60]} stands for"
    if node.kind is Kind.CALL and not _FUNCTIONS.fullmatch(node.value):
        return f"{node.text.partition('(')[0]}() is not known to give the same answer every time. It"
    return next(filter(None, (_why_changing(child, resources) for child in node.children)), "")
