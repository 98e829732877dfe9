#pragma once

#include "client/reader.hpp"
#include "ring/outlet.hpp"

namespace fanwire::client {

/// Gated readers whose rings are empty, set aside so that a poll does not pay for them. The
/// doorbell or the clock rouses each.
class Dozers {
 public:
  void listen_to(const ring::PollerPage& page) noexcept {
    bells_ = {ring::DoorbellListener(page.from_sequencer),
              ring::DoorbellListener(page.from_replay)};
  }
  void make_room(std::size_t indexes) { by_index_.resize(indexes); }

  [[nodiscard]] bool empty() const noexcept { return count_ == 0; }
  /// No later than the first of their gates' reviews.
  [[nodiscard]] Gate::Moment due() const noexcept { return due_; }

  /// Its ring must have been seen empty since the last `rouse`, and its gate must not be shut.
  void add(Reader& reader, Gate::Moment now) noexcept {
    by_index_[reader.index] = &reader;
    due_ = std::min(due_, reader.gate->due(now));
    ++count_;
  }
  /// Null if none dozes at that index.
  Reader* remove(std::size_t index) noexcept {
    Reader* const reader = index < by_index_.size() ? std::exchange(by_index_[index], {}) : nullptr;
    if (reader != nullptr && --count_ == 0) due_ = Gate::Moment::max();
    return reader;
  }

  /// Moves those that may have something to do to `awake`, which must have the capacity.
  void rouse(Gate::Moment now, std::vector<Reader*>& awake) noexcept {
    const auto rouse_one = [&](std::size_t index, std::uint16_t /*written*/ = 0) {
      if (Reader* const reader = remove(index)) awake.push_back(reader);
    };
    bool heard_all = true;
    for (ring::DoorbellListener& bell : bells_) heard_all = bell.listen(rouse_one) && heard_all;
    if (heard_all && now < due_) return;
    due_ = Gate::Moment::max();
    for (const Reader* reader : by_index_) {
      if (reader == nullptr) continue;
      if (!heard_all || reader->gate->wants_review(now)) {
        rouse_one(reader->index);
      } else {
        due_ = std::min(due_, reader->gate->due(now));
      }
    }
  }

 private:
  std::array<ring::DoorbellListener, 2> bells_;
  std::vector<Reader*> by_index_;
  std::size_t count_ = 0;
  Gate::Moment due_ = Gate::Moment::max();
};

}  // namespace fanwire::client
