"""The names of the attributes by which a slot says which policy it runs."""

SITE_KEY = "PoolPolicySiteKey"
SITE = "PoolPolicySite"
TIER = "PoolPolicyTier"
REVISION = "PoolPolicyRevision"
PREFERRED = "PoolPolicyPreferred"
# Added to a rule's attribute, it names the attribute with the rule's sentence.
SENTENCE_SUFFIX = "Text"
