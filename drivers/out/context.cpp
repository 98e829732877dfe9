#include "out/context.hpp"

#include <fmt/core.h>

#include "fanwire/inspect.hpp"
#include "feed/notes.hpp"

namespace fanwire::out {
namespace {

OutputOptions complete(OutputOptions options) {
  if (options.soup) check(*options.soup);
  if (options.requests && options.requests->answers_per_second == 0) {
    throw Error("a re-request server must give at least one answer a second");
  }
  if (!options.log) options.log = log_to_standard_error;
  if (!options.place_thread) options.place_thread = [] {};
  return options;
}

}  // namespace

SessionName session_of(const Epoch& epoch) {
  constexpr std::string_view digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  SessionName name;
  std::uint64_t rest = epoch.id;
  for (char& letter : name) {
    letter = digits[rest % digits.size()];
    rest /= digits.size();
  }
  return name;
}

Context::Context(Stream& hosted, OutputOptions given)
    : stream(hosted),
      options(complete(std::move(given))),
      own_session(session_of(read_range(stream.name(), options.dir).epochs.back())),
      has_sources(options.has_feed || stream.is_replica() ||
                  stream.recovered().notes.contains(feed::notes::source)) {}

void Context::log(const std::string& line) {
  const std::scoped_lock lock(mutex_);
  log_.write([&] { return line; });
}

void Context::add(Counter& counter, std::uint64_t amount) {
  const std::scoped_lock lock(mutex_);
  counter.add(amount);
}

void Context::post(Notice notice) {
  constexpr std::size_t notices_max = 1024;
  const std::scoped_lock lock(notices_mutex_);
  if (latest_notices_.size() == notices_max) latest_notices_.pop_front();
  latest_notices_.push_back(std::move(notice));
  ++notices_;
}

Notice Context::notice(std::uint64_t& index) {
  const std::scoped_lock lock(notices_mutex_);
  const std::uint64_t oldest = notices_ - latest_notices_.size();
  index = std::max(index, oldest);
  return latest_notices_[index - oldest];
}

void Context::keep_running(Worker& worker, const char* name, std::function<bool()> turn) {
  worker.start(name, [this, &worker, turn = std::move(turn)] {
    options.place_thread();
    for (bool more = true; more;) {
      worker.check_stop();
      try {
        more = turn();
      } catch (const std::exception& error) {
        log(fmt::format("an output failed, and will try again: {}", error.what()));
        worker.sleep({}, Clock::now() + std::chrono::seconds(1));
      }
    }
  });
}

}  // namespace fanwire::out
