// Any bytes as the configuration of `fanwire serve`, through its own options and checks, up to the
// point at which a host would start.
#include <fcntl.h>
#include <netdb.h>
#include <sys/mman.h>
#include <unistd.h>

#include "commands.hpp"
#include "fuzz.hpp"
#include "host/host.hpp"
#include "settings.hpp"

namespace {

struct Accepted {};

int input_file() {
  static const int file = memfd_create("configuration", 0);
  return file;
}

}  // namespace

// These stand in for the real ones, so that no input reaches a port, a name server or a file.
namespace fanwire::host {
struct Host::Impl {};
// NOLINTNEXTLINE(performance-unnecessary-value-param): as it is declared.
Host::Host(HostConfig /*config*/) { throw Accepted{}; }
Host::~Host() = default;
void Host::run() {}
void Host::stop() noexcept {}
}  // namespace fanwire::host

std::unique_ptr<fanwire::port::Network> fanwire::port::open_network(
    const NetworkOptions& /*options*/) {
  throw Accepted{};
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's --wrap.
extern "C" int __real_getaddrinfo(const char*, const char*, const addrinfo*, addrinfo**);
extern "C" int __wrap_getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                                  addrinfo** found) {
  addrinfo numeric = hints != nullptr ? *hints : addrinfo{};
  numeric.ai_flags |= AI_NUMERICHOST;
  return __real_getaddrinfo(name, service, &numeric, found);
}

/// Every file is the input itself.
extern "C" int __wrap_open64(const char* /*path*/, int /*flags*/, ...) {
  lseek(input_file(), 0, SEEK_SET);
  return dup(input_file());
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

std::vector<std::string> fanwire::fuzz::seeds() {
  std::vector<std::string> all{
      "stream = ['a', 'b']\nsegment-size = '4MiB'\nretain-age = '1h30m'\ntrim-to = '5m'\n",
      "listen = 9000\nopen = true\netcd = '127.0.0.1:2379'\nmetrics = ':9100'\nstream = 'a'\n",
      // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): one file.
      "cpu = 1\n[stream.a]\nfeed = ['udp://233.1.1.1:1', 'udp://10.0.0.1@233.1.1.2:2']\n"
      "feed-request = '10.0.0.2:3'\nmold-out = '233.1.1.3:4'\nmold-requests = 5\n"
      "mold-allow = '10.0.0.0/8'\nsoup = 6\n[stream.\"b.c\"]\nupstream = '10.0.0.3:7'\n",
      "nic = '0000:01:00.0'\nip = '10.0.0.1/24'\ngateway = '10.0.0.254'\nstream = 'a'\n",
      "stream = 'a'\nfeed = 'day.pcap'\nspeed = 0.5\nfilter = 'udp port 1'\ndate = '2019-12-30'\n"};
  cli::Options options;
  const auto serve = cli::make_serve();
  serve->declare(options);
  for (const cli::Option& option : options.all()) {
    if (!option.is_positional())
      all.push_back("stream = 'a'\n" + option.name.substr(2) + " = '1'\n");
  }
  return all;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fanwire;
  using fuzz::require;
  require(ftruncate(input_file(), 0) == 0 && dup2(input_file(), STDIN_FILENO) == 0 &&
              pwrite(input_file(), data, size, 0) == static_cast<ssize_t>(size),
          "the input can be written");
  const auto serve = cli::make_serve();
  cli::Options options;
  serve->declare(options);
  // Any other exception would reach the user without the file's name and line.
  try {
    cli::apply_settings(options, {}, cli::read_config_file("fanwire.toml", options));
    serve->run("streams");
  } catch (const Accepted&) {
    return 0;
  } catch (const cli::UsageError&) {
    return 0;
  } catch (const Error&) {
    return 0;
  }
  require(false, "a configuration is accepted or refused");
  return 0;
}
