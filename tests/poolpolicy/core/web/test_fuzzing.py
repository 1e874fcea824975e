"""No input makes a page or a REST route fail with a 500."""

import json
import os
import re
from collections import Counter
from urllib.parse import urlencode

import jsonschema
import pytest
import requests
import schemathesis
from django.core.management import call_command
from hypothesis import HealthCheck, Phase, given
from hypothesis import settings as hypothesis_settings
from hypothesis.errors import Unsatisfiable

from tests.poolpolicy.core.web.routes import address, all_routes, undone

pytestmark = pytest.mark.slow

EXAMPLES = int(os.environ.get("POOLPOLICY_TEST_EXAMPLES", 5))
ODD_VALUES = [None, "", "\x00", "\ud800", -1, 2**63 - 1, 1e18, True, [[]], {"a": {}}, "0001-01-01T00:00+14:00", "²"]


@pytest.fixture(scope="module")
def schema(tmp_path_factory, django_db_setup, django_db_blocker):
    file = tmp_path_factory.mktemp("schema") / "schema.json"
    with django_db_blocker.unblock():
        call_command("spectacular", "--validate", "--fail-on-warn", "--format=openapi-json", f"--file={file}")
    return json.loads(file.read_text())


def with_nulls(part):
    """OpenAPI 3.0 has a word of its own for what JSON Schema says with a type."""
    if isinstance(part, list):
        return list(map(with_nulls, part))
    if not isinstance(part, dict):
        return part
    plain = {name: with_nulls(value) for name, value in part.items()}
    return {"anyOf": [plain, {"type": "null"}]} if part.get("nullable") is True else plain


def assert_as_documented(response, operation, components):
    if response.status_code not in (405, 406, 415):
        content = operation["responses"][str(response.status_code)].get("content", {})
        if (
            "application/json" in content
            and response.get("Content-Type") == "application/json"
            and not response.streaming
        ):
            shape = with_nulls(content["application/json"]["schema"]) | {"components": components}
            jsonschema.Draft4Validator(shape).validate(response.json())


@pytest.fixture
def faults():
    return {}


@pytest.fixture
def statuses():
    return Counter()


@pytest.fixture
def send(api, ids, faults, statuses, schema):
    components = with_nulls(schema["components"])

    def send(method, template, query="", body=b"", content_type="application/json"):
        with undone():
            try:
                response = api.generic(method, f"{address(template, ids)}?{query}", body, content_type)
                response.getvalue()
                statuses[response.status_code] += 1
                assert response.status_code != 500
                if operation := schema["paths"].get(template, {}).get(method.lower()):
                    assert_as_documented(response, operation, components)
            except Exception as error:
                faults[f"{method} {template} {getattr(error, 'json_path', '')} {error!r:.150}"] = (
                    f"{query} {body!r:.300}"
                )

    return send


def test_every_operation_has_a_description_and_each_body_an_example_that_fits(schema):
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            assert operation["description"] and "403" in operation["responses"], path
            for content in operation.get("requestBody", {}).get("content", {}).values():
                jsonschema.Draft4Validator(content["schema"] | {"components": schema["components"]}).validate(
                    content["example"]
                )


@pytest.mark.timeout(60 * EXAMPLES)
def test_schemathesis_finds_no_500(schema, send, faults, statuses):
    sent = set()
    operations = [result.ok() for result in schemathesis.openapi.from_dict(schema).get_all_operations()]
    for operation in operations:
        modes = [schemathesis.GenerationMode.POSITIVE]
        if operation.body or operation.query:
            modes.append(schemathesis.GenerationMode.NEGATIVE)
        for mode in modes:

            @hypothesis_settings(
                max_examples=EXAMPLES,
                derandomize=True,
                deadline=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            @given(operation.as_strategy(generation_mode=mode))
            def fuzz(case):
                # Prepared only for its encoding: it goes to the test client, with the id of an object that exists.
                parts = case.as_transport_kwargs(base_url="http://testserver")
                request = requests.Request(**parts).prepare()
                query, content_type = request.url.partition("?")[2], request.headers.get("Content-Type", "")
                send(case.method, case.path, query, request.body or b"", content_type)
                sent.add(case.operation.label)

            try:
                fuzz()
            except Unsatisfiable:
                assert mode is schemathesis.GenerationMode.NEGATIVE

    assert faults == {}
    assert sent == {operation.label for operation in operations}
    assert {200, 201, 204, 400} <= statuses.keys()


def test_odd_values_in_any_one_field_cause_no_500(schema, send, faults):
    sound = {"name": "new", "reason": "Why not", "revision": 1, "machine": "n3", "minutes": 60, "max_minutes": 60}
    for template, operations in schema["paths"].items():
        for method, operation in operations.items():
            for name in (part["name"] for part in operation.get("parameters", []) if part["in"] == "query"):
                for text in ("%00", "%ED%A0%80", "9" * 30, "%C2%B2", "0001-01-01T00:00%2B14:00"):
                    send(method.upper(), template, f"{name}={text}")
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            if method in ("post", "patch") and "$ref" in body:
                fields = schema["components"]["schemas"][body["$ref"].rpartition("/")[2]].get("properties", {})
                base = {name: sound[name] for name in sound.keys() & fields.keys() if method == "post"}
                for name in fields:
                    for value in ODD_VALUES:
                        send(method.upper(), template, body=json.dumps(base | {name: value}))

    assert faults == {}


def test_odd_text_in_a_pages_fields_causes_no_500(api, admin, ids, send, faults, statuses):
    api.force_login(admin)
    for template, _ in all_routes():
        if template.startswith(("/api/", "/sign-")):
            continue
        page = api.get(address(template, ids)).text
        names = sorted({"page", *re.findall(r'<(?:input|select|textarea)[^>]* name="([^"]+)"', page)})
        for text in ("9" * 30, "²"):
            typed = urlencode(dict.fromkeys(names, text))
            send("GET", template, typed)
            send("POST", template, body=typed, content_type="application/x-www-form-urlencoded")

    assert faults == {}
    assert statuses[200] > 100
