// The built-in protocols.
#pragma once

#include "feed/decoder.hpp"
#include "feed/framings.hpp"
#include "feed/keys.hpp"

namespace fanwire::feed {

struct MoldProtocol : MoldFraming {
  static constexpr std::string_view name = "mold";

  explicit MoldProtocol(const notes::Notes& recovered) : keys(recovered) {}

  /// Locates are forgotten when `scope` changes.
  Status begin(Batch& batch, std::string_view scope) {
    const Status status = batch.note(notes::itch, "1");
    return status == Status::ok ? keys.enter(batch, scope) : status;
  }

  [[gnu::always_inline]] Status find_key(Batch& batch, Bytes message, KeyId& key) noexcept {
    return keys.find(batch, message, key);
  }

  [[gnu::always_inline]] void expect(Bytes message) const noexcept { keys.expect(message); }

  ItchKeys keys;
};

struct IexProtocol : IexFraming {
  static constexpr std::string_view name = "iex";

  static Status begin(Batch& batch, std::string_view /*source*/) {
    return batch.note(notes::iex, "1");
  }

  [[gnu::always_inline]] Status find_key(Batch& batch, Bytes message, KeyId& key) noexcept {
    return keys.find(batch, message, key);
  }

  IexKeys keys;
};

}  // namespace fanwire::feed
