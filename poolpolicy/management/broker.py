"""The embedded task queue: kombu's filesystem transport, made to lose no message."""

import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads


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
        draft.touch(mode=0o600)
        draft.write_text(dumps(payload))
        draft.rename(draft.with_suffix(f".{queue}.msg"))

    def _get(self, queue: str) -> dict[str, Any]:
        # The stock channel claims by moving to /tmp, which across filesystems is a copy that two readers can both make.
        for message in sorted(self._folder().glob(f"*.{queue}.msg")):
            try:
                text = message.read_text()
                message.unlink()
            except FileNotFoundError:
                continue  # Another reader unlinked it first, and so owns it.
            return loads(text)
        raise Empty

    def _size(self, queue: str) -> int:
        return len(list(self._folder().glob(f"*.{queue}.msg")))

    def get_table(self, exchange: str) -> list[Any]:
        return virtual.Channel.get_table(self, exchange)


class Transport(filesystem.Transport):
    Channel = Channel
