/* No worker sleeps behind the tail, though the sequencer wakes one at most for each burst
 * (engine/fanout/workers.cpp). Spinning is left out, as it only repeats a look.
 *
 *   ADAPTIVE  two workers, each with an audience
 */
#ifndef ADAPTIVE
#error Define ADAPTIVE
#endif

#define THREADS 3
#define BURSTS 2

/* A worker's number is also that of its thread. */
#define park_of(worker) (worker)
#define progress_of(worker) (2 + (worker))
#define TAIL 4
#define LOCATIONS 5

#include "tso.h"
#include "park_word.h"

bit worker_left_asleep;

inline look_for_awaited() { ready = load(TAIL) != position }

inline wake_if_overslept(sleeper) {
  woke = load(park_of(sleeper)) != AWAKE;
#ifndef WAKES_ONE_THAT_IS_NOT_BEHIND
  seen = load(progress_of(sleeper));
  d_step { woke = woke && seen != load(TAIL); seen = 0 }
#endif
  if
  :: woke -> wake(park_of(sleeper), sleeper)
  :: else
  fi
}

active [2] proctype worker() {
  byte position, seen, other = 1 - self;
  bool ready, woke;
  do
  :: await(park_of(self));
#ifndef NO_PASSING_ON
     fence();
     wake_if_overslept(other);
     woke = false;
#endif
     position = load(TAIL);
     store(progress_of(self), position)
  od
}

active proctype sequencer() {
  byte bursts, seen;
  bool woke;
  do
  :: bursts < BURSTS ->
     bursts++;
     store(TAIL, bursts);
#ifndef NO_SEQUENCER_FENCE
     fence();
#endif
     wake_if_overslept(0);
     if
     :: !woke -> wake_if_overslept(1)
     :: else
     fi
  :: else -> break
  od
}

active proctype at_rest() {
  timeout;
  check(worker_left_asleep, memory[progress_of(0)] == BURSTS && memory[progress_of(1)] == BURSTS)
}
