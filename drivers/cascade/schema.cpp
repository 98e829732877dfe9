#include "cascade/schema.hpp"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <nlohmann/json.hpp>

namespace fanwire::cascade {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t version = 1;
constexpr std::array<std::string_view, 3> role_names{"origin", "relay", "leaving"};

/// The library would take a negative number, a fraction or one too large, and wrap it.
template <class Number>
void read_number(const Json& json, Number& number,
                 std::uint64_t max = std::numeric_limits<Number>::max()) {
  if (!json.is_number_unsigned() || json.get<std::uint64_t>() > max) {
    throw Error(fmt::format("a whole number up to {} was expected", max));
  }
  number = json.get<Number>();
}

const Json::array_t& list(const Json& json) {
  if (!json.is_array()) throw Error("a list was expected");
  return json.get_ref<const Json::array_t&>();
}

Address read_address(const Json& json) { return port::parse_endpoint(json.get<std::string>()); }

/// As text, since a JSON reader may round a 64-bit number.
std::string write_id(std::uint64_t id) { return fmt::format("{:016x}", id); }
std::uint64_t read_id(const Json& json) {
  std::uint64_t id = 0;
  if (!absl::SimpleHexAtoi(json.get<std::string>(), &id)) throw Error("a stream's id was expected");
  return id;
}

Json write(const Shortfall& shortfall) {
  return {{"relays", shortfall.relays}, {"subscribers", shortfall.subscribers}};
}
void read(const Json& json, Shortfall& shortfall) {
  read_number(json.at("relays"), shortfall.relays);
  read_number(json.at("subscribers"), shortfall.subscribers, demand_max);
}

Json write(const std::vector<Address>& addresses) {
  Json json = Json::array();
  for (const Address address : addresses) json.push_back(to_string(address));
  return json;
}
void read(const Json& json, std::vector<Address>& addresses) {
  for (const Json& item : list(json)) addresses.push_back(read_address(item));
}

Json write(const std::vector<Quota>& quotas) {
  Json json = Json::array();
  for (const Quota& quota : quotas)
    json.push_back(Json::array({to_string(quota.address), quota.count}));
  return json;
}
void read(const Json& json, std::vector<Quota>& quotas) {
  for (const Json& item : list(json)) {
    read_number(item.at(1), quotas.emplace_back(Quota{read_address(item.at(0))}).count);
  }
}

Json write(const StreamReport& report) {
  const Figures& figures = report.figures;
  return {{"id", write_id(figures.stream_id)},
          {"last_seq", figures.last_sequence},
          {"subscribers", figures.subscribers},
          {"relays", figures.relays},
          {"flowing", figures.flowing},
          {"stalled", figures.stalled},
          {"unrelated", figures.unrelated},
          {"upstream", figures.upstream == Address() ? Json() : Json(to_string(figures.upstream))},
          {"lag", figures.lag},
          {"bytes_per_second", report.bytes_per_second},
          {"moves_done", report.moves_done}};
}
void read(const Json& json, StreamReport& report) {
  Figures& figures = report.figures;
  figures.stream_id = read_id(json.at("id"));
  read_number(json.at("last_seq"), figures.last_sequence);
  read_number(json.at("subscribers"), figures.subscribers, fanout_max);
  read_number(json.at("relays"), figures.relays, fanout_max);
  figures.flowing = json.at("flowing").get<bool>();
  figures.stalled = json.at("stalled").get<bool>();
  figures.unrelated = json.at("unrelated").get<bool>();
  if (!json.at("upstream").is_null()) figures.upstream = read_address(json["upstream"]);
  read_number(json.at("lag"), figures.lag);
  read_number(json.at("bytes_per_second"), report.bytes_per_second, std::uint64_t{1} << 60);
  read_number(json.at("moves_done"), report.moves_done);
}

Json write(const Order& order) {
  return {{"id", write_id(order.stream_id)},
          {"tier", order.tier},
          {"upstreams", write(order.upstreams)},
          {"has_parent", order.has_parent},
          {"moves_id", order.moves_id},
          {"moves", write(order.moves)},
          {"relays", order.relays},
          {"shortfall", write(order.shortfall)}};
}
void read(const Json& json, Order& order) {
  order.stream_id = read_id(json.at("id"));
  read_number(json.at("tier"), order.tier);
  read(json.at("upstreams"), order.upstreams);
  order.has_parent = json.at("has_parent").get<bool>();
  if ((order.has_parent || order.tier != 0) && order.upstreams.empty())
    throw Error("a relay has no upstream");
  read_number(json.at("moves_id"), order.moves_id);
  read(json.at("moves"), order.moves);
  read_number(json.at("relays"), order.relays);
  read(json.at("shortfall"), order.shortfall);
}

template <class Value>
Json write(const std::map<std::string, Value>& streams) {
  Json json{{"streams", Json::object()}};
  for (const auto& [name, value] : streams) json["streams"][name] = write(value);
  return json;
}
template <class Value>
void read(const Json& json, std::map<std::string, Value>& streams) {
  if (!json.at("streams").is_object()) throw Error("an object of streams was expected");
  for (const auto& [name, value] : json["streams"].items()) {
    check_stream_name(name);
    read(value, streams[name]);
  }
}

Json write(const Report& report) {
  Json json = write(report.streams);
  json["role"] = role_names.at(static_cast<std::size_t>(report.role));
  json["fanout"] = report.capacity.fanout;
  json["bytes_per_second"] = report.capacity.bytes_per_second;
  return json;
}
void read(const Json& json, Report& report) {
  read(json, report.streams);
  const auto* role = std::ranges::find(role_names, json.at("role").get<std::string>());
  if (role == role_names.end()) throw Error("the role is unknown");
  report.role = static_cast<Report::Role>(role - role_names.begin());
  read_number(json.at("fanout"), report.capacity.fanout, fanout_max);
  read_number(json.at("bytes_per_second"), report.capacity.bytes_per_second);
}

Json write(const Announcement& announcement) {
  return {{"address", to_string(announcement.address)}, {"spare", announcement.spare}};
}
void read(const Json& json, Announcement& announcement) {
  announcement.address = read_address(json.at("address"));
  read_number(json.at("spare"), announcement.spare, spare_max);
}

Json write(const Entrances& entrances) {
  return {{"origin", to_string(entrances.origin)}, {"relays", write(entrances.relays)}};
}
void read(const Json& json, Entrances& entrances) {
  entrances.origin = read_address(json.at("origin"));
  read(json.at("relays"), entrances.relays);
}

// A member is [address, its parent's index in the tier above, slots]. That cannot express a loop,
// and lets 40,000 of them fit in one etcd request.
Json write(const Plan& plan) {
  Json tiers = Json::array();
  AddressMap<std::size_t> indexes{{plan.origin, 0}};
  for (const auto& tier : plan.tiers) {
    Json& members = tiers.emplace_back(Json::array());
    for (const Member& member : tier) {
      indexes[member.address] = members.size();
      members.push_back(
          Json::array({to_string(member.address), indexes.at(member.parent), member.slots}));
    }
  }
  return {{"origin", to_string(plan.origin)},
          {"origin_slots", plan.origin_slots},
          {"demand", plan.demand},
          {"tiers", std::move(tiers)},
          {"shortfall", write(plan.shortfall)},
          {"suspects", write(plan.suspects)},
          {"bytes_per_second", plan.bytes_per_second}};
}
void read(const Json& json, Plan& plan) {
  plan.origin = read_address(json.at("origin"));
  read_number(json.at("origin_slots"), plan.origin_slots, fanout_max);
  read_number(json.at("demand"), plan.demand, demand_max);
  read(json.at("shortfall"), plan.shortfall);
  read(json.at("suspects"), plan.suspects);
  read_number(json.at("bytes_per_second"), plan.bytes_per_second);
  if (plan.shortfall.subscribers > plan.demand) throw Error("the shortfall exceeds the demand");
  std::vector<Member> above{{.address = plan.origin}};
  for (const Json& members : list(json.at("tiers"))) {
    std::vector<Member>& tier = plan.tiers.emplace_back();
    for (const Json& item : list(members)) {
      std::size_t parent = 0;
      read_number(item.at(1), parent);
      if (parent >= above.size()) throw Error("a parent is not in the tier above");
      tier.push_back({read_address(item.at(0)), above[parent].address});
      read_number(item.at(2), tier.back().slots, fanout_max);
    }
    above = tier;
  }
  check(plan);
}

}  // namespace

template <class Record>
std::string encode(const Record& record) {
  Json json = write(record);
  json["version"] = version;
  return json.dump();
}

template <class Record>
Record decode(std::string_view text) {
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) throw Error("it is not a JSON object");
  try {
    std::uint64_t its_version = 0;
    read_number(json.at("version"), its_version);
    if (its_version != version) {
      throw Error(
          fmt::format("it has version {}, and this fanwire reads {}", its_version, version));
    }
    Record record;
    read(json, record);
    return record;
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();  // As in "[json.exception.NAME] key 'k' not found".
    throw Error(std::string(what.substr(what.find(' ') + 1)));
  }
}

void refuse_unannounced(std::string_view stream) {
  throw Unannounced(fmt::format(
      "no origin has announced the stream '{}' in etcd, as 'serve --etcd' does", stream));
}

template std::string encode(const Announcement&);
template std::string encode(const Entrances&);
template std::string encode(const Orders&);
template std::string encode(const Plan&);
template std::string encode(const Report&);
template Announcement decode(std::string_view);
template Entrances decode(std::string_view);
template Orders decode(std::string_view);
template Plan decode(std::string_view);
template Report decode(std::string_view);

}  // namespace fanwire::cascade
