// Processes that end by SIGKILL, at moments of the test's choosing.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <string>

#include "support/child.hpp"

namespace fanwire::testing {

/// A `T` that this process shares with those that it forks later. It is never destroyed.
template <class T>
class Shared {
 public:
  Shared() {
    void* memory =
        mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    value_ = std::construct_at(static_cast<T*>(memory));
  }
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  ~Shared() { munmap(value_, sizeof(T)); }

  T* operator->() const noexcept { return value_; }

 private:
  T* value_;
};

/// A child that runs at once, and dies when its body returns if not before.
class Doomed {
 public:
  explicit Doomed(const std::function<void()>& body);

  /// Throws if it ended in any other way than by SIGKILL, with the text of its own exception.
  [[nodiscard]] bool dead() const;
  void await_death() const;

 private:
  Shared<std::array<char, 1000>> complaint_;
  Child child_;
  pid_t pid_ = 0;
};

/// Throws unless the claim holds, as a child has no other way to fail.
void demand(bool claim, const std::string& otherwise);

[[noreturn]] void die();
void die_after(std::chrono::nanoseconds delay);
/// Single-steps this thread, for moments that are too brief for a timer to hit.
void die_after_instructions(std::uint64_t count);
/// Calls that off, and returns how many instructions have run since.
std::uint64_t stop_counting_instructions();

}  // namespace fanwire::testing
