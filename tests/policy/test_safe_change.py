import time

import pytest

from poolpolicy import tasks
from poolpolicy.condor.table import AdTable
from sites.current import current_slots
from sites.inventory import remember_gpus
from sites.projection import under_policy
from sites.published import published_of
from sites.slots import Slots
from tests.analysis.ads import jobs, pilot, slot
from tests.stored import add, change, publish, read, store_poll


@pytest.fixture
def site(api):
    site = add(api, "sites", name="A")
    publish(api, site)
    return site


def running(site, ad):
    """The slot once it has read the site's published file."""
    published, table = published_of(site["key"]), AdTable.from_ads([ad])
    return under_policy(table, Slots(table).of_site(site["name"]), published.policy, published.number).ad(0)


def config(api, site):
    return api.get(f"/api/v1/sites/{site['id']}/config/").text


def test_the_preview_counts_who_gains_loses_and_is_stranded(api, site):
    busy = slot("a", State='"Claimed"', Name='"slot2@a"', PartitionableSlot="false")
    queue = jobs(3, owner="prod", Purpose='"sim"') + jobs(2, 12000, cluster=2) + jobs(4, cluster=3)
    queue += jobs(1, cluster=4, owner="bob", JobStatus=2, RemoteHost='"slot2@a"')
    store_poll([slot("a"), busy, slot("b", memory=4000, site="B")], queue)
    add(api, "tiers", name="sim", mode="restricted", job_attribute="Purpose", job_values=["sim"])
    change(api, f"sites/{site['id']}", tier="sim")

    preview = read(api, f"sites/{site['id']}/preview")
    assert (preview["jobs_gained"], preview["jobs_lost"], preview["jobs_stranded"]) == (0, 6, 2)
    assert (preview["users_lost"], preview["running_not_admitted"]) == ({"alice": 6}, 1)
    assert (preview["usable_cores_before"], preview["usable_cores_after"], preview["needs_restart"]) == (4, 3, False)
    assert "+PoolPolicyTierRule" in preview["diff"]

    publish(api, site)
    change(api, f"sites/{site['id']}", tier="open")
    assert read(api, f"sites/{site['id']}/preview")["jobs_gained"] == 6


def test_a_layout_is_previewed_on_the_slots_that_it_would_make(api, site):
    node = slot("a", DetectedCpus=8, DetectedMemory=16000, GPUs=1, TotalSlotGPUs=1, TotalGPUs=1)
    store_poll([node], jobs(5, 4000) + jobs(2, cluster=2, RequestGPUs=1) + jobs(20, cluster=3))
    change(api, f"sites/{site['id']}", layout="static")
    preview = read(api, f"sites/{site['id']}/preview")
    assert (preview["needs_restart"], preview["jobs_lost"], preview["usable_cores_after"]) == (True, 7, 8)


def test_what_was_edited_after_the_preview_is_not_published(api, site):
    group = add(api, "groups", name="g", members=["a"])
    change(api, f"sites/{site['id']}", allowed_users=["group:g"])
    digest = read(api, f"sites/{site['id']}/preview")["digest"]
    change(api, f"groups/{group['id']}", members=["a", "b"])
    assert api.post(f"/api/v1/sites/{site['id']}/publish/", {"reason": "x", "digest": digest}).status_code == 409
    assert read(api, f"sites/{site['id']}/revisions")["count"] == 1


def test_a_group_previews_and_publishes_its_published_sites_together(api):
    group = add(api, "groups", name="g", members=["alice"])
    add(api, "tiers", name="t", mode="restricted", users=["group:g"])
    for fields in ({"name": "A", "tier": "t"}, {"name": "B", "allowed_users": ["group:g"]}, {"name": "Other"}):
        publish(api, add(api, "sites", **fields))
    add(api, "sites", name="Unpublished", tier="t")
    store_poll([slot("a"), slot("b", site="B")], jobs(2))
    change(api, f"groups/{group['id']}", members=["bob"])

    preview = read(api, f"groups/{group['id']}/preview")
    assert (preview["sites"], preview["jobs_stranded"]) == (["A", "B"], 2)
    assert len(add(api, f"groups/{group['id']}/publish", reason="x", digest=preview["digest"])) == 2
    assert [draft["name"] for draft in read(api, "pending")["results"]] == ["Unpublished"]


