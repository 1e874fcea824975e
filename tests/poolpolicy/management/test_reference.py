"""docs/reference.md says what the code declares, and leaves nothing out."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[3]
REFERENCE = CHECKOUT / "docs/reference.md"
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def test_the_page_is_what_the_command_prints_and_the_command_leaves_no_file(tmp_path):
    env = os.environ | {"POOLPOLICY_HOME": str(tmp_path / "home")}
    printed = subprocess.check_output([sys.executable, "-m", "poolpolicy", "reference"], text=True, env=env)

    assert printed == REFERENCE.read_text(), "Run: python3 manage.py reference > docs/reference.md"
    assert not list(tmp_path.iterdir())


def test_every_setting_that_the_code_reads_by_name_is_listed():
    source = "".join(file.read_text() for file in (CHECKOUT / "poolpolicy").rglob("*.py"))
    read = set(re.findall(r"""environ(?:\.get\(|\[)"(POOLPOLICY_\w+|\w+_URL|SECRET_KEY)\"""", source))

    assert len(read) > 5
    assert {name for name in read if f"| `{name}` |" not in REFERENCE.read_text()} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_page_and_a_heading_that_exist(page):
    def anchors(file):
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())
    targets = [(page.parent / name if name else page, anchor) for name, anchor in links]

    assert [(f.name, anchor) for f, anchor in targets if not f.exists() or (anchor and anchor not in anchors(f))] == []
