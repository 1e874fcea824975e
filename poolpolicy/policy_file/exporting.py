"""The drafts as a policy file."""

from typing import Any

import yaml

from poolpolicy.core.publishing.drafts import digest_of
from poolpolicy.core.publishing.lock import policy_lock
from poolpolicy.policy_file.sections import FORMAT, HEADING, MARK, POOL, SECTIONS, State
from poolpolicy.policy_file.setbacks import note_export
from sites.models import Pool


def current_state() -> State:
    with policy_lock():
        return {
            section.key: {
                name: {field: value for field, value in draft.as_data().items() if field != "name"}
                for name, draft in sorted(section.stored().items())
            }
            for section in SECTIONS
        }


def export_policy() -> tuple[str, str]:
    """The file, and the digest of the drafts in it."""
    with policy_lock():
        state = current_state()
        note_export(mark := digest_of(state))
        pool = state[POOL.key][""]
        # Applied after the first poll, a null would let in the namesakes of every domain.
        if pool["home_domains"] is None and not Pool.load().seen:
            del pool["home_domains"]
    document = {"format": FORMAT, MARK: mark, **state, POOL.key: pool}
    return HEADING + as_yaml(document), mark


def as_yaml(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False, width=2**20)
