#pragma once

#include "fanwire/engine.hpp"
#include "journal/flusher.hpp"
#include "stream/housekeeper.hpp"

namespace fanwire::stream {

/// What an engine's streams have in common.
struct Surroundings {
  std::filesystem::path dir;
  base::Placement placement;
  Log log;
  bool sequencer_sleeps;
  Alarm alarm = {};
};

/// One hosted stream: its parts, each built on those declared before it.
class Host {
 public:
  Host(std::string_view name, const StreamOptions& options, Surroundings& surroundings);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() = default;

  /// Journals what publishers have sent, sends clients away, and flushes. Throws Error.
  void close();

  [[nodiscard]] Stream& stream() noexcept { return stream_; }
  [[nodiscard]] Ingress& ingress() noexcept { return ingress_; }
  std::size_t poll() noexcept {
    const std::size_t messages = ingress_.poll();
    if (messages == 0) fanout_.run_commands();
    return messages;
  }

  [[nodiscard]] const std::string& name() const noexcept { return directory_.stream(); }
  [[nodiscard]] Sequence last_sequence() const noexcept {
    return shared_.journal.tail.load().sequence - 1;
  }
  [[nodiscard]] const Recovered& recovered() const noexcept { return recovered_; }
  [[nodiscard]] Counter& counter(std::string_view name);

 private:
  std::uint64_t recover(const StreamOptions& options, const Log& log);
  void add_counters(StreamStat& stat);

  Stream stream_;
  std::mutex counters_mutex_;
  std::map<std::string, Counter, std::less<>> counters_;

  journal::Directory directory_;
  base::Fd shared_memory_;
  base::Mapping shared_mapping_;
  SharedState& shared_;
  journal::SegmentCache segments_;
  journal::Contents contents_;
  Recovered recovered_;
  std::uint64_t bytes_before_;
  journal::SegmentNumber first_segment_;
  base::Fd prepared_ = base::make_eventfd();
  journal::Preparer preparer_;
  journal::Writer writer_;
  journal::Flusher flusher_;
  fanout::Fanout fanout_;
  Sequencer sequencer_;
  Ingress ingress_;
  std::optional<replay::Scheduler> scheduler_;
  std::optional<Housekeeper> housekeeper_;
};

}  // namespace fanwire::stream
