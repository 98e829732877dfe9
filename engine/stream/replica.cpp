#include "fanwire/replica.hpp"

#include "fanwire/journal_reader.hpp"
#include "journal/replica.hpp"
#include "stream/host.hpp"

namespace fanwire {

struct Replica::Impl {
  Impl(std::string_view name, const StreamOptions& options, stream::Surroundings& surroundings,
       const Original* original)
      : log(surroundings.log), host(name, options, surroundings, {true, original}) {
    forget_passed_gaps();
    JournalReader reader(host.stream());
    for (const StoredControl& control : reader.controls_before(gaps_before)) {
      if (control.kind == StoredControl::Kind::gap)
        last_gaps.push_back({control.number, control.count});
    }
    repeated = std::ssize(last_gaps);
  }

  void forget_passed_gaps() noexcept {
    const Sequence next = host.last_sequence() + 1;
    if (std::exchange(gaps_before, next) == next) return;
    last_gaps.clear();
    repeated = 0;
  }

  Log log;
  stream::Host host;
  bool closed = false;

  std::vector<journal::GapBody> last_gaps;  // Those that stand before the message `gaps_before`.
  Sequence gaps_before = 0;
  std::ptrdiff_t repeated = 0;  // So many of them can no longer come again.
  bool renumbered = false;      // A repeated source record has undone what those gaps did.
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

void Replica::settle(TimeNs time) noexcept { impl_->host.shared().journal.settled_time = time; }

std::string_view Replica::source() const noexcept { return impl_->host.sequencer().own_name(); }

void Replica::expect_repeats() {
  impl_->forget_passed_gaps();
  impl_->repeated = 0;
  impl_->renumbered = false;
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
  self.forget_passed_gaps();
  const journal::GapBody gap{first_number, count};
  const auto held = std::find(self.last_gaps.begin() + self.repeated, self.last_gaps.end(), gap);
  if (held == self.last_gaps.end()) {
    const Status status = batch.gap(first_number, count);
    if (status == Status::ok) self.last_gaps.push_back(gap);
    self.repeated = std::ssize(self.last_gaps);
    return status;
  }
  self.repeated = held + 1 - self.last_gaps.begin();
  if (!self.renumbered) return Status::ok;
  return begin_source(batch, source(), gap.end());
}

}  // namespace fanwire
