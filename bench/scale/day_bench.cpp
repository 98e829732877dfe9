// A synthetic ITCH day, through the command.
#include <nlohmann/json.hpp>

#include "feed/layouts.hpp"
#include "feed/synthetic_itch.hpp"
#include "harness/settings.hpp"
#include "scale/scale.hpp"
#include "scale/usage.hpp"
#include "subprocess.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

constexpr std::chrono::seconds day_limit{1200};
const std::string date = "2019-01-30";

/// One run of the command, whose time and peak memory are taken.
class Command {
 public:
  Command(const std::filesystem::path& dir, const std::string& name, std::vector<std::string> words)
      : name_(name), process_(line_of(dir, std::move(words)), dir / (name + ".out")) {}

  /// False once it has ended.
  bool watch() {
    // Until its exec, it is a copy of the benchmark.
    std::error_code gone;
    const std::string program = "/proc/" + std::to_string(process_.pid()) + "/exe";
    if (std::filesystem::equivalent(program, FANWIRE_BINARY, gone))
      bytes_ = std::max(bytes_, held_bytes(process_.pid()));
    return !process_.has_ended();
  }
  /// Waits for `over`, or for its end, while `beside` is watched too.
  void await(const std::function<bool()>& over, Command* beside = nullptr) {
    while (watch() && !over()) {
      if (beside != nullptr && !beside->watch()) throw Error(beside->process_.output());
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    ns_ = to_ns(ticks() - start_);
  }
  /// Returns what it printed.
  std::string finish(Figures& figures, Command* beside = nullptr) {
    await([] { return false; }, beside);
    return report(figures);
  }
  void stop(Figures& figures) {
    process_.signal(SIGTERM);
    report(figures);
  }

 private:
  static std::vector<std::string> line_of(const std::filesystem::path& dir,
                                          std::vector<std::string> words) {
    words.insert(words.begin(), {FANWIRE_BINARY, "--dir", dir});
    return words;
  }
  std::string report(Figures& figures) {
    if (process_.wait() != 0) throw Error(name_ + " failed: " + process_.output().substr(0, 500));
    figures[name_ + "_ns"] = ns_;
    figures[name_ + "_bytes"] = bytes_;
    return process_.output();
  }

  std::string name_;
  Ticks start_ = ticks();
  Subprocess process_;
  double ns_ = 0;
  double bytes_ = 0;
};

/// What the commands must give, from a pass of the generator's own.
struct Truth {
  explicit Truth(const feed::SyntheticDay& day) {
    constexpr TimeNs open_ns = 34'200'000'000'000;
    feed::SyntheticItch itch(day);
    symbol = itch.symbols()[day.symbols / 100];
    for (Bytes message = itch.next(); !message.empty(); message = itch.next()) {
      whole.handler()(0, message);
      const TimeNs since_open = feed::itch::time_of_day(message) - open_ns;
      first_second_messages += since_open >= 0 && since_open < 1'000'000'000 ? 1 : 0;
      if (!itch.key().empty() && itch.key() != symbol) continue;
      symbol_file += {'\0', static_cast<char>(message.size())};
      symbol_file += as_text(message);
    }
  }

  std::string symbol;       ///< One that is busier than 99 in 100.
  std::string symbol_file;  ///< Its messages and the keyless ones, as a BinaryFILE.
  std::uint64_t first_second_messages = 0;
  Digests whole{1};
};

class Day {
 public:
  Day(const feed::SyntheticDay& day, const std::filesystem::path& dir)
      : day_(day), truth_(day), dir_(dir), file_(dir / "synthetic.itch") {
    feed::write_binary_file(day_, file_);
    File(file_, O_RDONLY).flush();
  }

