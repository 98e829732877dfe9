#include "message.hpp"

#include <structmember.h>

#include <array>

namespace fanwire::python {
namespace {

/// Its text and bytes refer to nothing, so the garbage collector need not know it.
struct Message {
  PyObject head;
  unsigned long long sequence;
  long long time;
  PyObject* key;
  PyObject* payload;
};

using Owned = std::unique_ptr<PyObject, decltype([](PyObject* object) { Py_DECREF(object); })>;

PyTypeObject* message_type = nullptr;

Message& message_of(PyObject* object) { return *reinterpret_cast<Message*>(object); }

PyObject* make(unsigned long long sequence, long long time, PyObject* key, Owned payload) {
  Message* const made = key != nullptr && payload ? PyObject_New(Message, message_type) : nullptr;
  if (made == nullptr) return nullptr;
  made->sequence = sequence;
  made->time = time;
  made->key = Py_NewRef(key);
  made->payload = payload.release();
  return &made->head;
}

PyObject* construct(PyTypeObject*, PyObject* arguments, PyObject* keywords) {
  std::array<const char*, 5> names = {"sequence", "time", "key", "payload", nullptr};
  Message given = {};
  if (PyArg_ParseTupleAndKeywords(arguments, keywords, "KLUS", const_cast<char**>(names.data()),
                                  &given.sequence, &given.time, &given.key, &given.payload) == 0) {
    return nullptr;
  }
  return make(given.sequence, given.time, given.key, Owned(Py_NewRef(given.payload)));
}

void destroy(PyObject* self) {
  Py_DECREF(message_of(self).key);
  Py_DECREF(message_of(self).payload);
  PyObject_Free(self);
  Py_DECREF(message_type);
}

Owned fields_of(PyObject* self) {
  const Message& message = message_of(self);
  return Owned(Py_BuildValue("KLOO", message.sequence, message.time, message.key, message.payload));
}

PyObject* iterate(PyObject* self) {
  const Owned fields = fields_of(self);
  return fields ? PyObject_GetIter(fields.get()) : nullptr;
}

Py_hash_t hash(PyObject* self) {
  const Owned fields = fields_of(self);
  return fields ? PyObject_Hash(fields.get()) : -1;
}

PyObject* compare(PyObject* self, PyObject* other, int how) {
  if (!Py_IS_TYPE(other, message_type)) return Py_NewRef(Py_NotImplemented);
  const Owned own = fields_of(self);
  const Owned others = own ? fields_of(other) : nullptr;
  return others ? PyObject_RichCompare(own.get(), others.get(), how) : nullptr;
}

PyObject* represent(PyObject* self) {
  const Message& message = message_of(self);
  return PyUnicode_FromFormat("Message(sequence=%llu, time=%lld, key=%R, payload=%R)",
                              message.sequence, message.time, message.key, message.payload);
}

PyObject* reduce(PyObject* self, PyObject*) {
  return Py_BuildValue("ON", message_type, fields_of(self).release());
}

template <class Pointer>
PyType_Slot slot(int number, Pointer* pointer) {
  return {number, reinterpret_cast<void*>(pointer)};
}

}  // namespace

PyObject* make_message_type() {
  static std::array<PyMemberDef, 5> members = {{
      {"sequence", T_ULONGLONG, offsetof(Message, sequence), READONLY, nullptr},
      {"time", T_LONGLONG, offsetof(Message, time), READONLY, "Nanoseconds since 1970, UTC."},
      {"key", T_OBJECT_EX, offsetof(Message, key), READONLY, nullptr},
      {"payload", T_OBJECT_EX, offsetof(Message, payload), READONLY, nullptr},
  }};
  static std::array<PyMethodDef, 2> methods = {{{"__reduce__", reduce, METH_NOARGS, nullptr}}};
  std::string summary = "A sequence, a time, a key and a payload, which unpack in that order.";
  std::array slots = {slot(Py_tp_doc, summary.data()),
                      slot(Py_tp_new, construct),
                      slot(Py_tp_dealloc, destroy),
                      slot(Py_tp_iter, iterate),
                      slot(Py_tp_hash, hash),
                      slot(Py_tp_richcompare, compare),
                      slot(Py_tp_repr, represent),
                      slot(Py_tp_members, members.data()),
                      slot(Py_tp_methods, methods.data()),
                      PyType_Slot{}};
  PyType_Spec spec{"fanwire.Message", sizeof(Message), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots.data()};
  PyObject* const type = PyType_FromSpec(&spec);
  message_type = reinterpret_cast<PyTypeObject*>(Py_XNewRef(type));
  return type;
}

PyObject* messages_of(const Batch& batch, PyObject* keys, std::size_t start, std::size_t stop) {
  if (start > stop || stop > batch.size())
    return PyErr_Format(PyExc_IndexError, "no such messages");
  Owned list(PyList_New(static_cast<Py_ssize_t>(stop - start)));
  for (std::size_t index = start; list && index < stop; ++index) {
    const std::string_view text = as_text(batch.payload(index));
    Owned payload(PyBytes_FromStringAndSize(text.data(), static_cast<Py_ssize_t>(text.size())));
    PyObject* const message =
        make(batch.sequences.items()[index], batch.times.items()[index],
             PyList_GetItem(keys, batch.key_indexes.items()[index]), std::move(payload));
    if (message == nullptr) return nullptr;
    PyList_SET_ITEM(list.get(), static_cast<Py_ssize_t>(index - start), message);
  }
  return list.release();
}

}  // namespace fanwire::python
