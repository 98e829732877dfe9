#include "cascade/etcd_arguments.hpp"

#include <fmt/core.h>

#include <tuple>

#include "cascade/plan.hpp"
#include "credentials_file.hpp"
#include "escape.hpp"
#include "host/addresses.hpp"
#include "output.hpp"

namespace fanwire::cli {
namespace {

/// An unset shell variable must not turn a check off.
std::string parse_given(std::string_view text) {
  if (text.empty()) throw UsageError("it is empty");
  return std::string(text);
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
               [this](std::string_view path) {
                 std::tie(etcd_.user, etcd_.password) = read_etcd_login(parse_given(path));
               },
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

std::uint32_t parse_fanout(std::string_view text) {
  const std::uint64_t fanout = parse_count(text);
  cascade::check_fanout(fanout);
  return static_cast<std::uint32_t>(fanout);
}

std::uint32_t parse_spare(std::string_view text) {
  return static_cast<std::uint32_t>(parse_count(text, cascade::spare_max));
}

}  // namespace fanwire::cli
