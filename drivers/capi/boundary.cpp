#include "capi/boundary.hpp"

#include <pthread.h>

#include <array>

#include "fanwire/position.hpp"

namespace fanwire::capi {
namespace {

// Of a fixed size, so that a lack of memory can be reported too.
thread_local std::array<char, 2048> last_error = {};

fanwire_status fail(fanwire_status status, std::string_view cause) noexcept {
  last_error[cause.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

[[gnu::constructor]] void count_forks() {
  pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

}  // namespace

unsigned forks = 0;

void refuse_handle(const Handle* handle, const char* name) {
  required(handle, name);
  throw BadArgument(std::string(name) +
                    " belongs to the parent process; a forked child must make its own");
}

void refuse_null(const char* name) { throw BadArgument(std::string(name) + " is null"); }

fanwire_status refusal(Status status) noexcept {
  const auto as = [&](fanwire_status code) { return fail(code, describe(status)); };
  switch (status) {
    case Status::ok:
      return FANWIRE_OK;
    case Status::key_too_long:
      return as(FANWIRE_KEY_TOO_LONG);
    case Status::payload_too_large:
      return as(FANWIRE_PAYLOAD_TOO_LARGE);
    case Status::too_many_keys:
      return as(FANWIRE_TOO_MANY_KEYS);
    case Status::unknown_key:
      return as(FANWIRE_UNKNOWN_KEY);
    case Status::disk_full:
      return as(FANWIRE_DISK_FULL);
    case Status::journal_failed:
      return as(FANWIRE_JOURNAL_FAILED);
    case Status::no_engine:
      return as(FANWIRE_NO_ENGINE);
    default:
      return as(FANWIRE_FAILED);
  }
}

fanwire_status current_failure() noexcept {
  try {
    throw;
  } catch (const BadArgument& error) {
    return fail(FANWIRE_BAD_ARGUMENT, error.what());
  } catch (const BackwardsRange& error) {
    return fail(FANWIRE_BAD_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return fail(FANWIRE_NO_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return fail(FANWIRE_FAILED, error.what());
  } catch (...) {
    return fail(FANWIRE_FAILED, "a handler threw an exception");
  }
}

std::filesystem::path dir_of(const char* dir) {
  if (dir == nullptr) return default_dir();
  if (*dir == '\0') throw BadArgument("the folder's name is empty");
  return dir;
}

}  // namespace fanwire::capi

const char* fanwire_last_error() { return fanwire::capi::last_error.data(); }
const char* fanwire_version() { return FANWIRE_VERSION; }
