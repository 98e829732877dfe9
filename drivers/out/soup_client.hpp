// Serves one SoupBinTCP client that has logged in.
#pragma once

#include <memory>

#include "out/catalog.hpp"
#include "out/soup_connection.hpp"

namespace fanwire::out {

/// It has a thread and a subscription of its own, so its seeks and its full socket delay nobody
/// else, and its backlog is the journal.
class SoupClient {
 public:
  /// Rings `when_done` once the connection can be closed. Throws if there can be no more threads.
  SoupClient(Context& context, Catalog& catalog, SoupTally& tally,
             std::unique_ptr<SoupConnection> connection, const Bell& when_done);

  [[nodiscard]] const Worker& worker() const noexcept { return worker_; }

  // It Packs.
  static constexpr std::size_t framing_bytes = feed::soup::header_bytes;
  [[nodiscard]] std::span<std::byte> room() const noexcept {
    constexpr std::ptrdiff_t most = feed::soup::packet_bytes_max;  // So a longer one never fits.
    return {next_, next_ + std::clamp<std::ptrdiff_t>(send_from_ - next_, 0, most)};
  }
  static void frame(std::byte* at, std::size_t size) noexcept {
    feed::soup::write_header(at, feed::soup::Type::sequenced_data, size);
  }
  void packed(std::byte* end, std::uint64_t count) noexcept {
    next_ = end;
    place_.number += count;
  }

 private:
  friend class Reader;

  /// What is packed is sent once there is this much, or no more is ready. It fills one of the
  /// kernel's buffers, and is still in the cache when that is copied; longer sends are slower.
  static constexpr std::size_t send_bytes = std::size_t{62} << 10;

  // These two end a connection, from however deep.
  struct Gone {};
  struct Finished {};  // It still has to get what was sent.

  bool jump(const Place& place);
  void take(const Message& message) {
    if (next_ >= send_from_ || message.payload.size() > feed::soup::payload_bytes_max)
        [[unlikely]] {
      if (!prepare_for(message.payload)) return;
    }
    packed(feed::soup::write_packet(next_, feed::soup::Type::sequenced_data, message.payload), 1);
  }

  void run();
  [[nodiscard]] Catalog::Found find_start();
  [[nodiscard]] Sequence await_session(const Start& tail);
  [[noreturn]] void reject();
  void stream(const Catalog::Found& found);
  void end_if_over(const Reader& reader, bool idle);
  bool prepare_for(Bytes payload);
  void accept();
  [[noreturn]] void leave_session(const Catalog::Found& found);
  [[noreturn]] void stop_at_hole();
  void write(std::string_view packet);
  void flush();
  void idle(const Reader& reader);
  void wait(short events, int other, Instant deadline);
  void listen(Instant now);
  void linger();

  Context& context_;
  Catalog& catalog_;
  SoupTally& tally_;
  std::unique_ptr<SoupConnection> connection_;
  std::unique_ptr<std::byte[]> buffer_;
  std::byte* next_;
  std::byte* send_from_;  // The buffer's start, until the login is accepted.
  Place place_;
  std::uint64_t counted_until_ = 0;
  std::uint64_t notices_seen_ = 0;
  bool may_be_over_ = false;
  bool accepted_ = false;
  bool in_other_session_ = false;
  Instant beat_at_ = never;  // Until the login is answered.
  Instant listen_at_;
  Worker worker_;
};

}  // namespace fanwire::out
