"""Publish to fanwire's streams, subscribe to them, and read their history into NumPy.

    import fanwire
    day = fanwire.read("iex", keys=["AAPL", "MSFT", "SPY"], day="yesterday")
    quotes = day.iex("Quote")
"""

from ._batch import PRICE_SCALE, Batch
from ._events import Event, Gap, GapError
from ._native import Error, Message, Remote, __version__
from ._positions import Position
from ._publishing import Engine, Publisher, Stream
from ._streams import Etcd, Range, connect, read_range
from ._subscribing import Subscriber, read

__all__ = [
    "PRICE_SCALE",
    "Batch",
    "Engine",
    "Error",
    "Etcd",
    "Event",
    "Gap",
    "GapError",
    "Message",
    "Position",
    "Publisher",
    "Range",
    "Remote",
    "Stream",
    "Subscriber",
    "__version__",
    "connect",
    "read",
    "read_range",
]
