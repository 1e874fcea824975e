"""A site's published policy, with what was known of its nodes when it was published."""

from dataclasses import dataclass

from sites.policy.site import SitePolicy


@dataclass(frozen=True)
class Published:
    number: int
    policy: SitePolicy
    time: float
    # Node names at publish time, used to notice lost nodes. Pilots are left out, since they come and go.
    nodes: tuple[str, ...]
    # The last revision that changed more than blocks. A pilot gets no block, so it is current from this one on.
    pilots_since: int
    # When a revision last let nodes show GPUs that the one before it hid, or 0.
    gpus_shown_at: float = 0
    # The keys of the sites that some of its nodes came from.
    former_sites: tuple[str, ...] = ()
    # The digest that its file makes a node advertise. Empty for a file that stamps none.
    file_digest: str = ""
    # The id of the newest revision of any channel when its text was rendered. None if that text stamps no digest.
    rendered_after: int | None = None
    # Seconds by which the pool's clock was ahead of `time`.
    clock_gap: int = 0
    # The nodes that `gpus_shown_at` does not concern, since their class showed its GPUs before that too.
    gpus_shown_on: frozenset[str] = frozenset()

    def hid_gpus_until(self, node: str) -> float:
        return 0 if node in self.gpus_shown_on else self.gpus_shown_at
