"""Edits, publishes, rollbacks, applies, syncs and blocks by several people, in seeded random orders."""

import os
import random

import pytest
import yaml

from sites.models import Pool, Site
from sites.models.published_policies import all_published, published_pool_policy
from sites.policy.effects import effects_between
from sites.qos.changes import pool_changes
from sites.rules.changes import site_changes
from sites.services.previews.proposals import of_drafts
from tests.sites.services.everyday.people import new, person, post, published_site
from tests.stored import add, change, read

SEEDS, STEPS = int(os.environ.get("POOLPOLICY_TEST_TRIALS", 2)), 120
NAMES = ["ana", "ben", "cy", "dee", "vo:cms"]
ENTRIES = [*NAMES, "group:g", "group:h"]


class World:
    def __init__(self, api, rng):
        self.api, self.rng, self.people = api, rng, [api, person("first"), person("second")]
        self.source = ["ana"]
        self.groups = [new(api, "groups", name="g", members=["ana"], source="/members"), new(api, "groups", name="h")]
        self.tier = new(api, "tiers", name="t", mode="restricted", users=["group:h", "ben"])
        new(api, "qos", name="q", kind="cpu", max_minutes=5, users=["group:g"])
        add(api, "pool/publish", reason="x")
        self.sites = [published_site(api, name, tier="t", allowed_users=["group:g"]) for name in "ABC"]
        # Previews that someone has read, and may publish after others have acted.
        self.previews = []
        # By site, what rollbacks took out and nobody has asked for since.
        self.rolled_back = {name: set() for name in self.state()}

    def state(self):
        sites = {
            each.policy.name: each.policy for each in all_published(Site.objects.values_list("key", flat=True)).values()
        }
        return sites | {"The pool": published_pool_policy()}

    def some(self, names):
        return self.rng.sample(names, self.rng.randint(0, 3))

    def edit(self, who):
        site = self.rng.choice(self.sites)["route"]
        edits = [
            *((group, {"members": self.some(NAMES)}) for group in self.groups),
            (self.tier, {"users": self.some(ENTRIES)}),
            (self.tier, {"mode": self.rng.choice(["open", "restricted"])}),
            *((f"qos/{qos['id']}", {"users": self.some(ENTRIES)}) for qos in read(who, "qos")["results"]),
            (site, {self.rng.choice(["allowed_users", "denied_users"]): self.some(ENTRIES)}),
            (site, {"tier": self.rng.choice(["open", "t"])}),
        ]
        route, fields = self.rng.choice(edits)
        return self.changing_no_policy(lambda: change(who, route, **fields), is_an_edit=True)

    def apply(self, who):
        file = {
            "format": 1,
            "groups": {"h": {"members": self.some(NAMES)}},
            "sites": {"A": {"denied_users": self.some(ENTRIES)}},
        }
        route = f"/api/v1/policy/apply/?force={self.rng.random() < 0.5}"
        self.changing_no_policy(
            lambda: who.post(route, yaml.dump(file), content_type="application/yaml"), is_an_edit=True
        )

    def discard(self, who):
        self.changing_no_policy(lambda: post(who, f"{self.any_route()}/discard"), is_an_edit=True)

    def block(self, who):
        what = self.rng.choice([{"user": "ana"}, {"site": self.sites[0]["id"]}])
        self.changing_no_policy(lambda: add(who, "blocks", minutes=5, reason="x", **what))

    def changing_no_policy(self, action, is_an_edit=False):
        before, drafted = self.state(), self.drafted()
        action()
        assert self.state() == before
        # Whoever edits a draft to hold something again means it.
        for name, policy in self.drafted().items() if is_an_edit else ():
            self.rolled_back[name] -= effects_between(drafted[name], policy)

    def drafted(self):
        proposal = of_drafts(list(Site.objects.all()), Pool.load())
        return {str(site): policy for site, policy in proposal.sites} | {"The pool": proposal.pool}

    def any_route(self):
        return self.rng.choice([*self.groups, self.tier, "pool", *(site["route"] for site in self.sites)])

    def preview(self, who):
        route = self.any_route()
        if self.rng.random() < 0.2:
            choice = {"sites": [site["id"] for site in self.rng.sample(self.sites, 2)], "pool": self.rng.random() < 0.5}
            route, verb, shown = "changes", "publish", post(who, "changes/preview", **choice).json()
        elif numbers := [each["revision"] for each in read(who, f"{route}/revisions")["results"]]:
            is_rollback, lowest = self.rng.random() < 0.4, [0] * route.startswith(("sites", "pool"))
            verb, choice = (
                ("rollback", {"revision": self.rng.choice(numbers[:3] + lowest)}) if is_rollback else ("publish", {})
            )
            shown = read(who, f"{route}/preview", **choice)
            choice |= {"expect_revision": numbers[0]} if is_rollback else {}
        else:
            return
        self.previews.append((who, route, verb, choice, shown, self.state()))
        if self.rng.random() < 0.7:
            self.publish_previewed(who)

    def publish_previewed(self, _):
        if not self.previews:
            return
        who, route, verb, choice, shown, then = self.previews.pop()
        before = self.state()
        reply = post(who, f"{route}/{verb}", reason="x", digest=shown["digest"], **choice)
        after = self.state()
        assert reply.status_code in (201, 409), reply.text
        if reply.status_code == 409:
            assert after == before
            return
        changed = [name for name in after if after[name] != before[name]]
        is_of_one = route.startswith(("sites", "pool"))
        words = [
            f"{'' if is_of_one else f'{name}: '}{text}"
            for name in after
            for text in self.words(then[name], after[name])
        ]
        if before == then:
            assert sorted(words) == sorted(shown["changes"]) or (
                not words and not shown.get("sites") and not shown.get("pool")
            )
        for name in changed:
            # Others may have published a part of it meanwhile, but it does nothing that the preview did not show.
            done = effects_between(before[name], after[name])
            assert not (done & self.rolled_back[name]) - effects_between(then[name], after[name])
            assert {f"{'' if is_of_one else f'{name}: '}{text}" for text in self.words(then[name], after[name])} <= set(
                shown["changes"]
            )
            self.rolled_back[name] -= done
            if verb == "rollback" and is_of_one:
                self.rolled_back[name] |= effects_between(after[name], before[name])

    def words(self, old, new):
        return pool_changes(old, new) if hasattr(old, "qos_mode") else site_changes(old, new)

    def publish_unseen(self, who):
        self.without_a_preview(lambda: post(who, f"{self.any_route()}/publish", reason="x"))

    def sync(self, who):
        self.source = self.some(NAMES) if self.rng.random() < 0.5 else self.source
        members = read(who, self.groups[0])["members"]
        for name in self.rolled_back:
            # A new name in the source is an edit, and a name that it lacks leaves everywhere.
            self.rolled_back[name] = {
                effect
                for effect in self.rolled_back[name]
                if effect.item
                not in (set(self.source) - set(members) if effect.sign == "+" else set(NAMES) - set(self.source))
            }
        if not self.without_a_preview(lambda: post(who, f"{self.groups[0]}/sync")).json()["held_back"]:
            assert set(read(who, self.groups[0])["members"]) == set(self.source)

    def without_a_preview(self, action):
        before, reply = self.state(), action()
        assert reply.status_code in (200, 201, 409), reply.text
        for name, policy in self.state().items():
            assert not effects_between(before[name], policy) & self.rolled_back[name], reply.request["PATH_INFO"]
        return reply


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_publish_does_what_its_preview_showed_and_nothing_rolled_back_returns_unseen(api, seed, monkeypatch):
    # Other tests have HTCondor check the files, which takes a process each time.
    monkeypatch.setattr("sites.services.publishing.plan.check_configs", lambda files: None)
    monkeypatch.setattr("sites.services.sources.read_source", lambda _: sorted(world.source))
    world = World(api, rng := random.Random(seed))
    steps = [*[world.edit, world.preview] * 4, world.apply, world.discard, world.block, world.sync]
    steps += [world.publish_previewed, world.publish_unseen, world.publish_unseen]
    for _ in range(STEPS):
        rng.choice(steps)(rng.choice(world.people))
