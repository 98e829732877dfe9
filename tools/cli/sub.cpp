// fanwire sub: a stream's messages on standard output.
#include <fmt/core.h>

#include <cmath>

#include "commands.hpp"
#include "cursor_keeper.hpp"
#include "escape.hpp"
#include "feed_place.hpp"
#include "message_writer.hpp"
#include "output.hpp"
#include "process.hpp"
#include "receipt.hpp"
#include "remote_arguments.hpp"
#include "sub_start.hpp"
#include "wording.hpp"

namespace fanwire::cli {
namespace {

class Sub final : public Command {
 public:
  void declare(Options& options) override {
    options.stream(stream_);
    selection_.declare(options, "now, or earliest with --until", "never");
    options.count("--count N", count_left_, "Stop after this many messages");
    options.value("--cursor NAME", subscription_.cursor, parse_cursor_name,
                  "Resume from this cursor, or create it at --from, and move it while writing");
    options.value(
        "--speed X|max", subscription_.speed,
        [](std::string_view text) {
          const double speed = parse_speed(text);
          return std::isinf(speed) ? 0 : speed;
        },
        "Replay at X times the recorded pace (default: max)");
    options.choice<OnLag>("--on-lag", subscription_.on_lag,
                          {{"lossless", OnLag::lossless},
                           {"conflate", OnLag::conflate},
                           {"disconnect", OnLag::disconnect}},
                          "On falling behind: read it all, only each key's latest, or fail");
    options.choice<Format>("--format", format_,
                           {{"text", Format::text},
                            {"tsv", Format::tsv},
                            {"jsonl", Format::jsonl},
                            {"binaryfile", Format::binaryfile}},
                           "How to write messages (default: text)");
    options.flag("--digest", wants_digest_, "At the end, report the digest that verify would give");
    options.text("--name NAME", subscription_.name, "A label that stat shows");
    options.flag("--spin", spin_,
                 "Never sleep: the lowest latency, for a whole core (as with --nic)");
    remote_.declare(options);
  }

  Exit run(const std::filesystem::path& dir) override {
    try {
      return subscribe(dir);
    } catch (const Error&) {
      // It was stopped while it waited for another host, whose silence is then no failure.
      if (stop_requested() && subscription_.remote && !place_) return Exit::done;
      throw;
    }
  }

 private:
  Exit subscribe(const std::filesystem::path& dir) {
    if (subscription_.speed != 0 && subscription_.on_lag != OnLag::lossless) {
      throw UsageError("--speed lags on purpose, so --on-lag must be lossless");
    }
    subscription_.dir = dir;
    selection_.resolve_keys(subscription_);
    subscription_.remote = remote_.open(stream_, RemoteArguments::Node::least_loaded);
    MessageWriter::ask_for_numbers(format_, subscription_);
    start_.settle(selection_);
    // A key list that was cut short by a signal is not the list.
    if (stop_requested()) return Exit::done;

    Subscriber subscriber(stream_, subscription_,
                          spin_ || remote_.has_nic() ? Wait::spin : Wait::futex);
    const OnStopSignal on_stop([&] { subscriber.stop(); });
    const StreamAccess stream = StreamAccess::of(stream_, subscription_);
    MessageWriter writer(format_, stream);
    if (!subscription_.cursor.empty()) cursor_.emplace(subscriber);
    place_.emplace(stream, start_.resumes() ? std::nullopt : std::optional(subscription_.from));
    if (wants_digest_) receipt_.emplace();
    std::exception_ptr failure;
    try {
      follow(subscriber, writer);
      if (stop_requested() || count_left_ == 0) place_->report();
      if (subscriber.ended()) explain_no_match();
      if (receipt_) report_digest();
    } catch (const OutputClosed&) {
      // A gap that was reported still decides the exit status.
      if (cursor_) cursor_->hold();
    } catch (const std::exception&) {
      failure = std::current_exception();
      if (cursor_) cursor_->hold();
    }
    if (cursor_) cursor_->finish();
    if (failure) std::rethrow_exception(failure);
    return missed_ ? Exit::incomplete : Exit::done;
  }

