"""The embedded task queue: kombu's filesystem transport, made to lose no message."""

import logging
import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads

logger = logging.getLogger(__name__)


class Channel(filesystem.Channel):
    # The stock channel keeps bindings for fanout in files that it creates before filling. No task needs fanout.
    supports_fanout = False

    def _folder(self) -> Path:
        folder = Path(self.data_folder_in)
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def _put(self, queue: str, payload: dict[str, Any], **kwargs: Any) -> None:
        # The stock channel writes under the final name, where a reader can take the file while it is still empty.
        draft = self._folder() / f"{time.time_ns()}_{uuid.uuid4().hex}.draft"
        try:
            draft.touch(mode=0o600)
            draft.write_text(dumps(payload))
            draft.rename(draft.with_suffix(f".{queue}.msg"))
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, queue: str) -> dict[str, Any]:
        # The stock channel claims by moving to /tmp, which across filesystems is a copy that two readers can both make.
        for message in sorted(self._folder().glob(f"*.{queue}.msg")):
            try:
                payload: dict[str, Any] = loads(message.read_text())
                self.Message(payload, channel=self)
                message.unlink()
            except FileNotFoundError:
                continue  # Another reader unlinked it first, and so owns it.
            except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
                # The work is in the database, where the sweep finds it.
                logger.warning("The queue file %s cannot be read, and is set aside: %r", message.name, error)
                with suppress(OSError):
                    message.replace(message.with_name(f"{queue}.unreadable"))
                continue
            return payload
        raise Empty

    def _size(self, queue: str) -> int:
        return len(list(self._folder().glob(f"*.{queue}.msg")))

    def get_table(self, exchange: str) -> list[Any]:
        return virtual.Channel.get_table(self, exchange)


class Transport(filesystem.Transport):
    Channel = Channel
