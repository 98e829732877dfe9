/* One keyed subscription's ring passes from its replay publisher to the sequencer and back
 * (engine/replay/scheduler.cpp, engine/fanout/dispatcher.cpp). It has one producer at a time, and
 * its subscriber gets every matching message once, in order, and in the end all of them. Whenever
 * the subscriber stops, the point that it takes itself to have read through (pass_unwanted in
 * engine/client/gatherer.cpp) skips and repeats nothing. After a disconnect, that point is as far
 * on as the ring was served.
 *
 *   OPEN_ENDED  it wants all that matches
 *   BOUNDED     it starts in the future and ends early, so the dispatcher's alarms return the ring
 *   STOPPING    it may stop once the dispatcher has published a position beyond its next message,
 *               and the engine may disconnect it and carry on
 *   PASSING     it may stop at any point, or be disconnected, and has only its ring to go by
 *
 * The dispatcher is one thread, whoever holds the baton: baton.pml shows that the holders take
 * turns and see each other's stores. Waiting for entries or for room just blocks: park.pml shows
 * that those waits end. A replayed entry holds one message, and a place is a sequence.
 */
#define CAPACITY 2
#define POINTERS_MAX 3
#define NEVER 15

#if defined(OPEN_ENDED)
#define MESSAGES 6
#define FROM 1
#define UNTIL NEVER
#elif defined(BOUNDED)
#define MESSAGES 7
#define FROM 3
#define UNTIL 7
#elif defined(STOPPING) || defined(PASSING)
#define MESSAGES 4
#define FROM 1
#define UNTIL NEVER
#else
#error Define OPEN_ENDED, BOUNDED, STOPPING or PASSING
#endif

#define matches(sequence) ((sequence) != FROM + 2)
#define next_match(sequence) ((sequence) + !matches(sequence))

/* An entry's head is the sum of its lap, its kind, its count of pointers and perhaps OPEN. */
#define POINTERS 0
#define CAUGHT_UP 4
#define END 8
#define OPEN 16
#define LAP 32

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
#define kind_of(head) ((head) & 12)
#define count_of(head) ((head) & 3)
#define is_open(head) (((head) & OPEN) != 0)
#ifdef OPEN_ENTRY_READ_ONCE
#define is_news(head) ((head) / LAP == lap_of(read) && !(is_open(head) && taken > 0))
#else
#define is_news(head) ((head) / LAP == lap_of(read) && (head) % LAP != OPEN + taken)
#endif
#define has_room (written - load(CONSUMED) < CAPACITY)

/* The next sequence. Its store leaves the sequencer's queue before any that delivers the burst. */
byte tail = 1;

/* These change threads only by way of a locked instruction, so they need no queue. */
byte lease_written, lease_resume, next = FROM;
bit command_posted, returned, returns_signalled;
mtype = {more, ring_full, at_tail, finished};
mtype outcome = more;

/* An entry's body is stored before its head. It needs no queue, as to show it early is the worst
 * case. The subscriber zeroes what it has left behind, which only spares states. */
byte pointers[CAPACITY * POINTERS_MAX], sequences[CAPACITY];
#define pointer(position, index) pointers[ENTRY(position) * POINTERS_MAX + (index)]

byte producer = REPLAY, committed, served_until;
byte read, taken, from = FROM, expected = next_match(FROM);
bit stopped, dropped, ended;
bit two_producers, entry_overwritten, wrong_message, message_undelivered;
bit read_through_skips, read_through_lags;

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
inline fill(field, value) {
  d_step {
    check(two_producers, producer == self && written == committed);
    check(entry_overwritten, written - read < CAPACITY);
    field = value
  }
}

inline publish(contents, sequence) {
  fill(sequences[ENTRY(written)], sequence);
  store(ENTRY(written), lap_of(written) * LAP + contents)
}

inline commit(contents, sequence) {
  publish(contents, sequence);
  d_step { committed++; written++ }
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
       :: may_go_on(limit) && next >= UNTIL -> commit(END, next); outcome = finished; break
       :: may_go_on(limit) && next < UNTIL && next >= limit -> outcome = at_tail; break
       :: else ->
          if
          :: matches(next) -> fill(pointer(written, 0), next); commit(POINTERS + 1, next)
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
  staged = 0;
  alarm = 0
}

