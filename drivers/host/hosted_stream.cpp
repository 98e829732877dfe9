#include "host/hosted_stream.hpp"

#include <fmt/core.h>

#include <cmath>

#include "feed/decoder.hpp"
#include "feed/file_source.hpp"
#include "feed/soup_source.hpp"
#include "host/addresses.hpp"
#include "host/output_options.hpp"
#include "host/port_input.hpp"
#include "out/outputs.hpp"

namespace fanwire::host {
namespace {

feed::FeedOptions line_options(const FeedConfig& config, const Log& log) {
  feed::FeedOptions options;
  options.lines.clear();
  for (const port::LineOptions& line : config.lines) options.lines.push_back(url_of(line));
  options.can_request = config.request.has_value();
  options.reorder_wait = config.reorder_wait.value_or(options.reorder_wait);
  options.request_wait = config.request_wait.value_or(options.request_wait);
  options.request_tries = config.request_tries.value_or(options.request_tries);
  options.session_wait = config.session_wait.value_or(options.session_wait);
  options.silence_wait = config.silence_wait.value_or(options.silence_wait);
  options.log = log;
  return options;
}

feed::FileOptions file_options(const FeedConfig& config, const HostConfig& host, const Log& log,
                               std::function<void()> on_session_end) {
  const double speed = config.speed.value_or(1);
  return {.paths = config.files,
          .dir = host.engine.dir,
          .date = config.date,
          .filter = config.filter,
          .speed = std::isinf(speed) ? std::nullopt : std::optional(speed),
          .waits_for_room = true,
          .log = log,
          .stop = host.give_up,
          .on_session_end = std::move(on_session_end)};
}

/// Plays files, and announces their end.
class FileFeed final : public Input {
 public:
  FileFeed(Engine& engine, std::string_view stream, const StreamOptions& stream_options,
           const feed::FileOptions& options)
      : source_(engine, stream, stream_options, options),
        log_(options.log),
        on_end_(options.on_session_end) {}

  std::size_t poll() override {
    if (ended_) return 0;
    const std::size_t work = source_.done() ? 0 : source_.poll();
    ended_ = source_.done();
    if (ended_) {
      on_end_();
      const feed::FileReport report = source_.report();
      if (report.totals.messages == 0 && stream().last_sequence() != 0) {
        log_("the stream already has these files; to play them again, use a new stream or --dir");
      }
      log_(fmt::format("the feed has ended after {} new messages{}; still serving",
                       report.totals.messages, report.complete ? "" : ", with some missing"));
    }
    return work;
  }

  Wakeup wakeup() override { return source_.wakeup(); }
  Stream& stream() noexcept { return source_.stream(); }

 private:
  feed::FileSource source_;
  Log log_;
  std::function<void()> on_end_;
  bool ended_ = false;
};

}  // namespace

struct HostedStream::Impl {
  explicit Impl(const Surroundings& given) : host(given) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() {
    if (stream == nullptr) return;
    if (host.gateway != nullptr) host.gateway->remove(stream->name());
    host.roster.remove(*stream);
  }

  template <class Kind, class... Arguments>
  Kind& add_input(Arguments&&... arguments) {
    auto input = std::make_unique<Kind>(std::forward<Arguments>(arguments)...);
    inputs.push_back(input.get());
    return static_cast<Kind&>(*feed_inputs.emplace_back(std::move(input)));
  }

  void take_lines(const FeedConfig& feed, const StreamPorts& ports, const Log& log) {
    feed::FeedOptions options = line_options(feed, log);
    options.on_session_end = session_ender();
    options.on_session_start = session_starter();
    handler.emplace(*stream, std::move(options), feed.decoder ? feed.decoder() : nullptr);
    for (std::unique_ptr<Input>& input : line_inputs(ports.lines, *handler, *stream)) {
      inputs.push_back(feed_inputs.emplace_back(std::move(input)).get());
    }
    if (feed.request) {
      add_input<Counted<feed::RequestInput>>(*ports.feed_request, *handler, *stream, *feed.request);
    }
  }

  void take_soup(const FeedConfig& feed, const Log& log) {
    add_input<feed::SoupSource>(
        *stream,
        feed::SoupOptions{.server = *feed.soup,
                          .credentials = feed.credentials.value_or(feed::soup::Credentials{}),
                          .log = log,
                          .on_session_end = session_ender(),
                          .on_session_start = session_starter()});
  }

  feed::OnSessionStart session_starter() {
    return [this](std::string_view source, std::uint64_t next) {
      if (outputs) outputs->begin_session(source, next);
    };
  }

  std::function<void()> session_ender() {
    return [this] {
      if (outputs) outputs->end_session();
    };
  }

  const Surroundings& host;
  Stream* stream = nullptr;
  std::optional<feed::FeedHandler> handler;
  std::vector<std::unique_ptr<Input>> feed_inputs;
  std::optional<out::Outputs> outputs;
  std::vector<Input*> inputs;
};

HostedStream::HostedStream(const Surroundings& host, const StreamConfig& config,
                           const StreamPorts& ports)
    : impl_(std::make_unique<Impl>(host)) {
  Impl& self = *impl_;
  Engine& engine = host.engine;
  const FeedConfig& feed = config.feed;
  const Log log = host.log_of(config);
  out::OutputOptions outputs = output_options(config, host.config, ports);
  outputs.log = log;
  StreamOptions options = config.options;
  options.publisher_payload_max =
      std::min(options.publisher_payload_max, out::payload_limit(outputs));

  // Files open the stream themselves, so that a refused one leaves none behind.
  self.stream =
      feed.files.empty()
          ? &engine.open(config.name, options)
          : &self.add_input<FileFeed>(engine, config.name, options,
                                      file_options(feed, host.config, log, self.session_ender()))
                 .stream();
  if (!feed.lines.empty()) self.take_lines(feed, ports, log);
  if (feed.soup) self.take_soup(feed, log);
  if (config.out.exists()) {
    self.outputs.emplace(*self.stream, outputs);
    if (outputs.ports_are_polled) self.inputs.push_back(&*self.outputs);
  }
  host.roster.add(*self.stream, ports);
  if (host.gateway != nullptr) host.gateway->add(*self.stream);
}

HostedStream::~HostedStream() = default;

std::span<Input* const> HostedStream::inputs() const noexcept { return impl_->inputs; }

void HostedStream::finish() {
  if (impl_->handler) impl_->handler->finish();
  if (impl_->outputs) impl_->outputs->finish();
}

}  // namespace fanwire::host
