// Streams on other hosts. The engine knows no network: `connect`, in fanwire/connect.hpp, makes a
// Remote that speaks the link protocol.
#pragma once

#include <memory>
#include <optional>

#include "fanwire/inspect.hpp"
#include "fanwire/sources.hpp"

namespace fanwire {
namespace detail {
class Uplink;
}

/// A way to other hosts' streams; see SubscribeOptions::remote. Pollers and threads may share one.
class Remote {
 public:
  virtual ~Remote() = default;

  /// For a poller: carries all its subscriptions. Throws Error.
  [[nodiscard]] virtual std::unique_ptr<detail::Uplink> open() = 0;
  /// Waits for what `answer` gives on a host that has the stream. Throws Error, within seconds.
  [[nodiscard]] virtual std::string ask(std::string_view stream, std::string_view question) = 0;
};

// As those of inspect.hpp and sources.hpp, from the first address that has the stream.

[[nodiscard]] Range read_range(std::string_view stream, Remote& remote);
[[nodiscard]] StreamStat read_stat(std::string_view stream, Remote& remote);
[[nodiscard]] std::map<std::string, std::string, std::less<>> read_notes(std::string_view stream,
                                                                         Remote& remote);
[[nodiscard]] std::optional<Position> read_source_position(std::string_view stream, Sequence next,
                                                           Remote& remote);

/// For whoever serves a Remote: the answer to what one of the calls above has asked. It may wait
/// for the disk or the engine. Throws Error, as for a question that it does not know.
[[nodiscard]] std::string answer(std::string_view stream, std::string_view question,
                                 const std::filesystem::path& dir = default_dir());

}  // namespace fanwire
