"""Many ClassAds held by column, so that work is done once for each distinct value."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poolpolicy.condor.literals import number_of, string_of

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]
Strings = NDArray[np.object_]

ABSENT = ""


@dataclass(frozen=True, eq=False)
class Column:
    """One attribute. Row i holds the expression `texts[codes[i]]`, in new ClassAd syntax; code 0 is absent."""

    name: str
    texts: Sequence[str]
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, name: str, texts: Iterable[str]) -> Column:
        distinct = {ABSENT: 0}
        codes = np.fromiter((distinct.setdefault(text, len(distinct)) for text in texts), np.int32)
        return cls(name, list(distinct), codes)

    def map(self, convert: Callable[[str], Any], dtype: type) -> NDArray[Any]:
        """`convert(text)` for every row, called once for each distinct text."""
        return np.fromiter(map(convert, self.texts), dtype, len(self.texts))[self.codes]

    def rewritten(self, rows: Rows, rewrite: Callable[[str], str]) -> Column:
        """A copy in which those rows hold `rewrite(text)`."""
        distinct = {text: code for code, text in enumerate(self.texts)}
        used, places = np.unique(self.codes[rows], return_inverse=True)
        new = [distinct.setdefault(rewrite(self.texts[code]), len(distinct)) for code in used.tolist()]
        codes = self.codes.copy()
        codes[rows] = np.array(new, np.int32)[places]
        return Column(self.name, list(distinct), codes)

    def take(self, rows: Rows) -> Column:
        used, codes = np.unique(np.concatenate([[0], self.codes[rows]]), return_inverse=True)
        return Column(self.name, [self.texts[code] for code in used.tolist()], codes[1:].astype(np.int32))


class _LazyColumns(Mapping[str, Column]):
    """Columns made on first use: a page reads a dozen of several hundred."""

    def __init__(self, keys: Iterable[str], load: Callable[[str], Column]) -> None:
        self._loaded: dict[str, Column | None] = dict.fromkeys(keys)
        self._load = load

    def __getitem__(self, key: str) -> Column:
        column = self._loaded[key]
        if column is None:
            column = self._loaded[key] = self._load(key)
        return column

    def __contains__(self, key: object) -> bool:
        return key in self._loaded

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded)

    def __len__(self) -> int:
        return len(self._loaded)


class AdTable:
    """An immutable list of ads. Attribute names ignore letter case; `columns` is keyed by the lower-case name."""

    def __init__(self, size: int, columns: Mapping[str, Column]) -> None:
        self.size = size
        self.columns = columns
        self._converted: dict[tuple[str, type], NDArray[Any]] = {}

    @classmethod
    def from_ads(cls, ads: Iterable[Mapping[str, str]]) -> AdTable:
        """Each ad maps attribute names to expression texts."""
        names: dict[str, str] = {}
        lowered = []
        for ad in ads:
            lowered.append({name.lower(): text for name, text in ad.items()})
            names.update((name.lower(), name) for name in ad)
        columns = {key: Column.of(name, (ad.get(key, ABSENT) for ad in lowered)) for key, name in names.items()}
        return cls(len(lowered), columns)

    @classmethod
    def concatenate(cls, tables: Sequence[AdTable]) -> AdTable:
        if len(tables) == 1:
            return tables[0]

        def join(key: str) -> Column:
            distinct = {ABSENT: 0}
            parts = [
                table.column(key).map(lambda text: distinct.setdefault(text, len(distinct)), np.int32)
                for table in tables
            ]
            name = next(table.columns[key].name for table in tables if key in table.columns)
            return Column(name, list(distinct), np.concatenate(parts))

        return cls(sum(map(len, tables)), _LazyColumns((key for table in tables for key in table.columns), join))

    @classmethod
    def from_bytes(cls, data: bytes) -> AdTable:
        archive = zipfile.ZipFile(io.BytesIO(data))
        index = json.loads(archive.read("index"))
        places = {name.lower(): (place, name) for place, name in enumerate(index["names"])}

        def load(key: str) -> Column:
            place, name = places[key]
            codes = np.frombuffer(archive.read(f"{place}.codes"), "<i4")
            return Column(name, json.loads(archive.read(f"{place}.texts")), codes)

        return cls(index["size"], _LazyColumns(places, load))

    def to_bytes(self) -> bytes:
        data = io.BytesIO()
        columns = list(self.columns.values())
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("index", json.dumps({"size": self.size, "names": [column.name for column in columns]}))
            for place, column in enumerate(columns):
                archive.writestr(f"{place}.texts", json.dumps(column.texts))
                archive.writestr(f"{place}.codes", column.codes.astype("<i4").tobytes())
        return data.getvalue()

    def __len__(self) -> int:
        return self.size

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.columns

    def column(self, name: str) -> Column:
        return self.columns.get(name.lower()) or Column(name, [ABSENT], np.zeros(self.size, np.int32))

    def text(self, name: str, row: int) -> str:
        column = self.columns.get(name.lower())
        return column.texts[column.codes[row]] if column else ABSENT

    def ad(self, row: int) -> dict[str, str]:
        return {c.name: c.texts[code] for c in self.columns.values() if (code := c.codes[row])}

    def has(self, name: str) -> Mask:
        return self.column(name).codes != 0

    def strings(self, name: str) -> Strings:
        """Each row's string literal, or "". Shared between callers, so read-only."""
        return self._convert(name, string_of, object)

    def numbers(self, name: str) -> Numbers:
        """Each row's number or boolean literal, or NaN. Shared between callers, so read-only."""
        return self._convert(name, number_of, np.float64)

    def take(self, rows: Rows) -> AdTable:
        return AdTable(len(rows), _LazyColumns(self.columns, lambda key: self.columns[key].take(rows)))

    def where(self, mask: Mask) -> AdTable:
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def with_columns(self, columns: Iterable[Column]) -> AdTable:
        added = {column.name.lower(): column for column in columns}
        return AdTable(self.size, _LazyColumns([*self.columns, *added], lambda k: added.get(k) or self.columns[k]))

    def with_values(self, rows: Rows, values: Mapping[str, str]) -> AdTable:
        """A copy in which those rows hold these expression texts."""

        def fill(name: str, text: str) -> Column:
            return self.column(name).rewritten(rows, lambda _: text)

        return self.with_columns(fill(name, text) for name, text in values.items())

    def _convert(self, name: str, convert: Callable[[str], Any], dtype: type) -> NDArray[Any]:
        key = (name.lower(), dtype)
        if key not in self._converted:
            values = self.column(name).map(convert, dtype)
            values.setflags(write=False)
            self._converted[key] = values
        return self._converted[key]
