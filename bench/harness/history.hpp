// Rounds that read stored messages back.
//
// A system is made from a Round and its store's folder before the round forks, and starts its
// server there. Its `Reader`, made from it in the round's process, returns once it is connected.
//   `read(query, answer)`  calls `answer.begin()`, subscribes, and hands `answer` each payload.
//   `pinned`               says whether it keeps to the subscriber's CPU.
#pragma once

#include <memory>

#include "fanwire/engine.hpp"
#include "harness/catalog.hpp"
#include "harness/checker.hpp"
#include "harness/settings.hpp"
#include "harness/stage.hpp"

namespace fanwire::bench {

/// Synthetic messages whose keys are drawn uniformly, by a hash of their index.
struct History {
  std::uint32_t messages = 0;
  std::uint32_t keys = key_count;
  bool empty_payloads = false;

  [[nodiscard]] std::uint32_t key_of(std::uint32_t index) const noexcept {
    std::uint64_t mixed = (index + std::uint64_t{1}) * 0x9E37'79B9'7F4A'7C15;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8'FEB8'6659'FD93;
    return static_cast<std::uint32_t>((mixed >> 32) * keys >> 32);
  }
  [[nodiscard]] Stamp stamp(std::uint32_t index) const noexcept {
    return {std::uint64_t{key_of(index)} << 32 | index};
  }
};

/// What the cases beside JetStream read.
[[nodiscard]] inline History standard_history() { return {scaled(5'000'000)}; }

/// A system's copy of a history. It is filled at its first use, and then serves every round.
class Store {
 public:
  using Fill = void (*)(const History&, const std::filesystem::path&);

  Store(History history, Fill fill) : history_(history), fill_(fill) {}

  [[nodiscard]] const History& history() const noexcept { return history_; }
  /// For the process that owns the rounds. Throws Error if the disk lacks the room.
  const std::filesystem::path& filled();

 private:
  History history_;
  Fill fill_;
  std::unique_ptr<ScratchDir> dir_;
};

struct Query {
  enum class Kind : std::uint8_t {
    everything,
    key,       ///< All messages of the key `value`.
    seek,      ///< The first message at the time of the one numbered `value`.
    snapshot,  ///< Each key's latest.
  };
  Kind kind = Kind::everything;
  std::uint32_t value = 0;
  std::uint64_t count = 0;
  Digests expected{1};
};

/// A round's queries, which differ in their key or time and are the same for every system.
[[nodiscard]] std::vector<Query> queries_of(const History& history, Query::Kind kind);

/// Checks and times what one query brings.
class Answer {
 public:
  explicit Answer(const Query& query) : query_(query), wanted_(query.count) {}

  /// Lets the server fall idle, and starts the clock.
  void begin();

  [[gnu::always_inline]] void operator()(Bytes payload) noexcept {
    if (count_++ >= wanted_) return;
    digests_.handler()(0, payload);
    if (count_ == wanted_) end_ = ticks_after_loads();
  }
  [[nodiscard]] bool complete() const noexcept { return count_ >= wanted_; }

  /// Until the last message wanted. Throws Error unless they were the right ones, and no more.
  [[nodiscard]] Ticks checked_span() const;

 private:
  const Query& query_;
  std::uint64_t wanted_;
  std::uint64_t count_ = 0;
  Digests digests_{1};
  Ticks start_ = 0;
  Ticks end_ = 0;
};

/// Percentiles of the queries' times, and `per_second` at the median.
[[nodiscard]] Figures time_queries(const std::vector<Query>& queries,
                                   const std::function<void(const Query&, Answer&)>& read);

/// Runs `measure(reader)` beside the system's server, between two probes of the floor.
template <class System, class Measure>
Figures with_reader(Store& store, Measure measure) {
  const std::filesystem::path& dir = store.filled();
  Round round(sustained_round_limit);
  const System system(round, dir);
  return run_alone(round, [&](Stage& stage) {
    typename System::Reader reader(system);
    stage.begin_leading();
    System::Reader::pinned ? pin_thread(cpus().subscriber) : unpin_thread();
    Figures figures = measure(reader);
    pin_thread(cpus().publisher);
    return figures;
  });
}

template <class System>
std::function<Figures()> history_round(const std::shared_ptr<Store>& store, Query::Kind kind) {
  return [=] {
    return with_reader<System>(*store, [&](typename System::Reader& reader) {
      return time_queries(queries_of(store->history(), kind),
                          [&](const Query& query, Answer& answer) { reader.read(query, answer); });
    });
  };
}

/// As in `rate/replay`.
[[nodiscard]] std::string case_of(Query::Kind kind);

template <class System>
void add_queries(Catalog& catalog, const std::string& system, const std::shared_ptr<Store>& store,
                 std::initializer_list<Query::Kind> kinds) {
  for (const Query::Kind kind : kinds) {
    catalog.add(case_of(kind) + "/" + system, history_round<System>(store, kind));
  }
}

}  // namespace fanwire::bench