def test_rollback_restores_the_old_members_and_leaves_the_draft_pending(api, site):
    group = add(api, "groups", name="g", members=["old"])
    change(api, f"sites/{site['id']}", allowed_users=["group:g"])
    publish(api, site)
    change(api, f"groups/{group['id']}", members=["new"])
    publish(api, site)
    assert add(api, f"sites/{site['id']}/rollback", revision=2, reason="undo")["revision"] == 4
    assert published_of(site["key"]).policy.allowed_users.members == ("old",)
    assert read(api, "pending")["results"][0]["changes"] == ["Allowed users gain new.", "Allowed users lose old."]


def test_a_discarded_draft_is_what_is_published(api, site):
    change(api, f"sites/{site['id']}", tier="restricted", layout="static", denied_users=["x"])
    assert api.post(f"/api/v1/sites/{site['id']}/discard/").json()["tier"] == "open"
    assert read(api, "pending")["count"] == 0


def test_each_node_is_current_behind_drifted_or_gone(api, site):
    store_poll([slot(name) for name in "abcde"])
    change(api, f"sites/{site['id']}", tier="restricted")
    old = running(site, slot("b"))
    publish(api, site)
    heard = {"LastHeardFrom": "5000"}
    nodes = [running(site, slot("a")), old, running(site, slot("c")) | {"Start": "true"}]
    store_poll([node | heard for node in nodes] + [running(site, slot("d", LastHeardFrom=1))])
    states = {node["name"]: node["state"] for node in read(api, f"sites/{site['id']}/rollout")["nodes"]}
    assert states == {"a": "current", "b": "behind", "c": "drifted", "d": "gone", "e": "gone"}


def test_a_block_publishes_no_draft_and_why_idle_names_it(api, site):
    store_poll([slot("a")])
    change(api, f"sites/{site['id']}", tier="restricted")
    change(api, "pool", early_preemption=True)
    block = add(api, "blocks", machine="A", reason="bad disk", minutes=60)
    assert read(api, "pending")["count"] == 2
    assert "bad disk" not in config(api, site)

    store_poll([slot("a")], jobs(), negotiators=AdTable.from_ads([{"PoolPolicyRevisionOfNegotiator": "1"}]))
    [job] = read(api, "jobs")["results"]
    assert (job["verdict"], job["reason"], "bad disk" in job["message"]) == ("waiting", "blocked", True)
    assert api.delete(f"/api/v1/blocks/{block['id']}/").status_code == 204
    assert "Block" not in config(api, site)


def test_a_block_does_not_put_a_sites_pilots_behind(api, site):
    store_poll([running(site, pilot("a", 9000))])
    add(api, "blocks", site=site["id"], reason="upgrade", minutes=60)
    rollout = read(api, f"sites/{site['id']}/rollout")
    assert (rollout["revision"], rollout["nodes_current"]) == (2, 1)


def test_a_site_is_archived_only_once_its_release_is_confirmed(api, site):
    url = f"/api/v1/sites/{site['id']}/"
    store_poll([running(site, slot("a"))])
    assert "Release it first" in api.delete(url).json()["detail"]
    add(api, f"sites/{site['id']}/release", reason="leaving")
    assert "not confirmed" in api.delete(url).json()["detail"]
    store_poll([running(site, slot("a"))])
    assert api.delete(url).status_code == 204
    assert api.get(url).status_code == 404
    assert add(api, "sites", name="A")["key"] != site["key"]


def test_pausing_a_site_goes_by_its_published_name_and_stops_its_demand(api, site):
    change(api, f"sites/{site['id']}", name="Draft", hosts=["*"])
    add(api, "blocks", site=site["id"], reason="upgrade", minutes=60)
    negotiator = api.get("/api/v1/pool/config/?for=negotiator").text
    assert ('"A"' in negotiator, "Draft" in negotiator, "regexp" in negotiator) == (True, False, False)

    full = slot("a", cpus=0, TotalSlotCpus=8)
    store_poll([full], jobs(8), negotiators=AdTable.from_ads([{"PoolPolicyRevisionOfNegotiator": "1"}]))
    assert (read(api, "jobs")["results"][0]["reason"], read(api, "demand")["pilots"]) == ("blocked", 0)


def test_a_site_is_not_archived_before_the_neutral_file_has_reached_its_targets(api, site, tmp_path):
    add(api, "targets", site=site["id"], path=str(tmp_path / "missing"))
    add(api, f"sites/{site['id']}/release", reason="leaving")
    store_poll()
    assert "has not reached" in api.delete(f"/api/v1/sites/{site['id']}/").json()["detail"]


def test_deleting_a_site_lifts_its_blocks(api):
    site = add(api, "sites", name="A")
    store_poll([slot("m1")])
    add(api, "blocks", machine="m1", reason="x", minutes=60)
    assert api.delete(f"/api/v1/sites/{site['id']}/").status_code == 204
    assert "m1" not in api.get("/api/v1/pool/config/?for=negotiator").text


