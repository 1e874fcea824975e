"""What was done on a read-only server, and a restored database, wait for a person."""

import contextlib

import pytest
from django.test import Client

from poolpolicy import tasks
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.pool import snapshots
from poolpolicy.core.publishing import holds
from sites.models import Remit
from sites.services.polls.current_slots import current_slots
from sites.services.polls.sightings import note_numbers
from tests.jobs.ads import slot
from tests.poolpolicy.core.publishing.places import FILE, config, swept, target_of
from tests.stored import add, change, publish, read, store_poll

PILOTS_FILE, NEGOTIATOR_FILE = "zz-poolpolicy-pilots.conf", "zz-poolpolicy-negotiator.conf"


@pytest.fixture
def read_only(settings):
    @contextlib.contextmanager
    def meanwhile():
        settings.READ_ONLY = True
        yield
        settings.READ_ONLY = False

    return meanwhile


@pytest.fixture
def delivered(api, site, tmp_path):
    """Sweeps, and gives the text of a file. The site, the pilots and the negotiator have a target."""
    target_of(api, site, "folder", path=str(tmp_path))
    for file in ("pilots", "negotiator"):
        target_of(api, None, "folder", path=str(tmp_path), **{"for": file})

    def text(name=FILE):
        tasks.sweep()
        return (tmp_path / name).read_text() if (tmp_path / name).exists() else ""

    text()
    return text


@pytest.fixture
def tried(api, site, delivered, read_only):
    """A ban of mallory, as revision 2."""
    with read_only():
        change(api, f"sites/{site['id']}", denied_users=["mallory"])
        publish(api, site, "Just trying")


def decide(api, decision, **fields):
    return api.post(f"/api/v1/held/{decision}/", {"reason": "Decided"} | fields)


def pull(token, **headers):
    return Client().get(token["path"], headers={"Authorization": f"Bearer {token['token']}"} | headers)


def poll(slots=(), **reading):
    store_poll(slots, **reading)
    note_numbers(current_slots(), snapshots.latest())


def stamped(name, site, revision):
    return slot(name) | {"PoolPolicySiteKey": quote(site["key"]), "PoolPolicyRevision": str(revision)}


def test_a_trial_reaches_no_target_pilot_or_puller_until_it_is_sent(api, site, delivered, tried):
    token = add(api, "pull-tokens", site=site["id"], name="rack")
    assert "mallory" not in delivered() + delivered(PILOTS_FILE)
    assert "revision 1" in pull(token).text
    assert read(api, "targets")["results"][0]["delivery"]["state"] == "held back"
    held = read(api, "held")["made_read_only"]
    [channel] = held["channels"]
    assert (channel["site"], channel["cleared"], channel["revisions"][0]["revision"]) == (site["id"], 1, 2)
    assert "mallory" in channel["changes"][0]

    assert decide(api, "send", digest="another").status_code == 409
    assert decide(api, "send", digest=held["digest"]).status_code == 204
    assert all("mallory" in text for text in (delivered(), delivered(PILOTS_FILE), pull(token).text))
    entry = read(api, "audit")["results"][0]
    assert (entry["action"], entry["changes"]) == ("send", {"site Titan": [None, [2]]})
    assert read(api, "held") == {"made_read_only": None, "restore": None}


def test_a_dropped_trial_is_a_draft_again_and_its_number_is_not_reused(api, site, delivered, tried):
    assert decide(api, "drop").status_code == 204
    assert "mallory" not in delivered() + delivered(PILOTS_FILE) + config(api, site)
    assert "mallory" in read(api, f"sites/{site['id']}/preview")["diff"]
    assert read(api, "audit")["results"][0]["action"] == "drop"
    assert publish(api, site) == 3
    assert "mallory" in delivered()


def test_a_first_publish_that_is_dropped_leaves_the_site_unpublished(api, read_only, tmp_path):
    with read_only():
        site = add(api, "sites", name="New")
        target = target_of(api, site, "folder", path=str(tmp_path))
        publish(api, site)
    assert swept(api, target)["state"] == "held back"
    decide(api, "drop")
    assert (swept(api, target)["state"], list(tmp_path.iterdir())) == ("nothing published", [])
    publish(api, site)
    assert swept(api, target)["state"] == "delivered"


def test_a_later_edit_does_not_take_a_trial_along(api, site, delivered, tried):
    change(api, f"sites/{site['id']}", gpu_jobs_only=True)
    refusal = api.post(f"/api/v1/sites/{site['id']}/publish/", {"reason": "Small"})
    assert refusal.status_code == 409 and "Send or drop" in refusal.json()["detail"]
    assert "mallory" not in delivered()


def test_publishing_the_held_policy_itself_sends_it(api, site, delivered, tried):
    publish(api, site)
    assert "mallory" in delivered() and "mallory" in delivered(PILOTS_FILE)
    assert read(api, "held")["made_read_only"] is None


def test_another_sites_publish_reaches_the_pilots_without_the_trial(api, delivered, tried):
    publish(api, add(api, "sites", name="Other", denied_users=["trudy"]))
    assert "trudy" in delivered(PILOTS_FILE) and "mallory" not in delivered(PILOTS_FILE)
    decide(api, "send")
    assert "trudy" in delivered(PILOTS_FILE) and "mallory" in delivered(PILOTS_FILE)


