// The keys in etcd, and the JSON under them.
#pragma once

#include "cascade/records.hpp"

namespace fanwire::cascade {

namespace keys {
inline const std::string planner = "planner";       ///< Its address, under its lease.
inline const std::string nodes = "nodes/";          ///< + address: a Report.
inline const std::string orders = "orders/";        ///< + address: Orders.
inline const std::string origins = "origins/";      ///< + stream: an Announcement.
inline const std::string plans = "plans/";          ///< + stream: a Plan.
inline const std::string entrances = "entrances/";  ///< + stream: Entrances.
}  // namespace keys

/// For each of the five records. Fields that a later version adds are ignored.
template <class Record>
[[nodiscard]] std::string encode(const Record& record);
/// Throws Error with what is wrong. A stream's name in the result is safe to use as a folder's.
template <class Record>
[[nodiscard]] Record decode(std::string_view text);

[[noreturn]] void refuse_unannounced(std::string_view stream);

}  // namespace fanwire::cascade
