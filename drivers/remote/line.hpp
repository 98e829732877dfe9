#pragma once

#include "remote/key_map.hpp"
#include "remote/narrator.hpp"
#include "remote/search.hpp"

namespace fanwire::remote {

/// One subscription, which it keeps going from connection to connection by its inbox's bookmark.
///
/// Every attempt starts from that bookmark, so the peer in use and the attempts are never both
/// delivering: news from the one cancels the others, and for a planned move the one is held.
class Line final : public detail::Uplink::Line, public Party {
 public:
  /// It names its inbox in `filled` at each turn that fills it.
  Line(Switchboard& its_board, std::string_view stream, const SubscribeOptions& options,
       detail::Inbox& inbox, std::vector<detail::Inbox*>& filled);

  /// Waits until it is served. Throws Error.
  void await_start();

  void change(const Changes& keys, const Changes& prefixes) override;
  void set_paused(bool paused) override;
  [[nodiscard]] std::string address() const override;

  bool turn(Instant now) override;
  [[nodiscard]] Instant due() const override;

 private:
  class Listener;

  [[nodiscard]] link::Ask make_ask();
  void check_key_limits() const;
  void note_redirect(const link::End& end);
  /// Whether the event would lose messages that the relay which redirected it holds. If so, that
  /// relay is next asked to give its own gap.
  [[nodiscard]] bool declines(const Event& event);
  void hear_peer(Instant now);
  void hear_attempts(Instant now);
  void adopt(Connection& connection, Event subscribed);
  void on_event(Connection& connection, Event event);
  void on_end(port::Endpoint peer, link::End end, Instant now);

  /// When the peer in use will have been of no use for too long, unless it is heard from.
  [[nodiscard]] Instant doubt_at() const noexcept;
  /// Whether it still answers, cut off or not, and has said that it reaches this far.
  [[nodiscard]] bool peer_may_hold(Sequence sequence) const noexcept;
  [[nodiscard]] std::string complaint() const;
  [[nodiscard]] bool wants_to_move() const noexcept;
  void watch_peer(Instant now);
  void start_move(Instant now);
  void judge(Instant now);
  void fail(link::End end);

  detail::Inbox& inbox_;
  std::vector<detail::Inbox*>& filled_;
  link::Subscribe request_;  // Without the keys and the bookmark, which are the inbox's.
  Narrator narrator_;
  KeyMap keys_;
  std::unique_ptr<Connection> peer_;
  Search search_;
  bool paused_ = false;
  bool awaited_ = false;
  std::optional<link::End> failure_;  // For `await_start` to throw.
  std::size_t changes_untold_ = 0;

  Instant troubled_since_ = never;
  std::vector<link::End::Cause> causes_told_;
  bool was_cut_off_ = false;
  /// Addresses that began to serve it, but then could not carry its data.
  std::set<port::Endpoint> unsound_;
  Instant adopted_at_{};
  std::string last_peer_;
  std::string left_because_;

  Instant redirected_at_ = never;
  Sequence relay_holds_from_ = link::sequence_max;
  unsigned returns_left_ = 0;  // Tries at its own addresses, after a redirect for history.
  bool moving_ = false;
  Instant move_ends_at_ = never;
  Instant next_move_at_{};
  Duration move_delay_{};
};

}  // namespace fanwire::remote
