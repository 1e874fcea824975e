import pytest
import yaml
from rest_framework.test import APIClient

from poolpolicy.core.accounts.tokens import issue_token
from poolpolicy.core.audit.models import Entry
from poolpolicy.core.publishing.models import Revision
from tests.stored import add, publish, read

WHOLE = """\
format: 1
pool: {qos_mode: enforce}
sites:
  Titan:
    tier: gold
    allowed_users: [no, null, 007, 1.10, group:ops]
    gpu_jobs_only: yes
    cpus: 010
  "007": {}
tiers:
  gold: {mode: restricted, users: [group:ops]}
groups:
  ops: {members: [alice]}
qos:
  short: {kind: cpu, max_minutes: 60, automatic: true}
  long: {kind: cpu, min_minutes: 60, max_minutes: 600, automatic: true}
views:
  dune:
    job_constraint: ProjectName == "düne"
"""


def send(api, text, query="", **headers):
    return api.post(f"/api/v1/policy/apply/?{query}", text, content_type="application/yaml", **headers)


def apply(api, text, query=""):
    response = send(api, text if isinstance(text, str | bytes) else yaml.safe_dump({"format": 1} | text), query)
    assert response.status_code == 200, response.content
    return response.json()


def export(api):
    return api.get("/api/v1/policy/", HTTP_ACCEPT="application/yaml").content.decode()


def stored(api):
    return yaml.safe_load(export(api))


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def test_a_file_sets_the_drafts_is_audited_and_publishes_nothing(api):
    apply(api, WHOLE, "reason=Commit+abc")

    titan = read(api, "sites")["results"][1]
    assert titan["allowed_users"] == ["no", "null", "007", "1.10", "group:ops"]
    assert (titan["tier"], titan["gpu_jobs_only"], titan["cpus"]) == ("gold", True, 10)
    assert read(api, "pool")["qos_mode"] == "enforce"
    assert list(Entry.objects.values_list("actor", "reason")) == [("admin", "Commit abc")] * 8
    assert not Revision.objects.exists()


def test_applying_again_or_applying_an_export_changes_nothing(api):
    apply(api, WHOLE)
    entries = Entry.objects.count()
    windows = WHOLE.replace("\n", "\r\n")

    for again in (WHOLE, windows.encode("utf-8-sig"), windows.encode("utf-16")):
        assert apply(api, again)["changes"] == []
    assert apply(api, export(api), "prune=true")["diff"] == "No change."
    assert Entry.objects.count() == entries


def test_an_export_rebuilds_the_policy_from_nothing(api):
    apply(api, WHOLE)
    saved = export(api)
    apply(api, {key: {} for key in ["groups", "tiers", "sites", "qos", "views"]}, "prune=true")
    assert (list(stored(api)["tiers"]), stored(api)["sites"]) == (["open"], {})

    apply(api, saved)
    assert export(api) == saved


def test_a_dry_run_shows_the_difference_and_saves_nothing(api):
    apply(api, WHOLE)
    before, entries = export(api), Entry.objects.count()
    edited = {"groups": {"ops": {"members": ["bob"]}}, "sites": {"Titan": {"cpus": None}}}

    assert apply(api, edited, "dry_run=true&prune=true")["diff"].splitlines() == [
        "~ groups.ops",
        "    members: +bob, -alice",
        "- sites.007",
        "~ sites.Titan",
        "    cpus: 10 -> null",
        "Would change 3 drafts. This was a dry run, so nothing was saved.",
    ]
    assert [send(api, "format: 1\ngroups: {new: {}}", query).status_code for query in ("dry_run", "dry")] == [400] * 2
    assert (export(api), Entry.objects.count()) == (before, entries)


def test_what_the_file_leaves_out_stays(api):
    apply(api, WHOLE)
    before = export(api)

    assert apply(api, {"sites": {"Titan": {}}})["kept"] == ["sites.007"]
    apply(api, {}, "prune=true")
    assert export(api) == before


def test_automatic_classes_can_swap_ranges(api):
    apply(api, WHOLE)
    apply(
        api, {"qos": {"short": {"min_minutes": 60, "max_minutes": 600}, "long": {"min_minutes": 0, "max_minutes": 60}}}
    )

    ranges = {name: (qos["max_minutes"], qos["automatic"]) for name, qos in stored(api)["qos"].items()}
    assert ranges == {"long": (60, True), "short": (600, True)}


def test_full_groups_can_trade_members_and_sites(api):
    def policy(a, b, users):
        return {"groups": {"a": {"members": a}, "b": {"members": b}}, "sites": {"S": {"allowed_users": users}}}

    for wanted in [
        policy(names("x", 10), names("y", 1990), ["group:a", "group:b"]),
        policy(names("p", 1990), names("q", 10), ["group:a", "group:b"]),
        policy(names("r", 10), names("s", 5000), ["group:a", *names("t", 1500)]),
        policy(names("u", 5000), names("v", 2000), ["group:b"]),
    ]:
        apply(api, wanted)
        assert {name: {"members": g["members"]} for name, g in stored(api)["groups"].items()} == wanted["groups"]


