// fanwire top: a live view of streams, lines and subscribers.
#include <absl/time/clock.h>
#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <thread>

#include "escape.hpp"
#include "fanwire/engine.hpp"
#include "operate/commands.hpp"
#include "output.hpp"
#include "process.hpp"
#include "top_screen.hpp"

namespace fanwire::cli {
namespace top {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// One that this user may not open is listed too, so that its row can say so.
bool may_be_stream(const std::string& name, const std::filesystem::path& dir) {
  bool well_named = false;
  try {
    check_stream_name(name);
    well_named = true;
    return is_directory(dir / name) && has_stream(name, dir);
  } catch (const std::runtime_error&) {
    return well_named;
  }
}

std::vector<std::string> streams_in(const std::filesystem::path& dir) {
  std::vector<std::string> names;
  if (!exists(dir)) return names;
  for (const auto& entry : std::filesystem::directory_iterator(dir)) {
    const std::string name = entry.path().filename();
    if (may_be_stream(name, dir)) names.push_back(name);
  }
  return names;
}

/// Asks each engine on a thread of its own, since a stopped one keeps its caller for seconds.
class Watcher {
 public:
  Watcher(std::filesystem::path dir, std::vector<std::string> named)
      : dir_(std::move(dir)), named_(std::move(named)) {}

  void look(Clock::duration patience) {
    const std::vector<std::string> names = named_.empty() ? streams_in(dir_) : named_;
    const auto deadline = Clock::now() + patience;
    for (const std::string& name : names) {
      if (!asked_[name].answer.valid()) asked_[name] = {ask(name), deadline};
    }
    Streams fresh;
    for (const std::string& name : names) {
      if (fresh.contains(name)) continue;
      StreamView& view = fresh[name];
      Question& question = asked_[name];
      try {
        if (question.answer.wait_until(question.deadline) != std::future_status::ready) {
          throw Error("its engine does not answer");
        }
        view.now = question.answer.get();
        view.before = std::move(streams_[name].now);
      } catch (const std::runtime_error& error) {
        view.trouble = error.what();
      }
    }
    streams_ = std::move(fresh);
    std::erase_if(asked_, [this](const auto& entry) { return !streams_.contains(entry.first); });
  }

  [[nodiscard]] const Streams& streams() const { return streams_; }

 private:
  /// Past its deadline it stays open, but nothing waits for it again.
  struct Question {
    std::future<Reading> answer;
    Clock::time_point deadline;
  };

  [[nodiscard]] std::future<Reading> ask(const std::string& name) const {
    std::packaged_task<Reading()> task([name, dir = dir_] {
      StreamStat stat = read_stat(name, dir, Pins::skip);
      return Reading{Clock::now(), std::move(stat)};
    });
    std::future<Reading> answer = task.get_future();
    std::thread(std::move(task)).detach();
    return answer;
  }

  std::filesystem::path dir_;
  std::vector<std::string> named_;
  std::map<std::string, Question> asked_;
  Streams streams_;
};

std::string title(const std::filesystem::path& dir) {
  return fmt::format("{}  {}", absl::FormatTime("%H:%M:%S", absl::Now(), absl::LocalTimeZone()),
                     escape(dir.string()));
}

std::chrono::milliseconds next_pause(Clock::time_point until) {
  return std::clamp(std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now()), 0ms,
                    idle_period);
}

class Top final : public Command {
 public:
  void declare(Options& options) override {
    options.value("STREAM", named_, parse_stream_name, "The streams to show (default: all)");
    options.value("--interval SPAN", interval_, parse_span, "Between updates (default: 1s)");
    options.count("--count N", count_,
                  "Stop after N updates (default: at q on a terminal, and otherwise after one)");
  }

  Exit run(const std::filesystem::path& dir) override {
    if (interval_ < 10ms) throw UsageError("--interval must be 10ms at least");
    if (count_ == 0U) throw UsageError("--count must be 1 at least");
    Watcher watcher(dir, named_);
    if (const auto screen = Screen::open()) {
      show(*screen, watcher, dir);
    } else {
      write(watcher, dir);
    }
    return Exit::done;
  }

 private:
  void show(Screen& screen, Watcher& watcher, const std::filesystem::path& dir) const {
    const auto draw = [&] {
      std::vector<Line> frame = compose(watcher.streams(), screen.height() - 1);
      frame.insert(frame.begin(), {"q quits  " + title(dir)});
      screen.show(frame);
    };
    for (std::uint64_t shown = 0; shown != count_ && !stop_requested(); ++shown) {
      const auto next = Clock::now() + interval_;
      watcher.look(500ms);
      draw();
      do {
        const Screen::Request request = screen.wait(next_pause(next));
        if (request == Screen::Request::quit) return;
        if (request == Screen::Request::redraw) draw();
      } while (Clock::now() < next && !stop_requested());
    }
  }

  void write(Watcher& watcher, const std::filesystem::path& dir) const {
    constexpr auto patience = 2s;
    auto next = Clock::now() + interval_;
    watcher.look(patience);  // Rates need a reading before the first.
    for (std::uint64_t written = 0; written != count_.value_or(1); ++written) {
      while (Clock::now() < next && !stop_requested()) {
        check_output_is_read();
        std::this_thread::sleep_for(next_pause(next));
      }
      if (stop_requested()) return;
      next = Clock::now() + interval_;
      watcher.look(patience);
      std::string text = (written == 0 ? "" : "\n") + title(dir) + '\n';
      for (const Line& line : compose(watcher.streams())) text += line.text + '\n';
      print(text);
    }
  }

  std::vector<std::string> named_;
  std::chrono::nanoseconds interval_ = 1s;
  std::optional<std::uint64_t> count_;
};

}  // namespace
}  // namespace top

std::unique_ptr<Command> make_top() { return std::make_unique<top::Top>(); }

}  // namespace fanwire::cli