def test_a_name_is_not_free_until_the_rename_is_published(api, site):
    change(api, f"sites/{site['id']}", name="B")
    assert "still published" in api.post("/api/v1/sites/", {"name": "A"}).json()["name"][0]


def test_a_group_names_what_its_publish_leaves_behind(api, site):
    group = add(api, "groups", name="g", members=["x"])
    add(api, "qos", name="q", kind="cpu", max_minutes=1, users=["group:g"])
    change(api, f"sites/{site['id']}", allowed_users=["group:g"])
    publish(api, site), add(api, "pool/publish", reason="x")
    change(api, f"sites/{site['id']}", allowed_users=["y"])
    assert [text[:11] for text in read(api, f"groups/{group['id']}/preview")["warnings"]] == [
        "Site A is p",
        "QoS class q",
    ]


def test_a_publish_with_a_stale_etag_publishes_nothing(api, site):
    tag = api.get(f"/api/v1/sites/{site['id']}/")["ETag"]
    change(api, f"sites/{site['id']}", tier="restricted")
    assert (
        api.post(f"/api/v1/sites/{site['id']}/publish/", {"reason": "x"}, headers={"If-Match": tag}).status_code == 412
    )


def test_a_layout_preview_gives_pilots_no_longer_a_life(api, site):
    now = int(time.time())
    store_poll(
        [pilot("p", 3600, 36000, now, Start="time() + TARGET.MaxRuntime < GLIDEIN_ToDie")], jobs(3, MaxRuntime=60000)
    )
    change(api, f"sites/{site['id']}", layout="static", allowed_users=[])
    assert read(api, f"sites/{site['id']}/preview")["jobs_lost"] == 0


def test_a_block_sends_out_no_pool_file_that_nobody_published(api, site, tmp_path):
    script = tmp_path / "job_submit.lua"
    script.write_text("-- the cluster's own\n")
    slurm, negotiator = (
        f"targets/{add(api, 'targets', site=None, path=str(tmp_path), reconfig=False, **{'for': file})['id']}"
        for file in ("slurm", "negotiator")
    )
    for _ in range(2):
        add(api, "blocks", site=site["id"], reason="upgrade", minutes=60)
        tasks.sweep()
    states = [read(api, route)["delivery"]["state"] for route in (slurm, negotiator)]
    assert (states, script.read_text()) == (["nothing published", "delivered"], "-- the cluster's own\n")

    add(api, "pool/publish", reason="x")
    tasks.sweep()
    assert "PoolPolicy" in script.read_text()


def test_a_pause_follows_its_site_to_a_new_name(api, site):
    add(api, "blocks", site=site["id"], reason="upgrade", minutes=60)
    change(api, f"sites/{site['id']}", name="B")
    change(api, "pool", early_preemption=True)
    publish(api, site)
    negotiator = api.get("/api/v1/pool/config/?for=negotiator").text
    assert ('"A"' in negotiator, '"B"' in negotiator, "PREEMPTION" in negotiator) == (False, True, False)


def test_a_block_does_not_hide_a_node_that_is_gone(api, site):
    store_poll([slot("a"), slot("b")])
    publish(api, site)
    store_poll([slot("a")])
    add(api, "blocks", machine="a", reason="x", minutes=60)
    assert read(api, f"sites/{site['id']}/rollout")["counts"]["gone"] == 1


def test_a_renamed_draft_keeps_its_nodes_and_its_audit_entries(api, site):
    store_poll([slot("a")])
    add(api, "sites", name="Other")
    change(api, f"sites/{site['id']}", name="B")
    assert read(api, f"sites/{site['id']}/rollout")["nodes_total"] == 1
    assert [entry["action"] for entry in read(api, "audit", object="site B")["results"]] == [
        "update",
        "publish",
        "create",
    ]


def test_archiving_revokes_the_sites_pull_tokens(api, client, site):
    token = add(api, "pull-tokens", site=site["id"], name="rack")
    add(api, f"sites/{site['id']}/release", reason="leaving")
    store_poll()
    assert api.delete(f"/api/v1/sites/{site['id']}/").status_code == 204
    assert client.get(token["path"], headers={"Authorization": f"Bearer {token['token']}"}).status_code == 401


