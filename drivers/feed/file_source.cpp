#include "feed/file_source.hpp"

#include <fmt/core.h>

#include <cmath>

#include "fanwire/folders.hpp"
#include "feed/arbiter.hpp"
#include "feed/binary_file.hpp"
#include "feed/import_plan.hpp"
#include "port/capture_port.hpp"

namespace fanwire::feed {
namespace {

using std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;

constexpr std::size_t step_messages_max = 2048;
// With the engine and the decompressor, that keeps an import under 64 MiB.
constexpr std::size_t held_bytes_max = std::size_t{28} << 20;
constexpr TimeNs never = std::numeric_limits<TimeNs>::max();

/// A refusal by the journal that may pass. Whatever throws it can be called again, and loses
/// nothing.
class NoRoom : public Error {
 public:
  using Error::Error;
};

void require(Status status) {
  if (status == Status::disk_full || status == Status::journal_failed) {
    throw NoRoom(std::string(describe(status)));
  }
  check(status);
}

/// Maps a file's recorded times to the steady clock.
class Pace {
 public:
  Pace(std::optional<double> speed, std::optional<TimeNs> start)
      : speed_(start ? speed : std::nullopt), start_(start.value_or(0)) {}

  /// What was recorded up to this time is due.
  [[nodiscard]] TimeNs horizon() const {
    if (!speed_) return never;
    return start_ + static_cast<TimeNs>(std::min(1e18, elapsed_ns() * *speed_));
  }

  [[nodiscard]] nanoseconds until(TimeNs time) const {
    if (!speed_) return {};
    const double wait = static_cast<double>(time - start_) / *speed_ - elapsed_ns();
    return nanoseconds(static_cast<TimeNs>(std::clamp(std::ceil(wait), 0.0, double{hour_ns})));
  }

 private:
  [[nodiscard]] double elapsed_ns() const {
    return static_cast<double>(nanoseconds(Clock::now() - began_).count());
  }

  std::optional<double> speed_;
  TimeNs start_;
  Clock::time_point began_ = Clock::now();
};

/// Plays one file into the stream.
class Player {
 public:
  virtual ~Player() = default;
  /// Plays a bounded amount of what was recorded up to `horizon`, and says how much.
  virtual std::size_t step(TimeNs horizon) = 0;
  /// When what comes next was recorded. Empty at the end of the file.
  [[nodiscard]] virtual std::optional<TimeNs> next_time() const = 0;
  /// At the end: what could not be read, a line each. It logs anything else that is worth knowing.
  [[nodiscard]] virtual std::vector<std::string> conclude() = 0;
  [[nodiscard]] virtual const port::InputFile& input() const = 0;
};

class ItchPlayer final : public Player {
 public:
  ItchPlayer(FeedWriter& writer, const Part& part, const FileOptions& options)
      : writer_(writer),
        itch_(std::get<ItchPart>(part.content)),
        file_(open_to_read_through(part.path, options)),
        message_(file_.next()) {}

  std::size_t step(TimeNs horizon) override {
    if (file_.count() <= itch_.skip) return skip();
    if (!begun_) begin();
    std::size_t written = 0;
    Status status = Status::ok;
    {
      Batch batch = writer_.untimed_batch();
      Bytes message = message_;
      for (; written < step_messages_max && !message.empty(); ++written) {
        const TimeNs time = itch_.day.at(file_.time_of_day());
        if (time > horizon) break;
        batch.set_time(time);
        status = writer_.write_itch(batch, message);
        if (status != Status::ok) break;
        message = file_.next();
      }
      message_ = message;
    }
    writer_.tally().messages.add(written);
    require(status);
    return written;
  }

  [[nodiscard]] std::optional<TimeNs> next_time() const override {
    if (message_.empty()) return std::nullopt;
    return itch_.day.at(file_.time_of_day());
  }

  [[nodiscard]] std::vector<std::string> conclude() override {
    if (const std::optional<port::Cut>& cut = file_.cut()) return {describe(*cut)};
    return {};
  }

  [[nodiscard]] const port::InputFile& input() const override { return file_.input(); }

 private:
  std::size_t skip() {
    std::size_t skipped = 0;
    for (; skipped < step_messages_max && file_.count() <= itch_.skip && !message_.empty();
         ++skipped) {
      message_ = file_.next();
    }
    writer_.tally().duplicates.add(skipped);
    return skipped;
  }

  void begin() {
    const std::string& date = itch_.day.date();
    if (itch_.starts_day) {
      const std::string start = std::to_string(writer_.stream().last_sequence() + 1);
      require(writer_.untimed_batch().note(std::string(notes::day) + date, start));
    }
    require(
        writer_.begin({.name = itch_.source, .next_number = itch_.skip + 1, .locate_scope = date}));
    begun_ = true;
  }

