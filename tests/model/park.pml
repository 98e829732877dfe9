/* No wake-up is lost: whenever every thread sleeps, all that was published has been read.
 * One poller (engine/client/poller.cpp) meets each of those that wake it:
 *
 *   FAN_OUT    the sequencer, which wakes a lone sleeper itself and leaves several to the waker
 *              thread (engine/fanout/waker.cpp)
 *   ATTENTION  the monitor (engine/client/attention.hpp), beside a replay publisher
 *   SPENT      itself, when a look ends at an entry that was closed with nothing new
 *              (Gatherer::take_entry), though more may wait behind it
 *   FULL_RING  a replay publisher, which itself parks until the poller's idle notification
 *              (engine/ring/producer.hpp and consumer.hpp, engine/replay/scheduler.cpp)
 *
 * A ring's entries, its doorbell and a followed journal are all one count here. Spinning is left
 * out, as it only repeats a look.
 */
#if defined(FAN_OUT)
#define THREADS 3
#define BURSTS 2
#elif defined(ATTENTION)
#define THREADS 3
#define ENTRIES 1
#define NEWS_ITEMS 2
#elif defined(SPENT)
#define ATTENTION
#define THREADS 3
#define ENTRIES 2
#define NEWS_ITEMS 0
#elif defined(FULL_RING)
#define THREADS 2
#define ENTRIES 9
#else
#error Define FAN_OUT, ATTENTION, SPENT or FULL_RING
#endif

#define CAPACITY 4
#define NOTIFY_EVERY 2

#define POLLER 0
#define PRODUCER 1
#define WAKER 2

#define PARK 0
#define WRITTEN 1
#ifdef FAN_OUT
#define ASKED 2 /* This poller's bit in the waker's set. */
#define ASKED_OCCUPIED 3
#define FOLLOWERS_ASKED 4
#define WAKER_PARK 5
#define LOCATIONS 6
#else
#define CONSUMED 2
#define PRODUCER_PARK 3
#define ATTENTION_PARK 4
#define RAISED 5
#define NEWS 6
#define LOCATIONS 7
#endif

#include "tso.h"
#include "park_word.h"

byte read, news_read;
bit all_published;
bit poller_left_asleep, producer_left_asleep, news_unheard, entry_overwritten;

inline set_words(value) {
#ifdef ATTENTION
  store(ATTENTION_PARK, value);
#endif
  store(PARK, value)
}

inline unpark() {
  if
  :: atomic { parked -> set_words(AWAKE); parked = false }
  :: else
  fi
}

inline raise_attention() {
  store_locked(RAISED, 1); /* It is a fence, so the one that follows it adds nothing. */
#ifndef NO_ATTENTION_WAKE
  wake_if_parked(ATTENTION_PARK, POLLER)
#endif
}

inline look() {
#ifdef ATTENTION
  if
  :: load(RAISED) ->
     unpark();
#ifdef ATTENTION_TAKEN_LATE
     news_read = load(NEWS);
     store_locked(RAISED, 0)
#else
     store_locked(RAISED, 0);
     news_read = load(NEWS)
#endif
  :: else
  fi;
#endif
  harvest = load(WRITTEN) - read;
#ifdef SPENT
  if
  :: harvest > 0 && read == 0 ->
     d_step { harvest = 0; read = 1 }
#ifndef NO_LOOK_AGAIN
     raise_attention()
#endif
  :: else
  fi
#endif
}

inline park(how) {
  atomic { set_words(how); parked = true }
#ifndef NO_POLLER_FENCE
  fence();
#endif
#ifndef NO_POLLER_RECHECK
  look()
#endif
}

#ifdef ATTENTION
#define attention_raised load(RAISED)
#define words_on_futex (memory[PARK] == ON_FUTEX && memory[ATTENTION_PARK] == ON_FUTEX)
#else
#define attention_raised false
#define words_on_futex (memory[PARK] == ON_FUTEX)
#endif

inline sleep_on_futex() {
  park(ON_FUTEX);
  if
  :: harvest == 0 && parked && !attention_raised -> futex_wait(words_on_futex)
  :: else
  fi;
  unpark()
}

inline clear_descriptor() {
  d_step { drained(self); signalled[self] = 0 }
}

/* arm_descriptor, and then the program's own epoll loop. */
inline sleep_on_descriptor() {
#ifdef DESCRIPTOR_CLEARED_LATE
  park(ON_DESCRIPTOR);
  clear_descriptor();
#else
  clear_descriptor();
  park(ON_DESCRIPTOR);
#endif
  if
  :: harvest > 0 -> unpark()
  :: else ->
#ifndef NO_COMING_BACK
     if
     :: !parked || attention_raised -> signal_eventfd(self)
     :: else
     fi;
#endif
     signalled[self]
  fi
}

/* Consumer::release, after one entry or after all that the look found. */
inline release() {
#ifdef FAN_OUT
  d_step { read = read + harvest; harvest = 0 }
#else
  atomic {
    if
    :: harvest = 1
    :: skip
    fi;
    crossed = ((read + harvest) ^ read) >= NOTIFY_EVERY;
    read = read + harvest;
    harvest = 0
  }
  store(CONSUMED, read);
  if
  :: crossed ->
     crossed = false;
#ifndef NO_IDLE_FENCE
     fence();
#endif
#ifndef NO_IDLE_NOTIFICATION
     wake_if_parked(PRODUCER_PARK, PRODUCER)
#endif
  :: else
  fi
#endif
}

active proctype polling_thread() {
  byte harvest;
  bool on_futex, parked, crossed;
  if
  :: on_futex = true
  :: on_futex = false
  fi;
  do
  :: look();
     if
     :: harvest == 0 && on_futex -> sleep_on_futex()
     :: harvest == 0 && !on_futex -> sleep_on_descriptor()
     :: else
     fi;
     if
     :: harvest > 0 -> release()
     :: else
     fi
  od
}

