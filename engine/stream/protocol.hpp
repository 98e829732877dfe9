// What clients and the engine say on the control socket. The engine greets each connection with a
// Reply that carries the stream's SharedState and key names, then answers each Request with one.
#pragma once

#include <algorithm>
#include <array>

#include "fanwire/inspect.hpp"
#include "journal/epochs.hpp"
#include "journal/lone_mark.hpp"
#include "journal/summary.hpp"
#include "replay/bounds.hpp"

namespace fanwire::stream {

inline constexpr const char* socket_name = "control";
/// Starts the name under which the journal counts a publisher's messages.
inline constexpr std::string_view publisher_source_prefix = "publisher/";

/// Covers these messages and every layout in shared memory.
inline constexpr std::uint32_t protocol_version = 5;

/// What an engine shares with all its clients, read-only.
struct SharedState {
  journal::Progress journal;
  /// For each shard: its live rings hold all that they want of the records before this.
  std::array<journal::LoneMark, workers_max> fanned_out;

  alignas(128) std::atomic<bool> incremental{false};  ///< See incremental_note.
  std::atomic<bool> recorded_time{false};
  // The rest is fixed before any client comes.
  bool synced = false;  ///< Under Sync::always, what is committed past the tail must not be read.
  std::uint32_t epoch_count = 0;
  std::array<Epoch, journal::epochs_max> epochs;

  void take_from(const journal::Summary& summary) noexcept {
    incremental = summary.incremental();
    epoch_count = static_cast<std::uint32_t>(summary.epochs.size());
    std::copy(summary.epochs.begin(), summary.epochs.end(), epochs.begin());
  }
};
static_assert(offsetof(SharedState, epochs) == 392 + 128 * workers_max);

/// Text in a field of fixed size.
template <std::size_t Capacity>
struct Text {
  Text() = default;
  Text(std::string_view text) : size(static_cast<std::uint32_t>(std::min(text.size(), Capacity))) {
    text.copy(bytes.data(), size);
  }
  [[nodiscard]] std::string_view view() const {
    return {bytes.data(), std::min<std::size_t>(size, Capacity)};
  }

  std::uint32_t size = 0;
  std::array<char, Capacity> bytes{};
};

struct Request {
  enum class Kind : std::uint32_t {
    /// With a PollerPage and an idle eventfd. The reply may carry the descriptor to wait on.
    attach_poller = 1,
    /// With a ring and an encoded filter. It replaces any subscription of the same index.
    subscribe,
    unsubscribe,
    /// With a PublishRing and an eventfd.
    attach_publisher,
    /// The engine then sends an empty Reply for each segment that it prepares, and when the journal
    /// stalls.
    watch_segments,
    /// The reply carries a file with an encoded StreamStat.
    stat,
  };
  enum Flags : std::uint32_t { sleeps = 1, wants_descriptor = 2 };

  Kind kind{};
  std::uint32_t flags = 0;
  std::uint64_t id = 0;  // A subscription's index within its poller, or a publisher's id.
  replay::Bounds bounds = {};
  Text<252> name = {};
};
static_assert(sizeof(Request) == 328);

struct Reply {
  enum class Verdict : std::uint32_t { ok, refused, try_again };

  std::uint32_t version = protocol_version;
  Verdict verdict = Verdict::ok;
  std::uint64_t engine_id = 0;
  std::uint32_t sequencer_sleeps = 0;
  std::uint32_t publisher_payload_max = 0;
  Text<396> reason = {};
};
static_assert(sizeof(Reply) == 424);

[[nodiscard]] std::string encode(const StreamStat& stat);
[[nodiscard]] StreamStat decode_stat(std::string_view encoded);

}  // namespace fanwire::stream
