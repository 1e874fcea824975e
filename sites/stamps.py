"""The names of the attributes by which a slot says which policy it runs."""

import re

SITE_KEY = "PoolPolicySiteKey"
SITE = "PoolPolicySite"
TIER = "PoolPolicyTier"
REVISION = "PoolPolicyRevision"
PREFERRED = "PoolPolicyPreferred"
# What a layout of detected size is worked out from, which can be less than DetectedCpus and DetectedMemory.
CPUS = "PoolPolicyDetectedCpus"
MEMORY = "PoolPolicyDetectedMemory"
# Set by the analysis on blocked slots: the block's sentence, and whether it is for the whole site.
BLOCKED = "PoolPolicyBlocked"
PAUSED = "PoolPolicyPaused"
# The State of a remembered pilot, which is not in the pool.
AWAY = "Away"
# Added to a rule's attribute, it names the attribute with the rule's sentence.
SENTENCE_SUFFIX = "Text"


def is_rule(attribute: str) -> bool:
    return re.fullmatch(r"poolpolicy\w+rule", attribute.lower()) is not None
