"""The drafts as a policy file."""

from typing import Any

import yaml

from poolpolicy.policy_file.sections import FORMAT, POOL, SECTIONS
from poolpolicy.publishing.drafts import policy_lock

# Fields, by section and then by name.
State = dict[str, dict[str, dict[str, Any]]]

HEADING = "# PoolPolicy's drafts. In a list of users, null is everyone and [] is nobody.\n"


def current_state() -> State:
    with policy_lock():
        return {
            section.key: {
                name: {field: value for field, value in draft.as_data().items() if field != "name"}
                for name, draft in sorted(section.stored().items())
            }
            for section in SECTIONS
        }


def as_yaml(state: State) -> str:
    document = {"format": FORMAT, **state, POOL.key: state[POOL.key][""]}
    return HEADING + yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False, width=2**20)
