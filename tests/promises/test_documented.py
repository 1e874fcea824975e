"""The routes, commands and metrics that the docs of release a57ffbb show. Reading is tried in test_stored_data."""

import csv
import io
import json
import re

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.promises.release import DOCUMENTED, KEYS, api_of, install, manage, signed_in, without_a_pool

SLOT = 'MyType = "Machine"\nName = "slot1@n1"\nState = "Unclaimed"\nCpus = 1\nMemory = 100\nRequirements = true\n'
JOB = 'MyType = "Job"\nClusterId = 1\nProcId = 0\nJobStatus = 1\nOwner = "alice"\nRequirements = TARGET.Cpus > 4\n'


@pytest.fixture(scope="module")
def server(make_module_server, tmp_path_factory):
    return make_module_server(env=install(tmp_path_factory.mktemp("release")) | without_a_pool())


def test_every_writing_route_takes_its_fields_and_gives_its_status(server):
    api, newest = api_of(server), {}
    for method, template, fields, status in DOCUMENTED["writes"]:
        route, body = template.format(**newest), fields and dict(fields)
        if body and body.get("site") == "{sites}":
            body["site"] = newest["sites"]
        if body and body.get("digest") == "of the preview":
            body["digest"] = api.get(route.replace("publish/", "preview/"))["digest"]

        reply = api.request(method, route, body)

        assert reply.status_code == status, f"{method} {route}: {reply.text}"
        answer = reply.json() if status in (200, 201, 202) else {}
        for each in answer if isinstance(answer, list) else filter(None, [answer]):
            promised = [name for end, names in DOCUMENTED["replies"].items() if route.endswith(end) for name in names]
            assert set(promised) <= set(each), route
        if isinstance(answer, dict) and "id" in answer:
            newest[route.partition("/")[0]] = answer["id"]
            kept = {name: value for name, value in body.items() if name not in ("minutes", "resource_slots")}
            assert {name: answer[name] for name in kept} == kept


def test_a_stale_etag_is_refused_for_an_object_and_for_the_whole_policy(server):
    api = api_of(server)
    view, policy = (api.request("GET", route) for route in ("views/1/", "policy/"))

    def apply(query, **headers):
        headers |= {"Authorization": f"Bearer {KEYS['tokens']['admin']}", "Content-Type": "application/yaml"}
        text = "format: 1\ngroups:\n  ops:\n    members: [alice]\n"
        return requests.post(f"{server.url}/api/v1/policy/apply/?{query}", text, headers=headers)

    edits = [{"slot_constraint": f"Cpus > {cores}"} for cores in (1, 2)]
    statuses = [api.request("PATCH", "views/1/", e, {"If-Match": view.headers["ETag"]}).status_code for e in edits]
    assert statuses == [200, 412]
    assert apply("", **{"If-Match": policy.headers["ETag"]}).status_code == 412
    assert {"changes", "kept", "diff", "dry_run"} <= set(apply("dry_run=true").json())
    assert {"action", "object", "changes"} <= set(apply("reason=From+a+file").json()["changes"][0])
    assert api.get("audit/?search=From+a+file")["count"] == 1


def test_the_exports_the_reference_and_the_pages_that_the_docs_name_answer(server):
    api, browser = api_of(server, "viewer"), signed_in(server, "admin")
    query = "?action=publish&actor=limited&since=2026-01-01"

    assert [entry["reason"] for entry in json.loads(api.request("GET", f"audit/json/{query}").text)] == [
        "Ban analysis09"
    ]
    assert {row["actor"] for row in csv.DictReader(io.StringIO(api.request("GET", f"audit/csv/{query}").text))} == {
        "limited"
    }
    assert "/api/v1/sites/" in api.request("GET", "schema/").text
    assert requests.get(f"{server.url}/pull/poolpolicy-pull").text.startswith("#!/bin/sh")
    assert requests.get(f"{server.url}/healthz").headers["X-Request-ID"]
    for path in ("/api/v1/docs/", "/sites/1/pulling/", "/policy/pilots/"):
        assert browser.get(server.url + path, allow_redirects=False).status_code == 200, path


def test_every_metric_is_a_gauge_with_its_labels(server):
    families = text_string_to_metric_families(api_of(server, "viewer").request("GET", "/metrics").text)
    labels = {each.name: set(each.samples[0].labels) for each in families if each.type == "gauge" and each.samples}

    promised = {f"poolpolicy_{name}": set(names) for name, names in DOCUMENTED["metrics"].items()}
    assert {name: labels.get(name) for name in promised} == promised


def test_every_command_takes_its_flags(tmp_path):
    variables = install(tmp_path)
    texts = {"slots": SLOT, "jobs": JOB, "changed": "format: 1\nviews:\n  Titan: {job_constraint: IsProduction}\n"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)

    for command, printed in DOCUMENTED["commands"]:
        arguments = [word.format(**{name: tmp_path / name for name in texts}) for word in command.split()]
        assert re.search(printed, manage(variables, *arguments)), command
