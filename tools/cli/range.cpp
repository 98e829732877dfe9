// fanwire range: which messages a journal holds.
#include <fmt/core.h>

#include "commands.hpp"
#include "escape.hpp"
#include "fanwire/inspect.hpp"
#include "feed/describe.hpp"
#include "json_line.hpp"
#include "output.hpp"
#include "remote_arguments.hpp"
#include "stream_access.hpp"
#include "wording.hpp"

namespace fanwire::cli {
namespace {

/// As text, since a JSON reader may round a 64-bit number.
std::string id_of(const Epoch& epoch) { return fmt::format("{:016x}", epoch.id); }

std::string to_json(const Range& range, const std::vector<std::string>& sessions) {
  Json object = ends_as_json(range);
  object["bytes"] = range.bytes;
  object["epochs"] = Json::array();
  for (const Epoch& epoch : range.epochs) {
    object["epochs"].push_back({{"id", id_of(epoch)}, {"first_seq", epoch.first_seq}});
  }
  object["sessions"] = sessions;
  return json_line(object);
}

std::string to_text(const Range& range, const std::vector<std::string>& sessions) {
  std::string text = "no messages\n";
  if (has_messages(range)) {
    text = fmt::format("{}messages  {}\nbytes     {}\n", ends_as_text(range),
                       range.last_seq - range.first_seq + 1, range.bytes);
  } else if (range.last_seq != 0) {
    text = fmt::format("no messages: all up to sequence {} were removed\n", range.last_seq);
  }
  for (const Epoch& epoch : range.epochs) {
    text += fmt::format("epoch     {}  from sequence {}\n", id_of(epoch), epoch.first_seq);
  }
  for (const std::string& name : sessions) {
    text += fmt::format("session   {}\n", escape_controls(name));
  }
  return text;
}

class RangeCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.stream(stream_);
    options.flag("--json", json_, "Print one JSON object");
    remote_.declare(options);
  }

  Exit run(const std::filesystem::path& dir) override {
    const StreamAccess stream{stream_, dir, remote_.open(stream_, RemoteArguments::Node::origin)};
    const Range range = stream.range();
    const std::vector<std::string> sessions = feed::feed_info(stream.notes()).sessions;
    print(json_ ? to_json(range, sessions) : to_text(range, sessions));
    return Exit::done;
  }

 private:
  std::string stream_;
  RemoteArguments remote_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_range() { return std::make_unique<RangeCommand>(); }

}  // namespace fanwire::cli
