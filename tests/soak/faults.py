"""The faults. Each lasts until its effect has been seen, so a count of them is of real ones."""

import signal
import time
from collections import Counter

from harness import nanoseconds
from hosts import LINES, ORIGIN_STEP_S
from script import FEED
from tasks import pause, until

FLOOD = "flood"


class Faults:
    def __init__(self, world, chance):
        self.counts = Counter()
        self._world = world
        self._site = world.site
        self._chance = chance
        self._taken = set()

    def deal(self):
        """A task: one round. Faults overlap, unless they need the same thing."""
        deck = self._deck()
        self._chance.shuffle(deck)
        running = []
        while deck or running:
            free = (card for card in deck if self._taken.isdisjoint(card[2]))
            # Floods take turns, so one is always under way.
            if card := min(free, key=lambda card: FLOOD not in card[2], default=None):
                deck.remove(card)
                self._taken.update(card[2])
                running.append(card)
                self._world.tasks.add(self._play(card, running))
            yield from pause(self._chance.uniform(0.2, 0.9))

    def _play(self, card, running):
        kind, task, needs = card
        about = ", ".join(str(need) for need in needs if need != FLOOD)
        self._world.note(f"{kind} begins: {about}")
        yield from task
        self._world.note(f"{kind} ends: {about}")
        self.counts[kind] += 1
        self._taken.difference_update(needs)
        running.remove(card)

    def _deck(self):
        """Each card has a kind, a task, and what that needs to itself."""
        site, world, pick = self._site, self._world, self._chance.choice
        frail = [site.origin2, site.relay2, site.relay3]
        deck = []
        for host in [*frail, site.origin2]:
            deck.append(("engine killed", self._kill(host), [f"{host.name} engine"]))
        for host in site.servers:
            deck.append(("engine stopped", self._stop(host), [f"{host.name} engine"]))
        for host in [*site.origins, pick(site.relays), site.desk]:
            deck.append(("host cut off", self._cut_off(host), [f"{host.name} link"]))
        for host in [pick(site.relays), site.desk]:
            deck.append(("lossy link", self._lose(host), [f"{host.name} link"]))
        for host in [site.origin2, pick(site.relays)]:
            deck.append(("disk filled", self._fill(host), [f"{host.name} disk", FLOOD]))
        for host in [*site.origins, pick(site.relays), site.desk]:
            deck.append(("clock stepped", self._step(host), [f"{host.name} clock"]))
        for one in world.with_cursors:
            for kind, number in (("killed", signal.SIGKILL), ("restarted", signal.SIGTERM)):
                deck.append((f"subscriber {kind}", self._restart(one, number), [one.name]))
        for one in self._chance.sample(world.lasting, 3):
            deck.append(("subscriber stopped", self._stop_subscriber(one), [one.name]))
        overtaken = [world.overtaken.name, "relay2 engine", FLOOD]
        return deck + [
            ("overtaken by retention", self._overtake(), overtaken),
            ("lag conflated", self._conflate(), [world.conflater.name, FLOOD]),
            ("publisher killed", self._kill_publisher(), ["publisher"]),
            ("feed line silent", self._silence(pick(LINES)), ["feed line"]),
            ("feed messages lost", self._withhold(), ["feed"]),
            ("feed messages lost", self._withhold(), ["feed"]),
        ]

    def _while(self):
        return pause(self._chance.choice([0.05, 0.4, 1, 2.5]))

    def _kill(self, host, meanwhile=None):
        yield from until(lambda: host.engine.popen.poll() is None, f"{host.name}'s engine")
        host.killed = host.was_killed = True
        host.engine.kill()
        yield
        yield from meanwhile or self._while()
        runs, host.killed = host.engine_runs, False
        yield from until(lambda: host.engine_runs > runs, f"{host.name}'s next engine")

    def _halted(self, process, meanwhile):
        process.halt(signal.SIGSTOP)
        yield from meanwhile
        process.signal(signal.SIGCONT)

    def _stop(self, host):
        yield from until(host.is_serving, f"{host.name} to serve")
        yield from self._halted(host.engine, self._while())

    def _stop_subscriber(self, subscriber):
        yield from self._halted(subscriber.process, self._while())

    def _dropping(self, host, rule, meanwhile):
        host.drop(rule)
        yield from meanwhile
        while not host.dropped():
            yield from pause(0.2)
        host.drop(None)

    def _cut_off(self, host):
        self._world.exchange.excuse(host)
        yield from self._dropping(host, "", self._while())

    def _lose(self, host):
        yield from self._dropping(host, "numgen random mod 100 < 10", pause(3))

    def _flood(self, stream, size, condition, what):
        publisher = None

        def flooded():
            nonlocal publisher
            if publisher is None or publisher.acknowledged is not None:
                publisher = self._world.publish(stream, 100 if size > 100 else 250, size)
            return condition()

        yield from until(flooded, what)
        publisher.per_tick = 0

    def _fill(self, host):
        watcher = self._world.watchers[host]
        stalls = watcher.remarks["stalled"]

        def is_refused():
            host.fill_disk()  # Again, as retention makes room.
            return watcher.remarks["stalled"] > stalls or host.refused_at > began

        began = time.monotonic()
        yield from self._flood(watcher.ledger.name, 3000, is_refused, f"{host.name} to stall")
        yield from self._while()
        host.free_disk()

    def _step(self, host):
        site = self._site
        if host in site.origins:
            ledger = self._world.ledgers[host.streams[1]]

            def is_ahead():
                return nanoseconds(ledger[ledger.last].time.decode()) > time.time_ns() + 10**9

            host.clock.set(f"+{ORIGIN_STEP_S}")
            yield from until(is_ahead, f"the times of {ledger.name} to step")
            host.stepped_back_at = float("inf")
        else:
            # A copy that is opened again must trust the clock for its age.
            hours = -1 if host.retention and host.retention.age_s else self._chance.choice([-1, 1])
            host.clock.set(f"{hours:+}h")
            assert abs(host.time() - time.time() - 3600 * hours) < 600
            yield from pause(3)
        host.clock.set("+0")
        yield from pause(2)  # Processes look at it each second.
        host.stepped_back_at = time.monotonic()

    def _restart(self, subscriber, number):
        got = subscriber.checker.counts["messages"]
        yield from until(lambda: subscriber.checker.counts["messages"] > got, subscriber.name)
        output = subscriber.output
        subscriber.interrupt(number)
        yield from until(lambda: subscriber.output is not output, f"{subscriber.name} to end")

    def _overtake(self):
        """A stopped subscriber and a dead relay miss what the origin deletes meanwhile."""
        site, stopped = self._site, self._world.overtaken
        stream, below = stopped.ledger.name, self._world.watchers[site.relay2]
        before = [x.checker.counts["removed gaps"] for x in (stopped, below)]

        def outrun():
            # The subscriber has mapped those that are prepared, too.
            newest = site.origin2.segments(stream)[-1]
            yield from self._flood(
                stream, 1500, lambda: site.origin2.segments(stream)[0] > newest + 1, "retention"
            )

        yield from self._kill(site.relay2, self._halted(stopped.process, outrun()))
        for one, count in zip((stopped, below), before):
            counts = one.checker.counts
            yield from until(lambda: counts["removed gaps"] > count, f"a gap for {one.name}")

    def _conflate(self):
        conflater = self._world.conflater
        ledger, counts = conflater.ledger, conflater.checker.counts
        skipped = counts["conflated"]
        # What is history when it comes back, as after a stall, is not conflated.
        while counts["conflated"] == skipped:
            end = ledger.last + 14_000
            flood = self._flood(ledger.name, 10, lambda: ledger.last > end, "a burst")
            yield from self._halted(conflater.process, flood)
            yield from until(lambda: conflater.checker.next > end, "the conflater")

    def _kill_publisher(self):
        stream = self._chance.choice(list(self._world.ledgers))
        publisher = self._world.publish(stream, per_tick=20, size=200)
        while publisher.sender.seen == 0 or publisher.process.popen.poll() is not None:
            if publisher.acknowledged is not None:
                publisher = self._world.publish(stream, per_tick=20, size=200)
            yield
        publisher.process.kill()

    def _silence(self, line):
        self._world.exchange.silent_lines.add(line)
        yield from pause(4)
        self._world.exchange.silent_lines.remove(line)

    def _withhold(self):
        last = self._world.exchange.withhold(self._chance.choice([1, 3, 40]))
        # The ledger takes nothing but a gap for them.
        feeds = [x.senders[FEED] for x in self._world.ledgers.values() if FEED in x.senders]
        yield from until(lambda: all(feed.seen >= last for feed in feeds), "the feed's gap")
