// The keys in etcd, and the JSON under them.
#pragma once

#include "cascade/records.hpp"

namespace fanwire::cascade {

namespace keys {
inline constexpr const char* planner = "planner";       ///< Its address, under its lease.
inline constexpr const char* nodes = "nodes/";          ///< + address: a Report.
inline constexpr const char* orders = "orders/";        ///< + address: Orders.
inline constexpr const char* origins = "origins/";      ///< + stream: an Announcement.
inline constexpr const char* plans = "plans/";          ///< + stream: a Plan.
inline constexpr const char* entrances = "entrances/";  ///< + stream: Entrances.
}  // namespace keys

/// For each of the five records. Fields that a later version adds are ignored.
template <class Record>
[[nodiscard]] std::string encode(const Record& record);
/// Throws Error with what is wrong. A stream's name in the result is safe to use as a folder's.
template <class Record>
[[nodiscard]] Record decode(std::string_view text);

/// etcd has no origin for a stream. It also has none while the origin's lease has lapsed.
class Unannounced : public Error {
 public:
  using Error::Error;
};

[[noreturn]] void refuse_unannounced(std::string_view stream);

}  // namespace fanwire::cascade
