"""Policy to and from the JSON that revisions store, and its digest."""

import hashlib
import json

import cattrs
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from sites.policy.site import SitePolicy
from sites.policy.who import EVERYONE, Who


def _converter(*, omit_if_default: bool) -> cattrs.Converter:
    """Returns a converter that stores "everyone" as null."""
    converter = cattrs.Converter(
        omit_if_default=omit_if_default, detailed_validation=False, unstruct_collection_overrides={tuple: list}
    )
    write = make_dict_unstructure_fn(Who, converter, omit_if_default, is_everyone=override(omit=True))
    read = make_dict_structure_fn(Who, converter)
    converter.register_unstructure_hook(Who, lambda who: None if who.is_everyone else write(who))
    converter.register_structure_hook(Who, lambda data, _: EVERYONE if data is None else read(data, Who))
    return converter


# Every field is stored, so that a later change of a default cannot alter a revision.
_whole = _converter(omit_if_default=False)
to_data, from_data = _whole.unstructure, _whole.structure
# Defaults are left out of a digest, so that a new field changes none.
_without_defaults = _converter(omit_if_default=True)


def content_digest(policy: object) -> str:
    policy = policy.undated if isinstance(policy, SitePolicy) else policy
    return digest_of_text(json.dumps(_without_defaults.unstructure(policy), sort_keys=True))


def digest_of_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