def test_a_renamed_tier_hides_no_change_of_users_and_stops_no_discard(api, site):
    group = add(api, "groups", name="g", members=["bob"])
    tier = add(api, "tiers", name="prod", mode="restricted", users=["group:g"])
    change(api, f"sites/{site['id']}", tier="prod")
    publish(api, site)
    change(api, f"tiers/{tier['id']}", name="production")
    change(api, f"groups/{group['id']}", members=["eve"])
    change(api, f"sites/{site['id']}", denied_users=["x"])

    assert "Qualifying users gain eve." in read(api, f"sites/{site['id']}/preview")["changes"]
    discarded = api.post(f"/api/v1/sites/{site['id']}/discard/").json()
    assert (discarded["tier"], discarded["denied_users"]) == ("production", [])


def test_discarding_the_pool_leaves_a_class_alone_whose_group_was_edited(api):
    group = add(api, "groups", name="g", members=["a"])
    qos = add(api, "qos", name="q", kind="cpu", max_minutes=5, users=["group:g"])
    add(api, "pool/publish", reason="x")
    change(api, f"groups/{group['id']}", members=["b"])
    assert api.post("/api/v1/pool/discard/").status_code == 200
    assert read(api, "qos")["results"] == [qos]


@pytest.mark.parametrize(("resources", "warned"), [("", True), ("vGPUs,1,type=main", True), ("gpus", False)])
def test_a_preview_warns_of_the_gpus_that_a_layout_would_hide(api, site, resources, warned):
    store_poll([slot("a", TotalGPUs=2)])
    change(api, f"sites/{site['id']}", layout="partitionable", resource_slots=resources)
    assert any("hides 2 GPUs" in text for text in read(api, f"sites/{site['id']}/preview")["warnings"]) == warned


def test_a_preview_counts_the_gpus_that_come_out_of_hiding_and_names_an_impossible_layout(api, site):
    route = f"sites/{site['id']}"
    store_poll([slot("a", TotalGPUs=1)])
    remember_gpus(current_slots())
    change(api, route, hide_gpus=True)
    publish(api, site)
    store_poll([running(site, slot("a"))], jobs(RequestGPUs=1))

    change(api, route, hide_gpus=False)
    assert read(api, f"{route}/preview")["jobs_gained"] == 1
    change(api, route, layout="partitionable", resource_slots="GPUs,2,type=main")
    assert "On a:" in read(api, f"{route}/preview")["obstacles"][0]


def siteless(machine, **attributes):
    return {name: value for name, value in slot(machine, **attributes).items() if name != "GLIDEIN_Site"}


def test_the_preview_counts_what_a_new_host_pattern_takes_away(api, site):
    route = f"sites/{site['id']}"
    change(api, route, layout="static", denied_users=["bob"])
    publish(api, site)
    store_poll([siteless("b1")], jobs(2, RequestCpus=4) + jobs(3, owner="bob", cluster=2) + jobs(1, cluster=3))
    change(api, route, hosts=["b*"])
    preview = read(api, f"{route}/preview")
    assert (preview["jobs_lost"], preview["jobs_stranded"], preview["needs_restart"]) == (5, 5, True)


def test_a_drafted_rename_does_not_empty_the_preview(api, site):
    store_poll([slot("a")], jobs(5))
    change(api, f"sites/{site['id']}", name="B", tier="restricted")
    assert read(api, f"sites/{site['id']}/preview")["jobs_lost"] == 5


def test_a_cpu_job_on_a_piece_of_a_gpu_slot_would_not_have_been_admitted(api, site):
    piece = slot("a", Name='"slot1_1@a"', PartitionableSlot="false", DynamicSlot="true", State='"Claimed"')
    store_poll([slot("a", GPUs=2, TotalSlotGPUs=2), piece], jobs(JobStatus=2, RemoteHost='"slot1_1@a"'))
    change(api, f"sites/{site['id']}", gpu_jobs_only=True)
    assert read(api, f"sites/{site['id']}/preview")["running_not_admitted"] == 1


def test_a_block_moves_with_its_machine_and_is_lifted_there_too(api, site):
    store_poll([running(site, slot("wn7")) | {"GLIDEIN_Site": "undefined"}])
    block = add(api, "blocks", machine="wn7", reason="x", minutes=60)
    other = add(api, "sites", name="B", hosts=["wn7"])
    publish(api, other)
    assert "wn7" in config(api, other)
    api.delete(f"/api/v1/blocks/{block['id']}/")
    assert "wn7" not in config(api, other)


def test_the_pools_preview_refuses_a_time_that_is_no_number_as_the_schedd_does(api):
    add(api, "qos", name="q", kind="cpu", max_minutes=600, automatic=True)
    store_poll([], jobs(2, MaxRuntime='"2h"') + jobs(3, cluster=2, MaxRuntime="Unset") + jobs(cluster=3))
    assert read(api, "pool/preview")["jobs_refused"] == 2
