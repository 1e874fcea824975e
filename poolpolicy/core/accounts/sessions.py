"""Django's database sessions, stored under a digest of their key, so that a copy of the database signs nobody in."""

from typing import Any

from django.contrib.sessions.backends import db
from django.utils import timezone

from poolpolicy.core.accounts.bearer import digest_of_secret

_KEY_COLUMN_WIDTH = 40


class SessionStore(db.SessionStore):
    def exists(self, session_key: str) -> bool:
        return super().exists(_stored(session_key))

    def delete(self, session_key: str | None = None) -> None:
        if key := session_key or self.session_key:
            super().delete(_stored(key))

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        session = super().create_model_instance(data)
        session.session_key = _stored(session.session_key)
        return session

    def _get_session_from_db(self) -> Any:
        live = self.model.objects.filter(expire_date__gt=timezone.now())
        session = live.filter(session_key=_stored(self.session_key or "")).first()
        if session is None:
            self._session_key = None
        return session


def _stored(key: str) -> str:
    return digest_of_secret(key)[:_KEY_COLUMN_WIDTH]
