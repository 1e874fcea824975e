"""Many ClassAds held by column, so that work is done once for each distinct value."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolpolicy.core.blobs import seal, unseal
from poolpolicy.core.condor.classads.literals import number_of, string_of

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]
Strings = NDArray[np.object_]
Codes = NDArray[np.int32]

ABSENT = ""
# A column that fewer than one row in this many has is stored as a list of those rows.
SPARSE_BELOW = 16
_BUNDLE_COLUMNS = 256
_NO_ROWS = np.empty(0, np.intp)
_NO_CODES = np.empty(0, np.int32)


class Column:
    """One attribute. Row i holds the expression `texts[codes[i]]`, in new ClassAd syntax; code 0 is absent."""

    __slots__ = ("_codes", "name", "size", "texts")

    def __init__(self, name: str, texts: Sequence[str], codes: Codes) -> None:
        self.name = name
        self.texts = texts
        self.size = len(codes)
        self._codes = codes

    @staticmethod
    def of(name: str, texts: Iterable[str]) -> Column:
        distinct = {ABSENT: 0}
        codes = np.fromiter((distinct.setdefault(text, len(distinct)) for text in texts), np.int32)
        return Column(name, list(distinct), codes)

    @staticmethod
    def in_rows(name: str, texts: Sequence[str], size: int, rows: Rows, codes: Codes) -> Column:
        """A column that is absent outside `rows`, which ascend. No code is 0."""
        sparse = SparseColumn(name, texts, size, rows, codes)
        return sparse if len(rows) * SPARSE_BELOW < size else Column(name, texts, sparse.codes)

    @property
    def codes(self) -> Codes:
        return self._codes

    def at(self, rows: Rows) -> Codes:
        return self._codes[rows]

    def code_at(self, row: int) -> int:
        return self._codes.item(row)

    def present(self) -> Rows:
        """The rows that have the attribute, ascending."""
        return np.flatnonzero(self._codes)

    def map(self, convert: Callable[[str], Any], dtype: type) -> NDArray[Any]:
        """`convert(text)` for every row, called once for each distinct text."""
        return np.fromiter(map(convert, self.texts), dtype, len(self.texts))[self.codes]

    def rewritten(self, rows: Rows, rewrite: Callable[[str], str]) -> Column:
        """A copy in which those rows hold `rewrite(text)`."""
        distinct = {text: code for code, text in enumerate(self.texts)}
        used, places = np.unique(self.at(rows), return_inverse=True)
        new = [distinct.setdefault(rewrite(self.texts[code]), len(distinct)) for code in used.tolist()]
        codes = self.codes.copy()
        codes[rows] = np.array(new, np.int32)[places]
        present = np.flatnonzero(codes)
        return Column.in_rows(self.name, list(distinct), self.size, present, codes[present])

    def take(self, rows: Rows) -> Column:
        return self.select(_Selection(rows))

    def select(self, selection: _Selection) -> Column:
        codes = self._codes[selection.rows]
        used = np.zeros(len(self.texts), bool)
        used[codes] = used[0] = True
        texts = [self.texts[code] for code in np.flatnonzero(used).tolist()]
        return Column(self.name, texts, (np.cumsum(used, dtype=np.int32) - 1)[codes])


class SparseColumn(Column):
    """Every GPU has an attribute of its own, so a large pool has thousands of columns with a few rows each."""

    __slots__ = ("_rows",)

    def __init__(self, name: str, texts: Sequence[str], size: int, rows: Rows, codes: Codes) -> None:
        super().__init__(name, texts, codes)
        self.size = size
        self._rows = rows

    @property
    def codes(self) -> Codes:
        """Built anew on each use."""
        codes = np.zeros(self.size, np.int32)
        codes[self._rows] = self._codes
        return codes

    def at(self, rows: Rows) -> Codes:
        if not len(self._rows):
            return np.zeros(len(rows), np.int32)
        if len(rows) * SPARSE_BELOW > self.size:
            return self.codes[rows]
        places = self._rows.searchsorted(rows).clip(max=len(self._rows) - 1)
        return self._codes[places] * (self._rows[places] == rows)

    def code_at(self, row: int) -> int:
        place = self._rows.searchsorted(row)
        return self._codes.item(place) if place < len(self._rows) and self._rows.item(place) == row else 0

    def present(self) -> Rows:
        return self._rows

    def select(self, selection: _Selection) -> Column:
        if not selection.has_any(self._rows, self.size):
            return SparseColumn(self.name, [ABSENT], len(selection.rows), _NO_ROWS, _NO_CODES)
        rows, sources = selection.find(self._rows)
        distinct = {0: 0}
        codes = [distinct.setdefault(code, len(distinct)) for code in self._codes[sources].tolist()]
        texts = [self.texts[code] for code in distinct]
        return Column.in_rows(self.name, texts, len(selection.rows), rows, np.array(codes, np.int32))


class _Selection:
    """Rows in any order, perhaps repeated, sorted once for all the sparse columns that are taken at them."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._chosen: Mask | None = None

    def has_any(self, wanted: Rows, size: int) -> bool:
        """`size` is that of the table from which the rows are taken."""
        if self._chosen is None:
            chosen = np.zeros(size, bool)
            chosen[self.rows] = True
            self._chosen = chosen
        return bool(self._chosen[wanted].any())

    @cached_property
    def _sorted(self) -> tuple[Rows, Rows]:
        order = np.argsort(self.rows, kind="stable")
        return order, self.rows[order]

    def find(self, wanted: Rows) -> tuple[Rows, Rows]:
        """The places, ascending, that select one of `wanted`, and which one each selects."""
        order, ascending = self._sorted
        first = ascending.searchsorted(wanted)
        counts = ascending.searchsorted(wanted, "right") - first
        sources = np.arange(len(wanted)).repeat(counts)
        places = order[(first - counts.cumsum() + counts)[sources] + np.arange(len(sources))]
        by_place = places.argsort()
        return places[by_place], sources[by_place]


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


