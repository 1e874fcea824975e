"""How manage.py builds .venv. A tiny local wheel stands in for the dependencies, so that no index is needed."""

import hashlib
import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.bench.server import MANAGE

pytestmark = pytest.mark.slow


@pytest.fixture
def checkout(tmp_path):
    shutil.copy(MANAGE, tmp_path)
    (tmp_path / "poolpolicy").mkdir()
    (tmp_path / "poolpolicy" / "__init__.py").touch()
    (tmp_path / "poolpolicy" / "__main__.py").write_text("import sample; print(sample.VERSION)")
    return tmp_path


def require_sample(checkout, version, digest=None):
    wheel = checkout / f"sample-{version}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        about = f"sample-{version}.dist-info"
        archive.writestr("sample.py", f"VERSION = {version}")
        archive.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: sample\nVersion: {version}\n")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{about}/RECORD", "")
    digest = digest or hashlib.sha256(wheel.read_bytes()).hexdigest()
    (checkout / "requirements.txt").write_text(f"sample=={version} --hash=sha256:{digest}\n")


def call(checkout):
    env = os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(checkout), "PYTHONPATH": ""}
    return subprocess.run([sys.executable, checkout / "manage.py"], env=env, capture_output=True, text=True)


def test_the_environment_is_built_once_and_again_when_it_is_stale_or_half_made(checkout):
    require_sample(checkout, 1)
    with ThreadPoolExecutor() as threads:
        racing = list(threads.map(call, [checkout, checkout]))
    assert [result.stdout for result in racing] == ["1\n", "1\n"]
    assert sum("Installing" in result.stderr for result in racing) == 1

    require_sample(checkout, 2, digest="0" * 64)
    assert "pip could not install" in call(checkout).stderr
    require_sample(checkout, 2)
    assert call(checkout).stdout == "2\n"

    (checkout / ".venv" / "build.unfinished").touch()
    next(checkout.glob(".venv/lib/*/site-packages/sample.py")).unlink()
    assert call(checkout).stdout == "2\n"
    assert call(checkout).stderr == ""


@pytest.mark.parametrize(
    ("system", "message"), [("sys.platform = 'darwin'", "needs Linux"), ("sys.version_info = (3, 9)", "Python 3.11")]
)
def test_an_unfit_system_gets_a_plain_message(checkout, system, message):
    script = f"import manage, sys; {system}; manage.main()"

    result = subprocess.run([sys.executable, "-c", script], cwd=checkout, capture_output=True, text=True)

    assert message in result.stderr
    assert not (checkout / ".venv").exists()
