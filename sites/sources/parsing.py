"""The names in a group's source. A source may be any file on the server, so no message repeats what is in it."""

import csv
import json
import re

from sites.policy.names import MAX_USERS, is_name, split_names

_COLUMNS = ("user", "username")
_DELIMITERS = ",;\t"
# A title, and a few empty rows, may stand above the header.
_HEADER_WITHIN = 10


class SourceError(Exception):
    """A sentence about the source."""


def names_in(text: str) -> list[str]:
    """Takes one name a line, a JSON list, or CSV with a column `user` or `username`."""
    lines = text.splitlines()
    numbered = _of_json(text) if text.lstrip().startswith(("[", "{")) else _of_csv(lines)
    if numbered is None:
        numbered = [
            (f"Line {number}", line) for number, line in enumerate(lines, 1) if not line.lstrip().startswith("#")
        ]
    names: dict[str, None] = {}
    for place, entry in numbered:
        found = split_names(entry, "account") if isinstance(entry, str) else ["?"]
        if len(found) > 1 or not all(is_name("account", name) for name in found):
            raise SourceError(
                f"{place} of the source is not one user's name. Give one name a line, a JSON list of names, or CSV "
                "with a column user or username."
            )
        names.update(dict.fromkeys(found))
    if len(names) > MAX_USERS:
        raise SourceError(f"The source has {len(names):,} names; the limit is {MAX_USERS:,}.")
    return sorted(names)


def _of_json(text: str) -> list[tuple[str, object]]:
    try:
        items = json.loads(text)
    except (ValueError, RecursionError):
        raise SourceError("The source starts like JSON, and is not valid JSON.") from None
    if not isinstance(items, list):
        raise SourceError("The source is JSON, but not a list of names.")
    return [(f"Item {number}", item) for number, item in enumerate(items, 1)]


def _of_csv(lines: list[str]) -> list[tuple[str, object]] | None:
    for start, line in enumerate(lines[:_HEADER_WITHIN]):
        delimiter = max(_DELIMITERS, key=line.count)
        titles = [re.sub(r'[\s_"]', "", title).lower() for title in line.split(delimiter)]
        if not (columns := [title for title in titles if title in _COLUMNS]):
            continue
        if len(columns) > 1:
            raise SourceError("The source has more than one column called user or username. Keep one.")
        if len(titles) == 1 and any(is_name("account", above.strip()) for above in lines[:start]):
            raise SourceError(
                f"Line {start + 1} of the source could be a header or a name. Put a header first, or use JSON."
            )
        try:
            header, *rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
        except csv.Error:
            raise SourceError("The source has a header like CSV, and is not valid CSV.") from None
        column = next((n for n, title in enumerate(header) if re.sub(r"[\s_]", "", title).lower() in _COLUMNS), None)
        if column is None:
            continue
        return [
            # A row that ends early may be the place where the file was cut off.
            (f"Row {number}", row[column] if len(row) > column else None)
            for number, row in enumerate(rows, start + 2)
            if any(cell.strip() for cell in row)
        ]
    return None
