"""Which of many ASCII texts may hold a piece of text, in any letter case."""

from collections.abc import Sequence

import numpy as np

_WINDOW = 8


class TextIndex:
    """Every run of eight bytes, as a number, in order. The runs that start with a shorter piece then lie together."""

    def __init__(self, texts: Sequence[str]) -> None:
        data = "".join(texts).lower().encode()
        runs = np.ndarray(len(data), ">u8", data + bytes(_WINDOW), strides=1).astype(np.uint64)
        order = np.argsort(runs)
        self._runs = runs[order]
        self._owners = np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, texts)))[order]

    def candidates(self, piece: str) -> list[int]:
        """Returns the places of all the texts that hold the piece, and perhaps of some others."""
        data = piece.lower().encode()
        windows = [data[start : start + _WINDOW] for start in range(max(len(data) - _WINDOW, 0) + 1)]
        bounds = [int.from_bytes(window.ljust(_WINDOW, fill)) for window in windows for fill in (b"\0", b"\xff")]
        limits = np.array(bounds, np.uint64)
        starts, stops = self._runs.searchsorted(limits[::2]), self._runs.searchsorted(limits[1::2], "right")
        rarest = (stops - starts).argmin()
        return list(set(self._owners[starts[rarest] : stops[rarest]].tolist()))
