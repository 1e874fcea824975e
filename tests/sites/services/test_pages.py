"""The policy pages in a real browser, on the demo."""

import pytest
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def demo(make_module_server):
    return make_module_server("--demo", env={"POOLPOLICY_POLL_SECONDS": "30"})


def site_named(demo, name):
    return next(site for site in demo.api().get("sites/")["results"] if site["name"] == name)


def test_a_tier_changes_inline_and_stays_a_draft(demo, page):
    demo.sign_in(page, "coordinator")
    page.goto(f"{demo.url}/sites/")
    expect(page.get_by_text("Sample pool.")).to_be_visible()
    page.get_by_label("Tier of Lakeside").select_option(label="restricted")
    expect(page.get_by_role("row", name="Lakeside")).to_contain_text("draft differs")
    assert site_named(demo, "Lakeside")["tier"] == "restricted"


def test_adopting_shows_the_present_start_and_publishes_nothing(demo, page):
    demo.sign_in(page, "coordinator")
    page.goto(f"{demo.url}/sites/")
    page.get_by_role("link", name="Adopt Old Mill").click()
    expect(page.get_by_text('TARGET.ProjectName == "reco"')).to_be_visible()
    page.get_by_role("button", name="Adopt").click()
    expect(page.get_by_text("The site gets its first file.")).to_be_visible()
    assert demo.api().get(f"sites/{site_named(demo, 'Old Mill')['id']}/rollout/")["revision"] is None


def test_an_emptied_user_list_allows_nobody_and_a_bad_name_loses_no_input(demo, page):
    demo.sign_in(page, "coordinator")
    page.goto(f"{demo.url}/sites/{site_named(demo, 'Northfield')['id']}/")
    page.get_by_label("Only these").first.check()
    page.locator("[name=allowed_users]").fill("alice\n\nbob $(x)")
    page.get_by_role("button", name="Save draft").click()
    expect(page.locator("#field-allowed_users")).to_contain_text("'$(x)' is not allowed")
    expect(page.locator("[name=allowed_users]")).to_have_value("alice\n\nbob $(x)")

    page.locator("[name=allowed_users]").fill("")
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_text("this site runs no job")).to_be_visible()
    assert site_named(demo, "Northfield")["allowed_users"] == []


def test_a_second_editor_sees_the_first_ones_change_and_loses_neither(demo, page):
    site = site_named(demo, "Summit Ridge")
    demo.sign_in(page, "coordinator")
    page.goto(f"{demo.url}/sites/{site['id']}/")
    page.get_by_label("Denied users").fill("mine")
    demo.api().patch(f"sites/{site['id']}/", allowed_users=["theirs"])
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_role("alert").filter(has_text="admin changed this")).to_contain_text("theirs")

    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_text("Saved the draft")).to_be_visible()
    saved = site_named(demo, "Summit Ridge")
    assert (saved["allowed_users"], saved["denied_users"]) == (["theirs"], ["mine"])


def test_turning_on_preemption_first_lists_the_slots_that_could_evict(demo, page):
    demo.sign_in(page, "admin")
    page.goto(f"{demo.url}/policy/pool/")
    page.get_by_label("Let preferred jobs reserve busy slots").check()
    expect(page.locator("#preview")).to_contain_text("Northfield")
    expect(page.locator("#preview")).to_contain_text("TARGET.RequestMemory")


def test_the_api_reference_lists_the_routes(demo, page):
    demo.sign_in(page, "viewer")
    page.goto(f"{demo.url}/api/v1/docs/")
    expect(page.get_by_text("/api/v1/audit/csv/")).to_be_visible(timeout=60_000)


def test_a_tier_change_shows_its_preview_and_is_rolled_back_after_another(demo, page):
    site = site_named(demo, "Campus")
    demo.sign_in(page, "coordinator")
    page.goto(f"{demo.url}/sites/{site['id']}/")
    page.locator("#id_tier").select_option(label="production only")
    expect(page.get_by_role("row", name="Idle jobs that lose it")).to_contain_text("analysis01 (640)")
    expect(page.locator("#preview")).to_contain_text("The tier changes from open")
    page.get_by_label("Reason").fill("a mistake")
    page.get_by_role("button", name="Publish").click()
    page.get_by_role("link", name="History").click()
    expect(page.locator(".diff .added").filter(has_text="PoolPolicyTierRule =")).to_be_visible()
    page.get_by_role("link", name="Roll back to revision 1", exact=True).click()
    expect(page.get_by_role("row", name="Idle jobs that gain the site")).to_contain_text("analysis01 (640)")
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_text("from production only (only group production) to open")).to_be_visible()


def test_all_sites_are_adopted_and_published_in_one_batch(make_server, page):
    (demo := make_server("--demo", env={"POOLPOLICY_POLL_SECONDS": "30"})).sign_in(page, "coordinator")
    page.goto(f"{demo.url}/sites/")
    page.get_by_role("button", name="Adopt all").click()
    page.get_by_label("Tick every site").check()
    page.get_by_role("button", name="Review the ticked sites").click()
    expect(page.locator("#preview")).to_contain_text("Old Mill: The site gets its first file")
    page.get_by_label("Reason").fill("All at once")
    page.get_by_role("button", name="Publish all").click()
    expect(page.get_by_text("Every draft is published")).to_be_visible()
