"""Who takes part in a soak: those who stay throughout, and visitors."""

import itertools
import random
import signal
import time
from collections import Counter
from datetime import datetime, timezone

from checker import Wish
from harness import nanoseconds
from hosts import Site
from ledger import Ledger
from script import SYMBOLS, Script
from senders import Exchange, Publisher
from subscribers import Subscriber, Witness
from tasks import Tasks, pause, until

VISITORS_MAX = 6
JSONL, TSV = ["--format", "jsonl"], ["--format", "tsv"]


class World:
    def __init__(self, scratch, seed):
        self.tasks = Tasks()
        self.site = site = Site(scratch)
        self.totals = Counter()
        self.visitors = set()
        self.began = time.monotonic()
        self._log = (scratch / "faults.log").open("w", buffering=1)
        self._script = Script(seed)
        self._chance = random.Random(f"visitors {seed}")
        self._visits = itertools.count(1)
        self.ledgers = {stream: Ledger(stream, self._script) for stream in site.origin_of}
        feeds = {host: self.ledgers[host.streams[0]] for host in site.origins}
        self.exchange = Exchange(self._script, random.Random(f"lines {seed}"), feeds, per_tick=6)

    def note(self, text):
        print(f"{time.monotonic() - self.began:8.2f} {text}", file=self._log)

    def start(self):
        """A task, which ends once everybody is at work."""
        site = self.site
        for host in site.servers:
            self.tasks.add(host.keep_serving())
            yield from until(host.is_serving, f"{host.name} to serve")
            for stream in host.streams:
                yield from until((host.dir / stream / "control").exists, f"{host.name}'s {stream}")
        witnesses = [
            Witness(f"witness-{stream}", host, self.ledgers[stream])
            for stream, host in site.origin_of.items()
        ]
        for task in (*(x.run() for x in witnesses), self.exchange.run()):
            self.tasks.add(task)
        self._settle_residents()
        for resident in self.residents:
            self.tasks.add(resident.stay())
        publisher = self.publish("orders1", per_tick=3, size=300)
        for stream in self.ledgers:
            self.tasks.add(self._publish_in_shifts(stream))
        yield from pause(1)
        yield from self.level()
        self.long_lived = {
            "origin1": site.origin1.engine,
            "relay1": site.relay1.engine,
            "publisher": publisher.process,
            **{x.name: x.process for x in (*witnesses, *self.lasting)},
        }

    def _settle_residents(self):
        site = self.site
        origin1, origin2, relay1, relay2, relay3, desk = site.hosts
        self.residents = []

        def add(name, host, stream, *servers, options=TSV, slow=False, **wish):
            wish = Wish(start=1, **wish)
            ledger = self.ledgers[stream]
            self.residents.append(Subscriber(name, host, ledger, wish, servers, options, slow))
            return self.residents[-1]

        busy, quiet = tuple(SYMBOLS[:6]), (SYMBOLS[200], b"never")
        # These tell when their host's disk is full.
        self.watchers = {
            origin2: add("prefix-origin2", origin2, "orders2", prefixes=(b"A", b"C00")),
            relay1: add("keys-relay1", relay1, "orders1", keys=busy),
            relay2: add("keys-relay2", relay2, "orders2", keys=busy),
            relay3: add("quiet-relay3", relay3, "orders1", keys=quiet),
        }
        self.overtaken = add("overtaken", origin2, "orders2", keys=busy)
        self.conflater = add("conflater", origin1, "orders1", conflate=True)
        self.lasting = [
            add("slow-origin1", origin1, "market1", slow=True),
            add("keys-origin2", origin2, "market2", keys=busy + quiet, options=JSONL),
            add("all-relay3", relay3, "market2", options=JSONL),
            add("remote-all", desk, "market1", relay3, relay2, relay1),
            add("remote-prefix", desk, "orders2", relay2, relay1, prefixes=(b"B",)),
            add("remote-quiet", desk, "market2", origin2, keys=quiet, options=JSONL),
            add("remote-slow", desk, "orders1", relay3, origin1, prefixes=(b"A", b"D"), slow=True),
        ]
        # So that its descriptors do not depend on which of the others have moved there.
        for stream in self.ledgers:
            add(f"{stream}-of-relay1", desk, stream, relay1, keys=quiet)
        cursor = [*TSV, "--cursor", "place"]
        self.with_cursors = [
            add("cursor-origin2", origin2, "market2", options=cursor),
            add("cursor-relay2", relay2, "market1", prefixes=(b"A",), options=cursor),
            add("cursor-remote", desk, "market2", relay3, relay1, keys=busy, options=cursor),
        ]

    def publish(self, stream, per_tick, size):
        host = self.site.origin_of[stream]
        publisher = Publisher(self._script, host, self.ledgers[stream], per_tick, size)

        def run():
            yield from publisher.run()
            self.totals.update(publishers=1, acknowledged=publisher.acknowledged)

        self.tasks.add(run())
        return publisher

    def _publish_in_shifts(self, stream):
        while True:
            publisher = self.publish(stream, per_tick=2, size=300)
            end = time.monotonic() + 7
            while publisher.acknowledged is None:
                if time.monotonic() > end:
                    publisher.per_tick = 0
                yield
            yield from pause(0.2)

    def level(self):
        """A task: waits until every resident has had a message that was sent after now."""
        marks = {stream: x.last + x.backlog() for stream, x in self.ledgers.items()}
        for one in self.residents:
            mark = marks[one.ledger.name]
            yield from until(lambda: one.checker.next > mark + 1, f"{one.name} to pass {mark}")

    def receive_visitors(self):
        """A task."""
        while True:
            if len(self.visitors) < VISITORS_MAX:
                self._admit(*self._draw_visitor())
            yield from pause(0.3)

    def read_every_copy(self):
        """Admits a visitor for all that each host holds."""
        for host in self.site.servers:
            for stream in host.streams:
                ledger = self.ledgers[stream]
                wish = Wish(start="earliest", until=ledger.last)
                self._admit(Subscriber(f"copy-{host.name}", host, ledger, wish, (), TSV), None)

    def _admit(self, visitor, lifetime_s):
        def stay():
            yield from visitor.visit(self.site.origin_of[visitor.ledger.name])
            self.visitors.remove(visitor)
            self.totals.update(visitor.checker.counts)
            self.totals["turned away" if visitor.remarks["turned away"] else "visitors"] += 1

        def leave():
            yield from pause(lifetime_s)
            visitor.interrupt(signal.SIGKILL if lifetime_s < 2 else signal.SIGTERM)

        self.visitors.add(visitor)
        self.tasks.add(stay())
        if lifetime_s:
            self.tasks.add(leave())

    def _draw_visitor(self):
        site, chance = self.site, self._chance
        ledger = chance.choice(list(self.ledgers.values()))
        copies = [site.origin_of[ledger.name], *site.relays]
        host = chance.choice([*copies, site.desk, site.desk, site.desk])
        servers = chance.sample(copies, chance.randint(1, 2)) if host is site.desk else ()

        wish = Wish()
        keys, prefixes = tuple(chance.sample(SYMBOLS[:80], 4)), (chance.choice(SYMBOLS)[:3],)
        wish.keys, wish.prefixes = chance.choice([(), keys]), chance.choice([(), prefixes])
        # Only a few keys are read from far back, which keeps the checker's work small.
        reach = 60_000 if wish.keys and chance.random() < 0.3 else 1500
        first = max(ledger.last - chance.randrange(reach), 1)
        last_ns = nanoseconds(ledger[ledger.last].time.decode())
        options = chance.choice([TSV, JSONL])
        kind = chance.choice(["sequences", "times", "times", "now", "earliest", "paced"])
        if kind == "sequences":
            wish.start, wish.until = first, max(first, ledger.last + chance.randint(-200, 400))
        elif kind == "times":
            wish.start = ledger[first].time
            wish.until = as_text(last_ns + chance.randint(1, 15 * 10**8))
        elif kind == "earliest":
            wish.start, wish.keys, wish.prefixes = "earliest", keys, ()
        elif kind == "paced":
            wish.start, options = first, [*options, "--speed", 3]
        visitor = Subscriber(f"visitor-{next(self._visits)}", host, ledger, wish, servers, options)
        return visitor, chance.uniform(0.5, 3) if wish.until is None else None


def as_text(time_ns):
    seconds, rest = divmod(time_ns, 10**9)
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%dT%H:%M:%S}.{rest:09}Z".encode()
