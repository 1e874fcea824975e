"""Classes and the import, as a new user meets them."""

import pytest
from django.conf import settings
from playwright.sync_api import expect

from tests.jobs.ads import slot
from tests.sites.classes.factories import GPU, entry, factory
from tests.sites.services.everyday.people import in_force
from tests.stored import add, read, store_poll


@pytest.fixture
def signed_in(page, live_server, client, admin):
    client.force_login(admin)
    cookie = client.cookies[settings.SESSION_COOKIE_NAME]
    page.context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": live_server.url}])
    page.goto(live_server.url)
    return page


def test_sixty_sites_go_from_a_factory_file_to_published_with_no_classad(signed_in, api):
    page, names = signed_in, [f"Site{number:02}" for number in range(60)]
    text = factory(
        *(entry(f"{name}_ce", name) for name in names), *(entry(f"{name}_gpu", name, **GPU) for name in names[:5])
    )
    sites = page.get_by_role("navigation", name="Main").get_by_role("link", name="Sites")

    sites.click()
    page.get_by_role("link", name="Import from a factory").click()
    page.get_by_label("Factory files").set_input_files(
        {"name": "f.xml", "mimeType": "text/xml", "buffer": text.encode()}
    )
    expect(page.locator("#found")).to_contain_text("Importing would take 65 entries of 60 sites")
    page.get_by_role("button", name="Import").click()
    expect(page.locator("#found")).to_contain_text("Imported 65 entries")
    for name in names[:5]:
        sites.click()
        page.get_by_role("link", name=name, exact=True).click()
        page.locator(".node-class").get_by_label("Tier").select_option("restricted")
        page.get_by_role("button", name="Save draft").click()
        expect(page.get_by_text("Saved the draft")).to_be_visible()
    sites.click()
    page.get_by_role("link", name="Pending changes").click()
    page.get_by_role("button", name="Review the ticked drafts together").click()
    page.get_by_label("Reason").fill("First policy")
    page.get_by_role("button", name="Publish all").click()
    expect(page.get_by_text("Every draft is published")).to_be_visible()

    published = [in_force(site) for site in read(api, "sites")["results"]]
    assert [policy.by_class["gpu"].tier.name for policy in published[:5]] == ["restricted"] * 5
    assert [bool(policy.classes) for policy in published] == [True] * 5 + [False] * 55


def test_the_editor_suggests_classes_and_shows_their_nodes_as_you_type(signed_in, live_server, api):
    page, site = signed_in, add(api, "sites", name="A")
    store_poll([slot("g1", TotalGPUs=2), slot("b1", memory=256_000), slot("p1"), slot("p2")])
    page.goto(f"{live_server.url}/sites/{site['id']}/")
    expect(page.get_by_role("button", name="Add a class", exact=True)).to_be_hidden()

    page.get_by_role("button", name="at least 1 GPU").click()
    expect(page.locator("#members")).to_contain_text("gpu: 1 node (g1)")
    page.get_by_role("button", name="of memory").click()
    expect(page.locator("#members")).to_contain_text("In no class: 2 nodes (p1 and p2)")
    gpu = page.locator(".node-class").first
    gpu.get_by_text("Override users").click()
    page.get_by_role("button", name="Pick by these hosts").click()
    gpu.get_by_label("Override: Layout").check()
    gpu.get_by_label("Layout", exact=True).select_option("static")
    expect(page.locator("#preview")).to_contain_text("Class gpu: 1 node, such as g1")
    page.locator(".node-class").last.get_by_role("button", name="Move up").click()
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_text("Saved the draft")).to_be_visible()

    stored = read(api, f"sites/{site['id']}")["classes"]
    assert [(each["hosts"], each["overrides"]) for each in stored] == [([], {}), (["g1"], {"layout": "static"})]
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_text("Saved the draft")).to_be_visible()
    assert read(api, f"sites/{site['id']}")["classes"] == stored
