// The plain types and limits that every layer shares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fanwire {

/// A message's place in its stream: from 1, with no holes.
using Sequence = std::uint64_t;
/// Nanoseconds since 1970, UTC.
using TimeNs = std::int64_t;
using Bytes = std::span<const std::byte>;

/// A key's number within one stream. It never changes once a message has used it.
enum class KeyId : std::uint32_t { keyless = 0 };

inline constexpr std::size_t payload_bytes_max = std::size_t{1} << 20;
inline constexpr std::size_t key_bytes_max = 255;
inline constexpr std::uint32_t keys_max = 16'000'000;
inline constexpr std::uint32_t subscribers_max = 65'536;
inline constexpr unsigned workers_max = 64;
inline constexpr std::size_t name_bytes_max = 64;
inline constexpr std::size_t segment_bytes_min = std::size_t{4} << 20;
inline constexpr std::size_t segment_bytes_max = std::size_t{1} << 30;

/// What set-up and other cold calls throw. The text names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The outcome of publishing. Anything but `ok` means that the message was not taken.
enum class [[nodiscard]] Status : std::uint8_t {
  ok,
  key_too_long,
  payload_too_large,
  too_many_keys,
  unknown_key,
  disk_full,
  journal_failed,
  no_engine,
};

[[nodiscard]] std::string_view describe(Status status) noexcept;

/// Throws Error unless `status` is ok.
inline void check(Status status) {
  if (status != Status::ok) [[unlikely]] {
    throw Error(std::string(describe(status)));
  }
}

[[nodiscard]] inline Bytes as_bytes(std::string_view text) noexcept {
  return std::as_bytes(std::span(text));
}

[[nodiscard]] inline std::string_view as_text(Bytes bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Lets the publishing calls take text or bytes alike.
struct Payload {
  Payload(Bytes value) noexcept : bytes(value) {}
  Payload(std::span<std::byte> value) noexcept : bytes(value) {}
  Payload(std::string_view text) noexcept : bytes(as_bytes(text)) {}
  Payload(const std::string& text) noexcept : bytes(as_bytes(text)) {}
  Payload(const char* text) noexcept : bytes(as_bytes(text)) {}
  Bytes bytes;
};

/// Messages that a subscriber cannot get.
struct Gap {
  enum class Cause : std::uint32_t {
    feed = 1,     ///< Lost before the engine. `first` and `count` are in the feed's own numbers.
    removed = 2,  ///< Deleted by retention. They are in sequences.
    /// Unreadable in the journal. They are in sequences. With a `count` of 0 no message is missing,
    /// but a feed's gap may have stood there.
    damaged = 3,
    /// The journal is torn at `first`, and no engine has repaired it yet. `count` messages at least
    /// followed, whose sequences the next epoch will use again.
    torn = 4,
  };
  Cause cause = Cause::feed;
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

/// One line that names the cause and the range.
[[nodiscard]] std::string describe(const Gap& gap);

/// A stretch of a stream's history. A new one begins wherever messages may have been lost from the
/// journal's end, so an epoch and a sequence name one message for ever.
struct Epoch {
  std::uint64_t id = 0;  ///< Random. The first epoch's is the stream's own.
  Sequence first_seq = 1;

  bool operator==(const Epoch&) const = default;
};

/// Takes one line of diagnostics. It may be called from any thread.
using Log = std::function<void(std::string_view)>;
/// The default Log.
void log_to_standard_error(std::string_view line);

/// $FANWIRE_DIR, or else ~/.local/state/fanwire.
[[nodiscard]] std::filesystem::path default_dir();

/// Throws Error unless `name` is 1 to 64 of `A-Z a-z 0-9 . _ -` and does not start with a dot.
void check_stream_name(std::string_view name);

}  // namespace fanwire
