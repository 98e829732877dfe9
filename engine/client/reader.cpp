#include "client/reader.hpp"

#include "base/error.hpp"
#include "client/session.hpp"

namespace fanwire::client {
namespace {

void check_size(std::string_view key) {
  if (key.size() > key_bytes_max) {
    base::fail("a key or prefix of {} bytes is longer than the limit of {}: {:?}...", key.size(),
               key_bytes_max, key.substr(0, 32));
  }
}

}  // namespace

Reader::Reader(const SubscribeOptions& options)
    : tag(options.tag),
      name(options.name),
      keys_(options.keys.begin(), options.keys.end()),
      prefixes_(options.prefixes.begin(), options.prefixes.end()) {
  for (const std::string& key : keys_) check_size(key);
  for (const std::string& prefix : prefixes_) check_size(prefix);
  if (keys_.empty() && prefixes_.empty()) prefixes_.emplace();
}

void Reader::change_key(std::string_view key, bool wanted) { change(keys_, key, wanted); }
void Reader::change_prefix(std::string_view prefix, bool wanted) {
  change(prefixes_, prefix, wanted);
}

void Reader::change(std::set<std::string, std::less<>>& names, std::string_view text, bool wanted) {
  check_size(text);
  if (ended) return;
  const bool differs = wanted ? names.emplace(text).second : names.erase(std::string(text)) != 0;
  restart = restart || differs;
  changed = true;
  session->touch(*this);
}

void Reader::close() {
  if (!ended) session->end(*this);
  cursor.reset();
}

void Reader::begin() {
  // A gap at the start is in no record, so no cursor may stand there until it has been delivered.
  passed = gate->has_missing() ? journal::Mark{0, awaited} : bounds.from;
  if (cursor) commit(passed);
}

void Reader::commit(journal::Mark mark) {
  if (!cursor) base::fail("the subscription has no cursor, or is closed");
  if (seeking() || mark.sequence == awaited) return;
  const bool in_snapshot = bounds.thinning == replay::Bounds::Thinning::snapshot &&
                           mark.sequence < bounds.latest.sequence;
  cursor->store(epoch, mark, in_snapshot ? bounds.latest : journal::Mark{0, 0});
}

void Reader::tell_of_stall(Harvest& harvest, const View& view) {
  const journal::Progress& progress = view.progress();
  const Status stall = progress.stall();
  if (std::exchange(told_stall, stall) == stall) return;
  const bool stalled = stall != Status::ok;
  harvest.add_event({stalled ? Event::Kind::stalled : Event::Kind::resumed,
                     progress.tail.load().sequence,
                     {},
                     std::string(stalled ? describe(stall) : ""),
                     tag});
}

void Reader::tell_of_tear(Harvest& harvest, View& view) {
  if (view.hosted() || told_torn || bounds.from.sequence < view.progress().tail.load().sequence)
    return;
  const auto tear = view.tear();
  told_torn = tear.has_value();
  if (tear) tell(harvest, Event::Kind::gap, *tear);
}

bool Reader::is_far_behind(const View& view, Sequence next) const noexcept {
  const Sequence end = std::min(view.progress().tail.load().sequence, bounds.until.sequence);
  return end > next + Sequence{ring::capacity} * ring::Entry::pointers_max;
}

void Reader::fall_behind() {
  gate->fell_behind = true;
  session->restart(*this);
}

std::string Reader::encoded_filter() const {
  std::string encoded;
  // Wanting everything is how one that awaits its start is woken for each burst.
  if (seeking()) {
    fanout::Filter::encode_prefix(encoded, {});
    return encoded;
  }
  for (const std::string& key : keys_) fanout::Filter::encode_key(encoded, key);
  for (const std::string& prefix : prefixes_) fanout::Filter::encode_prefix(encoded, prefix);
  return encoded;
}

}  // namespace fanwire::client