  void follow(Subscriber& subscriber, MessageWriter& writer) {
    bool started = false;
    const auto on_message = [&](const Message& message) {
      if (count_left_ == 0) return;
      --count_left_;
      started = true;
      if (!has_matched_) has_matched_ = !message.key().empty();
      writer.write(message);
      place_->pass(message);
      if (cursor_) cursor_->expect(message.sequence, writer.bytes_written());
      if (receipt_) receipt_->add(message);
    };
    const auto on_event = [&](const Event& event) {
      if (count_left_ == 0) return;
      if (event.kind == Event::Kind::control) return writer.renumber(event);
      if (event.kind == Event::Kind::caught_up) started = true;
      if (event.kind == Event::Kind::engine_lost && subscription_.remote) started = true;
      writer.flush();
      place_->pass(event);
      handle(event);
    };
    try {
      while (count_left_ != 0 && !subscriber.done()) {
        const bool idle = subscriber.poll(on_message, on_event) == 0;
        if (count_left_ == 0) break;
        if (idle) writer.flush();
        if (cursor_) cursor_->keep_up();
        if (!idle || subscriber.done()) continue;
        const bool is_behind = cursor_ && cursor_->is_behind();
        if (subscriber.wait(is_behind ? CursorKeeper::period : idle_period)) continue;
        if (subscriber.done()) break;
        check_output_is_read();
        if (!std::exchange(started, true)) start_.explain_wait();
      }
    } catch (const Error&) {
      writer.flush();
      throw;
    }
    if (cursor_ && count_left_ == 0) cursor_->hold();
    writer.flush();
  }

  void handle(const Event& event) {
    switch (event.kind) {
      case Event::Kind::gap:
        missed_ = true;
        report(describe_gap(event));
        break;
      case Event::Kind::engine_lost:
        report(subscription_.remote
                   ? fmt::format("{} is out of reach: {}; trying again, at sequence {}", stream_,
                                 event.reason, event.sequence)
                   : fmt::format("no engine hosts {}; waiting for one, at sequence {}", stream_,
                                 event.sequence));
        place_->report();
        break;
      case Event::Kind::engine_back:
        report(subscription_.remote ? fmt::format("{} is served again", stream_)
                                    : fmt::format("an engine hosts {} again", stream_));
        break;
      case Event::Kind::stalled:
        report(fmt::format("{} is stalled: {}", stream_, event.reason));
        break;
      case Event::Kind::resumed:
        report(fmt::format("{} has resumed, and takes messages again", stream_));
        break;
      case Event::Kind::failed:
        place_->report();
        throw Error(event.reason);
      case Event::Kind::subscribed:
      case Event::Kind::caught_up:
      case Event::Kind::changed:
      case Event::Kind::end:
      case Event::Kind::control:
        break;
    }
  }

  /// Keyless messages come regardless, so a mistyped key may otherwise look like a quiet one.
  void explain_no_match() const {
    const std::vector<std::string>& keys = subscription_.keys;
    if (has_matched_ || start_.resumes() || keys.empty() || keys.front().empty()) return;
    report(fmt::format("no message in this range has the key {}{}", quote(keys.front()),
                       keys.size() > 1 ? ", or any of the others" : ""));
  }

  void report_digest() const {
    std::string line =
        fmt::format("digest {} of {} messages", receipt_->digest.hex(), receipt_->messages);
    if (receipt_->messages != 0) {
      line += fmt::format(", sequences {} to {}", receipt_->first_seq, receipt_->last_seq);
    }
    report(line);
  }

  std::string stream_;
  Selection selection_;
  RemoteArguments remote_;
  SubscribeOptions subscription_{.dir = {}};
  std::uint64_t count_left_ = std::numeric_limits<std::uint64_t>::max();
  Format format_ = Format::text;
  bool wants_digest_ = false;
  bool spin_ = false;

  SubStart start_{stream_, subscription_};
  std::optional<CursorKeeper> cursor_;
  std::optional<FeedPlace> place_;
  std::optional<Receipt> receipt_;
  bool has_matched_ = false;
  bool missed_ = false;
};

}  // namespace

std::unique_ptr<Command> make_sub() { return std::make_unique<Sub>(); }

}  // namespace fanwire::cli
