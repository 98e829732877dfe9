// One connection: a link's sender, and the local subscription that feeds it.
#pragma once

#include "fanwire/detail/aided_poller.hpp"
#include "gateway/service.hpp"

namespace fanwire::gateway {

struct Shard;

/// It is the loop's, but for `local_name`.
class Peer : public std::enable_shared_from_this<Peer> {
 public:
  /// `asked` is the host's address that the receiver knows it by.
  Peer(const link::Admission& admission, const link::SenderOptions& options, std::uint32_t asked,
       link::Instant now, link::Outbox& out);

  [[nodiscard]] link::Sender& sender() noexcept { return sender_; }
  [[nodiscard]] const std::shared_ptr<ReceiverFigures>& figures() const noexcept {
    return figures_;
  }

  /// From now on it is a receiver of that stream.
  void join(std::shared_ptr<Service> service, const link::Subscribe& request, link::Instant now);
  /// Null before `join`.
  [[nodiscard]] const std::shared_ptr<Service>& service() const noexcept { return service_; }

  /// The sender for a run of its subscription's messages, or null if it takes no more.
  [[nodiscard]] link::Sender* begin_messages(const Message& first, link::Instant now);
  void on_event(const Event& event, link::Instant now);
  /// So many more changes of keys have been made, and await their `changed` event.
  void expect_changes(std::size_t count) noexcept { changes_owed_ += count; }

  void tell(const link::Notice& notice, link::Instant now);
  /// Ends it once all before has arrived.
  void finish(link::End end, link::Instant now);
  void abort(const link::End& end);
  [[nodiscard]] bool finishing() const noexcept { return finishing_; }

  /// Asks it to move, and goes on serving it.
  void send_away(std::vector<port::Endpoint> addresses, link::Instant now);
  /// After a change of its service's upstream.
  void tell_standing(link::Instant now);
  [[nodiscard]] bool leaving() const noexcept { return standing_.leave; }
  [[nodiscard]] bool is_relay() const noexcept { return relay_ != 0; }
  [[nodiscard]] bool is_paused() const noexcept { return paused_; }

  // A turn is these two.

  void send_what_is_due(link::Instant now);
  /// Stops or goes on reading, as the window is, and shows its figures.
  void settle(link::Instant now);

  const port::Endpoint address;
  const link::Instant admitted_at;

  std::string local_name;  ///< Of its subscription. Only the shards' helper uses it.

  // The loop's books.
  struct Orders {
    std::shared_ptr<link::Subscribe> request;
    std::vector<detail::AidedPoller::KeyChange> changes;
  };
  Orders orders;        ///< That have yet to go to that helper.
  bool queued = false;  ///< It waits for that helper, or has an order there.
  std::optional<Subscription> subscription;
  Shard* shard = nullptr;  ///< While it has a subscription.
  std::size_t keys = 0;  ///< As counted against the limit: each that is being added counts as new.
  std::optional<std::size_t> keys_held;  ///< The true count, which the loop has yet to take in.
  std::size_t changes_ordered = 0;       ///< And not yet made.
  std::size_t change_weight = 0;  ///< Of those taken since it last had none, and room to be told.
  std::size_t ask_bytes = 0;
  std::size_t lent_ask_bytes = 0;  ///< Of those, being decoded elsewhere.
  Peer* next_due = nullptr;
  bool due = false;
  bool has_asked = false;
  bool heard = false;  ///< Since its last turn.
  link::Instant alarm_at = link::never;

 private:
  void tell_settled_time(link::Instant now);
  void release_start(link::Instant now);
  [[nodiscard]] Sequence lacks_before(const Event& event) const noexcept;
  void throttle(link::Instant now);
  void show_figures(link::Instant now) noexcept;

  link::Sender sender_;
  link::Outbox& out_;
  std::uint32_t asked_;
  std::shared_ptr<Service> service_;
  std::shared_ptr<ReceiverFigures> figures_ = std::make_shared<ReceiverFigures>();
  link::Standing standing_;
  Sequence last_at_heartbeat_ = 0;
  /// `subscribed` waits for what follows it, which may show that a redirect is due instead.
  std::unique_ptr<Event> start_;
  std::uint64_t relay_ = 0;
  std::size_t changes_owed_ = 0;
  Sequence read_until_ = 0;    // As of the last heartbeat.
  double message_bytes_ = 64;  // What one has taken of late.
  Sequence no_redirect_before_ = 0;
  bool minds_lag_ = false;
  bool finishing_ = false;
  bool paused_ = false;
  bool live_ = false;
};

}  // namespace fanwire::gateway
