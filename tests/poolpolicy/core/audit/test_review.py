"""Reviewing the log: times, requests, revisions and exports."""

import csv
import io
import json

import pytest
from django.db import DatabaseError, connection, transaction

from poolpolicy.core.audit.models import Entry
from tests.poolpolicy.core.audit.test_log import change, text_of
from tests.stored import add, publish, read


def test_page_and_route_filter_by_time(api, client, viewer):
    for day in (1, 2, 3):
        Entry.objects.create(time=f"2020-01-0{day}T00:00Z", kind="site", name=f"day{day}")
    query = {"since": "2020-01-02", "before": "2020-01-03T00:00"}
    client.force_login(viewer)

    assert [entry["object"] for entry in read(api, "audit", **query)["results"]] == ["site day2"]
    page = client.get("/audit/", query)
    assert [f"day{day}" in page.text for day in (1, 2, 3)] == [False, True, False]
    export = client.get(f"/api/v1/audit/json/?{page.context['query']}")
    assert [entry["object"] for entry in json.loads(export.getvalue())] == ["site day2"]


@pytest.mark.parametrize("query", [{"search": 'Zürich "west"'}, {"object": "site"}, {"object": "Site titan"}])
def test_filters_take_text_as_people_type_it(api, admin, query):
    change(admin, after={"tier": 'Zürich "west"'})

    assert read(api, "audit", **query)["count"] == 1


def test_a_requests_entries_stay_together(client, viewer):
    for name, request_id in [("first", "a"), ("between", "b"), ("second", "a")]:
        Entry.objects.create(kind="site", name=name, request_id=request_id)
    client.force_login(viewer)

    page = text_of(client.get("/audit/"))

    assert (
        page.index("2 entries, one request")
        < page.index("site second")
        < page.index("site first")
        < page.index("site between")
    )


def test_a_publish_links_to_its_revision(api, client, admin):
    publish(api, add(api, "sites", name="Titan"), "The very first")
    client.force_login(admin)

    link = read(api, "audit", object="site Titan", action="publish")["results"][0]["link"]

    assert f'href="{link}"' in client.get("/audit/").text
    assert "The very first" in client.get(link).text


def test_exports_hold_the_whole_of_a_list_that_the_page_cuts_short(api, client, admin):
    names = [f"user{number}" for number in range(10_000)]
    change(admin, action="create", before=None, after={"members": names})
    client.force_login(admin)

    assert "and 9,900 more" in client.get("/audit/").text
    assert json.loads(api.get("/api/v1/audit/json/").getvalue())[0]["changes"]["members"] == [None, names]
    assert b"user9999" in api.get("/api/v1/audit/csv/").getvalue()


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " =1"])
def test_a_spreadsheet_reads_formulas_as_text(api, admin, formula):
    change(admin, before={"cpus": -1}, after={"cpus": formula}, reason=formula)

    text = api.get("/api/v1/audit/csv/", headers={"Accept": "text/csv"}).getvalue().decode()

    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["field"], row["before"], row["after"], row["reason"]) == ("cpus", "-1", f"'{formula}", f"'{formula}")


def test_an_export_holds_nothing_that_a_terminal_obeys(api, admin):
    change(admin, reason="a\x1b[2J\x9b\x07\rb\u202e\nZürich")

    (row,) = csv.DictReader(io.StringIO(api.get("/api/v1/audit/csv/").getvalue().decode()))

    assert row["reason"] == "a\\x1b[2J\\x9b\\x07\\rb\\u202e\nZürich"


def test_the_database_itself_refuses_to_alter_an_entry(admin):
    change(admin)
    statements = ["UPDATE audit_entry SET actor = 'x'"]
    if connection.vendor == "postgresql":
        statements.append("DELETE FROM audit_entry")

    for statement in statements:
        with pytest.raises(DatabaseError, match="cannot be changed"), transaction.atomic():
            connection.cursor().execute(statement)
