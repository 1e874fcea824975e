"""What publishing a draft would change."""

from dataclasses import dataclass

from poolpolicy.publishing import revisions
from poolpolicy.publishing.header import POOL
from poolpolicy.publishing.models import Revision
from sites.changes import file_diff, needs_restart, pool_changes, site_changes
from sites.policy import LayoutPolicy, PoolPolicy, SitePolicy
from sites.pool_files import render_negotiator, render_schedd
from sites.published import earlier_policies
from sites.site_file import render_site


@dataclass(frozen=True)
class Pending:
    digest: str
    published: Revision | None
    words: list[str]
    diff: str
    needs_restart: bool = False

    @property
    def changed(self) -> bool:
        return self.published is None or self.published.digest != self.digest


def pending_site(policy: SitePolicy) -> Pending:
    published = revisions.latest(policy.key)
    old = SitePolicy.from_data(published.policy) if published else None
    # Under the published number, so that the diff shows policy and not stamps.
    text = render_site(policy, published.number if published else 1, earlier_policies(policy.key))
    restart = needs_restart(old.layout if old else LayoutPolicy(), policy.layout)
    return Pending(
        revisions.policy_digest(policy),
        published,
        site_changes(old, policy),
        _diff(published, {"condor": text}),
        restart,
    )


def pending_pool(policy: PoolPolicy) -> Pending:
    published = revisions.latest(POOL)
    old = PoolPolicy.from_data(published.policy) if published else PoolPolicy()
    number = published.number if published else 1
    files = {"negotiator": render_negotiator(policy, number), "schedd": render_schedd(policy, number)}
    return Pending(revisions.policy_digest(policy), published, pool_changes(old, policy), _diff(published, files))


def _diff(published: Revision | None, files: dict[str, str]) -> str:
    old = published.files if published else {}
    return "".join(
        file_diff(old.get(name, ""), text, f"published {name}", f"draft {name}") for name, text in files.items()
    )
