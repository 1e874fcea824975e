"""Which daemons are asked for their config, and when."""

from datetime import timedelta

import pytest
from django.db.models import F

from sites.models import ConfigReading, DaemonConfig
from sites.services.polls.readings import read_what_is_due
from tests.jobs.ads import pilot, slot
from tests.stored import add, change, read, store_poll

ADDRESS = {"MyAddress": '"<127.0.0.1:1>"', "DaemonLastReconfigTime": 1}


def asked(knobs=lambda name: {"START": "true"}):
    names = []
    read_what_is_due(None, lambda readers: names.extend(r.name for r in readers) or [knobs(r.name) for r in readers])
    return sorted(names)


def age(**how_much):
    ConfigReading.objects.update(time=F("time") - timedelta(**how_much))


@pytest.fixture
def route(api):
    return f"sites/{add(api, 'sites', name='A')['id']}"


def test_a_node_is_asked_when_adopted_reconfigured_or_edited_and_daily(api, route):
    store_poll([slot("a", **ADDRESS), slot("b", **ADDRESS), slot("unmanaged", site="B", **ADDRESS)])
    assert (asked(), asked(), DaemonConfig.objects.count()) == (["a", "b"], [], 1)

    store_poll([slot("a", **ADDRESS), slot("b", **ADDRESS | {"DaemonLastReconfigTime": 2})])
    assert asked() == ["b"]

    age(minutes=2)
    change(api, route, denied_users=["mallory"])
    assert (asked(), asked()) == (["a", "b"], [])

    age(hours=25)
    assert asked() == ["a", "b"]


def test_two_pilots_of_each_entry_stand_for_it(api, route):
    def pilots(*names):
        return [pilot(name, 9000, GLIDEIN_Entry_Name=f'"{name[0]}"', **ADDRESS) for name in names]

    store_poll(pilots("x1", "x2", "x3", "y1"))
    assert asked(lambda name: {"START": "true // all" if name[0] == "x" else "true"}) == ["x1", "x2", "y1"]
    store_poll(pilots("x0", "x1", "x2", "x3", "y1"))
    assert asked() == []

    change(api, route, allowed_users=["alice"])
    [obstacle] = read(api, f"{route}/preview")["obstacles"]
    assert obstacle.startswith("On the pilots of x: START is not a valid expression inside parentheses")


def test_a_node_that_joins_by_a_host_pattern_brings_its_obstacle_as_a_new_one(api, route):
    store_poll([slot("a", site="", **ADDRESS)])
    change(api, route, layout="suspendable")
    add(api, f"{route}/publish", reason="No node yet")

    change(api, route, hosts=["a"])
    asked(lambda name: {"ASSIGN_CPU_AFFINITY": "true"})

    assert api.post(f"/api/v1/{route}/publish/", {"reason": "One more"}).status_code == 400


def test_a_password_in_a_setting_is_not_stored(route):
    store_poll([slot("a", **ADDRESS)])
    asked(lambda name: {"START": 'Source == "https://user:secret@host/"'})
    assert "secret" not in str(DaemonConfig.objects.get().knobs)


def test_a_reading_from_before_a_reconfig_counts_as_missing(api, route):
    store_poll([slot("a", **ADDRESS)])
    asked()
    store_poll([slot("a", **ADDRESS | {"DaemonLastReconfigTime": 2})])

    [warning] = add(api, f"{route}/publish", reason="The workers are busy")["warnings"]

    assert warning.startswith("The config of a has not been read yet")
