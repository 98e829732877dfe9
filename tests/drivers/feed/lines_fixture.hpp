// A feed handler with two lines.
#pragma once

#include "handler_fixture.hpp"

namespace fanwire::feed::fixtures {

class LinesTest : public FeedHandlerTest {
 protected:
  void SetUp() override {
    options.lines = {"first", ""};
    FeedHandlerTest::SetUp();
  }

  void send_on(std::size_t line, std::uint64_t first, std::uint64_t last) {
    on_line = line;
    send("A", first, last);
  }
  [[nodiscard]] std::uint64_t counter(std::string_view which) const {
    return stream->counter(which).value();
  }
};

}  // namespace fanwire::feed::fixtures
