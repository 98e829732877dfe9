/* engine/base/park.hpp and park.cpp, with the kernel's side of futexes and of eventfds. */
#define AWAKE 0
#define ON_FUTEX 1
#define ON_DESCRIPTOR 2

bit in_futex[THREADS];
bit signalled[THREADS]; /* An edge waits in the thread's epoll set. */

inline signal_eventfd(sleeper) {
  d_step { drained(self); signalled[sleeper] = 1 }
}

inline wake(word, sleeper) {
  if
  :: d_step { drained(self) && memory[word] == ON_DESCRIPTOR; memory[word] = AWAKE }
     signalled[sleeper] = 1
  :: d_step { drained(self) && memory[word] == ON_FUTEX; memory[word] = AWAKE }
     in_futex[sleeper] = 0
  :: drained(self) && memory[word] == AWAKE
  fi
}

inline wake_if_parked(word, sleeper) {
  if
  :: load(word) != AWAKE -> wake(word, sleeper)
  :: else
  fi
}

/* The kernel compares the words and queues the thread in one step. */
inline futex_wait(words_unchanged) {
  d_step { drained(self); in_futex[self] = (words_unchanged) }
  !in_futex[self]
}

/* ParkWord::await. The model defines `look_for_awaited`, which sets `ready`. */
inline await(word) {
  do
  :: look_for_awaited();
     if
     :: ready -> ready = false; break
     :: else
     fi;
     store(word, ON_FUTEX);
#ifndef NO_AWAIT_FENCE
     fence();
#endif
#ifndef NO_AWAIT_RECHECK
     look_for_awaited();
#endif
     if
     :: ready -> ready = false
     :: else -> futex_wait(memory[word] == ON_FUTEX)
     fi;
     store(word, AWAKE)
  od
}
