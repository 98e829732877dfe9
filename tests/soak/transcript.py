"""Reads what `sub` prints, with its standard output and error in one pipe."""

import json
import re
from collections import namedtuple

# Times stay text, which sorts as they do. Only `jsonl` shows a feed's number.
Message = namedtuple("Message", "seq time key payload number", defaults=[None])
FeedGap = namedtuple("FeedGap", "seq first last")  # It stands before the message `seq`.
Removed = namedtuple("Removed", "first last")
Remark = namedtuple("Remark", "text")

FEED_GAP = re.compile(r"gap: the feed's messages (\d+) to (\d+) .*, before sequence (\d+)$")
REMOVED = re.compile(r"gap: sequences (\d+) to (\d+) were removed")


def parse(line):
    if line[:1].isdigit():
        seq, time, key, payload = line.split(b"\t")
        return Message(int(seq), time, key, payload)
    if line[:1] == b"{":
        item = json.loads(line)
        texts = (item[name].encode() for name in ("time", "key", "payload"))
        return Message(item["seq"], *texts, item.get("number"))
    text = line.decode().removeprefix("fanwire: ")
    if found := FEED_GAP.match(text):
        return FeedGap(int(found[3]), int(found[1]), int(found[2]))
    if found := REMOVED.match(text):
        return Removed(int(found[1]), int(found[2]))
    return Remark(text)