inline hand_back(resume) {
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
    lease_resume = resume;
#endif
    written = 0;
    last = 0;
#ifndef RETURNED_BEFORE_LEASE
    returned = true;
#endif
    handed_back = true
  }
}

/* Dispatcher::commit_staged and reserve_next. */
inline commit_staged() {
  atomic { commit(POINTERS + staged, last); staged = 0 }
  if
#ifndef NO_HAND_BACK
  :: !has_room -> hand_back(last + 1)
  :: d_step { has_room; last = 0 }
#else
  :: last = 0
#endif
  fi
}

inline close_entry() {
  if
  :: staged > 0 -> commit_staged()
  :: else
  fi
}

/* Whether the reader lags is left open: any burst may end either way. */
inline deliver_staged() {
  if
  :: atomic {
       staged > 0;
#if defined(OFFERED_AS_CLOSED)
       publish(POINTERS + staged, last)
#elif !defined(NO_OFFER)
       publish(POINTERS + OPEN + staged, last)
#endif
     }
  :: staged > 0 -> commit_staged()
  :: staged == 0
  fi
}

inline signal_returns() {
  if
#ifndef NO_RETURN_SIGNAL
  :: d_step { handed_back && drained(self); handed_back = false; returns_signalled = true }
  :: !handed_back
#else
  :: handed_back = false
#endif
  fi
}

#define may_route (position < burst_end && staged < POINTERS_MAX)