def test_a_tier_and_its_group_can_be_replaced_while_in_use(api):
    apply(api, WHOLE)
    apply(api, WHOLE.replace("gold", "silver").replace("ops", "crew").replace("short", "SHORT"), "prune=true")

    policy = stored(api)
    assert [list(policy[key]) for key in ("tiers", "groups", "qos")] == [
        ["open", "silver"],
        ["crew"],
        ["SHORT", "long"],
    ]


def test_a_published_site_is_not_pruned(api):
    publish(api, add(api, "sites", name="Titan"))

    [message] = send(api, "format: 1\nsites: {}", "prune=true").json()["file"]
    assert message.startswith("line 2, sites.Titan: ") and message.endswith("Release it first.")


def test_only_a_coordinator_applies_and_a_read_only_token_only_tries(api, viewer, admin):
    reader = APIClient()
    reader.credentials(HTTP_AUTHORIZATION=f"Bearer {issue_token(actor=admin, user=admin, name='ci', read_only=True)}")
    api.force_authenticate(viewer)

    assert [send(reader, WHOLE, query).status_code for query in ("dry_run=true", "dry_run=false", "")] == [
        200,
        403,
        403,
    ]
    assert send(api, WHOLE, "dry_run=true").status_code == 403
    assert APIClient().get("/api/v1/policy/").status_code == 401
    assert stored(api)["sites"] == {}


def test_a_file_from_a_stale_export_can_be_refused(api):
    version = api.get("/api/v1/policy/")["ETag"]
    assert [send(api, WHOLE, HTTP_IF_MATCH=version).status_code for _ in range(2)] == [200, 412]


def test_an_alias_shares_a_list(api):
    apply(api, "format: 1\nsites:\n  A: {denied_users: &bad [eve]}\n  B: {denied_users: *bad}")
    assert stored(api)["sites"]["B"]["denied_users"] == ["eve"]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
BAD = [
    ("sites:\n  A:\n    alowed_users: []", "line 5, sites.A.alowed_users: Unknown key. Did you mean allowed_users?"),
    ("targets: {}", "line 3, targets: Unknown key."),
    ("sites:\n  A: {}\n  A: {}", "line 5, sites.A: This key is on line 4 too."),
    ("sites:\n  A:\n    allowed_users:\n", "line 5, sites.A.allowed_users: It has no value. Write [] for nobody"),
    ("sites:\n  A:\n    denied_users: null", "line 5, sites.A.denied_users: It cannot be null."),
    ("sites:\n  A:\n    denied_users: [group: x]", "line 5, sites.A.denied_users: Give a list of names."),
    ("sites:\n  A:\n    denied_users: [group:x]", "line 5, sites.A.denied_users: There is no group x."),
    ("sites:\n  A:\n    denied_users: ['a b']", "line 5, sites.A.denied_users: 'a b' is not allowed."),
    ("sites:\n  A:\n    tier: x", "line 5, sites.A.tier: There is no tier 'x'."),
    ("sites:\n  A:\n    layout: x", "line 5, sites.A.layout: Use one of: keep, "),
    ("sites:\n  A:\n    cpus: 1:30", "line 5, sites.A.cpus: A valid integer"),
    ("sites:\n  A:\n    hosts:\n    - *wn", "line 6, sites.A.hosts: This alias has no finished anchor"),
    ("sites:\n  A:\n    hosts:\n    - *.org", "line 6: This is not YAML"),
    ('sites:\n  "a\\0$": {}', "line 4, sites.'a\\x00$': "),
    ("sites:\n- name: A", "line 3, sites: Give indented"),
    ("sites:\n\tA: {}", "line 4: This line is indented with a tab"),
    ("sites:\n  A: &a {}\n  B: {<<: *a}", "line 5, sites.B.<<: Merge keys"),
    ("sites: &s {A: *s}", "line 3, sites.A: This alias has no finished anchor"),
    ("tiers:\n  t: {}", "line 4, tiers.t.mode: This field is required."),
    ("views:\n  v:\n    job_constraint: !Busy", "line 5, views.v.job_constraint: YAML tags are not read."),
    ("qos:\n  a: &q {kind: any, max_minutes: 9, automatic: on}\n  b: *q", "line 4, qos.b.automatic: Class a is"),
    ("---\nformat: 1", "line 3: A second document"),
    ("sites: " + "[" * 20 + "]" * 20, "line 3, sites: This is nested more than 10 deep"),
    (BOMB, "line 9, a6: With its aliases written out"),
    ("sites: " + "[" * 100_000, "line 3"),
]


@pytest.mark.parametrize(("text", "message"), BAD, ids=[message for _, message in BAD])
def test_a_bad_file_is_refused_whole_and_the_place_is_named(api, text, message):
    response = send(api, f"format: 1\ngroups: {{good: {{}}}}\n{text}")

    assert response.status_code == 400
    assert response.json()["file"][0].startswith(message)
    assert (read(api, "groups")["count"], Entry.objects.count()) == (0, 0)


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "is empty"), (b"sites: {}", "format: 1"), (b"format: 2", "only format 1"), (b"# \xe9t\xe9", "as UTF-8")],
)
def test_what_is_no_policy_file_is_refused(api, data, message):
    assert message in send(api, data).json()["file"][0]
