"""The whole dashboard in a real browser, on the demo."""

import csv
import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from tests.jobs.views.pages import PAGES

AXE = (Path(__file__).parents[2] / "vendor/axe-core/axe.min.js").read_text()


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


def linked_figures(page):
    """Each link to slots or jobs that reads as a number, or starts with one in bold."""
    links = page.eval_on_selector_all(
        "main a[href]", "all => all.map(a => [a.href, (a.querySelector('strong') ?? a).textContent.trim()])"
    )
    lists = re.compile(r"/(slots|jobs)/(\?|$)")
    return {
        (url, int(text.replace(",", ""))) for url, text in links if re.fullmatch(r"[0-9,]+", text) and lists.search(url)
    }


def test_every_linked_figure_is_what_the_rows_behind_it_add_up_to(demo, visit, page):
    view = demo.api().post("views/", name="Few", job_constraint="RequestCpus == 1", slot_constraint="Memory < 20000")
    page.set_default_timeout(10_000)
    figures = set()
    for path in [*PAGES, "/capacity/?site=campus", f"/capacity/views/{view['id']}/"]:
        visit(path)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        expect(page.locator(".htmx-request")).to_have_count(0)
        figures |= {(path, *each) for each in linked_figures(page)}

    def behind(url):
        rows = list(csv.DictReader(page.request.get(url, params=asked(url)).text().splitlines()))
        return sum(int(float(row["cpus"])) for row in rows) if "cores=" in url else len(rows)

    def asked(url):
        return dict(parse_qsl(urlsplit(url).query)) | {"export": "csv"}

    totals = {url: behind(url) for url in {url for _, url, _ in figures}}
    wrong = [f"{path}: {figure}, {url}: {totals[url]}" for path, url, figure in figures if totals[url] != figure]
    assert not wrong, "\n".join(wrong)
    assert len(totals) > 60


# Each row's cells, as the pieces of text that a reader sees apart, with the exact time of each date.
CELLS = """table => [...table.querySelectorAll("tbody tr:not(.group)")].map(row => [...row.cells].map(cell => {
    const chosen = cell.querySelector("select")?.selectedOptions[0].textContent ?? "";
    return [cell.textContent, chosen, ...[...cell.querySelectorAll("a")].map(link => decodeURIComponent(link.search)),
        ...[...cell.querySelectorAll("time")].map(time => time.dateTime)].join(" ");
}))"""
# Cells that hold several things, and do not say which is their value.
MIXED = """table => !table.matches("[data-table]:not([data-csv])") ? []
    : [...table.tHead.querySelectorAll("th:not([data-not-exported])")]
    .flatMap(heading => [...table.tBodies[0].rows].map(row => row.cells[heading.cellIndex]))
    .filter(cell => !cell.matches("[data-value]"))
    .filter(cell => cell.querySelector("div, .hint, button") || [...cell.querySelectorAll(".pill, time")].some(
        part => part.textContent.trim() != cell.textContent.trim()))
    .map(cell => cell.outerHTML)"""


def test_each_csv_has_the_rows_and_figures_of_its_table_and_one_value_in_each_cell(visit, page):
    def plain(text):
        return " ".join(re.sub(r"(?<=\d),(?=\d{3})", "", text).replace("_", " ").replace("`", "").lower().split())

    compared, faults = set(), []
    for path in PAGES:
        visit(path)
        for table in page.locator("main table").all():
            card = table.locator("xpath=ancestor::*[contains(concat(' ', @class, ' '), ' card ')][1]")
            controls = table.get_by_role("button", name="CSV").or_(card.get_by_role("link", name="CSV", exact=True))
            if not controls.count():
                continue
            with page.expect_download() as download:
                controls.first.click()
            header, *lines = csv.reader(download.value.path().read_text().splitlines())
            rows = table.evaluate(CELLS)
            pager = card.locator(".pager > span").first
            is_paged = pager.count() and not table.get_attribute("data-table")
            total = int(plain(pager.inner_text()).split()[-1]) if is_paged else len(rows)
            faults += [f"{path}: {len(lines)} lines for {total} rows"] * (len(lines) != total)
            for line, cells in zip(lines, rows, strict=False):
                shown = plain(" ".join(cells))
                names = [value for value in line if value and not re.fullmatch(r"[0-9.]+", value)]
                figures = [plain(cell) for cell in cells if re.fullmatch(r"\s*[0-9,]+\s*", cell)]
                numbers = {f"{float(value):.0f}" for value in line if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value)}
                is_named = any(plain(name) in shown for name in names)
                if len(line) != len(header) or not is_named or not set(figures) <= numbers:
                    faults.append(f"{path}: {line} for {shown}")
                    break
            faults += [f"{path}: {cell}" for cell in table.evaluate(MIXED)[:1]]
            compared.add(download.value.suggested_filename)
    assert not faults, "\n".join(faults)
    assert len(compared) >= 18, compared


def test_the_slots_page_counts_a_pairs_core_once(visit, page):
    visit("/slots/?site=Observatory")
    expect(page.locator("#total")).to_have_text("48 slots with 24 cores")


def test_focus_stays_on_a_control_that_its_own_change_redraws(visit, page):
    visit("/sites/")
    (tier := page.get_by_label("Tier of Summit Ridge")).focus()
    with page.expect_response(lambda response: response.request.method == "POST"):
        tier.select_option(label="restricted")
    expect(page.get_by_role("row", name="Summit Ridge")).to_contain_text("draft differs")
    expect(tier).to_be_focused()
