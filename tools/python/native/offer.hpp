// What Python hands over to be published, in a form that needs no GIL.
#pragma once

#include "interpreter.hpp"
#include "outlets.hpp"

namespace fanwire::python {

/// The objects given to it must outlive it. Its calls throw Python's errors for bad ones.
class Offer {
 public:
  void take_one(py::handle key, py::handle payload);
  /// Any iterable of pairs.
  void take_pairs(py::handle pairs);
  /// Both are contiguous, and have `count` rows. `keys` may also be one key, or a tuple.
  void take_rows(py::handle keys, py::handle payloads, std::size_t count);
  /// None, an integer, or an array of int64 with one for each message.
  void take_time(py::handle time);

  [[nodiscard]] const Outgoing& messages() const noexcept { return messages_; }

 private:
  [[nodiscard]] Cells rows_of(py::handle array);

  Borrowed borrowed_;
  std::vector<std::string_view> keys_;
  std::vector<std::string_view> payloads_;
  TimeNs time_ = 0;
  Outgoing messages_;
};

}  // namespace fanwire::python
