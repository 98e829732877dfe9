#include "relay/scribe.hpp"

#include <fmt/core.h>

namespace fanwire::relay {

using Cause = link::End::Cause;

Original original_of(const link::Welcome& welcome) {
  return {.stream_id = welcome.stream_id, .epochs = welcome.range.epochs, .notes = welcome.notes};
}

void Scribe::on_key(KeyId key, std::string_view text) {
  if (!heard_.accepted) return;
  const auto id = static_cast<std::uint32_t>(key);
  if (id >= heard_.keys.size()) heard_.keys.resize(std::size_t{id} + 1);
  note(batch_->key(text, heard_.keys[id]));
}

void Scribe::on_notice(link::Notice&& notice) {
  if (auto* const welcome = std::get_if<link::Welcome>(&notice)) {
    on_welcome(std::move(*welcome));
  } else if (auto* const last = std::get_if<link::End>(&notice)) {
    end(std::move(*last));
  } else if (const auto* const event = std::get_if<Event>(&notice)) {
    if (heard_.accepted) on_event(*event);
  }
}

void Scribe::on_welcome(link::Welcome&& welcome) {
  const bool is_first = !heard_.welcome;
  if (!is_first && !heard_.accepted) return;
  heard_.accepted =
      replica_ != nullptr && replica_->compare(original_of(welcome)).kind == Kinship::Kind::same;
  heard_.welcome = std::move(welcome);
  if (is_first && heard_.accepted) replica_->expect_repeats();
}

void Scribe::on_event(const Event& event) {
  switch (event.kind) {
    case Event::Kind::gap:
      return on_gap(event.gap);
    case Event::Kind::control:
      return on_control(event.control);
    case Event::Kind::subscribed:
      heard_.subscribed = true;
      return;
    case Event::Kind::caught_up:
      heard_.caught_up = true;
      return;
    case Event::Kind::stalled:
      return options_.log("upstream is stalled: " + event.reason);
    case Event::Kind::failed:
      return end({Cause::unavailable, event.reason});
    default:
      return;
  }
}

void Scribe::on_gap(const Gap& gap) {
  if (gap.cause == Gap::Cause::feed) return note(replica_->gap(*batch_, gap.first, gap.count));
  if (gap.cause == Gap::Cause::torn) return end({Cause::unavailable, describe(gap)});
  if (gap.count == 0) {
    return options_.log("upstream: " + describe(gap));
  }
  // A sequence so near the limit would wrap around.
  if (gap.first != next_ || gap.count >= (Sequence{1} << 63) - gap.first)
    return refuse_message(gap.first);
  heard_.hole = gap;
  heard_.accepted = false;
}

void Scribe::on_control(const Control& control) {
  if (control.kind == Control::Kind::source) {
    batch_->commit();
    const bool is_new = replica_->source() != control.name;
    // Before its start it is only told the source in force, which one that resumes knows better.
    if (!heard_.subscribed && !replica_->source().empty()) return;
    note(replica_->begin_source(*batch_, control.name, control.number));
    if (heard_.accepted && is_new && options_.on_source)
      options_.on_source(control.name, control.number);
  } else if (control.kind == Control::Kind::note) {
    note(batch_->note(control.name, control.value));
    batch_->commit();
    if (heard_.accepted && options_.on_note) options_.on_note(control.name, control.value);
  }
}

void Scribe::refuse_message(Sequence sequence) {
  if (heard_.welcome && !heard_.accepted) return;
  end({Cause::violation, fmt::format("it sent sequence {} where {} was due", sequence, next_)});
}

void Scribe::note(Status status) noexcept {
  if (status == Status::ok) return;
  heard_.refusal = status;
  heard_.accepted = false;
}

void Scribe::end(link::End end) {
  if (!heard_.end) heard_.end = std::move(end);
  heard_.accepted = false;
}

}  // namespace fanwire::relay
