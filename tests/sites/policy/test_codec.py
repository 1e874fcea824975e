"""Stored policy opens as it was, and a new field makes no site pending."""

import json
from dataclasses import dataclass

from sites.policy.codec import content_digest, from_data, to_data
from sites.policy.site import SitePolicy
from tests.sites.render.pilots.generated import policies


@dataclass(frozen=True)
class LaterSitePolicy(SitePolicy):
    new_limit: int | None = None


def test_a_policy_survives_the_trip_through_json():
    for policy in policies(30, seed=1):
        assert from_data(json.loads(json.dumps(to_data(policy))), SitePolicy) == policy


def test_a_new_field_changes_the_digest_only_once_it_is_used():
    for policy in policies(10, seed=2):
        stored = to_data(policy)
        assert content_digest(from_data(stored, LaterSitePolicy)) == content_digest(policy)
        assert content_digest(from_data(stored | {"new_limit": 4}, LaterSitePolicy)) != content_digest(policy)
