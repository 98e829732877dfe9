/* One keyed subscription's ring passes from its replay publisher to the sequencer and back
 * (engine/replay/scheduler.cpp, engine/fanout/dispatcher.cpp). It has one producer at a time, and
 * its subscriber gets every matching message once, in order, and in the end all of them. Whenever
 * the subscriber stops, the point that it takes itself to have read through (Gatherer::stop in
 * engine/client/gatherer.cpp) skips nothing.
 *
 *   OPEN_ENDED  it wants all that matches
 *   BOUNDED     it starts in the future and ends early, so the dispatcher's alarms return the ring
 *   STOPPING    it may stop at any point, and the engine may disconnect it and carry on
 *
 * The dispatcher is one thread, whoever holds the baton: baton.pml shows that the holders take
 * turns and see each other's stores. Waiting for entries or for room just blocks: park.pml shows
 * that those waits end. An entry holds one message, and a place is a sequence.
 */
#define CAPACITY 2
#define NEVER 15

#if defined(OPEN_ENDED)
#define MESSAGES 7
#define FROM 1
#define UNTIL NEVER
#elif defined(BOUNDED)
#define MESSAGES 7
#define FROM 3
#define UNTIL 7
#elif defined(STOPPING)
#define MESSAGES 4
#define FROM 1
#define UNTIL NEVER
#else
#error Define OPEN_ENDED, BOUNDED or STOPPING
#endif

#define matches(sequence) ((sequence) != FROM + 2)
#define next_match(sequence) ((sequence) + !matches(sequence))
#define END 0 /* In an entry, in place of a sequence. */

#define DISPATCHER 0
#define REPLAY 1
#define SUBSCRIBER 2
#define THREADS 3

#define ENTRY(position) ((position) % CAPACITY)
#define CONSUMED 2
#define LIVE 3
#define FANNED_OUT 4
#define LOCATIONS 5

#include "tso.h"

#define lap_of(position) ((position) / CAPACITY + 1)
#define is_ready(head, position) ((head) / 16 == lap_of(position))
#define has_room (written - load(CONSUMED) < CAPACITY)

/* The next sequence. Its store leaves the sequencer's queue before any that delivers the burst. */
byte tail = 1;

/* These change threads only by way of a locked instruction, so they need no queue. */
byte lease_written, lease_resume, next = FROM;
bit command_posted, returned, returns_signalled;
mtype = {more, ring_full, at_tail, finished};
mtype outcome = more;

byte producer = REPLAY, committed;
byte read, expected = next_match(FROM);
bit stopped, dropped, ended;
bit two_producers, entry_overwritten, wrong_message, message_undelivered, read_through_skips;

/* The journal may have grown by any amount since anyone last looked. */
inline look_at_tail(seen) {
  atomic {
    do
    :: tail <= MESSAGES -> tail++
    :: break
    od;
    seen = tail
  }
}

/* Each `atomic` below holds one look at shared memory at most, and then only the thread's own
 * steps. So it hides no interleaving. */
inline commit(sequence) {
  d_step {
    check(two_producers, producer == self && written == committed);
    check(entry_overwritten, written - read < CAPACITY);
    committed++
  }
  store(ENTRY(written), lap_of(written) * 16 + sequence);
  written++
}

#ifdef ADOPTS_FULL_RING
#define may_go_on(limit) (has_room || next >= limit)
#else
#define may_go_on(limit) has_room
#endif

/* Publisher::run. Its budget may run out at any record. */
inline replay_up_to(limit) {
  do
  :: atomic {
       if
       :: !may_go_on(limit) -> outcome = ring_full; break
       :: may_go_on(limit) && next >= UNTIL -> commit(END); outcome = finished; break
       :: may_go_on(limit) && next < UNTIL && next >= limit -> outcome = at_tail; break
       :: else ->
          if
          :: matches(next) -> commit(next)
          :: else
          fi;
          next++;
          if
          :: next < limit -> outcome = more; break
          :: skip
          fi
       fi
     }
  od;
  skip
}

/* Dispatcher::release. */
inline release() {
  if
  :: live -> store(LIVE, 0)
  :: else
  fi;
  adopted = false;
  live = false;
  alarm = 0
}

inline hand_back() {
  atomic {
#ifdef LIVE_KEPT_ON_HAND_BACK
    live = false;
#endif
    release();
    producer = REPLAY
  }
#ifdef RETURNED_BEFORE_LEASE
  d_step { drained(self); returned = true; returns_signalled = true }
#endif
  d_step {
    drained(self);
#ifndef NO_LEASE_POSITION
    lease_written = written;
#endif
#ifndef NO_RESUME
    lease_resume = position;
#endif
    written = 0;
#ifndef RETURNED_BEFORE_LEASE
    returned = true;
#endif
    handed_back = true
  }
}