#ifdef FAN_OUT

mtype = {nobody, this_poller, another_poller};

/* This poller is one of more followers than the sequencer will look at. */
bool in_crowd;

/* IndexSet::insert. */
inline ask(poller) {
#ifdef OCCUPIED_BEFORE_INDEX
  store(ASKED_OCCUPIED, 1);
#endif
  store_locked(ASKED, memory[ASKED] || poller == this_poller);
#ifndef OCCUPIED_BEFORE_INDEX
  store(ASKED_OCCUPIED, 1)
#endif
}

inline consider(poller, is_parked) {
  if
  :: atomic { is_parked && first == nobody -> first = poller }
  :: is_parked && first != nobody -> atomic { ask(poller); delegate = true }
  :: !(is_parked)
  fi
}

/* Other pollers matter only in that the sequencer may find them parked. */
inline consider_another() {
  if
  :: consider(another_poller, true)
  :: skip
  fi
}

/* Waker::wake, after a burst that may have something for this poller. */
active proctype sequencer() {
  byte bursts;
  mtype first = nobody;
  bool touched, delegate;
  if
  :: in_crowd = true
  :: in_crowd = false
  fi;
  do
  :: bursts < BURSTS ->
     atomic {
       if
       :: touched = !in_crowd; store(WRITTEN, load(WRITTEN) + 1)
       :: !in_crowd
       fi
     }
#ifndef NO_SEQUENCER_FENCE
     fence();
#endif
     if
     :: atomic { in_crowd -> delegate = true; store(FOLLOWERS_ASKED, 1) }
     :: else
     fi;
     consider_another();
     consider(this_poller, touched && load(PARK) != AWAKE);
     consider_another();
     if
     :: delegate ->
#ifndef FIRST_SLEEPER_FORGOTTEN
        if
        :: first != nobody -> ask(first)
        :: else
        fi;
#endif
        d_step { first = nobody; touched = false }
#ifndef NO_DELEGATION_FENCE
        fence();
#endif
        wake_if_parked(WAKER_PARK, WAKER)
     :: !delegate && first == this_poller -> wake(PARK, POLLER)
     :: else
     fi;
     d_step { bursts++; touched = false; first = nobody; delegate = false }
  :: else -> break
  od;
  all_published = true
}

inline look_for_awaited() {
  ready = load(FOLLOWERS_ASKED);
  ready = ready || load(ASKED_OCCUPIED)
}

active proctype waker() {
  bool ready, asked;
  do
  :: await(WAKER_PARK);
     exchange(ASKED_OCCUPIED, 0, asked);
     if
     :: atomic { asked && load(ASKED) -> asked = false }
        store_locked(ASKED, 0);
        wake(PARK, POLLER)
     :: atomic { !(asked && load(ASKED)) -> asked = false }
     fi;
#ifdef FOLLOWERS_CLEARED_LATE
     asked = load(FOLLOWERS_ASKED);
#else
     exchange(FOLLOWERS_ASKED, 0, asked);
#endif
     if
     :: asked ->
        asked = false;
        wake_if_parked(PARK, POLLER);
#ifdef FOLLOWERS_CLEARED_LATE
        store_locked(FOLLOWERS_ASKED, 0)
#endif
     :: else
     fi
  od
}

#else

#define free_entries (CAPACITY - (written - load(CONSUMED)))

/* Producer::park, then Scheduler::collect_work until the consumer has cleared the word. */
inline park_for_room() {
  store(PRODUCER_PARK, ON_DESCRIPTOR);
#ifndef NO_PRODUCER_FENCE
  fence();
#endif
  if
#ifndef NO_PRODUCER_RECHECK
#ifdef PARKS_UNLESS_EMPTY
  :: free_entries == CAPACITY -> store(PRODUCER_PARK, AWAKE)
#else
  :: free_entries >= NOTIFY_EVERY -> store(PRODUCER_PARK, AWAKE)
#endif
#endif
  :: else ->
     do
     :: d_step { drained(self) && signalled[self]; signalled[self] = 0 }
        if
        :: load(PRODUCER_PARK) == AWAKE -> break
        :: else
        fi
     od
  fi
}

/* Scheduler::take_turn. A turn may end early, and may call the ring full while it has a little
 * room, as a publisher keeps some for events. */
active proctype replay() {
  byte written;
  bool wrote, ring_full;
  do
  :: written < ENTRIES ->
     do
     :: written < ENTRIES && free_entries > 0 ->
        d_step { check(entry_overwritten, written - read < CAPACITY); written++; wrote = true }
        store(WRITTEN, written)
     :: written < ENTRIES && free_entries < NOTIFY_EVERY -> ring_full = true; break
     :: wrote -> break
     od;
     if
     :: wrote ->
        wrote = false;
#ifndef NO_REPLAY_FENCE
        fence();
#endif
        wake_if_parked(PARK, POLLER)
     :: else
     fi;
     if
     :: ring_full -> ring_full = false; park_for_room()
     :: else
     fi
  :: else -> break
  od;
  all_published = true
}

#endif

#ifdef ATTENTION
active proctype monitor() {
  do
  :: memory[NEWS] < NEWS_ITEMS ->
     store_locked(NEWS, memory[NEWS] + 1);
     raise_attention()
  :: else -> break
  od
}
#endif

active proctype at_rest() {
  timeout;
  d_step {
    check(poller_left_asleep, read == memory[WRITTEN]);
    check(producer_left_asleep, all_published);
#ifdef ATTENTION
    check(news_unheard, news_read == NEWS_ITEMS)
#endif
  }
}
