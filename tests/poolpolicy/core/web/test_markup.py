"""Whatever a job or a slot says of itself stays text."""

import collections
import html
import re
from urllib.parse import urljoin, urlsplit

from poolpolicy.core.condor.classads.literals import quote
from tests.jobs.ads import jobs, slot
from tests.poolpolicy.core.web.routes import address, all_routes
from tests.stored import store_poll

ATTRIBUTES = ("owner", "hold", "name", "machine", "site", "requirements", "start")
OWNER, HOLD, NAME, MACHINE, SITE, REQUIREMENTS, START = (quote(f"'\"><x-{name}>") for name in ATTRIBUTES)
VISITS_OF_A_PATH = 6


def test_markup_in_ads_shows_as_text_on_every_page(ids, client, admin):
    owned = {"Owner": OWNER, "User": OWNER}
    store_poll(
        [
            slot("n1", Name=NAME, Machine=MACHINE, Start=f"TARGET.Owner != {START}"),
            slot("n7", GLIDEIN_Site=SITE, Start=f"TARGET.Owner == {START}"),
            slot("n8", State='"Claimed"', RemoteUser=OWNER, RemoteOwner=OWNER, PartitionableSlot="false"),
        ],
        jobs(cluster=1, Requirements=f"TARGET.Machine == {REQUIREMENTS}", **owned)
        + jobs(cluster=2, JobStatus=5, HoldReason=HOLD, **owned)
        + jobs(cluster=3, **owned),
    )
    client.force_login(admin)
    waiting = collections.deque(address(template, ids) for template, _ in all_routes())
    seen, visits, shown = set(), collections.Counter(), set()

    while waiting:
        url = waiting.popleft()
        path = urlsplit(url).path
        if url in seen or visits[path] == VISITS_OF_A_PATH or path.startswith(("/api/", "/static/")):
            continue
        seen.add(url)
        visits[path] += 1
        response = client.get(url)
        if response.get("Content-Type", "").startswith("text/html"):
            assert "<x-" not in response.text, url
            shown.update(re.findall(r"&lt;x-(\w+)&gt;", response.text))
            links = re.findall(r'(?:href|hx-get)="([/?][^"]*)"', response.text)
            waiting.extend(urljoin(url, html.unescape(link)) for link in links)

    assert shown == set(ATTRIBUTES)
