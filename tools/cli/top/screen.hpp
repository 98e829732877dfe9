// The terminal, while `top` has it.
#pragma once

#include <memory>

#include "top/frame.hpp"

struct screen;

namespace fanwire::cli::top {

class Screen {
 public:
  /// Null unless standard input and output are a terminal that can move its cursor.
  [[nodiscard]] static std::unique_ptr<Screen> open();

  explicit Screen(::screen* terminal);
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  /// Gives the terminal back as it was.
  ~Screen();

  [[nodiscard]] std::size_t height() const;
  /// Cuts lines at the right edge.
  void show(const std::vector<Line>& frame);

  enum class Request : std::uint8_t { none, redraw, quit };
  /// Returns at a key, a signal, a change of size or the timeout.
  [[nodiscard]] Request wait(std::chrono::milliseconds timeout);

 private:
  ::screen* terminal_;
};

}  // namespace fanwire::cli::top
