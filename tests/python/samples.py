TOPS = "iex_tops16_20260713.pcap.gz"


def publish_numbers(stream, last):
    """Each payload is the sequence that it gets, and the keys are K0 to K9 in turn."""
    first = stream.last_sequence + 1
    stream.publish_many((f"K{n % 10}", b"%d" % n) for n in range(first, last + 1))


def numbers(messages):
    """The sequences of such messages, once each is checked."""
    found = []
    for sequence, _, key, payload in messages:
        assert (key, payload) == (f"K{sequence % 10}", b"%d" % sequence)
        found.append(sequence)
    return found