/* Dispatcher::advance, to `burst_end`. */
inline advance() {
#ifndef NO_ALARM
  if
  :: adopted && burst_end >= alarm -> hand_back()
  :: else
  fi;
#endif
#ifdef PROGRESS_BEFORE_ENTRIES
  store(FANNED_OUT, burst_end);
#endif
  do
  :: atomic { position < burst_end && live && matches(position) -> commit(position); position++ }
     if
#ifndef NO_HAND_BACK
     :: !has_room -> hand_back()
#endif
     :: else
     fi
  :: d_step { position < burst_end && !(live && matches(position)); position++ }
  :: atomic {
       position == burst_end;
       burst_end = 0;
#ifdef STOPPING
       store(FANNED_OUT, position);
#endif
       break
     }
  od;
  if
#ifndef NO_RETURN_SIGNAL
  :: d_step { handed_back && drained(self); handed_back = false; returns_signalled = true }
  :: !handed_back
#else
  :: handed_back = false
#endif
  fi
}

inline adopt() {
  outcome = at_tail;
  adopted = true;
#ifdef LIVE_BEFORE_START
  live = true;
#else
  live = (next <= position);
#endif
  if
  :: live -> alarm = UNTIL; store(LIVE, 1)
  :: else -> alarm = next
  fi
}

/* The command of Scheduler::hand_over. */
inline hand_over() {
  d_step { written = lease_written; producer = DISPATCHER }
#ifdef LIVE_BEFORE_REMAINDER
  store(LIVE, 1);
#endif
#ifndef NO_REMAINDER
  if
  :: next < position -> outcome = more /* The remainder is too long. */
  :: replay_up_to(position)
  fi;
#endif
  atomic {
    lease_written = written;
    if
#ifdef ADOPTS_WHEN_BEHIND
    :: outcome == more -> adopt()
#endif
    :: outcome == at_tail -> adopt()
    :: else -> producer = REPLAY; written = 0
    fi
  }
}

active proctype dispatcher() provided (!stopped) {
  byte position = 1, burst_end, written, alarm;
  bool adopted, live, handed_back;
  do
  :: atomic {
       position <= MESSAGES;
       tail = (tail > position -> tail : position + 1);
       look_at_tail(burst_end)
     }
     advance()
  :: command_posted && position == tail && !dropped -> /* The holder has caught up first. */
     hand_over();
     d_step { drained(self); command_posted = false }
#ifdef STOPPING
  :: atomic { /* Dispatcher::disconnect. */
       !dropped;
#ifdef LIVE_KEPT_ON_DISCONNECT
       live = false;
#endif
       release();
       dropped = true
     }
#endif
  od
}

inline take_back() {
  do
  :: d_step { drained(self) && returns_signalled; returns_signalled = false }
     if
     :: returned -> break
     :: else
     fi
  od;
  atomic {
    returned = false;
    next = (lease_resume > next -> lease_resume : next);
    lease_resume = 0
  }
}

/* Scheduler::take_turn. After a disconnect, a ring that it still fills can never be live again. */
active proctype replay() provided (!stopped && !dropped) {
  byte written, tail_seen;
  do
  :: atomic { written = lease_written; look_at_tail(tail_seen) }
     replay_up_to(tail_seen);
     atomic { lease_written = written; tail_seen = 0 }
     if
     :: d_step { outcome == at_tail && drained(self); command_posted = true; written = 0 }
        !command_posted
     :: outcome != at_tail
     fi;
     if
     :: outcome == more
     :: atomic { outcome == ring_full && drained(self) -> written = lease_written }
        has_room
#ifdef KEEPS_RING_AFTER_LENDING
     :: outcome == at_tail -> next < tail
#else
     :: outcome == at_tail -> take_back()
#endif
     :: outcome == finished -> break
     fi
  od
}

/* Gatherer::stop. Only a mark beyond `expected` can skip anything, so no other is tried. */
inline read_through() {
#ifdef PROGRESS_READ_LAST
  live = load(LIVE);
  live = live && !is_ready(load(ENTRY(read)), read);
  fanned_out = load(FANNED_OUT);
#else
  atomic { load(FANNED_OUT) > expected -> fanned_out = load(FANNED_OUT) }
#if defined(NO_LIVE_CHECK)
  live = !is_ready(load(ENTRY(read)), read);
#elif defined(NO_EMPTY_CHECK)
  live = load(LIVE);
#elif defined(EMPTY_CHECKED_BEFORE_LIVE)
  live = !is_ready(load(ENTRY(read)), read);
  live = live && load(LIVE);
#else
  live = load(LIVE);
  live = live && !is_ready(load(ENTRY(read)), read);
#endif
#endif
  d_step {
    check(read_through_skips, !live || fanned_out <= expected);
    fanned_out = 0;
    live = false;
    stopped = true
  }
}

active proctype subscriber() {
  byte fanned_out;
  bool live;
  do
  :: atomic {
       is_ready(load(ENTRY(read)), read);
       if
       :: load(ENTRY(read)) % 16 == END -> check(wrong_message, expected >= UNTIL); ended = true
       :: else ->
          check(wrong_message, load(ENTRY(read)) % 16 == expected && expected < UNTIL);
          expected = next_match(expected + 1)
       fi;
       read++;
       store(CONSUMED, read)
     }
#ifdef STOPPING
  :: read_through(); break
#endif
  od
}

#ifndef STOPPING
active proctype at_rest() {
  timeout;
  check(message_undelivered, ended || (UNTIL == NEVER && expected > MESSAGES))
}
#endif