/* Dispatcher::advance, to `burst_end`. */
inline advance() {
#ifndef NO_ALARM
  if
  :: adopted && burst_end >= alarm ->
#ifndef NO_CLOSE_ON_ALARM
     close_entry();
#endif
     if
#ifdef HANDED_BACK_TWICE
     :: true -> hand_back(position)
#else
     :: adopted -> hand_back(position)
#endif
     :: else
     fi
  :: else
  fi;
#endif
#ifdef PROGRESS_BEFORE_ENTRIES
  store(FANNED_OUT, burst_end);
#endif
  if
  :: staged > 0 -> commit_staged() /* A new segment or a gap closes the entry. */
  :: true
  fi;
  do
  :: atomic {
       may_route && live && matches(position);
       fill(pointer(written, staged), position);
       staged++;
       last = position;
       position++
     }
  :: staged == POINTERS_MAX -> commit_staged()
  :: d_step { may_route && !(live && matches(position)); position++ }
  :: d_step { position == burst_end && staged < POINTERS_MAX; burst_end = 0 }
     break
  od;
#ifdef PROGRESS_BEFORE_OFFER
  store(FANNED_OUT, position);
#endif
  deliver_staged();
#ifdef STOPPING
  store(FANNED_OUT, position);
#endif
  signal_returns()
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

inline disconnect() {
#ifndef NO_CLOSE_ON_DISCONNECT
  close_entry();
#endif
  atomic {
    if
#ifdef LAST_ENTRY_AFTER_HAND_BACK
    :: live || handed_back ->
#else
    :: live ->
#endif
#ifndef NO_LAST_ENTRY
       commit(CAUGHT_UP, position);
#endif
#ifdef PASSING
       served_until = position
#endif
    :: else
    fi;
#ifdef LIVE_KEPT_ON_DISCONNECT
    live = false;
#endif
    release();
    dropped = true
  }
}

active proctype dispatcher() provided (!stopped) {
  byte position = 1, burst_end, written, alarm, staged, last;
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
#if defined(STOPPING) || defined(PASSING)
  :: !dropped -> disconnect()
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

inline reach(sequence) { from = ((sequence) > from -> (sequence) : from) }

/* Consumer::advance. */
inline pass_entry() {
  if
#ifndef OPEN_ENTRY_LEFT
  :: is_open(head) ->
#ifndef NO_TAKEN
     taken = count_of(head)
#else
     skip
#endif
#endif
  :: else ->
     for (index : 0 .. POINTERS_MAX - 1) { pointer(read, index) = 0 }
     index = 0;
     sequences[ENTRY(read)] = 0;
     memory[ENTRY(read)] = lap_of(read) * LAP;
#ifndef TAKEN_KEPT
     taken = 0;
#endif
     read++
  fi;
  head = 0
}

/* Gatherer::take_entry, once it has read a head that is news. */
inline take_entry() {
  if
  :: kind_of(head) == END -> check(wrong_message, expected >= UNTIL); ended = true
  :: kind_of(head) == CAUGHT_UP -> reach(sequences[ENTRY(read)])
  :: else ->
     for (index : taken .. count_of(head) - 1) {
       check(wrong_message, pointer(read, index) == expected && expected < UNTIL);
       expected = next_match(expected + 1);
#ifdef OPEN_SEQUENCE_TRUSTED
       from = sequences[ENTRY(read)] + 1
#else
       from = (is_open(head) -> pointer(read, index) : sequences[ENTRY(read)]) + 1
#endif
     }
     index = 0
  fi;
  pass_entry()
}

/* The loop of Gatherer::pass_unwanted. It leaves `all_read` set if it finds nothing unread. */
inline pass_to_unread() {
  do
  :: atomic {
       head = load(ENTRY(read));
       if
       :: !is_news(head) -> all_read = true; head = 0; break
       :: is_news(head) && kind_of(head) == CAUGHT_UP ->
#ifndef LAST_ENTRY_IGNORED
          reach(sequences[ENTRY(read)]);
#endif
          pass_entry()
       :: is_news(head) && kind_of(head) == POINTERS && count_of(head) == taken ->
#ifdef STOPS_AT_SPENT_ENTRY
          break
#else
          pass_entry()
#endif
       :: else ->
#if defined(REACHES_LAST_POINTER)
          reach(sequences[ENTRY(read)]);
#elif defined(REACHES_TAKEN_POINTER)
          reach(pointer(read, 0));
#elif !defined(UNREAD_NOT_REACHED)
          reach(pointer(read, taken));
#endif
          head = 0;
          break
       fi
     }
  od;
  skip
}

/* Gatherer::pass_unwanted. `owed` is how far it must come, if the disconnect is all in view. */
inline read_through() {
#if defined(PASSING)
  owed = (drained(DISPATCHER) -> served_until : 0);
#elif !defined(PROGRESS_READ_LAST)
  d_step { load(FANNED_OUT) > expected; fanned_out = load(FANNED_OUT) } /* No other can skip. */
#endif
#ifdef EMPTY_CHECKED_BEFORE_LIVE
  pass_to_unread();
  live = load(LIVE);
#elif defined(PASSING)
  pass_to_unread();
#else
  live = load(LIVE);
  pass_to_unread();
#endif
  d_step {
#if defined(PROGRESS_READ_LAST)
    fanned_out = load(FANNED_OUT);
#elif defined(NO_LIVE_CHECK)
    live = true;
#elif defined(NO_EMPTY_CHECK)
    all_read = true;
#endif
    reach(live * all_read * fanned_out);
    check(read_through_skips, from <= expected);
    check(read_through_lags, next_match(from) >= expected && (from >= owed || from == expected));
    from = 0;
    fanned_out = 0;
    owed = 0;
    live = false;
    all_read = false;
    stopped = true
  }
}

active proctype subscriber() {
  byte head, index, fanned_out, owed;
  bool live, all_read;
  do
  :: atomic {
       is_news(load(ENTRY(read)));
       d_step { head = load(ENTRY(read)); take_entry(); skip }
       if
       :: load(CONSUMED) != read -> store(CONSUMED, read)
       :: else
       fi
     }
#if defined(STOPPING) || defined(PASSING)
  :: read_through(); break
#endif
  od
}

#if defined(OPEN_ENDED) || defined(BOUNDED)
active proctype at_rest() {
  timeout;
  check(message_undelivered, ended || (UNTIL == NEVER && expected > MESSAGES))
}
#endif
