"""What is sent. Each synthetic message follows from the seed, and says which one it is."""

import random
import string
import zlib

SYMBOLS = [b"%c%03d" % (letter, n) for n in range(40) for letter in b"ABCDEFGH"]
FEED = 0  # The exchange, among the publishers' numbers.
PAYLOAD_MAX = 1 << 20


class Script:
    def __init__(self, seed):
        self._salt = zlib.crc32(b"%d" % seed)
        letters = string.ascii_letters.encode()
        table = bytes(letters[byte % len(letters)] for byte in range(256))
        self._text = random.Random(seed).randbytes(PAYLOAD_MAX + 256).translate(table)

    def message(self, sender, number, size=0):
        """The key and payload of a sender's message. A publisher's have `size` bytes on average."""
        dice = zlib.crc32(b"%d %d" % (sender, number), self._salt) * 0x9E3779B1 >> 8
        # A few symbols are busy, and most are quiet.
        symbol = min(dice % len(SYMBOLS), (dice >> 9) % len(SYMBOLS)) >> (dice >> 18 & 3)
        key = SYMBOLS[symbol] if (dice >> 20) % 100 else b""
        start = dice >> 32 & 255
        if sender != FEED:
            length = (dice >> 27) % (2 * size + 1) if dice % 20_011 else PAYLOAD_MAX - 32
            return key, b"p%d %d %s" % (sender, number, self._text[start:start + length])
        if not key:
            return key, b"z%019d" % number  # ITCH has no such type.
        # An ITCH Add Order whose every byte is printable, so that `sub` escapes none.
        locate = b"%c%c" % (97 + symbol // 26, 97 + symbol % 26)
        return key, b"A%s%016dB0100%-8s%s" % (locate, number, key, self._text[start:start + 4])


def identify(payload):
    """The sender and number that a payload claims."""
    if payload[:1] == b"p":
        sender, number, _ = payload[1:32].split(b" ", 2)
        return int(sender), int(number)
    return FEED, int(payload[3:19] if payload[:1] == b"A" else payload[1:])
