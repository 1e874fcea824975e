"""What release a57ffbb stored opens whole."""

import hashlib
import html
import re
import subprocess
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
import requests
import yaml

from tests.bench.server import MANAGE, Api
from tests.promises.release import ANSWERS, FILES, KEYS, api_of, database, install, manage, signed_in, without_a_pool

POLICY = FILES / "policy.yaml"
# The release kept session keys where other users could read them, so an upgrade ends its sessions.
REWRITTEN_TABLES = {"sqlite_sequence", "django_session"}
# The worker's count of tries became a state that does not give up.
REWRITTEN_COLUMNS = {"reconfig_tries_left"}
# These answers are worked out anew from today's rules, so only their fields are promised.
WORKED_OUT = re.compile(r"preview/|pending/|rollout/|compare/|restarts/|samples/|jobs/(one|try)/|demand/")
# These fields follow the clock or the workers, or are sentences for people.
MOVING = {"usable_constraint", "delivery", "last_used", "expires", "complete", "message", "next", "previous"}


@pytest.fixture(scope="module")
def server(make_module_server, tmp_path_factory):
    return make_module_server(env=install(tmp_path_factory.mktemp("release")) | without_a_pool())


def differences(old, new, *, values, path=""):
    """Where the new answer lacks a field of the old one or, with `values`, has another value in it."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key not in new:
                yield f"{path}/{key} is missing"
            else:
                yield from differences(old[key], new[key], values=values and key not in MOVING, path=f"{path}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and (len(old) == len(new) or not values):
        for index, pair in enumerate(zip(old, new, strict=False)):
            yield from differences(*pair, values=values, path=f"{path}/{index}")
    elif old != new if values else None not in (old, new) and type(old) is not type(new):
        yield f"{path} was {old!r} and is {new!r}"


def test_released_migrations_are_unchanged():
    tracked = subprocess.check_output(["git", "ls-files", "*/migrations/*.py"], cwd=MANAGE.parent, text=True).split()
    present = {hashlib.sha256((MANAGE.parent / path).read_bytes()).hexdigest() for path in tracked}
    released = dict(line.split() for line in (FILES / "migrations.sha256").read_text().splitlines())

    assert [path for digest, path in released.items() if digest not in present] == []


def test_every_row_and_value_survives_the_migration(tmp_path):
    variables = install(tmp_path)
    with database(variables["POOLPOLICY_HOME"]) as stored:
        tables = {name for (name,) in stored.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        before = {}
        for table in tables - REWRITTEN_TABLES:
            names = [column[0] for column in stored.execute(f"SELECT * FROM {table}").description]
            query = f"SELECT {', '.join(f'`{name}`' for name in names if name not in REWRITTEN_COLUMNS)} FROM {table}"
            before[query] = set(stored.execute(query))

    manage(variables, "migrate")

    with database(variables["POOLPOLICY_HOME"]) as stored:
        assert [query for query, rows in before.items() if not rows <= set(stored.execute(query))] == []
        assert stored.execute("PRAGMA foreign_key_check").fetchall() == []


def test_every_route_gives_the_fields_and_the_stored_values_that_it_gave(server):
    api, lost = api_of(server), []
    for route, old in ANSWERS.items():
        if isinstance(old, dict):
            new = api.get(route)
            if route.startswith("audit/"):
                # Entries have been added since, at the front.
                new |= {"count": old["count"], "results": new["results"][-len(old["results"]) :]}
            if route == "blocks/":
                # The second block has ended.
                old = old | {"count": 1, "results": [block for block in old["results"] if block["machine"]]}
            lost += differences(old, new, values=not WORKED_OUT.search(route), path=route)

    assert lost == []


def test_stored_files_are_served_byte_for_byte_to_people_and_to_pulling_nodes(server):
    for route, text in ANSWERS.items():
        if isinstance(text, str):
            token = KEYS["pull_tokens"].get(route, KEYS["tokens"]["viewer"])
            assert Api(server.port, token).request("GET", route).text == text, route


def test_tokens_keep_their_rights_and_those_that_had_ended_stay_ended(server):
    def answers(token):
        api = api_of(server, token)
        return [api.request(method, route, {}).status_code for method, route in requests_tried]

    requests_tried = [("GET", "sites/"), ("PATCH", "sites/1/"), ("PATCH", "sites/2/"), ("GET", "remits/")]
    assert {token: answers(token) for token in KEYS["tokens"]} == {
        "admin": [200, 200, 200, 200],
        **{token: [200, 200, 200, 403] for token in ("coordinator", "shifter")},
        "limited": [200, 200, 403, 403],
        **{token: [200, 403, 403, 403] for token in ("viewer", "read-only")},
        **{token: [401] * 4 for token in ("departed", "expired", "revoked")},
    }


def test_passwords_still_work_except_for_a_deactivated_account_and_old_session_keys_open_nothing(server):
    def is_in(browser, **cookies):
        return browser.get(f"{server.url}/account/", cookies=cookies, allow_redirects=False).status_code == 200

    assert [user for user, key in KEYS["sessions"].items() if is_in(requests, poolpolicy_session=key)] == []
    assert [user for user in KEYS["passwords"] if not is_in(signed_in(server, user))] == ["departed"]


def test_every_page_that_links_lead_to_opens(server):
    def kind_of(url):
        parts = urlsplit(url)
        return url if parts.path == "/jobs/one/" else (parts.path, *sorted(parse_qs(parts.query))[:1])

    browser = signed_in(server, "admin")
    # No page links to the archived site.
    waiting = [f"{server.url}/", f"{server.url}/sites/11/history/"]
    seen = set(map(kind_of, waiting))
    for url in waiting:
        page = browser.get(url)
        assert (page.status_code, "/sign-in/" in page.url) == (200, False), url
        for link in re.findall(r'(?:href|hx-get)="([/?][^"#]*)', page.text):
            if kind_of(target := urljoin(url, html.unescape(link))) not in seen and "/static/" not in target:
                seen.add(kind_of(target))
                waiting.append(target)

    assert {"/sites/1/rollout/", "/policy/qos/", "/audit/", "/slots/one/"} <= {urlsplit(url).path for url in waiting}


def test_the_exported_policy_is_no_change_on_its_own_database(server):
    headers = {"Authorization": f"Bearer {KEYS['tokens']['admin']}", "Content-Type": "application/yaml"}
    reply = requests.post(f"{server.url}/api/v1/policy/apply/?prune=true", POLICY.read_bytes(), headers=headers)

    assert (reply.status_code, reply.json().get("changes")) == (200, []), reply.text


def test_the_exported_policy_applies_whole_to_an_empty_database(tmp_path):
    variables = {"POOLPOLICY_HOME": str(tmp_path / "home")}
    manage(variables, "migrate")
    manage(variables, "apply", POLICY)

    exported = yaml.safe_load(manage(variables, "export"))
    assert list(differences(yaml.safe_load(POLICY.read_text()), exported, values=True)) == []
