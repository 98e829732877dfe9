#include "host/hosted_relay.hpp"

#include "feed/notes.hpp"
#include "host/output_options.hpp"

namespace fanwire::host {

HostedRelay::HostedRelay(const Surroundings& host, const StreamConfig& config,
                         const StreamPorts& ports)
    : host_(host),
      config_(config),
      ports_(ports),
      log_(host.log_of(config)),
      relay_(host.engine, *ports.upstream, relay_options()) {
  host.engine.add(relay_);
}

relay::RelayOptions HostedRelay::relay_options() {
  relay::RelayOptions options{.stream = config_.name,
                              .upstreams = config_.upstream.addresses,
                              .secret_file = host_.config.link.secret_file,
                              .mtu = host_.config.link.mtu,
                              .from = config_.upstream.from.value_or(Position::earliest()),
                              .journal = config_.options,
                              .gateway = host_.gateway,
                              .log = host_.config.engine.log};  // It names the stream itself.
  options.on_open = [this](Stream& stream) { on_open(stream); };
  options.on_close = [this](Stream& stream) { on_close(stream); };
  options.on_source = [this](std::string_view source, std::uint64_t next_number) {
    if (outputs_) outputs_->begin_session(source, next_number);
  };
  options.on_note = [this](std::string_view name, std::string_view value) {
    if (outputs_ && name.starts_with(feed::notes::end) && !value.empty()) outputs_->end_session();
  };
  return options;
}

void HostedRelay::on_open(Stream& stream) {
  if (config_.out.exists()) {
    out::OutputOptions options = output_options(config_, host_.config, ports_);
    options.has_feed = stream.recovered().notes.contains(feed::notes::source);
    options.log = log_;
    outputs_.emplace(stream, options);
    if (options.ports_are_polled) host_.engine.add(*outputs_);
  }
  host_.roster.add(stream, ports_);
}

void HostedRelay::on_close(const Stream& stream) {
  host_.roster.remove(stream);
  if (outputs_) host_.engine.remove(*outputs_);
  outputs_.reset();
}

void HostedRelay::finish() {
  if (outputs_) outputs_->finish();
  relay_.close();
}

}  // namespace fanwire::host
