#include "offer.hpp"

namespace fanwire::python {

void Offer::take_one(py::handle key, py::handle payload) {
  messages_ = {1, {.first = borrowed_.key(key)}, {.first = borrowed_.read(payload)}};
}

void Offer::take_pairs(py::handle pairs) {
  const std::size_t expected = py::len_hint(pairs);
  keys_.reserve(expected);
  payloads_.reserve(expected);
  for (const py::handle pair : pairs) {
    const bool is_list = PyList_Check(pair.ptr());
    if (!(is_list || PyTuple_Check(pair.ptr())) || Py_SIZE(pair.ptr()) != 2) {
      throw py::type_error("a message must be a pair of a key and a payload");
    }
    // As a tuple, which no other thread can change.
    const py::handle held =
        is_list ? borrowed_.hold(owned(PyList_AsTuple(pair.ptr()))) : borrowed_.hold(pair);
    keys_.push_back(borrowed_.key(PyTuple_GET_ITEM(held.ptr(), 0)));
    payloads_.push_back(borrowed_.read(PyTuple_GET_ITEM(held.ptr(), 1)));
  }
  messages_ = {keys_.size(), {.listed = keys_.data()}, {.listed = payloads_.data()}};
}

void Offer::take_rows(py::handle keys, py::handle payloads, std::size_t count) {
  messages_.count = count;
  messages_.payloads = rows_of(payloads);
  if (PyUnicode_Check(keys.ptr()) || PyBytes_Check(keys.ptr())) {
    messages_.keys.first = borrowed_.key(keys);
    return;
  }
  if (py::len(keys) != count) {
    throw py::value_error("there are " + std::to_string(py::len(keys)) + " keys for " +
                          std::to_string(count) + " payloads");
  }
  if (PyTuple_Check(keys.ptr())) {
    keys_.reserve(count);
    for (const py::handle key : py::reinterpret_borrow<py::tuple>(keys)) {
      keys_.push_back(borrowed_.key(key));
    }
    messages_.keys.listed = keys_.data();
  } else {
    messages_.keys = rows_of(keys);
    messages_.keys.padded = true;
  }
}

void Offer::take_time(py::handle time) {
  if (time.is_none()) return;
  if (PyLong_Check(time.ptr()) || py::getattr(time, "ndim", py::int_(0)).cast<int>() == 0) {
    time_ = PyLong_AsLongLong(time.ptr());
    if (time_ == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
    messages_.times = {&time_, 1};
    return;
  }
  const std::string_view bytes = borrowed_.read(time);
  if (py::len(time) != messages_.count || !py::str(time.attr("dtype")).equal(py::str("int64")) ||
      bytes.size() != messages_.count * sizeof(TimeNs)) {
    throw py::value_error("the times must be " + std::to_string(messages_.count) +
                          " of int64, one for each message");
  }
  messages_.times = {reinterpret_cast<const TimeNs*>(bytes.data()), messages_.count};
}

Cells Offer::rows_of(py::handle array) {
  const std::string_view all = borrowed_.read(array);
  const std::size_t size = all.size() / std::max<std::size_t>(messages_.count, 1);
  return {.first = all.substr(0, size), .stride = size};
}

}  // namespace fanwire::python