  FeedWriter& writer_;
  const ItchPart& itch_;
  BinaryFile file_;
  Bytes message_;  // The next to be played.
  bool begun_ = false;
};

class CapturePlayer final : public Player {
 public:
  /// It keeps `clock` at the latest capture time yet.
  CapturePlayer(Arbiter& arbiter, TimeNs& clock, const Log& log, const Part& part,
                const FileOptions& options, const WildPackets& wild)
      : arbiter_(arbiter),
        clock_(clock),
        log_(log),
        part_(part),
        wild_(wild),
        capture_(open_to_read_through(part.path, options), options.filter) {
    capture_.on_partial([this](const port::PartialDatagram& partial) { count(partial); });
    rest_ = capture_.receive();
  }

  std::size_t step(TimeNs horizon) override {
    const auto& lines = std::get<CapturePart>(part_.content).lines;
    std::size_t taken = 0;
    due_.clear();
    for (; taken < rest_.size() && rest_[taken].time <= horizon; ++taken) {
      clock_ = std::max(clock_, rest_[taken].time);
      if (!lines.contains(rest_[taken].destination) || is_wild(rest_[taken])) continue;
      due_.push_back(rest_[taken]);
      due_.back().time = std::max<TimeNs>(due_.back().time, 1);  // 0 would mean live.
    }
    arbiter_.on_datagrams(due_);
    rest_ = taken == rest_.size() ? capture_.receive() : rest_.subspan(taken);
    require(arbiter_.status());  // The arbiter holds what was refused.
    return taken;
  }

  [[nodiscard]] std::optional<TimeNs> next_time() const override {
    if (rest_.empty()) return std::nullopt;
    return rest_.front().time;
  }

  [[nodiscard]] std::vector<std::string> conclude() override {
    if (const std::uint64_t malformed = capture_.counters().malformed; malformed != 0) {
      log_(fmt::format("{}: skipped {} truncated or malformed frames", part_.path.string(),
                       malformed));
    }
    std::vector<std::string> losses;
    losses.reserve(lost_.size() + 1);
    for (const auto& [cause, lost] : lost_) {
      losses.push_back(fmt::format("lost {} of the feed's frames, captured from {} to {}: {}",
                                   lost.count, format_time(lost.first), format_time(lost.last),
                                   cause));
    }
    if (const std::optional<port::Cut>& cut = capture_.cut()) losses.push_back(describe(*cut));
    return losses;
  }

  [[nodiscard]] const port::InputFile& input() const override { return capture_.input(); }

 private:
  struct Lost {
    std::uint64_t count = 0;
    TimeNs first = never;
    TimeNs last = 0;
  };

  [[nodiscard]] bool is_wild(const port::Datagram& datagram) const {
    Packet packet;
    return !wild_.empty() && parse_packet(datagram.payload, packet) &&
           wild_.contains(PacketMark(packet));
  }

  /// At either end of a capture, such frames leave no hole in the numbers.
  void count(const port::PartialDatagram& partial) {
    const auto may_be_for = [&](const port::Endpoint& line) {
      return line.address == partial.address && line.port == partial.port.value_or(line.port);
    };
    if (std::ranges::none_of(std::get<CapturePart>(part_.content).lines, may_be_for)) return;
    Lost& lost = lost_[partial.cause];
    lost = {lost.count + 1, std::min(lost.first, partial.time), std::max(lost.last, partial.time)};
  }

  Arbiter& arbiter_;
  TimeNs& clock_;
  const Log& log_;
  const Part& part_;
  const WildPackets& wild_;
  port::CapturePort capture_;
  std::span<const port::Datagram> rest_;
  std::vector<port::Datagram> due_;
  std::map<std::string_view, Lost> lost_;  // By cause.
};

ImportPlan checked_plan(const FileOptions& options, const Stream* stream) {
  if (options.speed && !(*options.speed > 0)) throw Error("a speed must be above 0");
  return plan_import(options, stream);
}

}  // namespace

struct FileSource::Impl {
  Impl(Stream& stream, FileOptions file_options, ImportPlan import_plan)
      : options(std::move(file_options)),
        plan(std::move(import_plan)),
        writer(stream, options.log),
        arbiter(writer, {.reorder_wait = plan.reorder_wait,
                         .session_wait = plan.session_wait,
                         .held_bytes_max = held_bytes_max,
                         .trust_sessions = true,
                         .lines = {},
                         .clock = [this] { return nanoseconds(capture_clock); },
                         .on_session_end = options.on_session_end}) {
    arbiter.expect_from_start(plan.from_start);
    for (const std::string& gap : plan.old_gaps) writer.tally().losses.write([&] { return gap; });
    for (const auto& entry : plan.wild) {
      writer.tally().wild.add();
      writer.tally().losses.write([&] { return entry.second.report; });
      any_cut = any_cut || entry.second.came_last;
    }
    stream.set_recorded_time(!plan.parts.empty());
  }

