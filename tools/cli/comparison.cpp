#include "comparison.hpp"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "escape.hpp"
#include "feed/calendar.hpp"
#include "stream_access.hpp"

namespace fanwire::cli {
namespace {

using Item = Audit::Item;

bool is_same(const Item& a, const Item& b) {
  return a.time == b.time && a.key == b.key && a.payload == b.payload;
}

Difference between(const Copy& one, const Item& a, const Copy& other, const Item& b) {
  Difference difference{{}, a.sequence, a.sequence, {}};
  std::vector<std::string> parts;
  const auto add = [&](std::string_view kind, std::string_view verb, std::string_view in_one,
                       std::string_view in_other) {
    if (parts.empty()) difference.kind = kind;
    parts.push_back(fmt::format("the {} {} {} in {} and {} in {}", kind, verb, in_one, one.name,
                                in_other, other.name));
  };
  if (a.key != b.key) add("key", "is", quote(a.key), quote(b.key));
  if (a.time != b.time) add("time", "is", feed::format_time(a.time), feed::format_time(b.time));
  if (a.payload != b.payload) {
    const auto same = static_cast<std::size_t>(std::ranges::mismatch(a.payload, b.payload).in1 -
                                               a.payload.begin());
    add("payload", same == 0 ? "is" : fmt::format("from byte {} on is", same),
        quote(a.payload.substr(same)), quote(b.payload.substr(same)));
  }
  difference.text =
      fmt::format("the copies differ at sequence {}: {}", a.sequence, absl::StrJoin(parts, "; "));
  return difference;
}

/// Takes off `has` its messages up to `limit`, of which there is one at least.
Difference take_surplus(std::string_view kind, Copy& has, const Copy& lacks, Sequence limit) {
  const Sequence first = has.audit.peek()->sequence;
  Sequence last = first;
  for (const Item* item = nullptr; (item = has.audit.peek()) && item->sequence <= limit;) {
    last = item->sequence;
    has.audit.pop();
  }
  return {kind, first, last,
          fmt::format("the copies differ at sequence {}: {} is {}, and only {} has {} to {}", first,
                      lacks.name, kind, has.name, first, last)};
}

}  // namespace

Copy::Copy(std::string_view stream, const SubscribeOptions& options, std::string its_name)
    : name(std::move(its_name)),
      range(StreamAccess::of(stream, options).range()),
      audit(stream, options, name + ": ") {}

std::vector<Difference> compare(Copy& one, Copy& other) {
  std::vector<Difference> found;
  bool differed = false;
  for (;;) {
    const Item* const a = one.audit.peek();
    const Item* const b = other.audit.peek();
    if (a != nullptr && b != nullptr && a->sequence == b->sequence) [[likely]] {
      if (!differed && !is_same(*a, *b)) [[unlikely]] {
        differed = true;
        found.push_back(between(one, *a, other, *b));
      }
      one.audit.pop();
      other.audit.pop();
      continue;
    }
    if (a == nullptr && b == nullptr) return found;

    const bool in_one = b == nullptr || (a != nullptr && a->sequence < b->sequence);
    Copy& has = in_one ? one : other;
    Copy& lacks = in_one ? other : one;
    const Sequence sequence = has.audit.peek()->sequence;
    if (sequence < lacks.range.first_seq) {
      found.push_back(take_surplus("trimmed", has, lacks, lacks.range.first_seq - 1));
    } else if (sequence > lacks.range.last_seq && lacks.audit.peek() == nullptr) {
      found.push_back(take_surplus("shorter", has, lacks, std::numeric_limits<Sequence>::max()));
    } else {
      if (!std::exchange(differed, true)) {
        found.push_back({"absent", sequence, sequence,
                         fmt::format("the copies differ at sequence {}: only {} gives that message",
                                     sequence, has.name)});
      }
      has.audit.pop();
    }
  }
}

}  // namespace fanwire::cli
