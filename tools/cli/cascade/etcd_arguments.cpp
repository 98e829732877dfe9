#include "cascade/etcd_arguments.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "cascade/plan.hpp"
#include "escape.hpp"
#include "host/addresses.hpp"
#include "line_reader.hpp"
#include "output.hpp"

namespace fanwire::cli {
namespace {

/// An unset shell variable must not turn a check off.
std::string parse_given(std::string_view text) {
  if (text.empty()) throw UsageError("it is empty");
  return std::string(text);
}

/// No message repeats any of the file.
void read_login(std::string_view path, cascade::EtcdOptions& etcd) {
  constexpr std::size_t line_bytes_max = 4096;
  LineReader reader(parse_given(path), line_bytes_max);
  etcd.user.clear();
  reader.for_each([&](std::string_view whole) {
    const absl::string_view line = absl::StripAsciiWhitespace({whole.data(), whole.size()});
    if (line.empty() || line.front() == '#') return;
    if (!etcd.user.empty()) reader.refuse("etcd takes one login, and this is a second");
    const std::size_t colon = line.find(':');
    if (colon == line.npos || colon == 0 || colon + 1 == line.size())
      reader.refuse("expected USER:PASSWORD");
    etcd.user = std::string(absl::StripAsciiWhitespace(line.substr(0, colon)));
    etcd.password = std::string(absl::StripAsciiWhitespace(line.substr(colon + 1)));
  });
  if (etcd.user.empty()) throw Error(reader.name() + " has no credentials");
}

std::chrono::seconds parse_lease(std::string_view text) {
  const auto lease = std::chrono::ceil<std::chrono::seconds>(parse_span(text));
  if (lease < std::chrono::seconds(1) || lease > std::chrono::hours(1)) {
    throw UsageError(fmt::format("a lease lasts 1s to 1h, not {}", quote(text)));
  }
  return lease;
}

cascade::Address parse_advertised(std::string_view text) {
  const cascade::Address address = host::resolve(text);
  if (address.address == 0 || address.multicast()) {
    throw UsageError(fmt::format("{} is no one host's address", quote(text)));
  }
  return address;
}

/// Makes `option` note its name when it is given.
void watch(Option& option, std::string& given) {
  option.take = [take = std::move(option.take), name = option.name, &given](std::string_view text) {
    take(text);
    given = name;
  };
}

void refuse_without_etcd(const std::string& given) {
  if (!given.empty()) throw UsageError(given + " has no effect without --etcd");
}

}  // namespace

Option& EtcdArguments::declare(Options& options, std::string_view help) {
  Option& urls = options.text("--etcd URL", etcd_.endpoints, help);
  for (Option* option : {
           &options.value("--etcd-prefix KEY", etcd_.prefix, parse_given,
                          "The cascade's keys lie under this (default: /fanwire/)"),
           &options.value("--etcd-ca FILE", etcd_.ca_file, parse_given,
                          "Verify etcd with these certificates (default: the system's)"),
           &options.value("--etcd-cert FILE", etcd_.cert_file, parse_given,
                          "Show etcd this client certificate"),
           &options.value("--etcd-key FILE", etcd_.key_file, parse_given, "That certificate's key"),
           &options.add(
               "--etcd-credentials FILE",
               [this](std::string_view path) { read_login(path, etcd_); },
               "Holds USER:PASSWORD for etcd"),
       }) {
    watch(*option, given_);
  }
  return urls;
}

std::optional<cascade::EtcdOptions> EtcdArguments::get() const {
  if (etcd_.endpoints.empty()) {
    refuse_without_etcd(given_);
    return std::nullopt;
  }
  try {
    return cascade::checked(etcd_);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

void NodeArguments::declare(Options& options, Role role) {
  const auto note = [this](Option& option) { watch(option, given_); };
  if (role == Role::relay) {
    etcd_.declare(options, "The etcd that holds the pool (repeatable, or with commas)").required();
  } else {
    etcd_.declare(options, "Announce the streams in this etcd (repeatable, or with commas)");
  }
  note(options.value("--fanout R", node_.capacity.fanout, parse_fanout,
                     "The most subscribers and relays to feed, over all streams (default: 100)"));
  note(options.value("--bandwidth RATE", node_.capacity.bytes_per_second, parse_bandwidth,
                     "Derive the fan-out from this, as in 10Gbit, and each stream's rate"));
  note(options.value("--advertise HOST:PORT", node_.address, parse_advertised,
                     "Where others reach --listen, if that is not its own address"));
  note(options.value("--lease SPAN", node_.lease, parse_lease,
                     "How long etcd keeps a silent node (default: 2s)"));
  if (role == Role::origin) {
    note(options.value("--spare K", node_.spare, parse_spare, "Extra relays in the first tier"));
  } else {
    note(options.value(
        "--shrink-wait SPAN", node_.shrink_wait,
        [](std::string_view text) {
          const std::chrono::nanoseconds wait = parse_span(text);
          if (wait > std::chrono::hours(24)) throw UsageError("it can be a day at most");
          return std::chrono::ceil<std::chrono::milliseconds>(wait);
        },
        "As the planner, shrink a tree once demand has been low this long (default: 10s)"));
  }
}

std::optional<cascade::NodeOptions> NodeArguments::get() const {
  const std::optional<cascade::EtcdOptions> etcd = etcd_.get();
  if (!etcd) {
    refuse_without_etcd(given_);
    return std::nullopt;
  }
  cascade::NodeOptions node = node_;
  node.etcd = *etcd;
  node.log = report;
  return node;
}

std::uint64_t parse_bandwidth(std::string_view text) {
  double amount = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), amount);
  absl::string_view unit =
      absl::StripAsciiWhitespace({end, static_cast<std::size_t>(text.end() - end)});
  if (const auto power = std::string_view("kmgt").find(
          unit.empty() ? ' ' : absl::ascii_tolower(static_cast<unsigned char>(unit[0])));
      power != std::string_view::npos) {
    unit.remove_prefix(1);
    amount *= std::pow(absl::ConsumePrefix(&unit, "i") ? 1024 : 1000, power + 1);
  }
  // Bits and bytes differ eightfold, so a bare "10G" is not guessed at.
  const bool per_second = absl::ConsumeSuffix(&unit, "/s") || absl::ConsumeSuffix(&unit, "ps");
  const bool bits = absl::EqualsIgnoreCase(unit, "bit") || absl::EqualsIgnoreCase(unit, "bits") ||
                    (unit == "b" && per_second);
  if (bits) amount /= 8;
  if (error != std::errc{} || !(bits || unit == "B") || !(amount >= 1 && amount < 0x1p60)) {
    throw UsageError(
        fmt::format("{} is not a rate, such as 10Gbit, 500Mbps or 100MB/s", quote(text)));
  }
  return static_cast<std::uint64_t>(std::round(amount));
}

std::uint32_t parse_fanout(std::string_view text) {
  const std::uint64_t fanout = parse_count(text);
  cascade::check_fanout(fanout);
  return static_cast<std::uint32_t>(fanout);
}

std::uint32_t parse_spare(std::string_view text) {
  return static_cast<std::uint32_t>(parse_count(text, cascade::spare_max));
}

}  // namespace fanwire::cli
