"""When two labels are the same, and when one may be the other typed another way."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd

from cookbook.inputs.columns import Label
from cookbook.inputs.pasted import number

type Reader = Callable[[Label], set[object]]

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?")
_ACCENT = re.compile("[\u0300-\u036f]")
_JOIN = re.compile(r"(?<=[^\W\d_])[ _.-]+(?=[^\W_])|(?<=\d)[ _.-]+(?=[^\W\d_])")  # not that of 1-11


def key(label: Label) -> str:
    """The same for 2, 2.0, "2" and " 2", for a date and its midnight, and for either Unicode é."""
    whole = isinstance(label, float) and label.is_integer()
    text = " ".join(unicodedata.normalize("NFC", str(int(label) if whole else label)).split())
    if (moment := _moment(text)) is None:
        return text
    return str(moment.astimezone(UTC) if moment.tzinfo else moment)


def likeness(label: Label) -> str:
    """Also blind to case, width, a final full stop and characters that do not show."""
    text = unicodedata.normalize("NFKC", key(label)).casefold().rstrip(".")
    return text if text.isprintable() else "".join(filter(str.isprintable, text))


def lookalikes(new: Sequence[Label], fitted: Sequence[Label]) -> Iterator[tuple[Label, Label]]:
    """Each new label that may be a fitted one, with that one. site12 is not site11."""

    def pairs(ours: Reader, theirs: Reader) -> Iterator[tuple[Label, Label]]:
        known = {reading: label for label in fitted for reading in theirs(label)}
        for label in new:
            for reading in sorted(known.keys() & ours(label), key=str):
                yield label, known[reading]

    yield from pairs(_readings, _readings)
    # 1/3/2024 and 3/1/2024 are two days, though either may be 2024-01-03.
    if any(map(_wall_clock, fitted)):
        yield from pairs(_dates, _wall_clock)
    if any(map(_wall_clock, new)):
        yield from pairs(_wall_clock, _dates)


def _readings(label: Label) -> set[object]:
    """The text without its accents and joins, and the number or the duration that it spells."""
    text = likeness(label)
    found: set[object] = {_JOIN.sub("", _ACCENT.sub("", unicodedata.normalize("NFD", text)))}
    value = number(text := {"true": "1", "false": "0"}.get(text, text))
    if value is not None and abs(value) < 1e38:
        with suppress(ArithmeticError):
            found.add(Decimal(text) if value.is_integer() else float(np.float32(value)))
    elif re.match(r"-?\d+ days?\b|\d+:\d\d(:\d\d)?$", text):
        with suppress(ValueError, OverflowError):
            found.add(pd.Timedelta(text + ":00" * (text.count(":") == 1)))
    return found


def _moment(text: str) -> datetime | None:
    with suppress(ValueError):
        if _ISO_DATE.fullmatch(text) and text[:4] not in ("0001", "9999"):  # a zone may overflow
            return datetime.fromisoformat(text)
    return None


def _wall_clock(label: Label) -> set[object]:
    moment = _moment(str(label).strip())
    return set() if moment is None else {moment.replace(tzinfo=None)}


def _dates(label: Label) -> set[object]:
    """What it may mean as a date, with the day or the month first."""
    found = _wall_clock(label)
    if not found and re.search(r"\d\d", text := str(label)):
        with warnings.catch_warnings(action="ignore"):  # of a day that cannot come first
            days = [pd.to_datetime(text, errors="coerce", dayfirst=day) for day in (False, True)]
        found = {day.tz_localize(None) for day in days if day is not pd.NaT}
    return found
