"""A list of users holds the same people on a node, in a frontend and on a user's page."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from sites.policy.who import EVERYONE, Who
from tests.sites.render.pilots.generated import admitted

OWNERS = ["alice", "Alice", "notalice2", "a.b+c"]
DOMAINS = ["lab.test", "LAB.test", "other.test"]
USERS = [f"{owner}@{domain}" for owner, domain in itertools.product(OWNERS, DOMAINS)]
QUEUE = [{"Owner": user.partition("@")[0], "User": user} for user in USERS]

members = st.lists(st.sampled_from([*OWNERS, *USERS, *(f"{owner}@*" for owner in OWNERS)]), max_size=5, unique=True)
home_domains = st.none() | st.lists(st.sampled_from(DOMAINS), max_size=2, unique=True).map(tuple)
lists = st.just(EVERYONE) | st.builds(lambda names, homes: Who.of(*names).at_home(homes), members, home_domains)


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(lists)
def test_the_classad_the_python_test_and_the_page_agree(who):
    # The last job has neither attribute, and must get a plain false rather than undefined.
    queue = [*QUEUE, {}]
    expected = {place for place, user in enumerate([*USERS, ""]) if who.holds(user)}

    assert admitted(f"[START = {who.as_classad()}]", queue) == expected
    assert admitted(f"[START = !({who.as_classad()})]", queue) == set(range(len(queue))) - expected
    assert {place for place, job in enumerate(queue) if eval(who.as_python(), {"job": job})} == expected