class _Origin(NamedTuple):
    """The rows of another table that a table holds, and the columns in which it differs from them."""

    table: AdTable
    rows: Rows
    changed: frozenset[str] = frozenset()


class AdTable:
    """An immutable list of ads. Attribute names ignore letter case; `columns` is keyed by the lower-case name."""

    def __init__(self, size: int, columns: Mapping[str, Column], origin: _Origin | None = None) -> None:
        self.size = size
        self.columns = columns
        self._origin = origin
        self._converted: dict[tuple[str, type], NDArray[Any]] = {}

    @classmethod
    def from_ads(cls, ads: Iterable[Mapping[str, str]]) -> AdTable:
        """Each ad maps attribute names to expression texts."""
        found: dict[str, tuple[str, dict[int, str]]] = {}
        size = 0
        for ad in ads:
            for name, text in ad.items():
                found.setdefault(name.lower(), (name, {}))[1][size] = text
            size += 1

        def column(name: str, by_row: dict[int, str]) -> Column:
            rows = [row for row, text in by_row.items() if text]
            values = Column.of(name, filter(None, by_row.values()))
            return Column.in_rows(name, values.texts, size, np.array(rows, np.intp), values.codes)

        return cls(size, {key: column(name, by_row) for key, (name, by_row) in found.items()})

    @classmethod
    def concatenate(cls, tables: Sequence[AdTable]) -> AdTable:
        if len(tables) == 1:
            return tables[0]
        *starts, size = accumulate(map(len, tables), initial=0)

        def join(key: str) -> Column:
            parts = [(start, t.columns[key]) for start, t in zip(starts, tables, strict=True) if key in t.columns]
            distinct = {ABSENT: 0}
            rows, codes = [], []
            for start, part in parts:
                present = part.present()
                recoded = np.array([distinct.setdefault(text, len(distinct)) for text in part.texts], np.int32)
                rows.append(present + start)
                codes.append(recoded[part.at(present)])
            return Column.in_rows(parts[0][1].name, list(distinct), size, np.concatenate(rows), np.concatenate(codes))

        origins = [table._origin for table in tables if table._origin]
        if len(origins) < len(tables) or len({id(origin.table) for origin in origins}) != 1:
            return cls(size, _LazyColumns((key for table in tables for key in table.columns), join))
        # Parts of one table are taken from it at once, since each of its thousands of GPUs has a column.
        whole = origins[0].table.take(np.concatenate([origin.rows for origin in origins]))
        changed = frozenset[str]().union(*(origin.changed for origin in origins))
        keys = [*whole.columns, *sorted(changed)]
        return cls(size, _LazyColumns(keys, lambda key: join(key) if key in changed else whole.columns[key]))

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> AdTable:
        """Raises UnreadableError."""
        archive = zipfile.ZipFile(io.BytesIO(unseal(data)))
        index = json.loads(archive.read("index"))
        size = index["size"]
        places = {name.lower(): (place, name) for place, name in enumerate(index["names"])}

        @cache
        def bundle(number: int) -> dict[str, Any]:
            return json.loads(archive.read(f"bundle{number}"))

        def load(key: str) -> Column:
            place, name = places[key]
            if f"{place}.codes" in members:
                codes = np.frombuffer(archive.read(f"{place}.codes"), "<i4")
                return Column(name, json.loads(archive.read(f"{place}.texts")), codes)
            texts, rows, codes = bundle(place // _BUNDLE_COLUMNS)[name]
            return SparseColumn(name, texts, size, np.array(rows, np.intp), np.array(codes, np.int32))

        members = set(archive.namelist())
        return cls(size, _LazyColumns(places, load))

    def to_bytes(self) -> bytes:
        data = io.BytesIO()
        columns = list(self.columns.values())
        bundles: dict[int, dict[str, Any]] = {}
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("index", json.dumps({"size": self.size, "names": [column.name for column in columns]}))
            for place, column in enumerate(columns):
                if isinstance(column, SparseColumn):
                    rows = column.present()
                    stored = column.texts, rows.tolist(), column.at(rows).tolist()
                    bundles.setdefault(place // _BUNDLE_COLUMNS, {})[column.name] = stored
                else:
                    archive.writestr(f"{place}.texts", json.dumps(column.texts))
                    archive.writestr(f"{place}.codes", column.codes.astype("<i4").tobytes())
            for number, bundle in bundles.items():
                archive.writestr(f"bundle{number}", json.dumps(bundle))
        return seal(data.getvalue())

    def __len__(self) -> int:
        return self.size

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.columns

    def column(self, name: str) -> Column:
        return self.columns.get(name.lower()) or SparseColumn(name, [ABSENT], self.size, _NO_ROWS, _NO_CODES)

    def text(self, name: str, row: int) -> str:
        column = self.columns.get(name.lower())
        return column.texts[column.code_at(row)] if column else ABSENT

    def ad(self, row: int) -> dict[str, str]:
        return {c.name: c.texts[code] for c in self.columns.values() if (code := c.code_at(row))}

    def has(self, name: str) -> Mask:
        return self.column(name).codes != 0

    def strings(self, name: str) -> Strings:
        """Each row's string literal, or "". Shared between callers, so read-only."""
        return self._convert(name, string_of, object)

    def numbers(self, name: str) -> Numbers:
        """Each row's number or boolean literal, or NaN. Shared between callers, so read-only."""
        return self._convert(name, number_of, np.float64)

    def take(self, rows: Rows) -> AdTable:
        selection = _Selection(np.asarray(rows, np.intp))
        columns = _LazyColumns(self.columns, lambda key: self.columns[key].select(selection))
        known = self._origin
        origin = known._replace(rows=known.rows[selection.rows]) if known else _Origin(self, selection.rows)
        return AdTable(len(rows), columns, origin)

    def where(self, mask: Mask) -> AdTable:
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def with_columns(self, columns: Iterable[Column]) -> AdTable:
        added = {column.name.lower(): column for column in columns}
        merged = _LazyColumns([*self.columns, *added], lambda key: added.get(key) or self.columns[key])
        known = self._origin
        return AdTable(self.size, merged, known and known._replace(changed=known.changed.union(added)))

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
