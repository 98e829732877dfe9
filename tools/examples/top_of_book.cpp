// Warms up from the history of an IEX TOPS stream, prints each symbol's quote, and goes live.
//
//   top_of_book STREAM SYMBOL...
#include <cstring>
#include <fanwire/fanwire.hpp>
#include <iomanip>
#include <iostream>
#include <map>

struct [[gnu::packed]] Quote {
  char type;
  std::uint8_t flags;
  std::int64_t time;
  char symbol[8];
  std::uint32_t bid_size;
  std::int64_t bid;
  std::int64_t ask;
  std::uint32_t ask_size;
};

static void print(std::string_view symbol, Quote quote) {
  const auto dollars = [](std::int64_t price) { return static_cast<double>(price) / 10'000; };
  std::cout << std::fixed << std::setprecision(4) << symbol << ' ' << quote.bid_size << " x "
            << dollars(quote.bid) << " / " << quote.ask_size << " x " << dollars(quote.ask) << '\n';
}

int main(int argc, char** argv) try {
  using Kind = fanwire::Event::Kind;
  if (argc < 3) throw fanwire::Error("usage: top_of_book STREAM SYMBOL...");
  fanwire::Subscriber quotes(
      argv[1], {.keys = {argv + 2, argv + argc}, .from = fanwire::Position::earliest()});

  std::map<std::string, Quote> history;
  bool live = false;
  const auto on_message = [&](const fanwire::Message& message) {
    if (message.payload.size() < sizeof(Quote) || message.text()[0] != 'Q') return;
    Quote quote{};
    std::memcpy(&quote, message.payload.data(), sizeof quote);
    if (live) return print(message.key(), quote);
    history[std::string(message.key())] = quote;
  };
  const auto on_event = [&](const fanwire::Event& event) {
    if (event.kind == Kind::failed) throw fanwire::Error(event.reason);
    if (event.kind == Kind::gap) {
      std::cerr << fanwire::describe(event.gap) << '\n';
      history.clear();  // Any of those quotes may have been replaced.
    }
    // With no engine running, engine_lost marks the end of the history.
    if (live || (event.kind != Kind::caught_up && event.kind != Kind::engine_lost)) return;
    for (const auto& [symbol, quote] : history) print(symbol, quote);
    std::cout << "live from sequence " << event.sequence << '\n';
    live = true;
  };
  while (quotes.wait()) {
    quotes.poll(on_message, on_event);
    std::cout.flush();
  }
} catch (const fanwire::Error& error) {
  std::cerr << "top_of_book: " << error.what() << '\n';
  return 1;
}
