/* x86-TSO. A thread's stores wait in its own queue, and reach memory in order at any later time.
 * It sees its own at once. Fences, locked instructions and system calls wait for an empty queue.
 *
 * A model defines THREADS and LOCATIONS, includes this, and then declares its threads before any
 * other process. Variables outside `memory` are the kernel's, or exist only for the checks.
 */
#define QUEUE_DEPTH 4 /* A further store waits for room. */

byte memory[LOCATIONS];
chan queue[THREADS] = [QUEUE_DEPTH] of {byte, byte};
byte queued[THREADS * LOCATIONS]; /* How many stores to a location wait, and the newest of them. */
byte newest[THREADS * LOCATIONS];
hidden byte drained_location, drained_value;

#define self (_pid - THREADS)
#define cell(thread, location) ((thread) * LOCATIONS + (location))
#define drained(thread) (len(queue[thread]) == 0)

/* A statement is one step, so none may load twice. Spin cannot pass a conditional to an inline,
 * hence the arithmetic: `newest` is 0 while nothing waits. */
#define load(location) \
  (newest[cell(self, location)] + (queued[cell(self, location)] == 0) * memory[location])

inline store(location, value) {
  d_step {
    len(queue[self]) < QUEUE_DEPTH;
    queue[self]!(location), (value);
    newest[cell(self, location)] = (value);
    queued[cell(self, location)]++
  }
}

inline fence() { drained(self) }

inline exchange(location, value, old) {
  d_step { drained(self); old = memory[location]; memory[location] = (value) }
}

/* A sequentially consistent store, or a locked instruction whose result is not used. */
inline store_locked(location, value) {
  d_step { drained(self); memory[location] = (value) }
}

inline compare_exchange(location, expected, value, succeeded) {
  d_step {
    drained(self);
    succeeded = (memory[location] == (expected));
    memory[location] = (succeeded -> (value) : memory[location])
  }
}

/* The other thread passes a fence at some point during the call. */
inline membarrier(other) { fence(); drained(other) }

active [THREADS] proctype drain() {
  do
  :: d_step {
       !drained(_pid);
       queue[_pid]?drained_location, drained_value;
       memory[drained_location] = drained_value;
       queued[cell(_pid, drained_location)]--;
       if
       :: queued[cell(_pid, drained_location)] == 0 -> newest[cell(_pid, drained_location)] = 0
       :: else
       fi
     }
  od
}

/* `fault` is a variable, so that the verifier's report names what went wrong. */
inline check(fault, holds) {
  d_step { fault = !(holds); assert(!fault) }
}
