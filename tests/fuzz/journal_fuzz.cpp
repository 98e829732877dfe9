// A journal with any edits, read in every way from its files, or after an engine has recovered it.
// Damage never yields a wrong message or a silent hole. A forgery never crashes or hangs a reader.
#include "sample_journal.hpp"

namespace fanwire::fuzz {
namespace {

enum Start : std::uint8_t { sequence, earliest, time, snapshot, source, cursor, starts };

SubscribeOptions choose_subscription(Choices& choices) {
  SubscribeOptions options{.until = Position::now()};
  const unsigned start = choices.below(starts);
  const Sequence where = choices.take<std::uint16_t>() % sample_messages + 1;
  options.from = std::array{Position::sequence(where),
                            Position::earliest(),
                            Position::time(sample_start + static_cast<TimeNs>(where)),
                            Position::snapshot(),
                            Position::source("feed", 2 * where),
                            Position::earliest()}[start];
  if (start == cursor) options.cursor = "c";
  const unsigned flags = choices.below(16);
  if ((flags & 1) != 0) options.keys = {"K3"};
  if ((flags & 2) != 0) options.prefixes = {"K22"};
  options.controls = (flags & 4) != 0;
  options.bookmarks = (flags & 8) != 0;
  return options;
}

void check_message(const Message& message, bool forged) {
  const std::string key(message.key());
  const std::string payload(as_text(message.payload));
  require(forged || (key == key_of(message.sequence) && payload == payload_of(message.sequence)),
          "a message is the one that was published");
}

void subscribe(const SubscribeOptions& options, bool forged) {
  const bool wants_all = options.keys.empty() && options.prefixes.empty();
  const bool is_checked = !forged && options.from.kind == Position::Kind::sequence;
  Sequence next = is_checked ? options.from.value : 0;
  Subscriber subscriber(sample_stream, options);
  bool waits = false;
  const auto on_message = [&](const Message& message) {
    check_message(message, forged);
    require(forged || message.sequence >= next, "messages come in order, once");
    for (; is_checked && next < message.sequence; ++next) {
      const std::string key = key_of(next);
      require(!wants_all && !key.empty() && (options.keys.empty() || key != options.keys.front()),
              "no message is missing without a gap");
    }
    next = message.sequence + 1;
  };
  const auto on_event = [&](const Event& event) {
    if (event.kind == Event::Kind::gap && event.gap.cause != Gap::Cause::feed)
      next = std::max(next, event.gap.first + event.gap.count);
    waits = waits || event.kind == Event::Kind::engine_lost;
  };
  for (int polls = 0; !subscriber.done() && !waits; ++polls) {
    require(polls < 100'000, "a subscription comes to its end");
    if (subscriber.poll(on_message, on_event) != 0) continue;
    require(subscriber.wait(std::chrono::seconds(20)) || subscriber.done(), "nothing stalls");
  }
}

/// An Error is a refusal, which any damage may earn.
template <class Action>
void attempt(Action&& action) try {
  action();
} catch (const Error&) {
  return;
}

void recover(SubscribeOptions options, Sequence probe, bool forged) {
  Engine engine({.dir = options.dir, .log = no_log});
  Stream& stream = engine.open(sample_stream, {.segment_bytes = segment_bytes_min});
  JournalReader reader(stream);
  static_cast<void>(reader.controls_before(probe));
  if (const auto message = reader.read(probe)) check_message(*message, forged);
  const Sequence next = stream.last_sequence() + 1;
  check(stream.publish(key_of(next), payload_of(next)));
  const auto added = reader.read(next);
  require(forged || added, "a recovered journal takes messages");
  // With an engine, a start that the journal lacks would be waited for.
  if (options.from.kind == Position::Kind::source || options.from.kind == Position::Kind::time)
    options.from = Position::earliest();
  subscribe(options, forged);
}

}  // namespace

std::vector<std::string> seeds() {
  using Sample = SampleJournal;
  std::vector<std::string> all;
  for (unsigned part = 0; part < Sample::parts; ++part) {
    for (const unsigned how : {Sample::add, Sample::cut, Sample::remove, Sample::age}) {
      all.push_back(choose({(part + how) % 4, (part + how) % starts, 200, 2, part, 0, 3}) +
                    choose({part, how, part % 2, 1, 0, 28}) + plain(std::uint64_t{136}));
    }
  }
  // Forgeries: a key far beyond the names, and a checkpoint's place.
  const auto forge = [&](Start start, Sample::Part part, unsigned which, unsigned at,
                         std::uint64_t value) {
    all.push_back(choose({2, start, 200, 0, 0, 0, 0, part, Sample::set_word, 1, which, 0, at}) +
                  plain(value));
  };
  forge(earliest, Sample::message, 9, 4, 1U << 31);
  for (unsigned which = 0; which < 5; ++which)
    forge(cursor, Sample::checkpoint_record, which, 24, 131);
  return all;
}

}  // namespace fanwire::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fanwire;
  using namespace fanwire::fuzz;
  static const SampleJournal sample;
  const ScratchDir scratch;
  const std::filesystem::path& dir = scratch.path();
  Choices choices(data, size);
  const unsigned use = choices.below(4);
  SubscribeOptions options = choose_subscription(choices);
  options.dir = dir;
  const Sequence probe = choices.take<std::uint16_t>() % sample_messages + 1;
  const bool forged = sample.write(dir / sample_stream, choices);

  if (use == 0) {
    attempt([&] { recover(options, probe, forged); });
  } else if (use == 1) {
    attempt([&] { static_cast<void>(read_range(sample_stream, dir)); });
    attempt([&] { static_cast<void>(list_cursors(sample_stream, dir)); });
    attempt([&] { static_cast<void>(check_indexes(sample_stream, dir)); });
    attempt([&] { static_cast<void>(SourceNumbers(sample_stream, dir).of(probe)); });
  } else {
    attempt([&] { subscribe(options, forged); });
  }
  return 0;
}