@pytest.mark.parametrize("decision", ["send", "drop"])
def test_an_urgent_block_goes_out_alone_and_outlives_the_decision(api, site, delivered, tried, read_only, decision):
    store_poll([stamped(name, site, 1) for name in ("tried", "urgent", "lifted")])
    with read_only():
        add(api, "blocks", machine="tried", minutes=60, reason="Trying")
    add(api, "blocks", machine="urgent", minutes=60, reason="On fire")
    for text in (delivered(), delivered(NEGOTIATOR_FILE)):
        assert '"urgent"' in text and '"tried"' not in text and "mallory" not in text

    decide(api, decision)
    for text in (delivered(), delivered(NEGOTIATOR_FILE)):
        assert '"urgent"' in text and ('"tried"' in text) == (decision == "send")
    assert ("mallory" in delivered()) == (decision == "send")
    assert read(api, "blocks")["count"] == (2 if decision == "send" else 1)


def test_a_held_release_can_be_sent_after_a_block(api, site, delivered, read_only):
    with read_only():
        add(api, f"sites/{site['id']}/release", reason="Trying")
    add(api, "blocks", site=site["id"], minutes=60, reason="On fire")
    assert "Block" in delivered()
    decide(api, "send")
    assert delivered() == config(api, site) and "Block" not in delivered()


def test_dropping_undoes_targets_and_lifted_blocks(api, site, delivered, read_only, tmp_path):
    block = add(api, "blocks", site=site["id"], minutes=60, reason="Real")
    before, targets = delivered(), read(api, "targets")["results"]
    for name in ("new", "moved"):
        (tmp_path / name).mkdir()
    with read_only():
        target_of(api, site, "folder", path=str(tmp_path / "new"))
        change(api, f"targets/{targets[0]['id']}", path=str(tmp_path / "moved"))
        api.delete(f"/api/v1/blocks/{block['id']}/")
    assert (delivered(f"new/{FILE}"), delivered(f"moved/{FILE}"), delivered()) == ("", "", before)
    assert len(read(api, "held")["made_read_only"]["edits"]) == 3

    decide(api, "drop")
    assert (delivered(f"new/{FILE}"), delivered(f"moved/{FILE}"), delivered()) == ("", "", before)
    assert read(api, "targets")["results"] == targets
    assert [each["id"] for each in read(api, "blocks")["results"]] == [block["id"]]


def test_what_a_command_publishes_beside_a_read_only_server_is_held(api, site, delivered, read_only):
    with read_only():
        tasks.sweep()
    publish(api, site)
    assert "revision 1" in delivered()


def test_only_someone_who_may_make_every_held_change_decides(api, viewer, coordinator, tried, read_only):
    with read_only():
        assert decide(api, "send").status_code == 409
    remit = Remit.objects.create(user=coordinator)
    for user in (viewer, coordinator):
        api.force_authenticate(user)
        assert [decide(api, decision).status_code for decision in ("send", "drop", "resume")] == [403] * 3
    remit.delete()
    api.force_authenticate(type(coordinator).objects.get(pk=coordinator.pk))
    assert decide(api, "send").status_code == 204


def test_after_a_restore_nothing_goes_out_until_an_admin_has_compared(api, site, delivered, tmp_path):
    token = add(api, "pull-tokens", site=site["id"], name="rack")
    (tmp_path / FILE).write_text(lost := delivered().replace("revision 1", "revision 4"))
    (tmp_path / PILOTS_FILE).unlink()
    holds.hold_everything("restore")
    poll([stamped("n1", site, 3), stamped("n2", {"key": "sadded"}, 1)])
    assert (delivered(), delivered(PILOTS_FILE), pull(token).status_code) == (lost, "", 503)

    restore = read(api, "held")["restore"]
    [line] = (line for line in restore["channels"] if line["site"] == site["id"])
    assert (line["revision"], line["highest_seen"], line["differs"]) == (1, 4, True)
    assert [sight["what"] for sight in line["sights"]] == [
        "revision 3",
        "revision 4, with content that this database lacks",
    ]
    assert restore["unknown_sites"] == ["sadded"]

    assert publish(api, site) == 5
    assert (decide(api, "send").status_code, delivered()) == (409, lost)
    assert decide(api, "resume").status_code == 204
    assert delivered() == config(api, site) and delivered(PILOTS_FILE) and pull(token).status_code == 200
    assert read(api, "audit")["results"][0]["action"] == "resume"


def test_resuming_does_not_send_a_trial_that_the_backup_held(api, delivered, tried):
    holds.hold_everything("restore")
    decide(api, "resume")
    assert "mallory" not in delivered()


def test_a_new_number_is_above_those_of_nodes_pilots_daemons_and_pullers(api, client, admin, site):
    poll([stamped("n1", site, 6)])
    assert publish(api, site) == 7
    poll([slot("p1") | {"GLIDEIN_Site": '"Titan"', "GLIDEIN_ToDie": "1", "PoolPolicyRevision": "20"}])
    assert publish(api, site) == 21
    pull(add(api, "pull-tokens", site=site["id"], name="rack"), **{"PoolPolicy-Revision": "30"})
    assert publish(api, site) == 31
    poll(schedds=snapshots.AdTable.from_ads([{"Name": '"ap"', "PoolPolicyRevisionOfSchedd": "12"}]))
    assert add(api, "pool/publish", reason="First")["revision"] == 13

    client.force_login(admin)
    assert client.get(f"/sites/{site['id']}/history/").context["old"].number == 21


def test_an_absurd_number_is_ignored_and_hides_no_real_one(api, site):
    claims = ["2147483647", "1e300", "-5", '"nine"', 'real("INF")', "4"]
    poll([stamped(f"n{row}", site, claim) for row, claim in enumerate(claims)])
    assert publish(api, site) == 5
