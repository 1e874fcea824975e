"""A revision is known by its content, and a file from an older renderer changes only by a publish."""

import re

import pytest

from poolpolicy.core.publishing.models import Revision
from sites.policy import stamps
from tests.jobs.ads import jobs, pilot, slot
from tests.sites.services.nodes import config, negotiator, running, stamps_in
from tests.stored import add, change, publish, read, store_poll


def state_of(api, site, ad):
    store_poll([ad])
    return read(api, f"sites/{site['id']}/rollout")["nodes"][0]["state"]


def test_a_node_with_other_content_under_the_published_number_is_behind(api, site):
    node = slot("a") | stamps_in(config(api, site))
    assert state_of(api, site, node) == "current"

    assert state_of(api, site, node | {stamps.FILE_DIGEST: '"0123456789abcdef"'}) == "behind"
    assert state_of(api, site, {name: value for name, value in node.items() if "Digest" not in name}) == "behind"


def test_a_pilot_with_another_policy_under_the_published_number_is_behind(api, site):
    ad = running(site, pilot("a", 9000))
    assert state_of(api, site, ad) == "current"
    assert state_of(api, site, ad | {stamps.DIGEST: '"0123456789abcdef"'}) == "behind"


def test_a_negotiator_with_another_file_under_the_number_is_not_taken_to_have_a_block(api, site):
    store_poll([slot("a")])
    add(api, "blocks", machine="a", reason="bad disk", minutes=60)
    other = negotiator(api)
    other = other.with_values([0], {stamps.file_digest_of("NEGOTIATOR"): '"0123456789abcdef"'})

    store_poll([slot("a")], jobs(), negotiators=other)

    assert read(api, "jobs")["results"][0]["verdict"] == "matches"


@pytest.fixture
def upgraded(api):
    """A published site and pool whose stored files are in an older form, with no digests."""
    site = add(api, "sites", name="A", tier="restricted")
    publish(api, site)
    add(api, "pool/publish", reason="test")

    def older(text):
        text = re.sub(r"\n# The digest.*", "", text, flags=re.DOTALL)
        return re.sub(r"(PoolPolicyTierRule ?= ?).*", r"\1TARGET.IsProduction =?= true", text).replace(
            "the schedds", "us"
        )

    for revision in Revision.objects.all():
        facts = {name: value for name, value in revision.facts.items() if name not in ("rendered_after", "file_digest")}
        files = {name: older(text) for name, text in revision.files.items()}
        Revision.objects.filter(pk=revision.pk).update(files=files, facts=facts)
    return site


def test_a_file_that_would_now_differ_is_pending_with_the_reason_until_it_is_published(api, upgraded):
    site, pool = read(api, "pending")["results"]
    assert "Nodes get a new form of PoolPolicyTierRule" in site["changes"][0]
    assert "would now differ: schedd" in pool["changes"][0]
    preview = read(api, f"sites/{upgraded['id']}/preview")
    assert preview["changed"]
    assert "-PoolPolicyTierRule = TARGET.IsProduction =?= true" in preview["diff"]
    assert "renders that file anew" in preview["warnings"][-1]

    add(api, f"sites/{upgraded['id']}/publish", reason="Upgrade", digest=preview["digest"])
    add(api, "pool/publish", reason="Upgrade")

    assert read(api, "pending")["count"] == 0
    assert not [text for text in read(api, f"sites/{upgraded['id']}/preview")["warnings"] if "anew" in text]


def test_a_block_is_added_to_the_stored_text_and_lifted_from_it(api, upgraded):
    def rules(text):
        return [line for line in text.splitlines() if not re.search("revision|digest", line, re.IGNORECASE) and line]

    before, schedd = config(api, upgraded), api.get("/api/v1/pool/config/").text
    block = add(api, "blocks", site=upgraded["id"], reason="upgrade", minutes=60)

    blocked = config(api, upgraded)
    assert rules(blocked)[: len(rules(before))] == rules(before)
    assert (stamps_in(blocked)[stamps.REVISION], "PoolPolicyBlockRule" in blocked) == ("2", True)
    assert rules(api.get("/api/v1/pool/config/").text) == rules(schedd)

    api.delete(f"/api/v1/blocks/{block['id']}/")
    assert rules(config(api, upgraded)) == rules(before)
    assert read(api, "pending")["count"] == 2


def test_blocks_and_a_history_of_layouts_make_nothing_pending(api, site):
    for layout in ("suspendable", "keep"):
        change(api, f"sites/{site['id']}", layout=layout)
        publish(api, site)
    add(api, "blocks", site=site["id"], reason="upgrade", minutes=60)

    assert read(api, "pending")["count"] == 0
    preview = read(api, f"sites/{site['id']}/preview")
    assert (preview["diff"], [each for each in preview["warnings"] if "no node or pilot" not in each]) == ("", [])
