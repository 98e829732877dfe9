#pragma once

#include <deque>
#include <map>
#include <set>

#include "remote/switchboard.hpp"

namespace fanwire::remote {

/// Looks for an address that will serve an ask. It goes round them in order, and tries the next
/// without giving up on one that is slow to answer. Its owner reads the attempts, and says how
/// each has fared.
class Search {
 public:
  using Connections = std::vector<std::unique_ptr<Connection>>;

  Search(Party& party, Switchboard& board, std::string stream, std::function<link::Ask()> make_ask)
      : party_(party), board_(board), stream_(std::move(stream)), make_ask_(std::move(make_ask)) {}

  /// `in_use` is left out. Searches that follow each other closely start ever later.
  void begin(std::optional<port::Endpoint> in_use = {});
  void cancel() noexcept;
  [[nodiscard]] bool active() const noexcept { return next_at_ != never; }
  /// Starts the attempt that is due.
  void advance();
  [[nodiscard]] Instant due() const noexcept;

  /// An element may be null until `advance`.
  [[nodiscard]] Connections& attempts() noexcept { return attempts_; }
  [[nodiscard]] bool has_attempts() const noexcept { return !attempts_.empty(); }
  /// Whether an address that has not yet failed this search has answered one.
  [[nodiscard]] bool has_answer() const noexcept;
  [[nodiscard]] bool has_ended(port::Endpoint peer) const noexcept { return ends_.contains(peer); }
  /// Whether one of them has something to deliver.
  [[nodiscard]] bool has_news() const noexcept;
  /// Whether an attempt has been answered, and has not yet had its time.
  [[nodiscard]] bool promising() const noexcept { return promised_until() > board_.now(); }
  /// The addresses that it names are tried next.
  void note_end(port::Endpoint peer, link::End end);
  /// The same for a peer that had served, and so deserves another attempt before any verdict.
  void note_loss(port::Endpoint peer, link::End end);
  /// Puts it last for a while.
  void demote(port::Endpoint peer) { failed_at_[peer] = board_.now(); }
  /// They are tried next.
  void suggest(std::span<const port::Endpoint> addresses);
  [[nodiscard]] bool was_suggested(port::Endpoint peer) const { return suggested_.contains(peer); }
  /// Drops the delay before its first attempt.
  void hurry() noexcept { next_at_ = board_.now(); }

  [[nodiscard]] bool knows_other_than(port::Endpoint peer) const;
  /// What an address said, once the others have had their chance, if `is_final` holds of it.
  [[nodiscard]] const link::End* verdict(bool (*is_final)(link::End::Cause)) const;
  /// Whether every address has ended in a way that satisfies `test`.
  [[nodiscard]] bool all_ended(const std::function<bool(link::End::Cause)>& test) const;
  /// For a caller that waits: whether to give up, as no address will do or the time is over.
  [[nodiscard]] bool exhausted() const;
  /// Why each address has not served.
  [[nodiscard]] std::string reasons() const;
  /// The same, with only the causes that a user would have to remove.
  [[nodiscard]] std::vector<link::End::Cause> lasting_causes() const;

 private:
  void begin_round();
  void attempt(port::Endpoint peer);
  [[nodiscard]] const Connection* attempt_at(port::Endpoint peer) const noexcept;
  [[nodiscard]] Instant promised_until() const noexcept;

  Party& party_;
  Switchboard& board_;
  std::string stream_;
  std::function<link::Ask()> make_ask_;

  Connections attempts_;
  std::optional<port::Endpoint> in_use_;
  std::optional<port::Endpoint> lost_;  // Until an attempt there has ended.
  std::vector<port::Endpoint> round_;
  std::deque<port::Endpoint> untried_;  // Of the round.
  std::set<port::Endpoint> suggested_;
  bool between_rounds_ = false;
  Instant next_at_ = never;
  Instant began_at_{};
  Instant attempted_at_{};  // The latest first attempt at an address.
  Duration start_delay_{};
  Duration round_delay_{};
  std::map<port::Endpoint, link::End> ends_;
  std::map<port::Endpoint, Instant> failed_at_;
  std::string find_failure_;
};

/// Throws what a local call would have.
[[noreturn]] void throw_for(link::End::Cause cause, const std::string& reason);

}  // namespace fanwire::remote
