// fanwire sub: a stream's messages on standard output.
#include <fmt/core.h>

#include "commands.hpp"
#include "escape.hpp"
#include "fanwire/subscriber.hpp"
#include "key_list.hpp"
#include "message_writer.hpp"
#include "output.hpp"
#include "process.hpp"

namespace fanwire::cli {
namespace {

Position parse_sequence(std::string_view text, std::string_view words) {
  if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) {
    throw UsageError(fmt::format("{} is not a sequence, {}; no other position is supported",
                                 quote(text), words));
  }
  return Position::sequence(parse_count(text));
}

Position parse_from(std::string_view text) {
  if (text == "now") return Position::now();
  if (text == "earliest") return Position::earliest();
  // `range` gives 0 as an empty stream's first sequence.
  return Position::sequence(std::max<Sequence>(parse_sequence(text, "now or earliest").value, 1));
}

Position parse_until(std::string_view text) {
  return text == "end" ? Position::now() : parse_sequence(text, "or end");
}

class Sub final : public Command {
 public:
  void declare(Options& options) override {
    options.stream(stream_);
    options.value("--key KEY", subscription_.keys, parse_key,
                  "Only this key, and keyless messages (repeatable)");
    options.value("--prefix PREFIX", subscription_.prefixes, parse_key,
                  "Only keys that start so, and keyless messages (repeatable)");
    options.text("--keys-from FILE", key_files_,
                 "Like --key for each line of the file; - is standard input (repeatable)");
    options.value("--from SEQUENCE|now|earliest", from_, parse_from,
                  "The first message (default: now, or earliest with --until)");
    options.value("--until SEQUENCE|end", subscription_.until, parse_until,
                  "The last message; end is the last one so far");
    options.count("--count N", count_left_, "Stop after this many messages");
    options.choice<Format>("--format", format_,
                           {{"text", Format::text},
                            {"tsv", Format::tsv},
                            {"jsonl", Format::jsonl},
                            {"binaryfile", Format::binaryfile}},
                           "How to write messages (default: text)");
    options.text("--name NAME", subscription_.name, "A label that stat shows");
    options.flag("--spin", spin_, "Never sleep: the lowest latency, for a whole core");
  }

  Exit run(const std::filesystem::path& dir) override {
    subscription_.dir = dir;
    subscription_.from =
        from_.value_or(subscription_.until ? Position::earliest() : Position::now());
    if (subscription_.from.kind == Position::Kind::sequence) {
      refuse_backwards(subscription_.from.value);
    }
    for (const std::filesystem::path& path : key_files_) {
      for (std::string& key : read_key_list(path)) subscription_.keys.push_back(std::move(key));
    }
    // A list that was cut short by a signal is not the list.
    if (stop_requested()) return Exit::done;

    Subscriber subscriber(stream_, subscription_, spin_ ? Wait::spin : Wait::futex);
    const OnStopSignal on_stop([&] { subscriber.stop(); });
    MessageWriter writer(format_, stream_, dir);
    try {
      follow(subscriber, writer);
    } catch (const OutputClosed&) {
      // A gap that was reported still decides the exit status.
    } catch (const Error&) {
      writer.flush();
      throw;
    }
    return missed_ ? Exit::incomplete : Exit::done;
  }

 private:
  void refuse_backwards(Sequence first) const {
    const std::optional<Position>& until = subscription_.until;
    if (until && until->kind == Position::Kind::sequence && until->value < first) {
      throw UsageError(
          fmt::format("the range runs backwards, from {} until {}", first, until->value));
    }
  }

  void follow(Subscriber& subscriber, MessageWriter& writer) {
    const auto on_message = [&](const Message& message) {
      if (count_left_ == 0) return;
      --count_left_;
      writer.write(message);
    };
    const auto on_event = [&](const Event& event) {
      if (count_left_ == 0) return;
      writer.flush();
      handle(event);
    };
    constexpr auto reader_check_period = std::chrono::milliseconds(250);
    while (count_left_ != 0 && !subscriber.done()) {
      if (subscriber.poll(on_message, on_event) != 0) continue;
      writer.flush();
      if (!subscriber.done() && !subscriber.wait(reader_check_period)) check_output_is_read();
    }
    writer.flush();
  }

  void handle(const Event& event) {
    switch (event.kind) {
      case Event::Kind::subscribed:
        if (subscription_.from.kind == Position::Kind::now) refuse_backwards(event.sequence);
        break;
      case Event::Kind::gap:
        missed_ = true;
        report(fmt::format("{}, before sequence {}", describe(event.gap), event.sequence));
        break;
      case Event::Kind::engine_lost:
        report(fmt::format("no engine hosts {}; waiting for one, at sequence {}", stream_,
                           event.sequence));
        break;
      case Event::Kind::engine_back:
        report(fmt::format("an engine hosts {} again", stream_));
        break;
      case Event::Kind::failed:
        throw Error(event.reason);
      case Event::Kind::stalled:
      case Event::Kind::resumed:
      case Event::Kind::caught_up:
      case Event::Kind::changed:
      case Event::Kind::end:
        break;
    }
  }

  std::string stream_;
  SubscribeOptions subscription_{.dir = {}};
  std::optional<Position> from_;
  std::vector<std::filesystem::path> key_files_;
  std::uint64_t count_left_ = std::numeric_limits<std::uint64_t>::max();
  Format format_ = Format::text;
  bool spin_ = false;
  bool missed_ = false;
};

}  // namespace

std::unique_ptr<Command> make_sub() { return std::make_unique<Sub>(); }

}  // namespace fanwire::cli
