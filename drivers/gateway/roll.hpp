// What other threads can see of one stream's receivers.
#pragma once

#include <map>
#include <mutex>
#include <utility>

#include "gateway/options.hpp"
#include "link/sender.hpp"

namespace fanwire::gateway {

/// Shows the fields of a plain struct of counters to other threads, by name.
template <const auto& Fields>
class Mirror {
 public:
  template <class Counters>
  void show(const Counters& counters) noexcept {
    for (std::size_t at = 0; at < Fields.size(); ++at) values_[at].set(counters.*Fields[at].second);
  }
  void add_to(std::map<std::string, std::uint64_t>& totals, const std::string& prefix = {}) const {
    for (std::size_t at = 0; at < Fields.size(); ++at) {
      totals[prefix + Fields[at].first] += values_[at].value();
    }
  }
  [[nodiscard]] std::uint64_t front() const noexcept { return values_.front().value(); }

 private:
  std::array<Counter, Fields.size()> values_;
};

inline constexpr std::array sender_fields{
    std::pair{"bytes", &link::SenderCounters::bytes},
    std::pair{"messages", &link::SenderCounters::messages},
    std::pair{"datagrams", &link::SenderCounters::datagrams},
    std::pair{"heartbeats", &link::SenderCounters::heartbeats},
    std::pair{"acks", &link::SenderCounters::acks},
    std::pair{"naks", &link::SenderCounters::naks},
    std::pair{"repairs", &link::SenderCounters::repairs},
    std::pair{"repairs_capped", &link::SenderCounters::repairs_capped},
    std::pair{"garbage", &link::SenderCounters::garbage},
    std::pair{"repeats", &link::SenderCounters::repeats},
};

inline constexpr std::array acceptor_fields{
    std::pair{"garbage", &link::AcceptorCounters::garbage},
    std::pair{"cookies", &link::AcceptorCounters::cookies},
    std::pair{"admitted", &link::AcceptorCounters::admitted},
    std::pair{"other_versions", &link::AcceptorCounters::other_versions},
    std::pair{"wrong_secrets", &link::AcceptorCounters::wrong_secrets},
    std::pair{"bad_cookies", &link::AcceptorCounters::bad_cookies},
    std::pair{"resets", &link::AcceptorCounters::resets},
};

/// Of the whole gateway. The loop writes them.
struct DoorFigures {
  Mirror<acceptor_fields> acceptor;
  Counter refusals;
  Counter unsent;
};

/// Of one receiver. The loop writes them.
struct ReceiverFigures {
  Mirror<sender_fields> sender;
  Counter round_trip_ns;
  Counter window_bytes;
  Counter behind_from;  ///< The first message that it may still lack, or 0 if it has them all.
  std::atomic<bool> staying{true};  ///< It answers, and has not been told to move.
};

/// Any thread may call it but the loop, as it takes a lock.
class Roll {
 public:
  struct Entry {
    std::string name;
    port::Endpoint address;
    bool relay = false;
    std::shared_ptr<const ReceiverFigures> figures;
  };

  explicit Roll(std::shared_ptr<const DoorFigures> door);

  /// Returns the name for its local subscription, by which it is found in `stat`.
  [[nodiscard]] std::string enter(Entry entry);
  void leave(const std::string& local_name);
  [[nodiscard]] Load load(Sequence last);
  /// Adds its figures to the stream's.
  void amend(StreamStat& stat);

  Counter redirects;  ///< The loop writes it.

 private:
  std::shared_ptr<const DoorFigures> door_;
  std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::uint64_t entered_ = 0;
  std::map<std::string, std::uint64_t> of_those_gone_;
};

}  // namespace fanwire::gateway
