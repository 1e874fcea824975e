"""The curl lines in the docs work, and keep the token out of the process list."""

import os
import re
import subprocess

from tests.bench.ports import reserve_port
from tests.bench.programs import require_program
from tests.bench.server import MANAGE

CHECKOUT = MANAGE.parent


def test_the_lines_of_the_api_page_publish_a_site_and_give_curl_no_token(make_server, tmp_path):
    server = make_server("--collector", f"127.0.0.1:{reserve_port()}")
    server.api().post("sites/", name="Campus")
    section = (CHECKOUT / "docs/api.md").read_text().split("\n## ")[1]
    script = "\n".join(re.findall(r"^    (.*)", section, re.MULTILINE)).replace(":8000", f":{server.port}")
    curl = require_program("curl", "On Debian: apt-get install curl")
    (tmp_path / "curl").write_text(f'#!/bin/sh\necho "$@" >>{tmp_path}/arguments\nexec {curl} "$@"\n')
    (tmp_path / "curl").chmod(0o755)
    path = os.pathsep.join([str(tmp_path), os.environ["PATH"]])

    subprocess.run(["sh", "-ec", script], cwd=CHECKOUT, env=server.env | {"PATH": path}, check=True)

    assert server.api().get("sites/1/")["tier"] == "sim only"
    assert server.api().get("sites/1/rollout/")["revision"] == 1
    assert "publish/" in (tmp_path / "arguments").read_text()
    assert not re.search(r"pp_\w{48}", (tmp_path / "arguments").read_text())


def test_no_page_puts_a_token_among_the_arguments_of_curl():
    pages = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("templates/**/*.html")]

    assert [page.name for page in pages if re.search(r"(-H|--header) .?Authorization", page.read_text())] == []
