#pragma once

#include <set>

#include "fanwire/subscriber.hpp"

namespace fanwire::client {

/// What a Subscription is a handle on, whether its stream is local or remote.
class Subscribed {
 public:
  /// Throws Error for options that no stream could serve.
  explicit Subscribed(const SubscribeOptions& options);
  Subscribed(const Subscribed&) = delete;
  Subscribed& operator=(const Subscribed&) = delete;
  virtual ~Subscribed() = default;

  void change_key(std::string_view key, bool wanted) { change(key, false, wanted); }
  void change_prefix(std::string_view prefix, bool wanted) { change(prefix, true, wanted); }

  // The keys are apart from the rest, so that an aide's thread may have them.

  /// Changes only the keys, and says whether they differ. Throws Error.
  bool edit(std::string_view text, bool is_prefix, bool wanted);
  void drop_keys() noexcept {
    keys_.clear();
    prefixes_.clear();
  }
  /// With prefixes, and without the empty key, which everyone gets.
  [[nodiscard]] std::size_t key_count() const noexcept {
    return keys_.size() - keys_.count("") + prefixes_.size();
  }

  /// With no `last`, all that has been passed.
  virtual void commit_through(std::optional<Sequence> last) = 0;
  [[nodiscard]] virtual Bookmark bookmark() = 0;
  virtual void set_paused(bool wanted) = 0;
  [[nodiscard]] virtual std::string address() const { return {}; }
  virtual void close() = 0;

  const bool bookmarks;
  const bool controls;  ///< The journal's own control records, as it wants every message.
  bool ended = false;
  std::uint32_t ration = 0;

 protected:
  using Names = std::set<std::string, std::less<>>;

  struct Change {
    std::string_view text;
    bool is_prefix;
    bool wanted;
    bool differs;  ///< From how it was.
  };

  virtual void note_change(const Change& change) = 0;

  [[nodiscard]] const Names& wanted_keys() const noexcept { return keys_; }
  [[nodiscard]] const Names& wanted_prefixes() const noexcept { return prefixes_; }

 private:
  void change(std::string_view text, bool is_prefix, bool wanted);

  Names keys_;
  Names prefixes_;
};

}  // namespace fanwire::client
