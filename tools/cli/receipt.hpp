#pragma once

#include "fanwire/digest.hpp"

namespace fanwire::cli {

/// Sums up the messages that `sub` or `verify` has read. With none, sequences and times are 0.
struct Receipt {
  std::uint64_t messages = 0;
  Sequence first_seq = 0;
  Sequence last_seq = 0;
  TimeNs first_time = 0;
  TimeNs last_time = 0;
  Digest digest;

  void add(const Message& message) {
    if (messages++ == 0) {
      first_seq = message.sequence;
      first_time = message.time;
    }
    last_seq = message.sequence;
    last_time = message.time;
    digest.add(message);
  }
};

}  // namespace fanwire::cli
