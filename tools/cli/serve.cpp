// fanwire serve: hosts streams, with their feeds and outputs, until it is stopped.
#include "commands.hpp"
#include "credentials_file.hpp"
#include "file_arguments.hpp"
#include "host/addresses.hpp"
#include "hosting.hpp"
#include "port/capture_port.hpp"

namespace fanwire::cli {
namespace {

class Serve final : public Command {
 public:
  void declare(Options& options) override {
    options.streams([this](std::string_view name) {
      stream_.name = parse_stream_name(name);
      stream_.options.accept_publishers = true;
      hosting_.config().streams.push_back(std::exchange(stream_, {}));
    });
    hosting_.declare(options, NodeArguments::Role::origin);
    options.set_scope(Scope::each_stream);
    declare_journal(options, stream_.options);
    declare_upstream(options);
    options.set_scope(Scope::first_stream);
    declare_feed(options);
    declare_outputs(options);
  }

  Exit run(const std::filesystem::path& dir) override {
    for (const host::StreamConfig& stream : hosting_.config().streams) {
      refuse_file_as_stream(stream.name, dir, stream.feed.files);
      if (stream.feed.files.empty()) continue;
      refuse_unused(stream.feed.date, stream.feed.filter, stream.feed.files);
    }
    return hosting_.run(dir);
  }

 private:
  void declare_upstream(Options& options) {
    host::UpstreamConfig& upstream = stream_.upstream;
    options.value("--upstream HOST:PORT", upstream.addresses, host::resolve,
                  "Relay the streams from this host (repeatable, for others to try)");
    options.choice<Position>("--upstream-from", upstream.from,
                             {{"earliest", Position::earliest()}, {"now", Position::now()}},
                             "Where a new relay's journal begins (default: earliest)");
  }

  void declare_feed(Options& options) {
    host::FeedConfig& feed = stream_.feed;
    options
        .add(
            "--feed SOURCE", [&feed](std::string_view text) { host::add_source(feed, text); },
            "For the first stream: udp://[SOURCE@]ADDR:PORT (twice for lines A and B), "
            "soup://HOST:PORT, or captures and ITCH files")
        .repeatable();
    options.value("--feed-request HOST:PORT", feed.request, host::resolve,
                  "The MoldUDP64 server to ask for what no line brought");
    options.value("--feed-credentials FILE", feed.credentials, read_login,
                  "Holds USERNAME:PASSWORD for soup://");
    options.value("--reorder-wait SPAN", feed.reorder_wait, parse_span,
                  "How long a hole waits for the other line (default: 10ms)");
    options.value("--request-wait SPAN", feed.request_wait, parse_span,
                  "How long a request waits for its answer (default: 50ms)");
    options.count("--request-tries N", feed.request_tries,
                  "Unanswered requests before a hole becomes a gap (default: 10)");
    options.value("--session-wait SPAN", feed.session_wait, parse_span,
                  "How long a session must be silent before another replaces it (default: 1.5s)");
    options.value("--silence-wait SPAN", feed.silence_wait, parse_span,
                  "Log a line that is silent for this long (default: 3s)");
    options.value("--speed X|max", feed.speed, parse_speed,
                  "Play files at X times the recorded pace (default: 1)");
    options.value("--filter BPF", feed.filter, port::parse_filter,
                  "Pick the packets of a capture file");
    options.value("--date YYYY-MM-DD", feed.date, parse_date,
                  "Date an ITCH file whose name does not");
  }

  void declare_outputs(Options& options) {
    host::OutputConfig& out = stream_.out;
    options.value("--mold-out ADDR:PORT", out.mold, host::resolve,
                  "Send the first stream as MoldUDP64, to a group or a host");
    options.count("--mold-ttl N", out.mold_ttl, "The multicast TTL (default: 1, the subnet)");
    options.value("--mold-requests [HOST:]PORT", out.mold_requests, host::resolve_listener,
                  "Answer MoldUDP64 requests from the journal (default host: loopback)");
    options.value("--mold-allow NET/LEN", out.mold_allow, port::parse_interface_address,
                  "Answer only these (repeatable; default: loopback and the port's subnet)");
    options.count("--mold-request-rate N", out.mold_request_rate,
                  "The most answers a second to one address (default: 10000)");
    options.value("--soup [HOST:]PORT", out.soup, host::resolve_listener,
                  "Serve the first stream as SoupBinTCP (default host: loopback)");
    options.add(
        "--soup-credentials FILE",
        [&out](std::string_view path) { out.soup_credentials = read_logins(path); },
        "Lines of USERNAME:PASSWORD that may log in; needed beyond loopback");
    options.count("--soup-clients N", out.soup_clients, "The most clients at once (default: 256)");
  }

  Hosting hosting_;
  host::StreamConfig stream_;  // The one whose options are being taken.
};

}  // namespace

std::unique_ptr<Command> make_serve() { return std::make_unique<Serve>(); }

}  // namespace fanwire::cli
