"""The commands of the tutorial, as they stand there."""

import re
import subprocess
import sys

from tests.bench.server import MANAGE


def test_the_tutorials_commands_publish_its_change(make_server, tmp_path):
    [script] = re.findall(r"```sh\n(.*?)```", (MANAGE.parent / "docs" / "tutorial.md").read_text(), re.DOTALL)
    server = make_server("--demo", env={"POOLPOLICY_POLL_SECONDS": "600"})
    command = ["sh", "-ec", script.replace("python3 manage.py", f"{sys.executable} {MANAGE}")]
    done = subprocess.run(command, cwd=tmp_path, env=server.env, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert "Tutorial" in [each["reason"] for each in server.api().get("sites/1/revisions/")["results"]]
