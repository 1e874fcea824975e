import pytest

from tests.bench.programs import require_program
from tests.poolpolicy.core.publishing.remotes import Sshd, git
from tests.stored import add, publish


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    sshd = Sshd(tmp_path_factory.mktemp("sshd"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POOLPOLICY_SSH_CONFIG", str(sshd.client_config))
        yield sshd
    sshd.stop()


@pytest.fixture
def repository(tmp_path):
    """Bare and empty."""
    require_program("git", "On Debian: apt-get install git")
    git(tmp_path, "init", "--quiet", "--bare", "--initial-branch=main", "policy.git")
    return tmp_path / "policy.git"


@pytest.fixture
def site(api):
    """Published once."""
    site = add(api, "sites", name="Titan")
    publish(api, site)
    return site
