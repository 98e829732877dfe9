// fanwire cursors: lists and deletes a stream's named cursors.
#include "fanwire/cursors.hpp"

#include <fmt/core.h>

#include "commands.hpp"
#include "escape.hpp"
#include "json_line.hpp"
#include "output.hpp"
#include "remote_arguments.hpp"
#include "stream_access.hpp"

namespace fanwire::cli {
namespace {

std::string to_json(const std::vector<CursorInfo>& cursors) {
  Json list = Json::array();
  for (const CursorInfo& cursor : cursors) {
    list.push_back({{"name", cursor.name},
                    {"next_seq", cursor.next_seq},
                    {"lag", cursor.lag},
                    {"in_use", cursor.in_use},
                    {"refusal", text_or_null(cursor.refusal)}});
  }
  return json_line({{"cursors", std::move(list)}});
}

std::string to_text(const std::vector<CursorInfo>& cursors) {
  if (cursors.empty()) return "no cursors\n";
  constexpr std::string_view row = "{:>12}  {:>12}  {:7}  {}\n";
  std::string text = fmt::format(row, "NEXT", "LAG", "STATE", "NAME");
  for (const CursorInfo& cursor : cursors) {
    const bool refused = !cursor.refusal.empty();
    text += fmt::format(row, cursor.next_seq, cursor.lag,
                        refused ? "refused" : (cursor.in_use ? "in use" : "free"),
                        escape_controls(cursor.name + (refused ? ": " + cursor.refusal : "")));
  }
  return text;
}

std::vector<CursorInfo> list_with_lag(const StreamAccess& stream) {
  std::vector<CursorInfo> cursors = stream.cursors();
  if (!stream.remote) return cursors;
  const Sequence next = stream.range().last_seq + 1;
  for (CursorInfo& cursor : cursors) {
    if (cursor.next_seq != 0) cursor.lag = next - std::min(cursor.next_seq, next);
  }
  return cursors;
}

class Cursors final : public Command {
 public:
  void declare(Options& options) override {
    options.stream(stream_);
    options.flag("--json", json_, "Print one JSON object");
    options.value("--delete NAME", doomed_, parse_cursor_name,
                  "Delete this cursor, and list none without --json (repeatable)");
    remote_.declare(options);
  }

  Exit run(const std::filesystem::path& dir) override {
    const StreamAccess stream{stream_, dir, remote_.open(stream_, RemoteArguments::Node::origin)};
    const auto remove = stream.remote ? delete_remote_cursor : delete_cursor;
    for (const std::string& name : doomed_) remove(stream_, name, dir);
    if (json_ || doomed_.empty()) print((json_ ? to_json : to_text)(list_with_lag(stream)));
    return Exit::done;
  }

 private:
  std::string stream_;
  std::vector<std::string> doomed_;
  RemoteArguments remote_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_cursors() { return std::make_unique<Cursors>(); }

}  // namespace fanwire::cli
