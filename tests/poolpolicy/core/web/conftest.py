"""A server with one of everything, from which nothing is delivered."""

import pytest

from poolpolicy.core.accounts.tokens import find_token, issue_token
from poolpolicy.core.accounts.users import create_user
from poolpolicy.core.findings.models import Finding
from sites.models import Remit, Site
from sites.services.delivery.targets import issue_pull_token
from tests.jobs.ads import jobs, slot
from tests.stored import add, change, check_poll, later, publish


@pytest.fixture
def ids(api, admin, settings, tmp_path):
    settings.READ_ONLY = True
    other = create_user(actor=admin, username="other", role="coordinator")
    group = add(api, "groups", name="people", members=["alice"])
    tier = add(api, "tiers", name="ours", mode="restricted", users=["group:people", "bob"])
    site = add(api, "sites", name="A", tier="ours", hosts=["n1*"])
    publish(api, site)
    add(api, "pool/publish", reason="First")
    change(api, f"sites/{site['id']}", denied_users=["mallory"])
    check_poll([slot("n1"), slot("n2"), slot("n3")], [*jobs(), *jobs(10, 99_000, cluster=2)])
    entry = '<entry name="E"><attrs><attr name="GLIDEIN_Site" value="A"/></attrs></entry>'
    api.post("/api/v1/import/factory/", entry, content_type="application/xml")
    stored = Site.objects.get(pk=site["id"])
    pull_token, _ = issue_pull_token(actor=admin, site=stored, file="condor", name="rack")
    return {
        "sites": site["id"],
        "entries": stored.entries.get().pk,
        "windows": add(api, "windows", site=site["id"], tier="open", starts=later(1), ends=later(2), reason="A week")[
            "id"
        ],
        "webhooks": add(api, "webhooks", url="http://127.0.0.1:9/never-sent")["id"],
        "findings": Finding.objects.get().pk,
        "tiers": tier["id"],
        "groups": group["id"],
        "channel": stored.key,
        "accounts": other.pk,
        "tokens": find_token(issue_token(actor=admin, user=other, name="script")).pk,
        "remits": Remit.objects.create(user=other).pk,
        "pulling": pull_token.pk,
        "pull-tokens": pull_token.pk,
        "pilots": issue_pull_token(actor=admin, site=None, file="pilots", name="factory")[0].pk,
        "targets": add(api, "targets", site=site["id"], kind="folder", path=str(tmp_path))["id"],
        "qos": add(api, "qos", name="short", kind="cpu", min_minutes=0, max_minutes=60)["id"],
        "blocks": add(api, "blocks", machine="n2", minutes=60, reason="Bad disk")["id"],
        "views": add(api, "views", name="All")["id"],
    }
