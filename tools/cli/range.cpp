// fanwire range: which messages a journal holds.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "fanwire/inspect.hpp"
#include "output.hpp"
#include "time_text.hpp"

namespace fanwire::cli {
namespace {

std::string to_json(const Range& range) {
  const auto time = [&](TimeNs value) -> nlohmann::ordered_json {
    if (range.last_seq == 0) return nullptr;
    return TimeText()(value);
  };
  const nlohmann::ordered_json object{{"first_seq", range.first_seq},
                                      {"last_seq", range.last_seq},
                                      {"first_time", time(range.first_time)},
                                      {"last_time", time(range.last_time)},
                                      {"bytes", range.bytes}};
  return object.dump() + '\n';
}

std::string to_text(const Range& range) {
  if (range.last_seq == 0) return "no messages\n";
  return fmt::format(
      "first     {}  sequence {}\nlast      {}  sequence {}\nmessages  {}\nbytes     {}\n",
      TimeText()(range.first_time), range.first_seq, TimeText()(range.last_time), range.last_seq,
      range.last_seq - range.first_seq + 1, range.bytes);
}

class RangeCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.stream(stream_);
    options.flag("--json", json_, "Print one JSON object");
  }

  Exit run(const std::filesystem::path& dir) override {
    const Range range = read_range(stream_, dir);
    print(json_ ? to_json(range) : to_text(range));
    return Exit::done;
  }

 private:
  std::string stream_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_range() { return std::make_unique<RangeCommand>(); }

}  // namespace fanwire::cli
