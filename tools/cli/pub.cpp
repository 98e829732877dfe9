// fanwire pub: lines of KEY<TAB>PAYLOAD into a running engine.
#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "cell.hpp"
#include "commands.hpp"
#include "escape.hpp"
#include "fanwire/publisher.hpp"
#include "line_reader.hpp"
#include "output.hpp"
#include "process.hpp"

namespace fanwire::cli {
namespace {

constexpr std::size_t line_bytes_max = key_bytes_max + payload_bytes_max + sizeof("\t\r");

/// Finds the line of a message that is not journalled yet, although blank lines carry none.
class LineNumbers {
 public:
  void skip_line(const Publisher& publisher) {
    while (runs_.size() > 1 && runs_[1].first_message <= publisher.journalled()) runs_.pop_front();
    if (runs_.back().first_message != publisher.published()) {
      runs_.push_back({publisher.published(), runs_.back().skipped});
    }
    ++runs_.back().skipped;
  }

  /// Messages count from 0, and lines from 1.
  [[nodiscard]] std::uint64_t line_of(std::uint64_t message) const {
    std::uint64_t skipped = 0;
    for (const Run& run : runs_) {
      if (run.first_message <= message) skipped = run.skipped;
    }
    return message + skipped + 1;
  }

 private:
  struct Run {
    std::uint64_t first_message = 0;
    std::uint64_t skipped = 0;  // Lines, since the start of the input.
  };
  std::deque<Run> runs_{Run{}};
};

/// The engine took no more, whatever the input.
struct Refused : std::exception {
  explicit Refused(Status why) : status(why) {}
  Status status;
};

/// What to do with a cell that looks as a spreadsheet would have quoted it.
enum class Quotes : std::uint8_t { refuse, keep, undo };

class LinePublisher {
 public:
  LinePublisher(std::string_view stream, const std::filesystem::path& dir, std::uint32_t patience_s,
                Quotes quotes)
      : publisher_(stream, {.dir = dir, .patience = std::chrono::seconds(1)}),
        patience_s_(patience_s),
        quotes_(quotes) {}

  Exit run() {
    try {
      const std::optional<std::string> bad_input = publish_input();
      flush();
      if (!bad_input) return Exit::done;
      report(*bad_input);
    } catch (const Refused& refusal) {
      report(fmt::format("{}, line {}: {}", input_.name(), lines_.line_of(publisher_.journalled()),
                         describe(refusal.status)));
      // An engine that is silent may yet take what it was handed, or have done so as it died.
      const std::uint64_t unsure = publisher_.published() - publisher_.journalled();
      if (refusal.status == Status::no_engine && unsure != 0) {
        report(fmt::format("messages handed over but not confirmed: {}", unsure));
      }
    }
    report(fmt::format("messages journalled: {}", publisher_.journalled()));
    return Exit::failed;
  }

 private:
  /// Waits for a lost engine a second at a time, so that a signal can end the wait.
  template <class Call>
  void insist(Call call) {
    Status status = Status::ok;
    for (std::uint32_t waited_s = 1; (status = call()) == Status::no_engine; ++waited_s) {
      if (waited_s >= patience_s_ || stop_requested()) break;
    }
    if (status == Status::ok) [[likely]] {
      return;
    }
    if (status == Status::key_too_long) input_.refuse(describe(status));
    throw Refused(status);
  }

  void flush() {
    insist([&] { return publisher_.flush(); });
  }

  /// Returns what was wrong with the input, if anything.
  std::optional<std::string> publish_input() {
    try {
      while (input_.fill()) {
        publish_lines_read();
        // A failure should show now, and not only when more input comes.
        if (!input_.ready()) flush();
      }
      if (input_.left_unread()) return "stopped before the end of the input";
      return std::nullopt;
    } catch (const Error& error) {
      return error.what();
    }
  }

  void publish_lines_read() {
    Publisher::Batch batch = publisher_.batch();
    while (const std::optional<std::string_view> line = input_.next()) {
      if (is_blank(*line)) [[unlikely]] {
        lines_.skip_line(publisher_);
        continue;
      }
      // Keys are short, so this beats memchr.
      std::size_t tab = 0;
      while (tab < line->size() && (*line)[tab] != '\t' && (*line)[tab] != '\0') ++tab;
      if (tab == line->size()) {
        input_.refuse(fmt::format("no tab between key and payload in {}", quote(*line)));
      }
      if ((*line)[tab] == '\0') input_.refuse(nul_in_key);
      std::string_view key = line->substr(0, tab);
      std::string_view payload = line->substr(tab + 1);
      if (key.starts_with('"') || payload.starts_with('"')) [[unlikely]] {
        mind_quotes(key, payload);
      }
      insist([&] {
        const Status status = batch.publish(key, payload);
        if (status == Status::payload_too_large) refuse_if_too_large(payload);
        return status;
      });
    }
  }

  void mind_quotes(std::string_view& key, std::string_view& payload) {
    if (quotes_ == Quotes::undo) {
      key = unquoted_key_ = unquote(key);
      payload = unquoted_payload_ = unquote(payload);
    } else if (quotes_ == Quotes::refuse && input_.had_carriage_return()) {
      // A program's lines end in LF alone. A payload with no quotes inside may be a JSON string.
      if (!is_quoted(key) && !(is_quoted(payload) && payload.find('"', 1) + 1 < payload.size()))
        return;
      input_.refuse(fmt::format(
          "{} is quoted as a spreadsheet does it; say --quotes undo, or else --quotes keep",
          quote(is_quoted(key) ? key : payload)));
    }
  }

  /// An engine that came back with a lower limit may have refused an earlier line instead.
  void refuse_if_too_large(std::string_view payload) const {
    const std::size_t limit = publisher_.payload_max();
    if (payload.size() <= limit) return;
    input_.refuse(limit == payload_bytes_max
                      ? "the payload is larger than the limit of 1 MiB"
                      : fmt::format("the payload is larger than the limit of {} bytes, which is "
                                    "all that the stream's outputs can carry",
                                    limit));
  }

  /// A spreadsheet saves an empty row as tabs.
  static bool is_blank(std::string_view line) {
    return std::ranges::all_of(line, [](char byte) { return byte == ' ' || byte == '\t'; });
  }

  LineReader input_{"-", line_bytes_max};
  Publisher publisher_;
  std::uint32_t patience_s_;
  Quotes quotes_;
  std::string unquoted_key_;
  std::string unquoted_payload_;
  LineNumbers lines_;
};

class Pub final : public Command {
 public:
  void declare(Options& options) override {
    options.stream(stream_);
    options.value(
        "--patience SPAN", patience_s_,
        [](std::string_view text) {
          const auto span = parse_span(std::string(text) + (is_digits(text) ? "s" : ""));
          return static_cast<std::uint32_t>(std::chrono::ceil<std::chrono::seconds>(span).count());
        },
        "How long to wait for an engine that is lost or silent (default: 10s)");
    options.choice<Quotes>(
        "--quotes", quotes_, {{"keep", Quotes::keep}, {"undo", Quotes::undo}},
        "For a spreadsheet's quoting of cells, which CRLF lines are refused for");
  }

  Exit run(const std::filesystem::path& dir) override {
    return LinePublisher(stream_, dir, patience_s_, quotes_).run();
  }

 private:
  std::string stream_;
  std::uint32_t patience_s_ = 10;
  Quotes quotes_ = Quotes::refuse;
};

}  // namespace

std::unique_ptr<Command> make_pub() { return std::make_unique<Pub>(); }

}  // namespace fanwire::cli
