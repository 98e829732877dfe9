// Rounds that the disk decides: segment rolls, flushing, retention and Sync::always.
#include "cases.hpp"
#include "harness/settings.hpp"
#include "systems/bare_ring.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

/// Writes files of a journal's size with `write`, and keeps as many as the journal does.
class PlainLog {
 public:
  static constexpr std::size_t chunk_bytes = std::size_t{1} << 20;

  explicit PlainLog(std::filesystem::path dir)
      : dir_(std::move(dir)), file_(create(0)), chunk_(chunk_bytes, std::byte{0xA5}) {}

  /// Flushes each file that it fills.
  void append(std::size_t bytes = chunk_bytes) {
    file_.write(Bytes(chunk_).first(bytes));
    written_ += bytes;
    if (written_ % file_bytes != 0) return;
    flush();
    const std::uint64_t next = written_ / file_bytes;
    file_ = create(next);
    if (next >= files_kept) std::filesystem::remove(dir_ / std::to_string(next - files_kept));
  }

  void flush() const { file_.flush(); }
  [[nodiscard]] std::uint64_t written() const noexcept { return written_; }

 private:
  static constexpr std::size_t file_bytes = StreamOptions().segment_bytes;
  static constexpr std::uint64_t files_kept = sustained_retain_bytes / file_bytes;

  [[nodiscard]] File create(std::uint64_t number) const {
    return {dir_ / std::to_string(number), O_WRONLY | O_CREAT | O_EXCL};
  }

  std::filesystem::path dir_;
  File file_;
  std::vector<std::byte> chunk_;
  std::uint64_t written_ = 0;
};

/// The bare ring, while as many bytes as a journal would take are written and flushed beside it.
struct BareRingBesideWriter : BareRing {
  explicit BareRingBesideWriter(Scene& scene) : BareRing(scene) {
    scene.round.start_bystander("writer", [&] {
      const std::chrono::nanoseconds chunk_period(PlainLog::chunk_bytes * scene.plan.period_ns /
                                                  scene.plan.record_bytes());
      unpin_thread(cpus().publisher);  // Where an engine's helpers run.
      PlainLog log(scene.round.dir());
      for (auto due = std::chrono::steady_clock::now(); !scene.stage->done.raised();
           due += chunk_period) {
        std::this_thread::sleep_until(due);
        log.append();
      }
      pause();
    });
  }
};

/// The bare ring, whose sender first writes each record and flushes it. The file has its blocks
/// already, so no flush waits for the file system's own journal.
struct BareRingAfterFlush : BareRing {
  explicit BareRingAfterFlush(const Scene& scene)
      : BareRing(scene), log(scene.round.dir() / "log") {}

  class Sender : public BareRing::Sender {
   public:
    explicit Sender(const BareRingAfterFlush& system)
        : BareRing::Sender(system),
          file_(system.log, O_WRONLY | O_CREAT),
          record_(plan.record_bytes()) {
      for (std::uint32_t index = 0; index < plan.messages; ++index) file_.write(record_);
      file_.flush();
      checked(lseek(file_.descriptor(), 0, SEEK_SET), "rewind a file");
    }

    template <std::size_t Size>
    void send(Stamp stamp) {
      stamp.write<Size>(record_.data());
      file_.write(record_);
      file_.flush();
      BareRing::Sender::send<Size>(stamp);
    }

   private:
    File file_;
    std::vector<std::byte> record_;
  };

  std::filesystem::path log;
};

/// The clock stops when all is on disk, as the floor's does.
Figures journal_rate(const Plan& plan) {
  Scene scene(plan);
  return run_alone(scene.round, [&](Stage& stage) -> Figures {
    Fanwire::Sender sender{Fanwire(scene)};
    const Ticks start = stage.begin_leading();
    spin_until(start);
    with_size(plan, [&]<std::size_t Size> { send_bursts<Size>(sender, scene.workload); });
    sender.close();
    const Ticks end = ticks();
    check_journal(scene.round.dir(), scene.workload);
    return {{"per_second", per_second(plan.messages, end - start)}};
  });
}

Figures plain_write_rate(const Plan& plan) {
  Round round(sustained_round_limit);
  return run_alone(round, [&](Stage& stage) -> Figures {
    const std::uint64_t total = plan.messages * plan.record_bytes();
    PlainLog log(round.dir());
    const Ticks start = stage.begin_leading();
    spin_until(start);
    while (log.written() < total)
      log.append(std::min(PlainLog::chunk_bytes, total - log.written()));
    log.flush();
    return {{"per_second", per_second(plan.messages, ticks() - start)}};
  });
}

}  // namespace

void add_sustained_cases(Catalog& catalog) {
  constexpr std::uint64_t rate_round_bytes = std::uint64_t{3} << 30;
  for (const std::size_t bytes : payload_sizes) {
    Plan plan{.payload_bytes = bytes, .sustained = true};
    plan.messages = whole_bursts(rate_round_bytes / plan.record_bytes());
    catalog.add("rate/sustained/fanwire", journal_rate, plan);
    catalog.add("rate/sustained/floor", plain_write_rate, plan);
  }
  const Plan minute{.messages = whole_bursts(60'000'000), .period_ns = 1000, .sustained = true};
  catalog.add("latency/sustained/fanwire", one_way<Fanwire>, minute);
  catalog.add("latency/sustained/floor", one_way<BareRingBesideWriter>, minute);

  // The subscriber sleeps, as the thread that flushes shares its core.
  const Plan singly{
      .messages = whole_bursts(128), .period_ns = 5'000'000, .parked = true, .synced = true};
  catalog.add("latency/sync/fanwire", one_way<Fanwire>, singly);
  catalog.add("latency/sync/floor", one_way<BareRingAfterFlush>, singly);
  // Less than is retained, so that the subscriber cannot be overtaken.
  const Plan flood{
      .messages = whole_bursts(6'000'000), .parked = true, .sustained = true, .synced = true};
  catalog.add("rate/sync/fanwire", one_way<Fanwire>, flood);
  catalog.add("rate/sync/floor", plain_write_rate, flood);
}

}  // namespace fanwire::bench
