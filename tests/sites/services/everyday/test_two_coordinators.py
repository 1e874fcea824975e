"""Two coordinators, each in a browser of their own."""

import pytest
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def demo(make_module_server):
    server = make_module_server("--demo", env={"POOLPOLICY_POLL_SECONDS": "60"})
    server.api()
    server.passwords = {
        name: server.manage("password", name, "--role", "coordinator", "--demo") for name in ("first", "second")
    }
    return server


@pytest.fixture
def pages(demo, page):
    both = [page, page.context.browser.new_page()]
    for each, (name, password) in zip(both, demo.passwords.items(), strict=True):
        each.on("dialog", lambda dialog: dialog.accept())
        each.goto(f"{demo.url}/sign-in/")
        each.get_by_label("User name").fill(name)
        each.get_by_label("Password").fill(password)
        each.get_by_role("button", name="Sign in").click()
        each.wait_for_url(lambda url: "/sign-in/" not in url)
    return both


def new_site(demo, name, **fields):
    route = f"sites/{demo.api().post('sites/', name=name, **fields)['id']}/"
    demo.api().post(f"{route}publish/", reason="First", digest=demo.api().get(f"{route}preview/")["digest"])
    return route


def revisions(demo, route):
    return demo.api().get(f"{route}revisions/")["count"]


def publish(page, url, label, text, shown):
    page.goto(url)
    page.get_by_label(label).fill(text)
    expect(page.locator("#preview")).to_contain_text(shown)
    page.get_by_label("Reason").fill("As asked")
    page.get_by_role("button", name="Publish").dblclick()
    expect(page.get_by_text("Published ").first).to_be_visible()


def test_a_list_that_is_out_of_date_overwrites_no_tier(demo, pages):
    first, second = pages
    route = new_site(demo, "Stale")
    first.goto(f"{demo.url}/sites/")
    for tier, is_bulk in (("restricted", False), ("preferred", True)):
        second.goto(f"{demo.url}/sites/")
        with second.expect_response("**/tier/"):
            second.get_by_label("Tier of Stale").select_option(label=tier)
        if is_bulk:
            first.get_by_label("Tick Stale").check()
            first.get_by_label("Put the ticked sites in tier").select_option(label="production only")
            first.get_by_role("button", name="Change the drafts").click()
        else:
            first.get_by_label("Tier of Stale").select_option(label="production only")
        expect(first.get_by_text(f"second put Stale in tier {tier}")).to_be_visible()
        assert demo.api().get(route)["tier"] == tier


def test_a_rollback_is_previewed_and_lifts_no_ban_unseen(demo, pages):
    first, second = pages
    route = new_site(demo, "Undone", gpu_jobs_only=True)
    first.goto(f"{demo.url}/{route}history/")
    publish(second, f"{demo.url}/{route}", "Denied users", "mallory", "gain mallory")
    first.get_by_role("link", name="Roll back to revision 0").click()
    expect(first.get_by_role("alert").filter(has_text="second published revision 2")).to_be_visible()
    expect(first.locator("#preview")).to_contain_text("Denied users lose mallory")

    seven = [f"user{n}" for n in range(7)]
    publish(second, f"{demo.url}/{route}", "Denied users", " ".join(seven), ", ".join(seven))
    first.get_by_role("button", name="Roll back").click()
    expect(first.get_by_text("second has published revision 3 since you looked")).to_be_visible()
    first.get_by_role("button", name="Roll back").dblclick()
    expect(first.get_by_text("Published the neutral policy again")).to_be_visible()
    assert revisions(demo, route) == 4


def test_a_mistake_in_a_group_is_named_discarded_and_taken_back(demo, pages):
    first, second = pages
    group = f"groups/{demo.api().post('groups/', name='crew', members=['ana'])['id']}/"
    route, other = (new_site(demo, name, allowed_users=["group:crew"]) for name in ("Crewed", "Other"))
    demo.api().patch(group, members=["zed"])
    first.goto(f"{demo.url}/sites/pending/")
    row = first.get_by_role("row", name="Crewed")
    row.get_by_role("button", name="Discard", exact=True).click()
    expect(first.get_by_text("What is pending for site Crewed comes from group crew")).to_be_visible()
    row.get_by_role("button", name="Discard the edit of group crew").click()
    expect(row).to_have_count(0)

    publish(second, f"{demo.url}/policy/{group}", "Members", "ana, mallory", "Crewed: Allowed users gain mallory")
    first.goto(f"{demo.url}/{route}rollback/1/")
    expect(first.get_by_text("Some of this came from group crew")).to_be_visible()
    first.get_by_role("button", name="Roll back").click()
    first.get_by_role("link", name="Take that back in group crew").click()
    expect(first.locator("#preview")).to_contain_text("Other: Allowed users lose mallory")
    first.get_by_role("button", name="Roll back").click()
    expect(first.get_by_text("Published version 1 again")).to_be_visible()
    assert (demo.api().get(group)["members"], revisions(demo, other)) == (["ana"], 3)

    demo.api().patch(route, allowed_users=None), demo.api().patch(other, allowed_users=None)
    second.goto(f"{demo.url}/policy/{group}")
    second.get_by_role("button", name="Delete").click()
    expect(second.get_by_text("in use by site Crewed as published")).to_be_visible()


def test_enter_keeps_the_reason_and_a_publish_of_nothing_makes_no_revision(demo, pages):
    page, route = pages[0], new_site(demo, "Hurried")
    page.goto(f"{demo.url}/{route}")
    page.get_by_label("Reason").fill("Nothing")
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_text("There is nothing to publish: this is what is published")).to_be_visible()

    page.get_by_label("Denied users").fill("production")
    expect(page.locator("#preview")).to_contain_text("For the group, write group:production")
    page.get_by_label("Reason").fill("A long story")
    page.get_by_label("Reason").press("Enter")
    expect(page.get_by_text("Saved the draft")).to_be_visible()
    expect(page.get_by_label("Reason")).to_have_value("A long story")
    assert revisions(demo, route) == 1


def test_a_form_that_reaches_the_server_twice_makes_one_revision(demo, pages):
    page, route = pages[0], new_site(demo, "Twice")
    page.goto(f"{demo.url}/{route}")
    page.get_by_label("Denied users").fill("mallory")
    expect(page.locator("#preview")).to_contain_text("gain mallory")
    page.get_by_label("Reason").fill("Once")
    replies = page.evaluate(
        """() => {
            const body = new FormData(document.querySelector("#editor"), document.querySelector("[name=publish]"));
            return Promise.all([1, 2, 3].map(() => fetch("", {method: "POST", body}).then((reply) => reply.text())));
        }"""
    )
    assert (revisions(demo, route), any("Not saved" in reply for reply in replies)) == (2, False)


def test_vacating_shows_the_jobs_first(demo, pages):
    page, blocks = pages[0], demo.api().get("blocks/")["count"]
    page.goto(f"{demo.url}/sites/blocks/")
    page.get_by_label("Or pause the site").select_option(label="Campus")
    page.get_by_label("Vacate what still runs").fill("1h")
    page.get_by_label("Reason").fill("Cooling")
    page.get_by_role("button", name="Block", exact=True).click()
    expect(page.get_by_text("Running there now:")).to_contain_text(" of analysis")
    assert demo.api().get("blocks/")["count"] == blocks
    page.get_by_role("button", name="Block, and vacate").click()
    expect(page.get_by_role("row", name="Cooling")).to_contain_text("Vacating is due in")
