// Living with the interpreter: its lock, its signals, and its text and buffers.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <forward_list>
#include <vector>

#include "fanwire/types.hpp"

namespace fanwire::python {

namespace py = pybind11;

/// Releases the GIL while it lives.
class WithoutGil {
 public:
  WithoutGil() noexcept { release(); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() { retake(); }

  /// Within its life: runs Python's signal handlers, and throws what they raise.
  static void check_signals() {
    retake();
    const std::unique_ptr<PyThreadState, void (*)(PyThreadState*)> again(
        state, [](PyThreadState*) { release(); });
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }

 private:
  static void release() noexcept { state = PyEval_SaveThread(); }

  static void retake() noexcept {
    try {
      PyEval_RestoreThread(state);
    } catch (...) {
      // The interpreter is exiting, and ends a daemon thread by unwinding it, which would abort.
      while (true) pause();
    }
  }

  static inline thread_local PyThreadState* state = nullptr;
};

template <class Object = py::object>
[[nodiscard]] Object owned(PyObject* made) {
  if (made == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<Object>(made);
}

/// Bytes that are not UTF-8 become lone surrogates, which `Borrowed` turns back.
[[nodiscard]] inline py::str text_of(std::string_view bytes,
                                     const char* errors = "surrogateescape") {
  return owned<py::str>(
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), errors));
}

/// Keeps objects' bytes in place, so that they can be used without the GIL. The objects themselves
/// must outlive it, or be given to `hold`.
class Borrowed {
 public:
  Borrowed() = default;
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() {
    for (Py_buffer& buffer : buffers_) PyBuffer_Release(&buffer);
  }

  py::handle hold(py::handle object) {
    return held_.emplace_back(py::reinterpret_borrow<py::object>(object));
  }

  /// Of text, or of any contiguous buffer.
  [[nodiscard]] std::string_view read(py::handle object) {
    if (PyBytes_CheckExact(object.ptr())) {
      return {PyBytes_AS_STRING(object.ptr()), static_cast<std::size_t>(Py_SIZE(object.ptr()))};
    }
    if (PyUnicode_Check(object.ptr())) return encode(object);
    if (holds_objects(object)) {
      throw py::type_error("an array of Python objects holds only their addresses");
    }
    return as_text(borrow(object, PyBUF_SIMPLE));
  }
  [[nodiscard]] std::span<std::byte> write(py::handle object) {
    return borrow(object, PyBUF_WRITABLE);
  }

  /// NumPy's fixed-width strings are buffers too, but only these two types make sense as a key.
  [[nodiscard]] std::string_view key(py::handle object) {
    if (!PyUnicode_Check(object.ptr()) && !PyBytes_Check(object.ptr())) {
      throw py::type_error(std::string("a key must be str or bytes, not ") +
                           Py_TYPE(object.ptr())->tp_name);
    }
    return read(object);
  }

 private:
  static bool holds_objects(py::handle object) {
    if (PyByteArray_CheckExact(object.ptr()) || PyMemoryView_Check(object.ptr())) return false;
    static const py::handle dtype = PyUnicode_InternFromString("dtype");
    static const py::handle hasobject = PyUnicode_InternFromString("hasobject");
    return py::bool_(py::getattr(py::getattr(object, dtype, py::none()), hasobject, py::none()));
  }

  std::string_view encode(py::handle text) {
    if (PyUnicode_IS_COMPACT_ASCII(text.ptr())) {
      return {static_cast<const char*>(PyUnicode_DATA(text.ptr())),
              static_cast<std::size_t>(PyUnicode_GET_LENGTH(text.ptr()))};
    }
    const py::object bytes =
        owned(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
    return as_text(borrow(bytes, PyBUF_SIMPLE));
  }

  std::span<std::byte> borrow(py::handle object, int flags) {
    Py_buffer& buffer = buffers_.emplace_front();
    if (PyObject_GetBuffer(object.ptr(), &buffer, flags) != 0) throw py::error_already_set();
    return {static_cast<std::byte*>(buffer.buf), static_cast<std::size_t>(buffer.len)};
  }

  std::forward_list<Py_buffer> buffers_;
  std::vector<py::object> held_;
};

}  // namespace fanwire::python
