#include "fixtures.hpp"

#include <algorithm>
#include <map>
#include <random>

#include "fanwire/subscriber.hpp"
#include "feed/synthetic_itch.hpp"

namespace fanwire::feed::fixtures {

std::string little(std::uint64_t value, std::size_t size) {
  std::string bytes;
  for (; bytes.size() < size; value >>= 8) bytes += static_cast<char>(value);
  return bytes;
}

std::string big(std::uint64_t value, std::size_t size) {
  const std::string bytes = little(value, size);
  return {bytes.rbegin(), bytes.rend()};
}

std::string padded(std::string text, std::size_t size) {
  text.resize(size, ' ');
  return text;
}

std::string itch_add(std::uint16_t locate, const std::string& stock, std::uint64_t time_of_day) {
  return 'A' + big(locate, 2) + big(0, 2) + big(time_of_day, 6) + big(42, 8) + 'B' + big(100, 4) +
         padded(stock, 8) + big(1'234'500, 4);
}

std::string itch_delete(std::uint16_t locate, std::uint64_t time_of_day) {
  return 'D' + big(locate, 2) + big(0, 2) + big(time_of_day, 6) + big(42, 8);
}

std::string iex_halt(const std::string& symbol, TimeNs time) {
  return "ON" + little(static_cast<std::uint64_t>(time), 8) + padded(symbol, 8);
}

std::string blocks(const Strings& messages) {
  std::string bytes;
  for (const std::string& message : messages) bytes += big(message.size(), 2) + message;
  return bytes;
}

std::string mold_packet(const std::string& session, std::uint64_t first, const Strings& messages) {
  return padded(session, 10) + big(first, 8) + big(messages.size(), 2) + blocks(messages);
}

std::string mold_end(const std::string& session, std::uint64_t next) {
  return padded(session, 10) + big(next, 8) + big(0xFFFF, 2);
}

std::string iex_packet(std::uint64_t first, TimeNs send_time, const Strings& messages,
                       std::uint16_t protocol) {
  std::string body;
  for (const std::string& message : messages) body += little(message.size(), 2) + message;
  return little(1, 2) + little(protocol, 2) + little(1, 4) + little(777, 4) +
         little(body.size(), 2) + little(messages.size(), 2) + little(0, 8) + little(first, 8) +
         little(static_cast<std::uint64_t>(send_time), 8) + body;
}

Strings numbered(std::uint64_t first, std::uint64_t last) {
  Strings messages;
  for (std::uint64_t number = first; number <= last; ++number) {
    messages.push_back(itch_delete(1, number));
  }
  return messages;
}

DamagedFeed::DamagedFeed(std::uint64_t seed, std::size_t disorder) {
  std::mt19937_64 random(seed);
  SyntheticItch day({.seed = seed, .symbols = 20, .messages = 1000});
  Strings all;
  for (Bytes message = day.next(); !message.empty(); message = day.next()) {
    all.emplace_back(as_text(message));
  }

  // The opening heartbeat and the end of session always arrive, so every hole can be seen.
  std::multimap<std::size_t, std::string> by_place = {{0, mold_packet("DAY", 1, {})}};
  std::vector<bool> survives(all.size());
  const std::uint64_t loss_percent = seed % 4 * 15;
  for (int line = 0; line < 2; ++line) {
    for (std::size_t first = 0, end = 0; first < all.size(); first = end) {
      end = std::min(all.size(), first + 1 + random() % 8);
      if (random() % 100 < loss_percent) continue;
      Strings messages;
      for (std::size_t index = first; index < end; ++index) {
        survives[index] = true;
        messages.push_back(all[index]);
      }
      for (int copies = random() % 10 == 0 ? 2 : 1; copies > 0; --copies) {
        by_place.emplace(first + random() % (disorder + 1),
                         mold_packet("DAY", first + 1, messages));
      }
    }
  }
  for (const auto& entry : by_place) packets.push_back(entry.second);
  packets.push_back(mold_end("DAY", all.size() + 1));

  for (std::size_t index = 0; index < all.size(); ++index) {
    if (survives[index]) {
      payloads.push_back(all[index]);
    } else if (index != 0 && !survives[index - 1]) {
      ++gaps.back().second;
    } else {
      gaps.emplace_back(index + 1, 1);
    }
  }
}

Contents read_stream(const std::string& name, const std::filesystem::path& dir) {
  Contents contents;
  Subscriber(name, {.from = Position::earliest(), .until = Position::now(), .dir = dir})
      .run(
          [&](const Message& message) {
            contents.keys.emplace_back(message.key());
            contents.payloads.emplace_back(message.text());
            contents.times.push_back(message.time);
          },
          [&](const Event& event) {
            if (event.kind == Event::Kind::failed) throw Error(event.reason);
            if (event.kind == Event::Kind::gap) {
              contents.gaps.emplace_back(event.gap.first, event.gap.count);
            }
          });
  return contents;
}

}  // namespace fanwire::feed::fixtures
