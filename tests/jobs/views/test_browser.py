"""The whole dashboard in a real browser, on the demo."""

import csv
from pathlib import Path

import pytest
from playwright.sync_api import expect

AXE = (Path(__file__).parents[2] / "vendor/axe-core/axe.min.js").read_text()
PAGES = [
    "/",
    "/sites/",
    "/sites/pending/",
    "/sites/blocks/",
    "/sites/new/?adopt=Riverbend",
    "/sites/4/",
    "/sites/1/slots/?text=wn001",
    "/sites/4/rollout/",
    "/sites/1/history/",
    "/sites/1/pulling/",
    "/slots/map/",
    "/slots/pairs/",
    "/jobs/?job_id=5007",
    "/slots/one/?name=slot1@wn001.harbour-gpu.sample.example",
    "/jobs/one/?job_id=5005.0",
    "/jobs/qos/?qos=gpu48",
    "/jobs/try/?user=a&cpus=1&memory_mb=1TB&disk_mb=1",
    "/capacity/",
    "/policy/",
    "/policy/tiers/2/",
    "/policy/groups/",
    "/policy/qos/",
    "/policy/qos/1/",
    "/policy/pool/",
    "/policy/pilots/",
    "/policy/targets/",
    "/policy/targets/new/",
    "/policy/remits/new/",
    "/users/?name=analysis04",
    "/search/?q=wn00",
    "/audit/?action=block",
    "/account/",
    "/accounts/",
    "/findings/",
    "/usage/",
    "/sites/windows/",
    "/sites/windows/new/",
    "/sites/import/",
    "/sites/1/access/",
    "/capacity/fair-share/",
    "/policy/webhooks/",
]


@pytest.fixture(scope="module")
def demo(make_module_server):
    return make_module_server("--demo", env={"POOLPOLICY_POLL_SECONDS": "600"})


@pytest.fixture
def visit(demo, page):
    demo.sign_in(page)
    return lambda path: page.goto(demo.url + path)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_no_page_has_a_serious_accessibility_fault_or_scrolls_sideways(visit, page, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    faults = []
    for path in PAGES:
        assert visit(path).ok, path
        expect(page.locator(".htmx-request")).to_have_count(0)
        page.evaluate(AXE)
        violations = page.evaluate("axe.run({resultTypes: ['violations']}).then(result => result.violations)")
        serious = (each for each in violations if each["impact"] in ("serious", "critical"))
        faults += [f"{path} {each['id']} {each['nodes'][0]['html'][:120]}" for each in serious]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append(f"{path} is wider than the window")
    assert not faults, "\n".join(faults)


def test_the_overview_leads_from_a_problem_to_its_remedy(visit, page):
    visit("/?span=month")
    expect(page.locator("#charts canvas")).to_have_count(2)
    page.get_by_role("listitem").filter(has_text="200 jobs of analysis05").get_by_role("link").click()
    expect(page.get_by_text("did you mean HasSingularity?")).to_be_visible()


def test_a_machine_on_the_map_leads_to_its_slots(visit, page):
    visit("/slots/map/?site=Campus")
    page.locator("canvas").click(position={"x": 3, "y": 3})
    expect(page.get_by_role("link", name="wn001.campus.sample.example")).to_be_visible()
    expect(page.get_by_role("link", name="wn002.campus.sample.example")).to_have_count(0)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("summit ridge", "Who may run here"),
        ("wn002.campus", "slot1_1"),
        ("analysis12", "The site denies this user."),
        ("5005.3", "Site by rule"),
    ],
)
def test_one_box_finds_a_site_machine_user_or_job(visit, page, text, shown):
    visit("/")
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")
    expect(page.get_by_text(shown).first).to_be_visible()


def test_short_and_long_tables_sort_and_export(visit, page):
    def exported(role):
        with page.expect_download() as download:
            page.get_by_role(role, name="CSV").first.click()
        return list(csv.DictReader(download.value.path().read_text().splitlines()))

    visit("/jobs/")
    page.get_by_role("button", name="Jobs").click()
    sizes = [int(row["Jobs"]) for row in exported("button")]
    assert sizes == sorted(sizes) != sorted(sizes, reverse=True)

    for path, column, place in [
        ("/capacity/", "usable_cores", 3),
        ("/sites/", "busy_cores", 6),
        ("/policy/", "sites", 3),
    ]:
        visit(path)
        shown = page.locator(f"table[data-csv] tbody td:nth-child({place + 1})").all_inner_texts()
        assert sorted(row[column] for row in exported("button")) == sorted(text.replace(",", "") for text in shown)

    visit("/slots/")
    page.get_by_role("link", name="Memory").click()
    page.get_by_role("link", name="Memory").click()
    expect(page.locator("[aria-sort=descending]")).to_be_visible()
    memory = [int(row["memory_mb"]) for row in exported("link")]
    assert len(memory) > 2000
    assert memory == sorted(memory, reverse=True)


def test_a_refresh_keeps_focus_scroll_typed_text_and_order(visit, page):
    visit("/jobs/")
    page.get_by_role("button", name="Jobs").click()
    first_cause = page.locator("tbody tr").first.inner_text()
    page.get_by_role("searchbox").fill("half typ")
    link = page.get_by_role("link", name="5000.40", exact=True)
    link.focus()
    scrolled = page.evaluate("scrollY")
    with page.expect_response("**/jobs/"):
        pass
    expect(page.locator(".htmx-request, .htmx-settling")).to_have_count(0)
    expect(link).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("half typ")
    assert (page.evaluate("scrollY"), page.locator("tbody tr").first.inner_text()) == (scrolled, first_cause)
    assert scrolled > 0


def test_several_sites_change_tier_and_are_published_together(demo, visit, page):
    visit("/sites/")
    page.get_by_label("Tick Lakeside").check()
    page.get_by_label("Tick Northfield").check()
    page.get_by_label("Put the ticked sites in tier").select_option(label="restricted")
    page.get_by_role("button", name="Change the drafts").click()
    expect(page.locator("#preview")).to_contain_text("Northfield: The tier changes")
    page.get_by_label("Reason").fill("campaign")
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_text("Published 2 sites")).to_be_visible()


def test_a_failed_request_and_an_expired_sign_in_are_shown(demo, page):
    demo.sign_in(page, "viewer")
    page.goto(f"{demo.url}/slots/")
    page.context.set_offline(True)
    page.get_by_label("State").select_option("Owner")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    page.context.set_offline(False)
    page.context.clear_cookies()
    page.get_by_label("State").select_option("Busy")
    expect(page.get_by_text("sign-in has expired").or_(page.get_by_role("button", name="Sign in"))).to_be_visible()
    assert all("htmx" in error or "Failed to load" in error for error in page.errors)
    page.errors.clear()


def test_a_filter_that_came_with_a_link_shows_and_can_be_removed(visit, page):
    visit("/slots/?machine=wn001.campus.sample.example&site=campus")
    expect(page.get_by_label("Site")).to_have_value("campus")
    page.get_by_label("Machine: wn001").uncheck()
    expect(page.get_by_role("link", name="wn002.campus.sample.example")).to_be_visible()


def test_sizes_stay_in_sight_when_the_layout_goes_back_to_keep(visit, page):
    visit("/sites/4/")
    page.get_by_label("Layout", exact=True).first.select_option("partitionable")
    page.locator("#id_cpus").fill("4")
    page.get_by_label("Layout", exact=True).first.select_option("keep")
    expect(page.locator("#id_cpus")).to_be_visible()
    expect(page.get_by_text("Keep lays out no slots")).to_be_visible()
