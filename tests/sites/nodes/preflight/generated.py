"""Seeded own configs, policies and job expressions."""

from dataclasses import dataclass

OWN_BAN = 'TARGET.Owner =!= "ownban"'
ONE_TYPE = "use FEATURE : PartitionableSlot"


@dataclass(frozen=True)
class Lines:
    """`guard` is what the lines are there to stop. Lines are `harmless` if no policy conflicts with them when they
    come before our file, and `harmless_later` if that holds after it too.
    """

    text: str = ""
    guard: str = ""
    harmless: bool = True
    harmless_later: bool = False


NOTHING = Lines(harmless_later=True)
# A node takes one from each list, so that its own config makes sense alone.
CHOICES = [
    [
        NOTHING,
        Lines(f"START = {OWN_BAN}", "ban"),
        Lines(f"START = {OWN_BAN} // a comment", "ban"),
        Lines(f"START = ($(START)) && {OWN_BAN}", "ban", harmless_later=True),
        Lines(f"STARTD.START = {OWN_BAN}", "ban"),
    ],
    [
        NOTHING,
        Lines("PREEMPT = ($(START)) =?= false", harmless_later=True),
        Lines("PREEMPT = START =?= false\nIS_OWNER = (START =?= False)", harmless_later=True),
        Lines(
            "BAD = (TARGET.Misbehaves =?= true)\nuse POLICY : WANT_HOLD_IF(BAD, 102, bad)", "job", harmless_later=True
        ),
        Lines("BAD = (TARGET.Misbehaves =?= true)\nuse POLICY : PREEMPT_IF(BAD)", "job", harmless_later=True),
        Lines("PREEMPT = TARGET.Misbehaves =?= true && time() - JobStart > 1", "job", harmless_later=True),
        Lines('PREEMPT = Activity == "Suspended" && time() - EnteredCurrentActivity > 1'),
        Lines("use POLICY : Limit_Job_Runtimes(36000)", harmless=False),
        Lines("STARTD.MAXJOBRETIREMENTTIME = 600 // ten minutes"),
        Lines("use POLICY : Always_Run_Jobs", guard="resets"),
    ],
    [NOTHING, NOTHING, Lines("RANK = RequestCpus // larger first"), Lines("STARTD.RANK = RequestCpus")],
    [
        NOTHING,
        NOTHING,
        Lines(ONE_TYPE),
        Lines("use FEATURE : StaticSlots"),
        Lines("SLOT_TYPE_2 = cpus=$(NUM_CPUS), memory=100%\nSLOT_TYPE_2_PARTITIONABLE = true\nNUM_SLOTS_TYPE_2 = 1"),
        Lines("NUM_CPUS = 3"),
        Lines(f"{ONE_TYPE}\nSLOT_TYPE_1_START = {OWN_BAN}", "ban", harmless=False),
        Lines(f'{ONE_TYPE}\nSLOT_TYPE_1_Queue = "short"\nSTARTD_ATTRS = $(STARTD_ATTRS) Queue', harmless=False),
    ],
    [
        NOTHING,
        NOTHING,
        Lines("Rack = 1\nSTARTD_ATTRS = Rack", harmless_later=True),
        Lines("Rack = 1\nSTARTD.STARTD_ATTRS = Rack", harmless_later=True),
        Lines("SUSPEND = false"),
        Lines("ASSIGN_CPU_AFFINITY = true", harmless=False),
    ],
]
EXPRESSIONS = ['TARGET.State =!= "Claimed"', 'TARGET.State =?= "Claimed"', "random(2) == 1", "time() % 2 == 0"]
LISTED = ["alice", "bob", "carol", "prod", "ownban"]


@dataclass(frozen=True)
class OwnConfig:
    before: str
    later: str
    guards: frozenset[str]
    is_harmless: bool


def own_config(chance):
    placed = [(chance.choice(choices), chance.random() < 0.25) for choices in CHOICES]
    guards = {lines.guard for lines, _ in placed}
    # A comment in START is a syntax error inside the node's own parentheses, with or without our file.
    is_broken = "// a comment" in placed[0][0].text and "$(START)" in placed[1][0].text
    return OwnConfig(
        before="\n".join(["NUM_CPUS = 3", *(lines.text for lines, is_later in placed if not is_later)]),
        later="\n".join(lines.text for lines, is_later in placed if is_later).strip(),
        # That metaknob sets START too.
        guards=frozenset(guards - {"ban"} if "resets" in guards else guards),
        is_harmless=not is_broken
        and all(lines.harmless_later if is_later else lines.harmless for lines, is_later in placed),
    )


def site_fields(chance, present):
    """Returns the next policy. The layout changes less often than the rest, so that nodes get to run it."""
    layout = (
        chance.choice(["keep", "partitionable", "static", "suspendable", "suspendable"])
        if chance.random() < 0.35
        else None
    )
    return rules(chance) | {"layout": layout or present["layout"]}


def rules(chance):
    return {
        "tier": chance.choice(["open", "preferred", "preferred", "restricted", "evicting"]),
        "allowed_users": chance.choice([None, None, LISTED, LISTED[1:]]),
        "denied_users": chance.choice([[], [], ["mallory"], ["mallory", "alice"]]),
        "job_max_minutes": chance.choice([None, 600]),
        "job_max_memory_mb": chance.choice([None, 500]),
    }


def as_site(chance, node, wanted):
    """Returns the fields of a site that gives the node that policy, by itself or through a class."""
    other = {"name": "other", "overrides": rules(chance) | {"layout": chance.choice(["keep", "static"])}}
    decoys = chance.choice([[], [other | {"hosts": ["elsewhere*"]}], [other | {"min_memory_mb": 10**6}]])
    if chance.random() < 0.4:
        return wanted | {"classes": decoys}
    test = chance.choice([{"hosts": [f"{node}.*"]}, {"min_memory_mb": 1000}])
    own = rules(chance) | {"denied_users": [], "layout": chance.choice(["keep", "partitionable"])}
    return own | {"classes": [*decoys, {"name": "own", **test, "overrides": wanted}]}
