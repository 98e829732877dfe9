// fanwire cursors: lists and deletes a stream's named cursors.
#include "fanwire/cursors.hpp"

#include <fmt/core.h>

#include "commands.hpp"
#include "escape.hpp"
#include "json_line.hpp"
#include "output.hpp"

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

class Cursors final : public Command {
 public:
  void declare(Options& options) override {
    options.stream(stream_);
    options.flag("--json", json_, "Print one JSON object");
    options.value("--delete NAME", doomed_, parse_cursor_name,
                  "Delete this cursor, and list none without --json (repeatable)");
  }

  Exit run(const std::filesystem::path& dir) override {
    for (const std::string& name : doomed_) delete_cursor(stream_, name, dir);
    if (json_) {
      print(to_json(list_cursors(stream_, dir)));
    } else if (doomed_.empty()) {
      print(to_text(list_cursors(stream_, dir)));
    }
    return Exit::done;
  }

 private:
  std::string stream_;
  std::vector<std::string> doomed_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_cursors() { return std::make_unique<Cursors>(); }

}  // namespace fanwire::cli
