#include "feed/repeat_check.hpp"

#include <fmt/core.h>

#include <utility>

#include "fanwire/inspect.hpp"

namespace fanwire::feed {
namespace {

/// The least sequence that a number can have in the journal, or 0 if it may be missing there.
Sequence least_sequence(const Session& session, std::uint64_t number) {
  if (session.first_sequence == 0 || session.count_passed_over(number, number + 1) != 0) return 0;
  const std::uint64_t missing = session.count_passed_over(session.first, number);
  if (session.gap_count < Session::noted_gaps_max) {
    return session.first_sequence + (number - session.first - missing);
  }
  // Before the gaps that are still known, there may have been any others.
  return missing == 0 ? 0 : session.first_sequence;
}

}  // namespace

void RepeatCheck::begin_file(const std::filesystem::path& path, TimeNs end) {
  files_.push_back({path, end});
  in_file_.clear();
  latest_ = nullptr;
  recent_.resize(recent_max);
}

void RepeatCheck::take(const Session& session, Packet packet, TimeNs time) {
  if (packet.count == 0) return;
  const std::uint64_t first = packet.first;
  const bool opens =
      std::exchange(latest_, &session) != &session && in_file_.insert(&session).second;
  const bool repeats = first < session.next;
  const auto file = static_cast<std::uint32_t>(files_.size() - 1);
  while (packet.count != 0) {
    const Place place = {&session, packet.first};
    const bool is_first = packet.first == first;
    const Sample sample = {fingerprint(first_message(packet)), time, file, opens && is_first};
    Recent& recent = recent_[packet.first % recent_max];
    if ((recent.place == place && recent.fingerprint != sample.fingerprint) ||
        (packet.first == session.sample_number &&
         sample.fingerprint != session.sample_fingerprint)) {
      refuse(place, sample);
    }
    if (is_first) recent = {place, sample.fingerprint};
    if (sample.is_pinned || (packet.first & skip_mask_) == 0) keep(place, sample);

    const std::uint64_t next = (repeats ? packet.first : packet.first | skip_mask_) + 1;
    if (next >= packet.end()) break;
    skip_to(packet, next);
  }
}

void RepeatCheck::keep(const Place& place, const Sample& sample) {
  const std::size_t before = samples_.size();
  const auto kept = samples_.try_emplace(samples_.end(), place, sample);
  if (kept->second.fingerprint != sample.fingerprint) refuse(place, sample);
  if (samples_.size() != before && !sample.is_pinned) ++unpinned_;
  while (unpinned_ > samples_max) {
    skip_mask_ = skip_mask_ << 1 | 1;
    // Copying half of a B-tree is quicker than erasing the rest.
    for (const auto& entry : std::exchange(samples_, {})) {
      if (entry.second.is_pinned || (entry.first.second & skip_mask_) == 0) {
        samples_.insert(samples_.end(), entry);
      } else {
        --unpinned_;
      }
    }
  }
}

void RepeatCheck::compare_with_journal(const Session& session, std::uint64_t next,
                                       const Stream& stream, const FileOptions& options) const {
  auto wanted = samples_.lower_bound({&session, 0});
  const auto end = samples_.lower_bound({&session, next});
  if (wanted == end || !session.journalled) return;
  const Sequence oldest = read_range(stream.name(), options.dir).first_seq;
  if (oldest == 0) return;
  Sequence from = 0;
  const auto skip_absent = [&] {
    for (; wanted != end; ++wanted) {
      from = least_sequence(session, wanted->first.second);
      if (from >= oldest) break;
    }
  };
  skip_absent();
  if (wanted == end || from > stream.last_sequence()) return;

  // Other messages may lie among the session's, so each is looked for from its least sequence on.
  const auto on_message = [&](const Message& message) {
    if (wanted != end && message.sequence >= from &&
        fingerprint(message.payload) == wanted->second.fingerprint) {
      ++wanted;
      skip_absent();
    }
  };
  const auto more = [&] { return wanted != end; };
  read_back(stream, from, options, more, on_message);
  if (wanted != end) refuse(wanted->first, wanted->second);
}

void RepeatCheck::refuse(const Place& place, const Sample& sample) const {
  const auto& [session, number] = place;
  const File& file = files_[sample.file];
  // A run of IEX-TP from between two that the stream has is at first taken for one of them.
  if (session->id.transport == Transport::iex && sample.time < file.end) {
    refuse_older(file.path, sample.time, file.end);
  }
  throw Error(fmt::format(
      "{}: message {} of {}, captured at {}, differs from an earlier one of that number in the "
      "stream or the files; import each use of a session's name into a stream of its own",
      file.path.string(), number, session->name, format_time(sample.time)));
}

}  // namespace fanwire::feed
