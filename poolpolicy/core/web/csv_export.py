"""Tables as CSV files, in which neither a spreadsheet nor a terminal finds anything to run."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from poolpolicy.core.web.inert_text import inert

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_CHUNK_CHARACTERS = 64 * 1024


def csv_response(filename: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> StreamingHttpResponse:
    """Rows are read while the file is sent. None is an empty cell."""
    disposition = content_disposition_header(as_attachment=True, filename=filename)
    return StreamingHttpResponse(
        _chunks(chain([header], rows)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )


def _chunks(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    text = io.StringIO()
    # Quoted, so that a spreadsheet that splits on semicolons cannot start a cell in the middle of ours.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(map(_defused, row))
        if text.tell() >= _CHUNK_CHARACTERS:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def _defused(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    formula = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(_FORMULA_STARTS)
    return inert(f"'{text}" if formula else text)
