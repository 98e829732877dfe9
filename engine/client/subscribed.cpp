#include "client/subscribed.hpp"

#include <cmath>

#include "base/error.hpp"

namespace fanwire {
namespace client {
namespace {

void check_size(std::string_view key) {
  if (key.size() > key_bytes_max) {
    base::fail("a key or prefix of {} bytes is longer than the limit of {}: {:?}...", key.size(),
               key_bytes_max, key.substr(0, 32));
  }
}

void check_options(const SubscribeOptions& options) {
  using Kind = Position::Kind;
  if (!(options.speed >= 0) || std::isinf(options.speed)) {
    base::fail("the speed must be a number above 0, or 0 for full speed");
  }
  if (options.speed != 0 && options.on_lag != OnLag::lossless) {
    base::fail("a paced replay lags on purpose, so it can be neither conflated nor disconnected");
  }
  if (options.until &&
      (options.until->kind == Kind::snapshot || options.until->kind == Kind::source)) {
    base::fail("a snapshot or a source's number can only be a start");
  }
}

bool wants_every_message(const SubscribeOptions& options) {
  return options.keys.empty() && std::ranges::all_of(options.prefixes, &std::string::empty) &&
         options.from.kind != Position::Kind::snapshot && options.on_lag != OnLag::conflate;
}

}  // namespace

Subscribed::Subscribed(const SubscribeOptions& options)
    : bookmarks(options.bookmarks),
      controls(options.controls && wants_every_message(options)),
      keys_(options.keys.begin(), options.keys.end()),
      prefixes_(options.prefixes.begin(), options.prefixes.end()) {
  check_options(options);
  for (const std::string& key : keys_) check_size(key);
  for (const std::string& prefix : prefixes_) check_size(prefix);
  if (keys_.empty() && prefixes_.empty()) prefixes_.emplace();
}

bool Subscribed::edit(std::string_view text, bool is_prefix, bool wanted) {
  check_size(text);
  if (controls)
    base::fail("a subscription to every message and control record cannot change its keys");
  Names& names = is_prefix ? prefixes_ : keys_;
  return wanted ? names.emplace(text).second : names.erase(std::string(text)) != 0;
}

void Subscribed::change(std::string_view text, bool is_prefix, bool wanted) {
  const bool differs = edit(text, is_prefix, wanted);
  if (!ended) note_change({text, is_prefix, wanted, differs});
}

}  // namespace client

void Subscription::add_key(std::string_view key) { state_->change_key(key, true); }
void Subscription::remove_key(std::string_view key) { state_->change_key(key, false); }
void Subscription::add_prefix(std::string_view prefix) { state_->change_prefix(prefix, true); }
void Subscription::remove_prefix(std::string_view prefix) { state_->change_prefix(prefix, false); }
void Subscription::commit() { state_->commit_through({}); }
void Subscription::commit(Sequence last) { state_->commit_through(last); }
void Subscription::pause() { state_->set_paused(true); }
void Subscription::resume() { state_->set_paused(false); }
void Subscription::ration(std::uint32_t messages) noexcept { state_->ration = messages; }
std::string Subscription::address() const { return state_->address(); }
void Subscription::close() { state_->close(); }
bool Subscription::ended() const noexcept { return state_->ended; }

Bookmark Subscription::bookmark() {
  if (!state_->bookmarks) base::fail("the subscription was not asked to keep bookmarks");
  return state_->bookmark();
}

}  // namespace fanwire