  /// The file as a feed at full speed, with a live subscriber to the symbol.
  void serve_as_feed() {
    Engine({.dir = dir_}).open(stream_);  // So that the subscriber can be there first.
    // Through a shell, which keeps its notes on the engine out of its data.
    Subprocess subscriber({"/bin/sh", "-c", R"(exec "$@" >"$0")", dir_ / "live", FANWIRE_BINARY,
                           "--dir", dir_, "sub", stream_, "--key", truth_.symbol, "--from", "1",
                           "--until", std::to_string(day_.messages), "--format", "binaryfile"},
                          dir_ / "live.log");
    Command serve(dir_, "feed",
                  {"serve", stream_, "--feed", file_, "--date", date, "--speed", "max",
                   "--retain-bytes", "1G"});
    serve.await([&] { return subscriber.has_ended(); });
    serve.stop(figures);
    if (subscriber.wait() != 0) throw Error("the live subscriber failed: " + subscriber.output());
    std::ostringstream received;
    received << std::ifstream(dir_ / "live").rdbuf();
    require_symbol(received.view());
    delete_stream(stream_, dir_);
  }

  void import() {
    Command(dir_, "import", {"import", stream_, file_, "--date", date}).finish(figures);
    std::filesystem::remove(file_);
    figures["disk_bytes"] = disk_bytes(dir_ / stream_);
  }

  /// What the disk itself takes to write as much as the journal, and to read that.
  void time_the_disk() {
    const auto time = [&](const std::string& script) {
      return ns_of([&] {
        Subprocess shell({"/bin/sh", "-c", script, dir_ / stream_}, dir_ / "disk.log");
        if (shell.wait() != 0) throw Error(shell.output());
      });
    };
    evict(dir_ / stream_);
    figures["read_floor_ns"] = time(R"(cat "$0"/*.segment >/dev/null)");
    evict(dir_ / stream_);
    const auto mebibytes = static_cast<std::uint64_t>(figures["disk_bytes"]) >> 20;
    figures["write_floor_ns"] = time(
        R"(dd if=/dev/zero of="$0.floor" bs=1M conv=fdatasync count=)" + std::to_string(mebibytes));
    std::filesystem::remove(dir_ / (stream_ + ".floor"));
  }

  /// From a cold cache, which is how a day larger than memory is found in any case.
  void serve_and_read() {
    evict(dir_ / stream_);
    Command serve(dir_, "serve", {"serve", stream_});
    serve.await([&] { return std::filesystem::exists(dir_ / stream_ / "control"); });
    for (const std::string name : {"cold_symbol", "symbol"}) {
      require_symbol(Command(dir_, name,
                             {"sub", stream_, "--key", truth_.symbol, "--until", "end", "--format",
                              "binaryfile"})
                         .finish(figures, &serve));
    }
    const auto verify = [&](const std::string& name, std::vector<std::string> words) {
      words.insert(words.begin(), {"verify", stream_, "--json"});
      const std::string said = Command(dir_, name, words).finish(figures, &serve);
      return nlohmann::json::parse(said).at("messages").get<std::uint64_t>();
    };
    require_count(verify("verify", {}), day_.messages);
    require_count(verify("burst", {"--from", "09:30:00", "--until", "09:30:01"}),
                  truth_.first_second_messages);
    serve.stop(figures);
  }

  void check_every_message() const {
    Digests digests(1);
    require_count(read_journal(dir_, digests), day_.messages);
    digests.require_equal(truth_.whole);
  }

  Figures figures;

 private:
  void require_symbol(std::string_view received) const {
    if (received != truth_.symbol_file) throw Error("the symbol's messages differ from the day's");
  }

  feed::SyntheticDay day_;
  Truth truth_;
  std::filesystem::path dir_;
  std::filesystem::path file_;
  std::string stream_{stream_name};
};

Figures run_day(std::uint32_t millions) {
  constexpr std::uint64_t two_journals_bytes = 128;
  const feed::SyntheticDay shape{
      .symbols = scaled(9000), .messages = scaled(millions * 1'000'000ULL), .bursts = true};
  require_room(shape.messages * two_journals_bytes + (std::uint64_t{1} << 30));
  Round round(day_limit);
  round.start("day", [&] {
    Day day(shape, round.dir());
    day.serve_as_feed();
    day.import();
    day.time_the_disk();
    day.serve_and_read();
    day.check_every_message();
    return day.figures;
  });
  return round.finish();
}

}  // namespace

void add_day_cases(Catalog& catalog) {
  add_sizes(catalog, "day", {30}, run_day);
  // It takes minutes and 40 GB.
  if (number_from_environment("FANWIRE_BENCH_LONG")) add_sizes(catalog, "day", {300}, run_day);
}

}  // namespace fanwire::bench
