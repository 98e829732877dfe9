"""Turns Python's ways to say "when" into positions in a stream."""

import datetime as dt
import re
from functools import cached_property
from typing import Any, Union
from zoneinfo import ZoneInfo

import numpy as np

from . import _native
from ._native import PositionKind

Position = Union[int, "np.integer[Any]", str, dt.date, dt.time, dt.timedelta, np.datetime64]
"""A sequence, an instant, an age, "feed:SESSION:N", "now", "earliest", "snapshot" or "end"."""

Day = str | dt.date | np.datetime64

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.timezone.utc)
_MICROSECOND = dt.timedelta(microseconds=1)
_WORDS = {
    "now": PositionKind.now,
    "end": PositionKind.now,
    "earliest": PositionKind.earliest,
    "snapshot": PositionKind.snapshot,
}
_DAYS_AGO = {"today": 0, "yesterday": 1}
# Python's own times stop at microseconds, and would drop the rest.
_NANOSECONDS = re.compile(r"(?<=[.,]\d{6})\d+")


def at_sequence(sequence: int) -> _native.Position:
    if not 0 <= sequence < 2**64:
        raise ValueError(f"{sequence} is not a sequence")
    return _native.Position(PositionKind.sequence, sequence, 0)


def at_time(nanoseconds: int) -> _native.Position:
    return _native.Position(PositionKind.time, 0, max(-(2**63), min(nanoseconds, 2**63 - 1)))


def _zone_named(name: str) -> dt.tzinfo | None:
    """As the command's --tz. None is the local one."""
    if name.startswith(("+", "-")):
        return dt.time.fromisoformat("00:00" + name).tzinfo
    return None if name == "local" else ZoneInfo(name)


class Calendar:
    """Resolves the positions of one subscription. It looks at the stream only if it must."""

    def __init__(self, source: _native.Source, day: Day | None, tz: str | dt.tzinfo | None) -> None:
        self._source = source
        self._given_zone = _zone_named(tz) if isinstance(tz, str) else tz
        self._zone_is_given = tz is not None
        self._now = dt.datetime.now(dt.timezone.utc)
        self._given_day = None if day is None else self._date_of(day)

    def bounds(
        self, start: Position | None, until: Position | None
    ) -> tuple[_native.Position | None, _native.Position | None]:
        """A day gives whichever of the two is missing."""
        if self._given_day is not None:
            start = self._given_day if start is None else start
            until = self._given_day + dt.timedelta(days=1) if until is None else until
        first = None if start is None else self._resolve(start)
        last = None if until is None else self._resolve(until)
        if last is not None and last.kind == PositionKind.source:
            raise ValueError("a feed's own number can be only a start")
        return first, last

    def _resolve(self, position: Position) -> _native.Position:
        if isinstance(position, str):
            return self._parse(position.strip())
        if isinstance(position, np.datetime64):
            if np.isnat(position):
                raise ValueError("NaT is not a position")
            seconds = position.astype("datetime64[s]")  # Nanoseconds would wrap after 2262.
            rest = (position - seconds).astype("timedelta64[ns]").astype(np.int64)
            return at_time(int(seconds.astype(np.int64)) * 10**9 + int(rest))
        if isinstance(position, dt.timedelta):
            if position < dt.timedelta(0):
                raise ValueError("an age cannot be negative")
            return at_time(self._instant(self._now - position))
        if isinstance(position, (dt.date, dt.time)):
            # A pandas Timestamp is a datetime with nanoseconds.
            return at_time(self._instant(position) + getattr(position, "nanosecond", 0))
        if isinstance(position, (int, np.integer)) and not isinstance(
            position, (bool, np.timedelta64)
        ):
            if position > 10**18:
                raise ValueError(
                    f'an integer is a sequence; for a time, use np.datetime64({position}, "ns")'
                )
            return at_sequence(int(position))
        raise TypeError(f"{position!r} is not a sequence, a time or an age")

    def _parse(self, text: str) -> _native.Position:
        if text in _WORDS:
            return _native.Position(_WORDS[text], 0, 0)
        if text in _DAYS_AGO:
            return self._resolve(self._date_of(text))
        if numbered := self._source.feed_position(text):
            return numbered
        moment: dt.date | dt.time
        try:
            if re.match(r"\d\d?:", text):
                moment = dt.time.fromisoformat("0" + text if text[1] == ":" else text)
            elif re.fullmatch(r"\d{4}-\d\d-\d\d", text):
                moment = dt.date.fromisoformat(text)
            elif re.match(r"\d{4}-\d\d-\d\d[Tt ]", text):
                moment = dt.datetime.fromisoformat(text)
            else:
                raise ValueError("it has no known form")
        except ValueError as error:
            words = ", ".join([*_WORDS, *_DAYS_AGO, "feed:SESSION:N"])
            raise ValueError(
                f"{text!r} is not a time (2019-01-30T14:30:00Z, 2019-01-30, 09:30) or one of "
                f"{words}: {error}"
            ) from None
        finer = _NANOSECONDS.search(text)
        return at_time(self._instant(moment) + (int(finer[0][:3].ljust(3, "0")) if finer else 0))

    def _instant(self, moment: dt.date | dt.time) -> int:
        if isinstance(moment, dt.time):
            moment = dt.datetime.combine(self._day_in(moment.tzinfo or self._zone), moment)
        if not isinstance(moment, dt.datetime):
            # A day begins once, even where the clocks change at midnight.
            moment = self._localized(dt.datetime.combine(moment, dt.time()))
        elif moment.tzinfo is None:
            one, other = (self._localized(moment.replace(fold=fold)) for fold in (0, 1))
            if one.timestamp() != other.timestamp():
                raise ValueError(f"the clocks skip or repeat {moment}; give its offset from UTC")
            moment = one
        return (moment - _EPOCH) // _MICROSECOND * 1000

    def _localized(self, moment: dt.datetime) -> dt.datetime:
        return moment.astimezone() if self._zone is None else moment.replace(tzinfo=self._zone)

    def _date_of(self, day: Day) -> dt.date:
        if isinstance(day, np.datetime64):
            day = str(day.astype("datetime64[D]"))
        if isinstance(day, dt.datetime):
            return day.date()
        if isinstance(day, dt.date):
            return day
        if day in _DAYS_AGO:
            return self._now.astimezone(self._zone).date() - dt.timedelta(days=_DAYS_AGO[day])
        try:
            return dt.date.fromisoformat(day)
        except ValueError:
            raise ValueError(f"{day!r} is not a date (2019-01-30), today or yesterday") from None

    def _day_in(self, zone: dt.tzinfo | None) -> dt.date:
        return self._given_day or self._last_moment.astimezone(zone).date()

    @cached_property
    def _last_moment(self) -> dt.datetime:
        _, last_sequence, _, last_time, _ = self._source.range()
        return _EPOCH + last_time // 1000 * _MICROSECOND if last_sequence else self._now

    @cached_property
    def _zone(self) -> dt.tzinfo | None:
        """None is the local one."""
        if self._zone_is_given:
            return self._given_zone
        exchange = self._source.time_zone()
        return ZoneInfo(exchange) if exchange else None
