#include "fanwire/replica.hpp"

#include "fanwire/journal_reader.hpp"
#include "journal/replica.hpp"
#include "stream/host.hpp"

namespace fanwire {

struct Replica::Impl {
  Impl(std::string_view name, const StreamOptions& options, stream::Surroundings& surroundings,
       const Original* original)
      : log(surroundings.log), host(name, options, surroundings, {true, original}) {}

  Log log;
  stream::Host host;
  bool closed = false;

  // What `expect_repeats` found, and the sequence before which it stands.
  std::vector<journal::GapBody> held_gaps;
  Sequence held_at = 0;
  bool renumbered = false;  // A repeated source record has undone what those gaps did.
};

Replica::Replica(Engine& engine, std::string_view name, const StreamOptions& options)
    : impl_(std::make_unique<Impl>(name, options, engine.surroundings(), nullptr)) {}

Replica::Replica(Engine& engine, std::string_view name, const StreamOptions& options,
                 const Original& original)
    : impl_(std::make_unique<Impl>(name, options, engine.surroundings(), &original)) {}

Replica::~Replica() {
  try {
    close();
  } catch (const std::exception& error) {
    impl_->log(error.what());
  }
}

void Replica::close() {
  if (!std::exchange(impl_->closed, true)) impl_->host.close();
}

Stream& Replica::stream() noexcept { return impl_->host.stream(); }

Kinship Replica::compare(const Original& original) const {
  const Stream& stream = impl_->host.stream();
  return journal::compare(stream.id(), stream.epochs(), original);
}

Status Replica::stall() const noexcept { return impl_->host.shared().journal.stall(); }

void Replica::expect_repeats() {
  Impl& self = *impl_;
  // Under Sync::always, the last records may not be readable yet.
  while (!self.host.all_readable() && stall() == Status::ok) std::this_thread::yield();
  self.held_gaps.clear();
  self.held_at = stream().last_sequence() + 1;
  self.renumbered = false;
  JournalReader reader(stream());
  for (const StoredControl& control : reader.controls_before(self.held_at)) {
    if (control.kind == StoredControl::Kind::gap)
      self.held_gaps.push_back({control.number, control.count});
  }
}

Status Replica::begin_source(Batch& batch, std::string_view name,
                             std::uint64_t next_number) noexcept {
  batch.commit();
  const stream::Source& current = impl_->host.sequencer().own_source();
  if (current.name == name && (name.empty() || current.next_number == next_number))
    return Status::ok;
  impl_->renumbered = true;
  return batch.begin_source(name, next_number);
}

Status Replica::gap(Batch& batch, std::uint64_t first_number, std::uint64_t count) noexcept {
  Impl& self = *impl_;
  batch.commit();
  const auto held = std::ranges::find_if(self.held_gaps, [&](const journal::GapBody& gap) {
    return gap.first_number == first_number && gap.count == count;
  });
  if (held == self.held_gaps.end() || self.held_at != stream().last_sequence() + 1)
    return batch.gap(first_number, count);
  self.held_gaps.erase(held);
  if (!self.renumbered) return Status::ok;
  return begin_source(batch, self.host.sequencer().own_source().name, first_number + count);
}

}  // namespace fanwire
