// The fields of every ITCH 5.0 and IEX message. Keying, framing and describing all read them here.
#pragma once

#include <array>

#include "feed/wire.hpp"

namespace fanwire::feed {

enum class Format : std::uint8_t {
  text,
  symbol,
  number,
  flags,
  price4,       // With four implied decimals.
  price8,       // With eight.
  time_of_day,  // In nanoseconds.
  day_seconds,  // Since midnight.
  epoch_ns,
  epoch_seconds,
  reserved,
};

struct Field {
  std::string_view name = {};
  std::uint8_t size = 0;
  Format format = Format::text;
};

/// The fields follow the type byte without padding. Unused ones have no size.
struct Layout {
  char type = 0;
  std::string_view name = {};
  std::array<Field, 17> fields = {};
};

/// What the hot path needs of a layout. Zero stands for an unknown type, and for no symbol.
struct Shape {
  std::uint8_t size = 0;
  std::uint8_t symbol_offset = 0;
  std::uint8_t layout = 0;
  std::int8_t symbol_mask = 0;  // All ones if there is a symbol.
};

inline constexpr std::size_t symbol_bytes = 8;

[[nodiscard]] consteval std::array<Shape, 256> shapes_by_type(std::span<const Layout> layouts) {
  std::array<Shape, 256> shapes = {};
  for (std::size_t index = 0; index < layouts.size(); ++index) {
    Shape& shape = shapes[static_cast<std::uint8_t>(layouts[index].type)];
    shape = {.size = 1, .layout = static_cast<std::uint8_t>(index)};
    for (const Field& field : layouts[index].fields) {
      if (field.format == Format::symbol) {
        shape.symbol_offset = shape.size;
        shape.symbol_mask = -1;
      }
      shape.size = static_cast<std::uint8_t>(shape.size + field.size);
    }
  }
  return shapes;
}

namespace itch {

consteval Layout layout(char type, std::string_view name, std::initializer_list<Field> body) {
  Layout made = {type, name};
  made.fields[0] = {"locate", 2, Format::number};
  made.fields[1] = {"tracking", 2, Format::number};
  made.fields[2] = {"time", 6, Format::time_of_day};
  for (std::size_t index = 3; const Field& field : body) made.fields[index++] = field;
  return made;
}

consteval Field price(std::string_view name = "price") { return {name, 4, Format::price4}; }
inline constexpr Field stock = {"stock", symbol_bytes, Format::symbol};
inline constexpr Field order = {"order", 8, Format::number};
inline constexpr Field match = {"match", 8, Format::number};
inline constexpr Field shares = {"shares", 4, Format::number};
inline constexpr Field side = {"side", 1};

// clang-format off
inline constexpr std::array layouts = {
    layout('S', "SystemEvent", {{"event", 1}}),
    layout('R', "StockDirectory",
           {stock, {"market", 1}, {"financial_status", 1}, {"round_lot", 4, Format::number},
            {"round_lots_only", 1}, {"class", 1}, {"subtype", 2}, {"authenticity", 1},
            {"short_threshold", 1}, {"ipo", 1}, {"luld_tier", 1}, {"etp", 1},
            {"leverage", 4, Format::number}, {"inverse", 1}}),
    layout('H', "TradingAction", {stock, {"state", 1}, {"", 1, Format::reserved}, {"reason", 4}}),
    layout('Y', "RegSho", {stock, {"action", 1}}),
    layout('L', "ParticipantPosition",
           {{"mpid", 4}, stock, {"primary", 1}, {"mode", 1}, {"state", 1}}),
    layout('V', "CircuitBreakerLevels",
           {{"level1", 8, Format::price8}, {"level2", 8, Format::price8},
            {"level3", 8, Format::price8}}),
    layout('W', "CircuitBreakerStatus", {{"level", 1}}),
    layout('K', "IpoQuotingPeriod",
           {stock, {"release", 4, Format::day_seconds}, {"qualifier", 1}, price()}),
    layout('J', "AuctionCollar",
           {stock, price("reference"), price("upper"), price("lower"),
            {"extension", 4, Format::number}}),
    layout('h', "OperationalHalt", {stock, {"market", 1}, {"action", 1}}),
    layout('A', "AddOrder", {order, side, shares, stock, price()}),
    layout('F', "AddOrderAttributed", {order, side, shares, stock, price(), {"mpid", 4}}),
    layout('E', "OrderExecuted", {order, shares, match}),
    layout('C', "OrderExecutedWithPrice", {order, shares, match, {"printable", 1}, price()}),
    layout('X', "OrderCancel", {order, shares}),
    layout('D', "OrderDelete", {order}),
    layout('U', "OrderReplace", {order, {"new_order", 8, Format::number}, shares, price()}),
    layout('P', "Trade", {order, side, shares, stock, price(), match}),
    layout('Q', "CrossTrade", {{"shares", 8, Format::number}, stock, price(), match, {"cross", 1}}),
    layout('B', "BrokenTrade", {match}),
    layout('I', "Imbalance",
           {{"paired", 8, Format::number}, {"imbalance", 8, Format::number}, {"direction", 1},
            stock, price("far"), price("near"), price("reference"), {"cross", 1},
            {"variation", 1}}),
    layout('N', "RetailInterest", {stock, {"interest", 1}}),
    layout('O', "DirectListing",
           {stock, {"eligible", 1}, price("minimum"), price("maximum"), price("near"),
            {"near_time", 8, Format::number}, price("lower"), price("upper")}),
};
// clang-format on
inline constexpr std::array<Shape, 256> shapes = shapes_by_type(layouts);

[[nodiscard]] inline Shape shape_of(std::byte type) noexcept {
  return shapes[std::to_integer<std::uint8_t>(type)];
}

/// Only the exact length tells ITCH 5.0 from the other feeds that use its type letters.
[[nodiscard]] inline bool is_known(Bytes message) noexcept {
  return !message.empty() && shape_of(message[0]).size == message.size();
}

/// These two need a message that is long enough, as a known one is.
[[nodiscard]] inline std::uint16_t locate_of(Bytes message) noexcept {
  return load_big16(message.data() + 1);
}
[[nodiscard]] inline TimeNs time_of_day(Bytes message) noexcept {
  return static_cast<TimeNs>(load_big64(message.data() + 3) & 0xFFFF'FFFF'FFFF);
}

}  // namespace itch

/// TOPS, DEEP and DEEP+ agree on every type that they share.
namespace iex {

/// `code` is the byte between the type and the time.
consteval Layout layout(char type, std::string_view name, Field code,
                        std::initializer_list<Field> body) {
  Layout made = {type, name};
  made.fields[0] = code;
  made.fields[1] = {"time", 8, Format::epoch_ns};
  for (std::size_t index = 2; const Field& field : body) made.fields[index++] = field;
  return made;
}

consteval Field price(std::string_view name = "price") { return {name, 8, Format::price4}; }
consteval Field size(std::string_view name = "size") { return {name, 4, Format::number}; }
inline constexpr Field symbol = {"symbol", symbol_bytes, Format::symbol};
inline constexpr Field flags = {"flags", 1, Format::flags};
inline constexpr Field unused = {"", 1, Format::reserved};
inline constexpr Field order = {"order", 8, Format::number};
inline constexpr Field trade = {"trade", 8, Format::number};

// clang-format off
inline constexpr std::array layouts = {
    layout('S', "SystemEvent", {"event", 1}, {}),
    layout('D', "SecurityDirectory", flags,
           {symbol, size("round_lot"), price("previous_close"), {"luld_tier", 1, Format::number}}),
    layout('H', "TradingStatus", {"status", 1}, {symbol, {"reason", 4}}),
    layout('I', "RetailLiquidity", {"indicator", 1}, {symbol}),
    layout('O', "OperationalHalt", {"status", 1}, {symbol}),
    layout('P', "ShortSaleTest", {"status", 1, Format::number}, {symbol, {"detail", 1}}),
    layout('T', "Trade", flags, {symbol, size(), price(), trade}),
    layout('B', "TradeBreak", flags, {symbol, size(), price(), trade}),
    layout('E', "SecurityEvent", {"event", 1}, {symbol}),
    layout('X', "OfficialPrice", {"type", 1}, {symbol, price()}),
    layout('A', "Auction", {"type", 1},
           {symbol, size("paired"), price("reference"), price("indicative"), size("imbalance"),
            {"side", 1}, {"extension", 1, Format::number}, {"scheduled", 4, Format::epoch_seconds},
            price("book_clearing"), price("collar_reference"), price("lower"), price("upper")}),
    layout('Q', "Quote", flags,
           {symbol, size("bid_size"), price("bid"), price("ask"), size("ask_size")}),
    layout('8', "BuyLevel", flags, {symbol, size(), price()}),
    layout('5', "SellLevel", flags, {symbol, size(), price()}),
    layout('a', "AddOrder", {"side", 1}, {symbol, order, size(), price()}),
    layout('M', "OrderModify", flags, {symbol, order, size(), price()}),
    layout('R', "OrderDelete", unused, {symbol, order}),
    layout('L', "OrderExecuted", flags, {symbol, order, size(), price(), trade}),
    layout('C', "ClearBook", unused, {symbol}),
};
// clang-format on
inline constexpr std::array<Shape, 256> shapes = shapes_by_type(layouts);

[[nodiscard]] inline Shape shape_of(std::byte type) noexcept {
  return shapes[std::to_integer<std::uint8_t>(type)];
}

/// IEX may lengthen a message.
[[nodiscard]] inline bool is_known(Bytes message) noexcept {
  if (message.empty()) return false;
  const Shape shape = shape_of(message[0]);
  return shape.size != 0 && shape.size <= message.size();
}

/// Needs a known message.
[[nodiscard]] inline TimeNs time_of(Bytes message) noexcept {
  return load_little<TimeNs>(message.data() + 2);
}

}  // namespace iex
}  // namespace fanwire::feed
