"""The names of the attributes by which a slot says which policy it runs."""

import re

SITE_KEY = "PoolPolicySiteKey"
SITE = "PoolPolicySite"
TIER = "PoolPolicyTier"
REVISION = "PoolPolicyRevision"
PREFERRED = "PoolPolicyPreferred"
# The State of a remembered pilot, which is not in the pool.
AWAY = "Away"
# Added to a rule's attribute, it names the attribute with the rule's sentence.
SENTENCE_SUFFIX = "Text"


def is_rule(attribute: str) -> bool:
    return re.fullmatch(r"poolpolicy\w+rule", attribute.lower()) is not None
