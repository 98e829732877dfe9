#include "client/view.hpp"

#include "base/error.hpp"

namespace fanwire::client {
namespace {

base::Mapping map_to_read(const base::Fd& memory, std::size_t size) {
  base::check_shared_memory(memory, size);
  return {memory, size, base::Access::read};
}

}  // namespace

View::View(const journal::Directory& directory, const Connection& connection)
    : segments_(directory),
      engine_id_(connection.greeting().engine_id),
      state_memory_(map_to_read(connection.shared_memory[0], sizeof(stream::SharedState))),
      names_memory_(map_to_read(connection.shared_memory[1], journal::KeyDictionary::memory_bytes)),
      state_(state_memory_.as<stream::SharedState>()),
      names_{names_memory_.data()} {
  journal::KeyDictionary::populate_prepared(names_memory_, base::Access::read);
}

View::View(const journal::Directory& directory)
    : segments_(directory),
      files_(std::make_unique<Files>(segments_)),
      state_(&files_->state),
      names_(files_->contents.keys.names()) {
  files_->contents.report(files_->state.journal);
}

bool View::refresh() {
  if (!files_->contents.refresh()) return false;
  files_->contents.report(files_->state.journal);
  return true;
}

replay::Bounds View::resolve(const SubscribeOptions& options) {
  const journal::Mark tail = progress().tail.load();
  const auto sequence_of = [&](Position position) {
    return position.kind == Position::Kind::earliest
               ? journal::earliest_sequence(segments_, progress().oldest_segment, tail)
               : position.value;
  };

  replay::Bounds bounds{tail};
  if (options.from.kind != Position::Kind::now) {
    bounds.from = {0, std::max<Sequence>(sequence_of(options.from), 1)};
  }
  if (options.until && options.until->kind == Position::Kind::now) {
    bounds.until = tail;
  } else if (options.until) {
    const Sequence last = sequence_of(*options.until);
    if (options.from.kind == Position::Kind::sequence && last < options.from.value) {
      base::fail("the range runs backwards: from {} until {}", options.from.value, last);
    }
    bounds.until.sequence = std::min(last, journal::never - 1) + 1;
  }
  return bounds;
}

}  // namespace fanwire::client
