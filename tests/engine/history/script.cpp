#include "engine/history/script.hpp"

namespace fanwire::testing {
namespace {

/// From a few bytes, so that many keys are prefixes of others.
std::string key_name(std::uint32_t number) {
  static constexpr std::array letters{'a', 'b', '\0', '\xff'};
  std::string name;
  for (; number != 0; number = (number - 1) / 4) name += letters.at((number - 1) % 4);
  return name;
}

std::uint64_t payload_size(Random& random, std::uint64_t large_one_in) {
  if (!random.one_in(large_one_in)) return random.below(random.one_in(20) ? 2000 : 50);
  return random.one_in(8) ? payload_bytes_max : random.below(payload_bytes_max / 4);
}

}  // namespace

Script::Script(Random& random, const Shape& shape) : keys{"", std::string(key_bytes_max, 'r')} {
  for (std::uint32_t i = 1; i <= shape.keys; ++i) keys.push_back(key_name(i));
  std::array<std::uint64_t, sources.size()> numbers{0, 1, 500, std::uint64_t{1} << 40};
  std::uint32_t keys_used = 0;
  Sequence time_holds_until = 0;
  Step step{.sequence = 1, .time = shape.first_time};
  const auto add = [&](Step::Kind kind, std::uint64_t size) {
    step.kind = kind;
    step.size = size;
    step.number = numbers.at(step.source);
    step.ends_batch = random.one_in(12);
    steps.push_back(step);
    numbers.at(step.source) = step.number_after();
  };
  const auto choose_key = [&]() -> std::uint64_t {
    if (random.one_in(shape.messages / 6)) return rare_key;
    if (random.one_in(2000)) return keyless;
    // New keys go on appearing until near the end.
    if (keys_used < shape.keys &&
        keys_used * shape.messages * 9 < step.sequence * shape.keys * 10) {
      return rare_key + ++keys_used;
    }
    return rare_key + 1 + (random.one_in(3) ? random.below(keys_used + 1) : random.any_scale(4));
  };
  for (; step.sequence <= shape.messages; ++step.sequence) {
    if (step.sequence >= time_holds_until) {
      step.time += 1 + static_cast<TimeNs>(random.any_scale(24));
      const bool long_run = random.one_in(shape.messages / 30);
      time_holds_until = step.sequence + (long_run ? shape.messages / 4 : random.any_scale(6));
    }
    if (random.one_in(shape.messages / 30)) {
      step.source = static_cast<std::uint8_t>(random.below(sources.size()));
      add(Step::Kind::source, 0);
    }
    for (std::uint64_t odds = 1000; step.source != 0 && random.one_in(odds); odds = 4) {
      add(Step::Kind::gap, 1 + random.any_scale(10));
    }
    step.key = static_cast<std::uint32_t>(std::min(choose_key(), keys.size() - 1));
    add(Step::Kind::message, payload_size(random, shape.large_one_in));
  }
}

std::vector<Step>::const_iterator Script::steps_from(Sequence sequence) const {
  return std::partition_point(steps.begin(), steps.end(),
                              [&](const Step& step) { return step.sequence < sequence; });
}

void Script::play(Stream& stream, Sequence through) const {
  const auto begin = steps_from(stream.last_sequence() + 1);
  const auto end = steps_from(through + 1);
  Batch batch = stream.batch(stream.last_time());
  for (auto step = begin; step < end; ++step) {
    batch.set_time(step->time);
    if (step == begin || step->kind == Step::Kind::source) {
      check(batch.begin_source(sources.at(step->source), step->number));
    }
    if (step->kind == Step::Kind::gap) check(batch.gap(step->number, step->size));
    if (step->is_message()) check(batch.publish(keys[step->key], step->payload()));
    if (step->ends_batch) batch.commit();
  }
}

}  // namespace fanwire::testing
