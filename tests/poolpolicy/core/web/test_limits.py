"""The stated limits on a request."""

import json

import pytest

from poolpolicy.core.web.limits import MAX_NESTING
from tests.stored import add


def post(api, body, **extra):
    return api.generic("POST", "/api/v1/groups/", body, "application/json", **extra)


def test_a_qos_list_of_ten_thousand_long_names_fits(api):
    users = [f"{'u' * 40}{number}@{'d' * 40}.example.org" for number in range(10_000)]

    assert len(add(api, "qos", name="wide", kind="cpu", min_minutes=0, max_minutes=60, users=users)["users"]) == 10_000


@pytest.mark.parametrize("path", ["/api/v1/groups/", "/sign-in/"])
def test_a_large_request_is_refused_by_its_header_alone(client, path):
    response = client.post(path, "x", "application/json", CONTENT_LENGTH=str(8 * 2**20 + 1))

    assert response.status_code == 413
    assert "the limit is 8,388,608" in response.text


def test_a_chunked_body_is_not_taken_for_an_empty_one(api):
    assert post(api, "{}", CONTENT_LENGTH="", HTTP_TRANSFER_ENCODING="chunked").status_code == 411


@pytest.mark.parametrize(
    ("body", "field", "message"),
    [
        ('{"members": ' + "[" * 25 + "]" * 25 + "}", "members", f"more than {MAX_NESTING} levels"),
        ("[" * 100_000, "non_field_errors", f"more than {MAX_NESTING} levels"),
        ("[]", "non_field_errors", "Send a JSON object"),
        ('{"name": ', "non_field_errors", "line 1 column 10"),
        (json.dumps({"members": ["a\0"]}), "members", "null character"),
        (json.dumps({"\ud800": 1}), "\ufffd", "surrogate"),
        ('{"name": NaN}', "name", "Use a number"),
        ('{"name": 1e999}', "name", "Use a number"),
    ],
    ids=range(8),
)
def test_a_body_that_cannot_be_stored_is_refused_with_the_cause(api, body, field, message):
    response = post(api, body)

    assert response.status_code == 400
    assert message in response.json()[field][0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it_is_read(api, encoding):
    assert post(api, '{"name": "a", "members": []}'.encode(encoding)).status_code == 201
