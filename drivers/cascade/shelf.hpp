#pragma once

#include "cascade/etcd.hpp"
#include "cascade/schema.hpp"

namespace fanwire::cascade {

/// What follows a key's folder: a stream's name, or an address. Throws Error.
template <class Name>
[[nodiscard]] Name parse_name(std::string_view text) {
  if constexpr (std::is_same_v<Name, Address>) {
    const Address address = port::parse_endpoint(text);
    if (to_string(address) != text) throw Error("its address is not in the usual form");
    return address;
  } else {
    check_stream_name(text);
    return std::string(text);
  }
}

/// What etcd holds of one kind of the planner's decisions, so that only differences are written.
template <class Name, class Record>
class Shelf {
 public:
  explicit Shelf(std::string folder) : folder_(std::move(folder)) {}

  /// Ignores keys of other folders. Throws Error for a malformed record, which is then overwritten.
  void note(const std::string& key, const std::optional<Etcd::Entry>& entry) {
    if (!key.starts_with(folder_)) return;
    const Name name = parse_name<Name>(key.substr(folder_.size()));
    if (!entry) {
      stored_.erase(name);
    } else if (Stored& stored = stored_[name]; entry->revision > stored.revision) {
      stored = {.revision = entry->revision};
      stored.record = decode<Record>(entry->value);
    }
  }

  [[nodiscard]] std::map<Name, Record> records() const {
    std::map<Name, Record> all;
    for (const auto& [name, stored] : stored_) {
      if (stored.record) all[name] = *stored.record;
    }
    return all;
  }

  /// Calls `write(Etcd::Write, on_stored)` for each difference. Once that is in etcd, `on_stored`
  /// must be called with its revision, while `wanted` is still unchanged.
  template <class Write>
  void compare(const std::map<Name, Record>& wanted, Write write) {
    for (const auto& pair : wanted) {
      const Stored* stored = find_in(stored_, pair.first);
      if (stored != nullptr && stored->record == pair.second) continue;
      write({key_of(pair.first), encode(pair.second)}, [this, &pair](Revision revision) {
        stored_[pair.first] = {pair.second, revision};
      });
    }
    for (const auto& pair : stored_) {
      if (wanted.contains(pair.first)) continue;
      write({key_of(pair.first)}, [this, name = pair.first](Revision) { stored_.erase(name); });
    }
  }

 private:
  struct Stored {
    std::optional<Record> record = {};
    Revision revision = 0;
  };

  [[nodiscard]] std::string key_of(const std::string& stream) const { return folder_ + stream; }
  [[nodiscard]] std::string key_of(Address address) const { return folder_ + to_string(address); }

  std::string folder_;
  std::map<Name, Stored> stored_;
};

}  // namespace fanwire::cascade
