#include <fanwire/fanwire.hpp>
#include <iostream>

int main() {
  fanwire::Subscriber aapl("ticks", {.keys = {"AAPL"}, .from = fanwire::Position::earliest()});
  aapl.run([](const fanwire::Message& message) {
    std::cout << message.sequence << ' ' << message.key() << ' ' << message.text() << std::endl;
  });
}
