#include "out/answers.hpp"

#include <absl/strings/ascii.h>

#include <limits>

namespace fanwire::out {
namespace {

namespace mold = feed::mold;

constexpr std::size_t stretches_max = 16;
constexpr std::size_t stretch_bytes = std::size_t{512} << 10;

/// Some clients never fill the field in.
bool names_a_session(const SessionName& name) {
  return !text_of(name).empty() && std::ranges::all_of(name, absl::ascii_isprint);
}

}  // namespace

/// A sink for a Reader.
class Answers::Loader {
 public:
  Loader(Stretch& stretch, std::size_t block_bytes_max)
      : stretch_(stretch), block_bytes_max_(block_bytes_max) {}

  [[nodiscard]] bool done() const noexcept {
    return stretch_.hole_end != 0 || stretch_.starts.back() >= stretch_bytes;
  }

  bool jump(const Place& place) {
    if (place.session != stretch_.first.session) return false;
    if (!done() && place.number > stretch_.end()) stretch_.hole_end = place.number;
    return place.number == stretch_.end();
  }

  void take(const Message& message) {
    if (done()) return;
    if (feed::length_bytes + message.payload.size() > block_bytes_max_) {
      stretch_.hole_end = stretch_.end() + 1;
      return;
    }
    std::byte* const blocks = stretch_.blocks.data();
    const std::byte* end = mold::write_block(blocks + stretch_.starts.back(), message.payload);
    stretch_.starts.push_back(static_cast<std::uint32_t>(end - blocks));
  }

 private:
  Stretch& stretch_;
  std::size_t block_bytes_max_;
};

Answers::Answers(Context& context, Catalog& catalog, const Worker& worker)
    : context_(context),
      catalog_(catalog),
      worker_(worker),
      blocks_bytes_max_(packet_limit(context.options) - mold::header_bytes) {}

const Answers::Stretch* Answers::find_stretch(const Place& place, std::uint16_t count,
                                              std::uint64_t end) {
  const auto found = std::ranges::find_if(stretches_, [&](const Stretch& stretch) {
    if (stretch.first.session != place.session || place.number < stretch.first.number) return false;
    if (place.number >= stretch.end()) return place.number < stretch.hole_end;
    const std::size_t start = stretch.starts[place.number - stretch.first.number];
    return stretch.hole_end != 0 || stretch.end() >= std::min(place.number + count, end) ||
           stretch.starts.back() - start >= blocks_bytes_max_;
  });
  if (found == stretches_.end()) return nullptr;
  stretches_.splice(stretches_.begin(), stretches_, found);
  return &*found;
}

const Answers::Stretch& Answers::load(const Catalog::Found& found) {
  if (stretches_.size() < stretches_max) stretches_.emplace_back();
  stretches_.splice(stretches_.begin(), stretches_, std::prev(stretches_.end()));
  Stretch& stretch = stretches_.front();
  stretch.first = *found.start.place;
  stretch.blocks.resize(stretch_bytes + blocks_bytes_max_);
  stretch.starts.resize(1);
  stretch.hole_end = 0;

  Loader loader(stretch, blocks_bytes_max_);
  Reader reader(context_, "mold requests", found.start, Wait::futex);
  // Damage can hide the start, which a subscription would then wait for.
  constexpr std::chrono::seconds patience(5);
  const Instant deadline = Clock::now() + patience;
  while (!loader.done() && stretch.end() < found.end && reader.next_sequence() < found.tail &&
         Clock::now() < deadline) {
    worker_.check_stop();
    if (reader.ready(std::chrono::milliseconds(100))) reader.poll(loader);
  }
  return stretch;
}

std::size_t Answers::write(const mold::Header& wanted, std::byte* packet) {
  const bool named = names_a_session(wanted.session);
  const Stretch* stretch = find_stretch({wanted.session, wanted.number}, wanted.count,
                                        std::numeric_limits<std::uint64_t>::max());
  if (stretch == nullptr || !named) {
    const auto found = catalog_.find(named ? text_of(wanted.session) : "", wanted.number);
    if (!found || wanted.number >= found->end || wanted.number != found->start.place->number)
      return 0;
    stretch = find_stretch(*found->start.place, wanted.count, found->end);
    if (stretch == nullptr) stretch = &load(*found);
  }
  if (wanted.number >= stretch->end()) return 0;

  const auto starts = std::span(stretch->starts).subspan(wanted.number - stretch->first.number);
  const auto fitting = std::ranges::upper_bound(starts, starts.front() + blocks_bytes_max_);
  const auto count = static_cast<std::uint16_t>(
      std::min<std::ptrdiff_t>(fitting - starts.begin() - 1, wanted.count));
  const std::size_t size = starts[count] - starts.front();
  mold::write_header(packet, {stretch->first.session, wanted.number, count});
  std::memcpy(packet + mold::header_bytes, &stretch->blocks[starts.front()], size);
  return mold::header_bytes + size;
}

}  // namespace fanwire::out
