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
  files_->state.take_from(files_->contents.summary);
  show_contents(files_->contents.resumed_at);
}

void View::show_contents(journal::Place since) {
  const journal::Contents& contents = files_->contents;
  // An engine under Sync::always was killed, and no reader may be ahead of the disk.
  const auto& run = contents.summary.run;
  if (run && run->synced && since != contents.summary.mark.place) contents.flush_since(since);
  files_->state.incremental = contents.summary.incremental();
  contents.report(files_->state.journal);
}

bool View::refresh() {
  const std::scoped_lock lock(files_->mutex);
  // An engine that has come and gone may have begun an epoch, and cut what this view holds.
  const journal::Contents& contents = files_->contents;
  const journal::Place since = contents.summary.mark.place;
  if (contents.checkpoint.replaced() || !files_->contents.refresh()) return false;
  show_contents(since);
  return true;
}

std::optional<Gap> View::tear() {
  const std::scoped_lock lock(files_->mutex);
  const journal::Mark tail = files_->contents.summary.mark;
  auto& known = files_->known_tear;
  if (!known || known->first != tail.place) {
    const auto count = files_->contents.cut_off();
    // A writer at work looks the same.
    const bool torn =
        count && !segments_.directory().hosted() && !files_->contents.checkpoint.replaced();
    known = {tail.place,
             torn ? std::optional(Gap{Gap::Cause::torn, tail.sequence, *count}) : std::nullopt};
  }
  return known->second;
}

}  // namespace fanwire::client
