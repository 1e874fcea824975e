"""The envelope of a stored blob: a version and a checksum, so that damage shows as it is opened."""

import io
import zipfile
import zlib

VERSION = 2
_MARK = b"PPB" + bytes([VERSION])
_HEAD = len(_MARK) + 4


class UnreadableError(ValueError):
    """The blob is damaged, or is of a version that this one does not know."""


def seal(content: bytes) -> bytes:
    return b"".join([_MARK, zlib.crc32(content).to_bytes(4), content])


def unseal(blob: bytes | memoryview) -> bytes:
    if blob[:2] == b"PK":
        return _checked_archive(bytes(blob))
    if blob[: len(_MARK)] != _MARK:
        raise UnreadableError("it is damaged, or of another version")
    content = bytes(memoryview(blob)[_HEAD:])
    if blob[len(_MARK) : _HEAD] != zlib.crc32(content).to_bytes(4):
        raise UnreadableError("its checksum is wrong")
    return content


def _checked_archive(blob: bytes) -> bytes:
    """A table of version 1 has no envelope. It is a ZIP archive, whose members have checksums of their own."""
    try:
        if not zipfile.ZipFile(io.BytesIO(blob)).testzip():
            return blob
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise UnreadableError(str(error)) from None
    raise UnreadableError("its checksum is wrong")
