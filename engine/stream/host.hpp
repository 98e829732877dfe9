#pragma once

#include "fanwire/engine.hpp"
#include "journal/flusher.hpp"
#include "journal/indexer.hpp"
#include "journal/recovery.hpp"
#include "stream/housekeeper.hpp"
#include "stream/settler.hpp"

namespace fanwire::stream {

/// What an engine's streams have in common.
struct Surroundings {
  std::filesystem::path dir;
  base::Placement placement;
  Log log;
  bool sequencer_sleeps;
  bool workers_sleep;
  Alarm alarm = {};
};

struct Role {
  bool replica = false;
  const Original* original = nullptr;  ///< A replica without one is opened as it is.
};

/// One hosted stream: its parts, each built on those declared before it.
class Host {
 public:
  Host(std::string_view name, const StreamOptions& options, Surroundings& surroundings,
       Role role = {});
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  /// Journals what publishers have sent, sends clients away, and flushes. Throws Error.
  void close();

  [[nodiscard]] Stream& stream() noexcept { return stream_; }
  [[nodiscard]] Ingress& ingress() noexcept { return ingress_; }
  [[nodiscard]] Sequencer& sequencer() noexcept { return sequencer_; }
  [[nodiscard]] Settler& settler() noexcept { return settler_; }
  [[nodiscard]] const journal::Directory& directory() const noexcept { return directory_; }
  [[nodiscard]] replay::Journal journal() noexcept {
    return {segments_, shared_.journal, contents_.keys, &indexer_};
  }
  std::size_t poll() noexcept {
    const std::size_t messages = ingress_.poll();
    if (messages == 0) sequencer_.idle();
    return messages;
  }

  [[nodiscard]] const std::string& name() const noexcept { return directory_.stream(); }
  [[nodiscard]] Sequence last_sequence() const noexcept { return written_.load().sequence - 1; }
  [[nodiscard]] SharedState& shared() noexcept { return shared_; }
  Status flush() noexcept;
  [[nodiscard]] const Recovered& recovered() const noexcept { return recovered_; }
  [[nodiscard]] Counter& counter(std::string_view name);
  void on_stat(std::function<void(StreamStat&)> amend);

 private:
  [[nodiscard]] journal::Retainer retain_at_start(const StreamOptions& options);
  journal::Recovery recover(const StreamOptions& options, const Original* original, const Log& log);
  void start_committer(Surroundings& surroundings);
  void add_counters(StreamStat& stat);

  Stream stream_;
  std::mutex counters_mutex_;
  std::map<std::string, Counter, std::less<>> counters_;
  std::mutex amend_mutex_;
  std::function<void(StreamStat&)> amend_stat_;

  journal::Directory directory_;
  base::Fd shared_memory_;
  base::Mapping shared_mapping_;
  SharedState& shared_;
  journal::SegmentCache segments_;
  journal::Contents contents_;
  journal::Retainer retainer_;
  journal::Recovery recovery_;
  Recovered recovered_;
  Source last_source_;
  base::Fd prepared_ = base::make_eventfd();
  journal::Preparer preparer_;
  alignas(128) journal::SharedMark unflushed_tail_;
  journal::SharedMark& written_;  // That under Sync::always, and otherwise the tail itself.
  journal::Writer writer_;
  journal::Durability durability_;
  std::optional<journal::Committer> committer_;
  journal::Indexer indexer_;
  fanout::Fanout fanout_;
  Sequencer sequencer_;
  Ingress ingress_;
  Settler settler_;
  journal::Flusher flusher_;
  std::optional<replay::Scheduler> scheduler_;
  std::optional<Housekeeper> housekeeper_;
};

}  // namespace fanwire::stream
