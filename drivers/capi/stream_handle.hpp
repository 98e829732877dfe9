#pragma once

#include "capi/boundary.hpp"
#include "fanwire/stream.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): the C header names it.
struct fanwire_stream : fanwire::capi::Handle {
  explicit fanwire_stream(fanwire::Stream& hosted) noexcept : stream(hosted) {}
  fanwire_stream(const fanwire_stream&) = delete;
  fanwire_stream& operator=(const fanwire_stream&) = delete;
  ~fanwire_stream() {}  // NOLINT(modernize-use-equals-default): that would be deleted.

  /// A `time` of 0 is now.
  [[gnu::always_inline]] fanwire::Batch batch_at(fanwire::TimeNs time) const {
    return time == 0 ? stream.batch() : stream.batch(time);
  }

  fanwire::Stream& stream;
  union {
    fanwire::Batch lent;  ///< It exists while a fanwire_batch is open.
  };
};
