// fanwire.Message, written against the interpreter itself: a named tuple takes three times as long
// to make and free. Each call returns a new reference, or else null with a Python error set.
#pragma once

#include <Python.h>

#include "batch.hpp"

namespace fanwire::python {

/// Call it once, before `messages_of`.
[[nodiscard]] PyObject* make_message_type();

/// A list of those from `start` to just before `stop`. `keys` is the list of each key's text.
[[nodiscard]] PyObject* messages_of(const Batch& batch, PyObject* keys, std::size_t start,
                                    std::size_t stop);

}  // namespace fanwire::python
