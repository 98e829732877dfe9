// What every entry point of the C API does: check its arguments, and turn exceptions into a status.
#pragma once

#include <memory>

#include "fanwire/inline.h"
#include "fanwire/types.hpp"

namespace fanwire::capi {

class BadArgument : public Error {
 public:
  using Error::Error;
};

[[noreturn]] void refuse_null(const char* name);

/// Keeps the cause for fanwire_last_error.
fanwire_status refusal(Status status) noexcept;
/// The same, for the exception that is being handled.
fanwire_status current_failure() noexcept;

[[nodiscard]] inline fanwire_status to_c(Status status) noexcept {
  return status == Status::ok ? FANWIRE_OK : refusal(status);
}

/// `call` returns nothing, or a fanwire_status.
template <class Call>
[[gnu::always_inline]] inline fanwire_status guarded(Call call) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(call())>) {
      call();
      return FANWIRE_OK;
    } else {
      return call();
    }
  } catch (...) {
    return current_failure();
  }
}

/// The same for `call(count)`, whose count goes to `place` even if it fails, unless that is null.
template <class Call>
[[gnu::always_inline]] inline fanwire_status counting(std::size_t* place, Call call) noexcept {
  std::size_t count = 0;
  const fanwire_status status = guarded([&] { return call(count); });
  if (place != nullptr) *place = count;
  return status;
}

template <class Value>
Value* required(Value* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]] {
    refuse_null(name);
  }
  return pointer;
}

/// How many forks lie between this process and the one that loaded the library.
[[gnu::visibility("hidden")]] extern unsigned forks;

/// A forked child shares its parent's rings and sockets, and has none of its threads. Using a
/// handle there would corrupt the parent's, and closing one would hang.
struct Handle {
  unsigned forks_at_birth = forks;
};

[[nodiscard]] inline bool is_own(const Handle* handle) noexcept {
  return handle != nullptr && handle->forks_at_birth == forks;
}

[[noreturn]] void refuse_handle(const Handle* handle, const char* name);

template <std::derived_from<Handle> Kind>
Kind& own(Kind* handle, const char* name) {
  if (!is_own(handle)) [[unlikely]] {
    refuse_handle(handle, name);
  }
  return *handle;
}

/// For the calls that free a handle. Empty for a null one, or a parent's.
template <std::derived_from<Handle> Kind>
[[nodiscard]] std::unique_ptr<Kind> to_free(Kind* handle) noexcept {
  return std::unique_ptr<Kind>(is_own(handle) ? handle : nullptr);
}

/// Where a new handle goes. It is null unless the call succeeds.
template <class Kind>
Kind*& cleared(Kind** place, const char* name) {
  return *required(place, name) = nullptr;
}

template <class Item>
[[nodiscard]] std::span<const Item> array_of(const Item* items, std::size_t count,
                                             const char* name) {
  return {count == 0 ? items : required(items, name), count};
}

template <class Options>
[[nodiscard]] Options or_defaults(const Options* options) noexcept {
  return options != nullptr ? *options : Options{};
}

[[nodiscard]] inline std::string_view view_of(fanwire_bytes bytes) {
  return {array_of(bytes.data, bytes.size, "the data of a key or payload").data(), bytes.size};
}

[[nodiscard]] inline fanwire_bytes to_c(std::string_view text) noexcept {
  return {text.data(), text.size()};
}

[[nodiscard]] inline std::string or_empty(const char* text) { return text != nullptr ? text : ""; }

/// The default for null.
[[nodiscard]] std::filesystem::path dir_of(const char* dir);

}  // namespace fanwire::capi
