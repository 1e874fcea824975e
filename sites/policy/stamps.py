"""The names of the attributes by which a slot says which policy it runs."""

import re

SITE_KEY = "PoolPolicySiteKey"
SITE = "PoolPolicySite"
TIER = "PoolPolicyTier"
# An expression, since a node knows its GPUs only once it runs. It gives "" on a node that is in no class.
CLASS = "PoolPolicyClass"
REVISION = "PoolPolicyRevision"
# A number can be given out twice, as after a restore. These are digests of the policy, and of the file with its blocks.
DIGEST = "PoolPolicyDigest"
FILE_DIGEST = "PoolPolicyFileDigest"
PREFERRED = "PoolPolicyPreferred"
# Whether the node's class has a preferred tier. Only a site where some have and some have not advertises it.
PREFERS = "PoolPolicyPrefers"
# True where a node asks its START about a job that already runs, or about no job.
EXEMPT = "PoolPolicyExempt"
# When the node last read the file. DaemonLastReconfigTime is only in the ads that a startd sends, not in its own.
READ_AT = "PoolPolicyReadAt"
# What the node's own config lends, from which a layout without sizes is worked out.
CPUS = "PoolPolicyDetectedCpus"
MEMORY = "PoolPolicyDetectedMemory"
# Set by the analysis on blocked slots: the block's sentence, and whether it is for the whole site.
BLOCKED = "PoolPolicyBlocked"
PAUSED = "PoolPolicyPaused"
# Set by the analysis on the slots that a site's downtime will cover: when the first one starts.
DRAINS_AT = "PoolPolicyDrainsAt"
# The State of a remembered pilot, which is not in the pool.
AWAY = "Away"
# True in the ad that stands in for a factory entry's pilots.
STAND_IN = "PoolPolicyStandIn"
# Added to a rule's attribute, it names the attribute with the rule's sentence.
SENTENCE_SUFFIX = "Text"


def file_digest_of(daemon: str) -> str:
    """Returns the attribute that holds a file's digest. Each daemon has its own, since one host may run several."""
    return FILE_DIGEST if daemon == "STARTD" else f"{FILE_DIGEST}Of{daemon.title()}"


def is_rule(attribute: str) -> bool:
    return re.fullmatch(r"poolpolicy\w+rule", attribute.lower()) is not None


def kind_of_rule(attribute: str) -> str:
    """Returns a rule's attribute without the number that sets one class's rule apart from another's."""
    return re.sub(r"[0-9]+(?=rule$)", "", attribute.lower())


def is_dated(attribute: str) -> bool:
    """Whether it is a rule that a window or a coming downtime lifts by the clock."""
    return re.fullmatch(r"poolpolicy(window[0-9]+tier|usualtier|drain)rule", kind_of_rule(attribute)) is not None
