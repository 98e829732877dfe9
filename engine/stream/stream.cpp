#include "fanwire/stream.hpp"

#include "stream/host.hpp"

namespace fanwire {

KeyId Stream::key(std::string_view text) {
  KeyId id{};
  if (!find_key(text, id)) check(batch(last_time()).key(text, id));
  return id;
}

std::size_t Stream::poll() noexcept { return batch_open_ ? 0 : host_->poll(); }
const std::string& Stream::name() const noexcept { return host_->name(); }
Sequence Stream::last_sequence() const noexcept { return host_->last_sequence(); }
Sequence Stream::readable_sequence() const noexcept {
  return host_->shared().journal.tail.load().sequence - 1;
}
Sequence Stream::renumbered_at() const noexcept { return sequencer_->renumbered_at(); }
Sequence Stream::durable_sequence() const noexcept {
  return host_->shared().journal.durable_sequence;
}
Status Stream::flush() noexcept { return host_->flush(); }
void Stream::set_recorded_time(bool recorded) noexcept { host_->settler().set_recorded(recorded); }
TimeNs Stream::settled_time() const noexcept { return host_->shared().journal.settled_time; }
TimeNs Stream::time_floor() const noexcept {
  base::full_fence();  // order(settle): the batch is seen to be open, or the new floor is.
  return time_floor_;
}
const Recovered& Stream::recovered() const noexcept { return host_->recovered(); }
Counter& Stream::counter(std::string_view name) { return host_->counter(name); }
void Stream::on_stat(std::function<void(StreamStat&)> amend) { host_->on_stat(std::move(amend)); }
std::uint64_t Stream::id() const noexcept { return host_->directory().stream_id(); }
std::span<const Epoch> Stream::epochs() const noexcept {
  return std::span(host_->shared().epochs).first(host_->shared().epoch_count);
}
bool Stream::is_replica() const noexcept { return host_->directory().is_replica(); }
bool Stream::recorded_time() const noexcept { return host_->shared().recorded_time; }

void Stream::refuse_second_batch() {
  throw Error("a batch is open on this stream: publish and define keys through it, or end it");
}

Status Stream::make_room(KeyId key, std::size_t size) noexcept {
  return sequencer_->make_room(key, size);
}

bool Stream::find_key(std::string_view text, KeyId& id) const noexcept {
  const auto found = sequencer_->find_key(text);
  id = found.value_or(KeyId::keyless);
  return found.has_value();
}

Status Stream::define_key(std::string_view text, KeyId& id) noexcept {
  return sequencer_->define_key(text, id);
}

Status Stream::begin_source(std::string_view name, std::uint64_t next_number) noexcept {
  return sequencer_->begin_source(name, next_number);
}

Status Stream::append_gap(std::uint64_t first_number, std::uint64_t count) noexcept {
  return sequencer_->append_gap(first_number, count);
}

Status Stream::append_note(std::string_view name, std::string_view value) noexcept {
  return sequencer_->append_note(name, value);
}

void Stream::deliver() noexcept { sequencer_->deliver(); }

}  // namespace fanwire
