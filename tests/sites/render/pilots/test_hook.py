"""The pyglidein hook, sourced by real start-up scripts of real daemons."""

from dataclasses import replace

import pytest

from sites.policy import stamps
from sites.policy.site import SitePolicy
from sites.policy.who import Who
from sites.render.pilots.forms import pool_forms, site_forms
from sites.render.preference import RANK_BONUS
from tests.bench.pool import IDLE
from tests.conftest import factory_of
from tests.sites.render.pilots import generated
from tests.sites.render.pilots.provisioners import PilotPool, after_hook
from tests.sites.render.pilots.test_known_by import owners_admitted
from tests.sites.rules.policies import PREFERRED

SITE = SitePolicy("k1", "BigIron", replace(PREFERRED, evict=True), allowed_users=Who.of("prod", "bob"))
HOOKS = {
    "site": site_forms(SITE, 4)["pyglidein"],
    "pool": pool_forms([(SITE, 4)], 9, ["GLIDEIN_Site"])["pilots-pyglidein"],
}
NOT_BOB = 'TARGET.Owner =!= "bob"'
MASTER = '"CONDOR_CONFIG=$PWD/condor_config" /usr/sbin/condor_master -f'
# As a container runtime does with --cleanenv.
CLEANENV = f"""bash -c 'mapfile -t kept < <(printenv | sed -n "s/^APPTAINERENV_//p")
exec /usr/bin/env -i "${{kept[@]}}" "$@"' - {MASTER}"""


@pytest.fixture(scope="module")
def pilots():
    with factory_of(PilotPool) as make:
        yield make()


def start(pilots, host, *, hook="pool", before="unset CONDOR_CONFIG", line=f"/usr/bin/env {MASTER}", config=""):
    """Unless `before` says otherwise, the hook cannot see the pilot's config, as with a container."""
    pilots.write_policy(host, HOOKS[hook], "../hook.sh")
    pilots.add_scripted(host, f"set -eu\nexport GLIDEIN_Site=BigIron\n{before}\n. ./hook.sh\n{line}", config)


def rank_of_production(slot_text):
    ranked = slot_text.rpartition("]")[0] + f"; START = Rank >= {RANK_BONUS}]"
    return generated.admitted(ranked, [{"IsProduction": True}, {}])


def test_a_pilot_starts_with_the_policy_and_keeps_its_own_start_whatever_its_config_sets(pilots):
    own = {
        "bare": ({"hook": "site"}, {"prod", "bob"}),
        "default": ({"config": "START = True"}, {"prod", "bob"}),
        "own": ({"config": f"START = {NOT_BOB}\nRANK = 5\nRack = 7\nSTARTD_ATTRS = Rack, START"}, {"prod"}),
        "typed": ({"before": "", "config": f"SLOT_TYPE_0_START = {NOT_BOB}"}, {"prod"}),
        "variable": ({"before": f"export _CONDOR_START='{NOT_BOB}'"}, {"prod"}),
    }
    for host, (options, _) in own.items():
        start(pilots, host, **options)

    for host, (_, owners) in own.items():
        assert owners_admitted(pilots.slot_text(host)) == owners, host
        assert rank_of_production(pilots.slot_text(host)) == {0}, host
        assert pilots.slots(host)[0][stamps.REVISION] == 4
    assert pilots.slots("own")[0]["Rack"] == 7
    for host in own:
        pilots.kill_host(host)


def test_the_policy_arrives_through_a_cleaned_environment(pilots):
    ways = {
        "env": {"line": f"exec env -i {MASTER}", "hook": "site"},
        "cleanenv": {"line": CLEANENV},
        "config": {"line": f"/usr/bin/env -i {MASTER}", "before": ""},
    }
    for host, options in ways.items():
        start(pilots, host, config=f"START = {NOT_BOB}", **options)

    there = [f'requirements = Machine == "{pilots.machine(host)}"' for host in ways]
    refused = [pilots.submit(user, lines) for lines in there for user in ("alice", "bob")]
    pilots.wait_until_running(*(pilots.submit("prod", lines) for lines in there))
    pilots.wait_for_negotiation(1)
    assert {pilots.status(job) for job in refused} == {IDLE}
    pilots.remove()
    for host in ways:
        pilots.kill_host(host)


@pytest.mark.parametrize("shell", ["/bin/dash", "/bin/bash"])
def test_a_config_holds_only_the_last_pilots_policy_and_the_batch_systems_is_left_alone(tmp_path, shell):
    config = tmp_path / "condor_config"
    config.write_text("START = True\n")
    variables = {"CONDOR_CONFIG": str(config), "GLIDEIN_Site": "BigIron"}

    after_hook(HOOKS["pool"], variables | {"_CONDOR_SCRATCH_DIR": str(tmp_path / "job")}, shell)
    assert config.read_text() == "START = True\n"
    after_hook(HOOKS["pool"], variables, shell)
    assert "prod" in config.read_text()
    after_hook(HOOKS["pool"], variables | {"GLIDEIN_Site": "Elsewhere"}, shell)
    assert config.read_text() == "START = True\n"
