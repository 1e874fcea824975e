"""What the pages say of a change, and of one user."""

from dataclasses import fields, is_dataclass, replace

import pytest

from sites.policy.site import LayoutPolicy, NodeClass, NodeTest, SitePolicy, TierPolicy, WindowPolicy
from sites.policy.who import Who
from sites.rules.changes import site_changes
from tests.jobs.ads import slot
from tests.stored import add, publish, store_poll


def variants(value):
    """Yields the value with one of its parts changed, for each part."""
    if isinstance(value, Who):
        yield Who.of("zoe")
    elif is_dataclass(value):
        for name in {field.name for field in fields(value)} - {"key"}:
            choices = {
                "windows": [(WindowPolicy(1, 0, 9, TierPolicy()),)],
                "classes": [(NodeClass("big", NodeTest(min_gpus=1)),)],
                "mode": ["open", "preferred", "restricted"],
                "kind": ["keep", "static", "suspendable"],
            }
            others = choices.get(name) or (["GPUs"] if name == "resource_slots" else variants(getattr(value, name)))
            yield from (replace(value, **{name: other}) for other in others if other != getattr(value, name))
    else:
        yield {bool: not value, str: "Other", tuple: ("other",)}.get(type(value), 7)


@pytest.mark.parametrize("mode", ["preferred", "restricted"])
def test_every_difference_between_two_policies_has_a_sentence(mode):
    old = SitePolicy("k", "A", TierPolicy("ours", mode, "IsProd"), layout=LayoutPolicy("suspendable"))
    old = replace(old, job_max_minutes=90, default_minutes=60)
    for new in variants(old):
        assert site_changes(old, new), new


def test_turning_eviction_on_or_off_is_said():
    waits = SitePolicy("k", "A", TierPolicy("ours", "preferred", "IsProd"))
    evicts = replace(waits, tier=replace(waits.tier, evict=True))

    assert "Eviction of running jobs for a qualifying one is turned on." in site_changes(waits, evicts)
    assert "Eviction of running jobs for a qualifying one is turned off." in site_changes(evicts, waits)


def test_the_page_of_a_user_does_not_say_yes_for_a_paused_site(api, client, admin):
    site = add(api, "sites", name="A")
    publish(api, site)
    store_poll([slot("n1")])
    client.force_login(admin)

    def answer():
        return client.get("/users/", {"name": "alice"}).context["person"].sites[0].answer

    assert answer() == "yes"
    add(api, "blocks", site=site["id"], minutes=60, reason="Cooling")
    assert answer() == "paused"
