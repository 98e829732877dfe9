// fanwire top: a live view of streams, lines and subscribers.
#include <absl/time/clock.h>
#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "commands.hpp"
#include "escape.hpp"
#include "fanwire/engine.hpp"
#include "output.hpp"
#include "process.hpp"
#include "top/screen.hpp"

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

/// Each stream's last two readings.
class Views {
 public:
  Views(std::filesystem::path dir, std::vector<std::string> named)
      : dir_(std::move(dir)), named_(std::move(named)) {}

  void look(Clock::duration patience) {
    Streams fresh;
    for (auto& [name, answer] :
         watcher_.look(named_.empty() ? streams_in(dir_) : named_, patience)) {
      fresh[name] = {std::move(answer.reading), std::move(streams_[name].now), answer.trouble};
    }
    streams_ = std::move(fresh);
  }

  [[nodiscard]] const Streams& streams() const { return streams_; }

 private:
  std::filesystem::path dir_;
  std::vector<std::string> named_;
  metrics::Watcher watcher_{dir_};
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
    Views views(dir, named_);
    if (const auto screen = Screen::open()) {
      show(*screen, views, dir);
    } else {
      write(views, dir);
    }
    return Exit::done;
  }

 private:
  void show(Screen& screen, Views& views, const std::filesystem::path& dir) const {
    const auto draw = [&] {
      std::vector<Line> frame = compose(views.streams(), screen.height() - 1);
      frame.insert(frame.begin(), {"q quits  " + title(dir)});
      screen.show(frame);
    };
    for (std::uint64_t shown = 0; shown != count_ && !stop_requested(); ++shown) {
      const auto next = Clock::now() + interval_;
      views.look(500ms);
      draw();
      do {
        const Screen::Request request = screen.wait(next_pause(next));
        if (request == Screen::Request::quit) return;
        if (request == Screen::Request::redraw) draw();
      } while (Clock::now() < next && !stop_requested());
    }
  }

  void write(Views& views, const std::filesystem::path& dir) const {
    constexpr auto patience = 2s;
    auto next = Clock::now() + interval_;
    views.look(patience);  // Rates need a reading before the first.
    for (std::uint64_t written = 0; written != count_.value_or(1); ++written) {
      while (Clock::now() < next && !stop_requested()) {
        check_output_is_read();
        std::this_thread::sleep_for(next_pause(next));
      }
      if (stop_requested()) return;
      next = Clock::now() + interval_;
      views.look(patience);
      std::string text = (written == 0 ? "" : "\n") + title(dir) + '\n';
      for (const Line& line : compose(views.streams())) text += line.text + '\n';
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
