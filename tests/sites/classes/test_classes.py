"""Node classes in the API, in answers, in YAML and in history."""

import pytest
from django.http import QueryDict

from sites.forms.classes import ClassesFormField, ClassesWidget
from tests.jobs.ads import jobs, slot
from tests.sites.render.pilots.provisioners import elements
from tests.sites.services.everyday.people import in_force, new, person, post, previewed_and_published, published_site
from tests.stored import add, change, publish, read, store_poll

CLASSES = [
    {"name": "gpu", "min_gpus": 1, "overrides": {"allowed_users": ["gina@lab"], "denied_users": ["dan"]}},
    {"name": "big", "min_memory_mb": 100_000, "overrides": {"job_min_memory_mb": 32_000, "tier": "preferred"}},
]
NODES = [
    slot("g1", memory=200_000, GPUs=2, TotalGPUs=2, TotalSlotGPUs=2),
    slot("b1", memory=200_000),
    slot("p1"),
]


def test_slots_preview_capacity_and_answers_know_the_class(api):
    site = add(api, "sites", name="A", denied_users=["eve"], classes=CLASSES)
    store_poll(NODES, [*jobs(1, 20_000), *jobs(1, 40_000, cluster=2), *jobs(1, 20_000, "gina", 3)])

    assert {each["machine"]: each["node_class"] for each in read(api, "slots")["results"]} == {
        "g1": "gpu",
        "b1": "big",
        "p1": "",
    }
    assert read(api, "capacity", node_class="BIG")["idle_cores"] == 8
    preview = read(api, f"sites/{site['id']}/preview")
    assert [job["job_id"] for job in preview["lost"]] == ["1.0"]
    assert "In class big: Jobs must ask for at least 32,000 MB of memory." in preview["changes"]

    publish(api, site)
    assert in_force(site).by_class["gpu"].denied_users.members == ("dan", "eve")
    change(api, f"sites/{site['id']}", hosts=["g*"])
    assert [each["name"] for each in read(api, "pending")["results"]] == ["A"]


@pytest.mark.parametrize(
    ("classes", "words"),
    [
        ([{"name": "gpu", "min_gpus": 1, "overrides": {"layout": "static"}}], "hosts instead: g1"),
        ([{"name": "x"}], "to pick its nodes by"),
        ([{"name": "x", "min_gpus": 1}, {"name": "X", "min_gpus": 2}], "Another class"),
        ([{"name": "$(x)", "min_gpus": 1}], "letters"),
        ([{"name": "x", "entries": ['a"b']}], "entry"),
        ([{"name": "x", "min_gpus": 1, "overrides": {"hosts": ["a"]}}], "Unknown field"),
        ([{"name": "x", "min_gpus": 1, "overrides": {"tier": "none"}}], "no tier"),
        ([{"name": "x", "min_gpus": 1, "overrides": {"allowed_users": ["group:none"]}}], "none"),
        ([{"name": "x", "min_gpus": 1, "overrides": {"extra_start": "MY.Cpus > 1"}}], "between the match and"),
        ([{"name": "x", "min_gpus": 1, "overrides": {"job_min_cpus": 9}}], "above the most"),
        ([{"name": f"c{number}", "min_gpus": 1} for number in range(21)], "limit is 20"),
    ],
)
def test_a_bad_class_is_refused_and_the_cause_is_named(api, classes, words):
    site = add(api, "sites", name="A", job_max_cpus=8)
    store_poll(NODES)
    response = api.patch(f"/api/v1/sites/{site['id']}/", {"classes": classes})
    assert response.status_code == 400 and words in " ".join(response.json()["classes"])


def test_a_class_follows_its_tier_and_groups_and_keeps_them_from_being_deleted(api):
    group, tier = (
        new(api, "groups", name="g", members=["a"]),
        new(api, "tiers", name="t", mode="restricted", users=["group:g"]),
    )
    site = published_site(api, "A", classes=[{"name": "x", "hosts": ["x*"], "overrides": {"tier": "t"}}])
    previewed_and_published(api, group, members=["a", "b"])
    previewed_and_published(api, tier, name="renamed")

    shown = in_force(site).by_class["x"].tier
    assert (shown.name, shown.users.members) == ("renamed", ("a", "b"))
    assert read(api, "pending")["count"] == 0
    assert [api.delete(f"/api/v1/{route}/").status_code for route in (group, tier)] == [400, 400]


def test_classes_survive_yaml_a_discard_and_a_rollback(api):
    site = published_site(api, "A", classes=CLASSES)
    exported = api.get("/api/v1/policy/").text
    change(api, site["route"], classes=[])
    assert api.post("/api/v1/policy/apply/?force=true", exported, content_type="application/yaml").status_code == 200
    assert read(api, site["route"])["classes"] == site["classes"]

    change(api, site["route"], classes=CLASSES[::-1])
    assert api.post(f"/api/v1/{site['route']}/discard/").json()["classes"] == site["classes"]

    previewed_and_published(api, site["route"], classes=CLASSES[:1])
    add(api, f"{site['route']}/rollback", revision=1, reason="Undo")
    assert read(api, site["route"])["classes"] == site["classes"] and read(api, "pending")["count"] == 0


@pytest.mark.parametrize("overrides", [{}, CLASSES[0]["overrides"] | {"job_max_cpus": None}])
def test_another_persons_edit_of_a_class_does_not_go_out_unseen(api, overrides):
    site = published_site(api, "A", classes=CLASSES)
    edited = CLASSES[0] | {"overrides": overrides}
    change(person("other"), site["route"], classes=[edited, CLASSES[1]])
    assert post(api, f"{site['route']}/publish", reason="Mine").status_code == 409


def test_the_editor_sends_back_the_classes_that_a_conflict_put_in_it(api):
    stored, typed = add(api, "sites", name="A", classes=CLASSES)["classes"], QueryDict(mutable=True)
    for name, value in ClassesWidget().as_typed("classes", stored).items():
        typed.setlist(name, value if isinstance(value, list) else [value])
    assert ClassesFormField().clean(ClassesWidget().value_from_datadict(typed, {}, "classes")) == stored


def test_a_frontend_requests_pilots_by_the_class_of_the_entry(api):
    published_site(api, "A", classes=[{"name": "x", "entries": ["*_gpu"], "overrides": {"allowed_users": ["bob@*"]}}])
    form = api.get("/api/v1/pilots/config/?for=glideinwms-frontend").text

    def requests(entry, owner):
        names = {"job": {"Owner": owner}, "glidein": {"attrs": {"GLIDEIN_Site": "A", "EntryName": entry}}}
        return eval(elements(form).find("match").get("match_expr"), {}, names)

    assert [requests(*each) for each in [("a_GPU", "bob"), ("a_GPU", "eve"), ("a", "eve")]] == [True, False, True]
