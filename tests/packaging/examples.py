"""Runs the examples, wherever they were built, on real data."""

import signal
import struct

from harness import Line, data_file
from wire import blocks, manifest, mold

TOPS = "iex_tops16_20260713.pcap.gz"
QUOTE = struct.Struct("<cBq8sIqqI")


def quotes_of(commands, symbol):
    """The bid's size, the bid, the ask and the ask's size, by way of the command."""
    sub = commands.run("sub", "iex", "--key", symbol, "--until", "end", "--format", "binaryfile")
    data, quotes, at = sub.out, [], 0
    while at < len(data):
        if data[at + 2] == ord("Q"):
            quotes.append(QUOTE.unpack_from(data, at + 2)[4:])
        at += 2 + int.from_bytes(data[at:at + 2], "big")
    return quotes


def backtest_line(symbol, quotes):
    """The example's rule, one quote at a time."""
    quotes = [(bid, ask) for _, bid, ask, _ in quotes if bid and ask]
    held = trades = profit = 0
    for index in range(20, len(quotes)):
        mids = [sum(quote) for quote in quotes[index - 20:index]]
        wanted = mids[-1] * 20 < sum(mids) and index != len(quotes) - 1
        if wanted != held:
            profit += -quotes[index][1] if wanted else quotes[index][0]
            held, trades = wanted, trades + 1
    return f"{symbol}: {len(quotes)} quotes, {trades} trades, profit {profit / 10_000:.4f}\n"


def check_examples(commands, launcher_of):
    """`launcher_of(name)` gives the start of an example's command line."""

    def start(name, *arguments, **options):
        launcher, commands.launcher = commands.launcher, launcher_of(name)
        # A shell that runs this in the background has made it ignore SIGINT.
        process = commands.start(
            *arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options)
        commands.launcher = launcher
        return process

    def interrupt(process):
        process.signal(signal.SIGINT)
        return process.wait().out.decode()

    line = Line()
    handler = commands.wait_until_hosted(start("feed_handler", "itch", line.endpoint), "itch")
    line.send(mold(1, 3))
    for sent, expected in (mold(4, 2), [1, 3, 5]), (mold(6, 2), [7]):
        consumer = start("epoll_consumer", "itch", "ODD")
        consumer.wait_until(lambda: commands.subscribers("itch"), "subscribing")
        line.send(sent)
        consumer.wait_for_lines(len(expected))
        assert interrupt(consumer) == "".join(f"{n}: 36 bytes\n" for n in expected)
    assert interrupt(handler) == "7 messages, 0 gaps\n"
    stored = commands.run("sub", "itch", "--until", "end", "--format", "binaryfile")
    assert stored.out == blocks(range(1, 8))

    commands.run("import", "iex", data_file(TOPS), "--segment-size", "4MiB")
    quotes = {symbol: quotes_of(commands, symbol) for symbol in ("SQQQ", "IEF", "ZYME")}
    report = start("backtest", "iex", "2026-07-13", *quotes).wait().out.decode()
    assert report == "".join(backtest_line(*each) for each in quotes.items())
    assert " 0 trades" not in report.splitlines()[0]

    book = start("top_of_book", "iex", "SQQQ")
    book.wait_for_lines(2)
    address = Line().endpoint
    commands.serve("iex", "--segment-size", "4MiB", "--listen", address)
    live = QUOTE.pack(b"Q", 0, 0, b"SQQQ    ", 1, 20_000, 30_001, 4)
    commands.run("pub", "iex", input=b"SQQQ\t" + live + b"\n")
    book.wait_for_lines(3)
    bid_size, bid, ask, ask_size = quotes["SQQQ"][-1]
    assert book.out.decode().splitlines() == [
        f"SQQQ {bid_size} x {bid / 10_000:.4f} / {ask_size} x {ask / 10_000:.4f}",
        f"live from sequence {manifest(TOPS)['messages'] + 1}",
        "SQQQ 1 x 2.0000 / 4 x 3.0001",
    ]

    # It cannot see the journal, so what it gets has crossed the link.
    desk = commands.environment(FANWIRE_DIR=str(commands.scratch / "desk"))
    consumer = start("epoll_consumer", "iex", "ZYME", address, env=desk)
    expected = commands.run("sub", "iex", "--key", "ZYME", "--until", "end", "--format", "tsv")
    consumer.wait_for_lines(len(expected.sequences()))
    printed = interrupt(consumer).splitlines()
    assert [int(line.split(":")[0]) for line in printed] == expected.sequences()