  std::size_t play() {
    require(arbiter.retry());
    const Part& part = plan.parts[played];
    if (!player) open(part);
    if (options.on_progress) {
      options.on_progress(
          {part.path, player->input().bytes_read(), writer.tally().totals().messages});
    }
    const std::optional<TimeNs> next = player->next_time();
    if (!next) {
      close(part);
      return 1;
    }
    if (part.start && *next < *part.start) return player->step(*part.start - 1);
    if (!pace) pace.emplace(options.speed, part.start);
    return player->step(pace->horizon());
  }

  void open(const Part& part) {
    if (std::holds_alternative<ItchPart>(part.content)) {
      require(arbiter.finish());
      player = std::make_unique<ItchPlayer>(writer, part, options);
    } else {
      player = std::make_unique<CapturePlayer>(arbiter, capture_clock, writer.tally().log, part,
                                               options, plan.wild);
    }
    pace.reset();
  }

  void close(const Part& part) {
    const bool is_last = played + 1 == plan.parts.size();
    // Captures that follow each other share their held packets, as one may fill another's hole.
    if (is_last) require(arbiter.finish());
    for (const std::string& loss : player->conclude()) {
      writer.tally().log(fmt::format("{}: {}", part.path.string(), loss));
      any_cut = true;
    }
    player.reset();
    ++played;
    if (is_last) writer.stream().set_recorded_time(false);
  }

  FileOptions options;
  ImportPlan plan;
  FeedWriter writer;
  TimeNs capture_clock = 0;
  Arbiter arbiter;
  std::size_t played = 0;
  std::unique_ptr<Player> player;
  std::optional<Pace> pace;  // From when the player reaches its first new message.
  bool any_cut = false;
  std::optional<Clock::time_point> retry_at;  // Set while the journal has no room.
};

FileSource::FileSource(Stream& stream, const FileOptions& options)
    : impl_(std::make_unique<Impl>(stream, options, checked_plan(options, &stream))) {}

FileSource::FileSource(Engine& engine, std::string_view stream, const StreamOptions& stream_options,
                       const FileOptions& options) {
  check_stream_name(stream);
  std::optional<ImportPlan> plan;
  std::error_code unreadable;  // Engine::open will name the cause.
  if (!std::filesystem::exists(options.dir / stream, unreadable)) {
    plan = checked_plan(options, nullptr);
  }
  StreamOptions recorded = stream_options;
  recorded.recorded_time = true;
  Stream& opened = engine.open(stream, recorded);
  // Another process may have made the stream meanwhile.
  if (!plan || opened.last_sequence() != 0) plan = checked_plan(options, &opened);
  impl_ = std::make_unique<Impl>(opened, options, std::move(*plan));
}

FileSource::~FileSource() = default;

std::size_t FileSource::poll() {
  Impl& self = *impl_;
  if (done() || (self.retry_at && Clock::now() < *self.retry_at)) return 0;
  try {
    const std::size_t work = self.play();
    if (std::exchange(self.retry_at, std::nullopt)) self.writer.tally().log("the feed plays on");
    return work;
  } catch (const NoRoom& refusal) {
    if (!self.options.waits_for_room) throw;
    if (!self.retry_at) self.writer.tally().log(fmt::format("the feed pauses: {}", refusal.what()));
    self.retry_at = Clock::now() + Arbiter::retry_period;
    return 0;
  }
}

Input::Wakeup FileSource::wakeup() {
  if (done()) return {};
  if (impl_->retry_at) return {.within = *impl_->retry_at - Clock::now()};
  const std::optional<TimeNs> next = impl_->player ? impl_->player->next_time() : std::nullopt;
  return {.within = next && impl_->pace ? impl_->pace->until(*next) : nanoseconds(0)};
}

bool FileSource::done() const noexcept { return impl_->played == impl_->plan.parts.size(); }

Stream& FileSource::stream() const noexcept { return impl_->writer.stream(); }

const ImportPlan& FileSource::plan() const noexcept { return impl_->plan; }

FileReport FileSource::report() const noexcept {
  const FeedTotals totals = impl_->writer.tally().totals();
  return {.totals = totals,
          .complete = !impl_->any_cut && impl_->plan.old_gaps.empty() && totals.gaps == 0 &&
                      totals.late == 0};
}

FileReport import_files(std::string_view stream, const FileOptions& options,
                        const StreamOptions& stream_options) {
  TentativeStream tentative(stream, options.dir);
  Engine engine({.dir = options.dir, .log = options.log});
  FileOptions at_full_speed = options;
  at_full_speed.speed.reset();
  at_full_speed.unpacks_ahead = true;
  FileSource source(engine, stream, stream_options, at_full_speed);
  while (!source.done() && !(options.stop && options.stop())) source.poll();
  tentative.keep();
  FileReport report = source.report();
  report.stopped = !source.done();
  engine.close();
  return report;
}

}  // namespace fanwire::feed
