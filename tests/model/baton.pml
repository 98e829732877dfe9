/* engine/fanout/baton.hpp and baton.cpp, as fanout.hpp uses them. One thread at a time holds the
 * tables and sees them as the last one left them, every command runs once and only after all
 * that its poster saw journalled, and no burst stays undelivered, though the sequencer may stop
 * calling at any point.
 *
 * The mutex admits one poster at a time and fences, so one thread stands for them all. Each
 * time-out may come at once or never.
 */
#define BURSTS 3
#define COMMANDS 2

#define SEQUENCER 0
#define POSTER 1
#define THREADS 2

#define TAIL 0
#define PROGRESS 1 /* It also stands for the tables. */
#define INSIDE 2
#define STATE 3
#define COMMAND 4 /* From 1; 0 is the empty command. */
#define POSTER_PARK 5
#define LOCATIONS 6

#define FREE 0
#define POSTED 1
#define RUNNING 2
#define TAKEN 3

#include "tso.h"
#include "park_word.h"

byte holders, delivered, commands_run, tail_at_post;
bit sequencer_left, poster_left;
bit two_holders, stale_tables, command_not_run_once, command_ran_early;
bit burst_undelivered, thread_stuck;

inline enter() {
  d_step {
    holders++;
    check(two_holders, holders == 1);
    check(stale_tables, load(PROGRESS) == delivered)
  }
}

inline leave() { holders-- }

/* Dispatcher::advance. */
inline advance() {
  enter();
  if
  :: tail != delivered ->
     d_step { check(stale_tables, tail > delivered); delivered = tail }
     store(PROGRESS, tail)
  :: else
  fi;
  leave()
}

inline run_command(number) {
  enter();
  d_step {
    if
    :: number != 0 ->
       commands_run++;
       check(command_not_run_once, number == commands_run);
       check(command_ran_early, delivered >= tail_at_post)
    :: else
    fi
  }
  leave()
}

inline run_claimed() {
  run_command(load(COMMAND));
  store_locked(STATE, FREE); /* It is a fence, so the one that follows it adds nothing. */
#ifndef NO_POSTER_WAKE
  wake_if_parked(POSTER_PARK, POSTER)
#endif
}

inline carry() {
#ifdef INSIDE_AFTER_STATE
  state = load(STATE);
  store(INSIDE, 1);
#else
  store(INSIDE, 1);
  state = load(STATE);
#endif
  if
#ifndef TAKEN_IGNORED
  :: state == TAKEN
#endif
  :: state == POSTED ->
#ifdef NO_CLAIM
     store_locked(STATE, RUNNING);
     claimed = true;
#else
     compare_exchange(STATE, POSTED, RUNNING, claimed);
#endif
     if
     :: claimed -> claimed = false; advance(); run_claimed()
     :: else
     fi
  :: else -> advance()
  fi;
  state = FREE;
  store(INSIDE, 0)
}

active proctype sequencer() {
  byte tail, state;
  bool claimed;
  do
  :: if
     :: tail < BURSTS -> tail++; store(TAIL, tail)
     :: load(STATE) == POSTED /* Fanout::run_commands. */
     :: break
     fi;
     carry()
  od;
  sequencer_left = true
}

inline look_for_awaited() { ready = (load(STATE) == FREE) }

inline take(number) {
#ifndef NO_CATCH_UP
  tail = load(TAIL);
  advance();
  tail = 0;
#endif
  run_command(number);
  store_locked(STATE, FREE);
#ifndef NO_MEMBARRIER_ON_RETURNING
  membarrier(SEQUENCER)
#endif
}

inline post(number) {
  store(COMMAND, number);
  store_locked(STATE, POSTED);
  if
  :: load(STATE) == FREE -> taken = false
  :: skip ->
#ifndef NO_MEMBARRIER_ON_TAKING
     membarrier(SEQUENCER);
#endif
#ifndef NO_WAIT_FOR_SEQUENCER
     (!load(INSIDE) || load(STATE) != POSTED);
#endif
#ifdef TAKES_UNCONDITIONALLY
     store_locked(STATE, TAKEN);
     taken = true;
#else
     compare_exchange(STATE, POSTED, TAKEN, taken);
#endif
     if
     :: taken -> take(number)
     :: else -> await(POSTER_PARK)
     fi
  fi
}

active proctype poster() {
  byte command, tail, progress_seen;
  bool taken, ready;
  do
  :: command < COMMANDS ->
     d_step { command++; tail_at_post = load(TAIL) }
     post(command);
#ifndef NO_LOOK_BEHIND
     do
     :: taken ->
        progress_seen = load(PROGRESS);
        if
        :: progress_seen != load(TAIL) ->
           progress_seen = 0;
           post(0);
#ifdef ONE_LOOK_BEHIND
           break
#endif
        :: else -> progress_seen = 0; break
        fi
     :: else -> break
     od;
#endif
     check(command_not_run_once, commands_run == command)
  :: break
  od;
  poster_left = true
}

active proctype at_rest() {
  timeout;
  d_step {
    check(thread_stuck, sequencer_left && poster_left);
    check(burst_undelivered, delivered == memory[TAIL])
  }
}
