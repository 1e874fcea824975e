"""Where one account may run under a site's policy, and why."""

from dataclasses import dataclass, replace

from sites.policy.site import SitePolicy


@dataclass(frozen=True)
class Standing:
    answer: str
    why: str

    @property
    def tone(self) -> str:
        return {"yes": "good", "no": "bad"}.get(self.answer, "warn")


def standing(policy: SitePolicy, user: str) -> Standing:
    tier = policy.tier
    listed = tier.users is None or tier.users.holds(user)
    marked = replace(tier, users=None).who_qualifies if tier.job_attribute else "jobs"
    if policy.denied_users.holds(user):
        return Standing("no", "The site denies this user.")
    if policy.allowed_users is not None and not policy.allowed_users.holds(user):
        return Standing("no", f"The site allows only {policy.allowed_users}.")
    if tier.mode == "restricted" and not listed:
        return Standing("no", f"The site is restricted to {tier.who_qualifies}.")
    notes = []
    if tier.mode == "preferred":
        notes.append(f"This user's {marked} are preferred." if listed else f"It prefers {tier.who_qualifies}.")
    if policy.gpu_jobs_only:
        notes.append("Slots with GPUs take only GPU jobs.")
    if policy.layout.kind == "suspendable":
        urgent = policy.layout.high_priority_users
        notes.append(f"This user may{'' if urgent is None or urgent.holds(user) else ' not'} send high-priority jobs.")
    if tier.mode == "restricted" and tier.job_attribute:
        return Standing("some jobs", " ".join([f"Only {marked}.", *notes]))
    opening = (
        "The user qualifies for its restricted tier." if tier.mode == "restricted" else "No rule keeps the user out."
    )
    return Standing("yes", " ".join([opening, *notes]))
