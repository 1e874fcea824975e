"""All the files of a revision, before blocks are laid over them."""

from collections.abc import Sequence

from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy
from sites.qos.slurm import slurm_files
from sites.render.node_file import render_site
from sites.render.pilots.forms import site_forms
from sites.render.pool_files import render_negotiator, render_schedd


def site_files(policy: SitePolicy, number: int, earlier: Sequence[SitePolicy]) -> dict[str, str]:
    return {"condor": render_site(policy, number, earlier)} | site_forms(policy, number)


def pool_files(policy: PoolPolicy, number: int) -> dict[str, str]:
    condor = {"negotiator": render_negotiator(policy, number), "schedd": render_schedd(policy, number)}
    return condor | slurm_files(policy, number)
