"""The validator of names. Released migrations import it from here."""

from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.utils.deconstruct import deconstructible

from sites.policy.names import SYNTAX, is_name


@deconstructible
@dataclass(unsafe_hash=True)
class NameCheck:
    kind: str

    def __call__(self, text: str) -> None:
        if not is_name(self.kind, text):
            raise ValidationError(f"{text[:80]!r} is not allowed. {SYNTAX[self.kind].advice}")
