#include <fanwire/fanwire.hpp>

int main() {
  fanwire::Engine engine;
  fanwire::Stream& ticks = engine.open("ticks");
  fanwire::check(ticks.publish("AAPL", "bid 227.15"));
  fanwire::check(ticks.publish("MSFT", "bid 415.20"));
}
