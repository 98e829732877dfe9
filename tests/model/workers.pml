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

active [2] proctype worker() {
  byte position, other = 1 - self;
  bool ready;
  do
  :: await(park_of(self));
#ifndef NO_PASSING_ON
     fence();
     if
     :: load(park_of(other)) != AWAKE ->
        ready = load(progress_of(other)) != memory[TAIL];
        if
        :: ready -> ready = false; wake(park_of(other), other)
        :: else
        fi
     :: else
     fi;
#endif
     position = load(TAIL);
     store(progress_of(self), position)
  od
}

active proctype sequencer() {
  byte bursts;
  do
  :: bursts < BURSTS ->
     bursts++;
     store(TAIL, bursts);
#ifndef NO_SEQUENCER_FENCE
     fence();
#endif
     if
     :: load(park_of(0)) != AWAKE -> wake(park_of(0), 0)
     :: else -> wake_if_parked(park_of(1), 1)
     fi
  :: else -> break
  od
}

active proctype at_rest() {
  timeout;
  check(worker_left_asleep, memory[progress_of(0)] == BURSTS && memory[progress_of(1)] == BURSTS)
}
