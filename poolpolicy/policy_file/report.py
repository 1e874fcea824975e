"""A preview as Markdown, to paste into a merge request."""

from collections.abc import Sequence

from jobs.preview.impact import Jobs
from jobs.preview.qos import classify
from jobs.services import results
from jobs.services.previews import impact_on_queue
from sites.services.polls.inventory import impossibilities
from sites.services.previews.reviews import Review

_USERS_NAMED = 10


def report_of(review: Review) -> str:
    proposal, advice, pending = review.proposal, review.advice, review.pending
    impossible = [text for site, policy in proposal.sites for _, text in impossibilities(site, policy)]
    sections = [
        fenced("What publishing would change", pending.words or ["Nothing."]),
        "Some nodes need a restart before their slots change." * pending.needs_restart,
        fenced("Obstacles, which stop a publish", impossible + advice.new_obstacles),
        _on_the_queue(review),
        fenced("Warnings", advice.warnings + advice.old_obstacles),
        f"Digest: `{pending.digest}`",
    ]
    return "\n\n".join(filter(None, sections))


def fenced(title: str, lines: Sequence[str], language: str = "text") -> str:
    """The lines stand in a fence, where no name can become a link, a mention or markup."""
    body = "\n".join(lines).replace("```", "'''")
    return f"### {title}\n\n```{language}\n{body}\n```" if lines else ""


def _on_the_queue(review: Review) -> str:
    latest, proposal, rows = results.latest(), review.proposal, []
    if latest.pool.taken_at is None:
        return "### On the live queue\n\nThe pool has not been polled, so the change could not be tried on its queue."
    if impact := impact_on_queue(proposal.sites):
        rows += [
            _row("Idle jobs that gain a site", impact.gained),
            _row("Idle jobs that lose a site", impact.lost),
            _row("Of those, with nowhere to run", impact.stranded),
            _row("Running jobs it would not have admitted (they run on)", impact.unwelcome),
            f"| Usable cores at these sites | {impact.usable_before:,} → {impact.usable_after:,} | |",
        ]
    if proposal.pool:
        classified = classify(latest.pool, proposal.pool)
        rows += [
            _row("Jobs that the classes would refuse", classified.refused),
            _row("Jobs that they would hold", classified.held),
        ]
    missing = "" if latest.is_complete() else " Some daemons did not answer it, or polls have stopped since."
    as_of = f"As of the poll of {latest.pool.taken_at:%Y-%m-%d %H:%M} UTC.{missing}"
    return "\n".join(["### On the live queue", "", as_of, "", "| | Number | Users |", "|---|---:|---|", *rows])


def _row(title: str, jobs: Jobs) -> str:
    named = [f"`{_in_cell(user)}` ({number:,})" for user, number in list(jobs.users.items())[:_USERS_NAMED]]
    more = [f"{len(jobs.users) - _USERS_NAMED:,} more"] * (len(jobs.users) > _USERS_NAMED)
    return f"| {title} | {jobs.count:,} | {', '.join(named + more)} |"


def _in_cell(name: str) -> str:
    return " ".join(name.replace("`", "'").replace("|", "¦").split())
