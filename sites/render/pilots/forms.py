"""Every file that is published for pilots and their provisioners, by name."""

from collections.abc import Mapping, Sequence

from sites.policy.site import SitePolicy
from sites.render.pilots import glideinwms, limits, pilot_file, pyglidein
from sites.render.pilots.sections import sections_of


def site_forms(policy: SitePolicy, revision: int) -> dict[str, str]:
    return {
        limits.ENTRY: glideinwms.render_entry(policy, revision),
        limits.HOOK: pyglidein.render_site_hook(policy, revision),
        limits.CONSTRAINT: pyglidein.render_constraint(policy, revision),
    }


def pool_forms(
    sites: Sequence[tuple[SitePolicy, int]],
    revision: int,
    site_attributes: Sequence[str],
    former_names: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, str]:
    """Returns the files for all pilots. `sites` holds each policy, with the revision that its pilots advertise."""
    sections = sections_of(sites, former_names or {})
    return {
        limits.PILOT_FILE: pilot_file.render_pilot_file(sections, revision, site_attributes),
        limits.POOL_HOOK: pyglidein.render_pool_hook(sections, revision, site_attributes),
        limits.FRONTEND: glideinwms.render_frontend(sections, revision, site_attributes),
    }


def not_carried(policy: SitePolicy) -> dict[str, list[str]]:
    """For each form, the parts of the policy that it leaves out. The form says the same in its comments."""
    return {form: limits.left_out(form, policy) for form in limits.FORMS}
