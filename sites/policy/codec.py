"""Policy as plain data, and its digest."""

import hashlib
import json

import cattrs

# Without defaults, so that a new field changes no digest.
_without_defaults = cattrs.Converter(omit_if_default=True)


def content_digest(policy: object) -> str:
    return digest_of_text(json.dumps(_without_defaults.unstructure(policy), sort_keys=True))


def digest_of_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
