#include "journal/committer.hpp"

namespace fanwire::journal {

Committer::Committer(const Directory& directory, Durability& durability, const SharedMark& written,
                     Progress& progress)
    : directory_(directory),
      durability_(durability),
      written_(written),
      progress_(progress),
      committed_(progress.tail.load()) {
  commit();
}

void Committer::start(const base::Placement& placement, std::function<void(Mark)> on_tail,
                      std::function<void(const Error&)> on_failure) {
  thread_ = placement.start(
      "fw-commit", [this, on_tail = std::move(on_tail), on_failure = std::move(on_failure)] {
        const auto behind = [&] { return written_.load().place != committed_.place; };
        try {
          while (park_.await([&] { return stopping_ || behind(); }) && behind()) {
            commit();
            on_tail(committed_);
          }
        } catch (const Error& error) {
          on_failure(error);
        }
      });
}

void Committer::stop() noexcept {
  stopping_ = true;
  wake();
  if (thread_.joinable()) thread_.join();
}

void Committer::commit() {
  const Mark written = written_.load();
  durability_.begin_flush_before(segment_of(written.place));
  durability_.flush(committed_.place, written.place);
  if (segment_of(written.place) != segment_of(committed_.place))
    durability_.flush_names(directory_);
  committed_ = written;
  durability_.announce(written);
  progress_.tail.store(written);
  durability_.wake();
}

}  // namespace fanwire::journal
