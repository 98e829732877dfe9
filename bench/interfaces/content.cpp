#include "interfaces/content.hpp"

#include <random>

#include "feed/notes.hpp"
#include "feed/synthetic_itch.hpp"
#include "harness/settings.hpp"
#include "interfaces/program.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

constexpr TimeNs first_time = 1'548'858'600'000'000'000;
constexpr TimeNs step_ns = 1237;
constexpr std::size_t feed_message_bytes_max = 64;

void append(std::string& bytes, std::uint64_t value, std::size_t size) {
  bytes.append(reinterpret_cast<const char*>(&value), size);
}

void make_quote(std::string& quote, const std::string& symbol, TimeNs time, std::uint64_t random) {
  quote = {'Q', '\0'};
  append(quote, static_cast<std::uint64_t>(time), 8);
  quote.append(symbol).append(8 - symbol.size(), ' ');
  append(quote, random % 5000, 4);
  append(quote, random % 3'000'000, 8);
  append(quote, random % 3'000'000 + 100, 8);
  append(quote, random % 700, 4);
}

}  // namespace

Messages::Messages(const Content& content) : kind_(content.kind) {
  const std::uint32_t count = scaled(content.messages);
  bytes_.reserve(count * (content.payload_bytes + feed_message_bytes_max + 8));
  items_.reserve(count);
  if (kind_ == Content::Kind::itch) {
    feed::SyntheticItch itch({.symbols = scaled(8000), .messages = count});
    for (Bytes message = itch.next(); !message.empty(); message = itch.next()) {
      add(itch.key(), as_text(message));
    }
    return;
  }
  std::mt19937_64 random(1);
  std::string pool(1 << 20, '\0');
  for (char& byte : pool) {
    byte = static_cast<char>(kind_ == Content::Kind::text ? 'a' + random() % 26 : random());
  }
  for (std::string quote; items_.size() < count;) {
    const std::string key = key_name(static_cast<std::uint32_t>(random() % key_count));
    if (kind_ == Content::Kind::iex) {
      make_quote(quote, key, first_time + step_ns * std::ssize(items_), random());
      add(key, quote);
    } else {
      add(key, {&pool[random() % (pool.size() - content.payload_bytes)], content.payload_bytes});
    }
  }
}

void Messages::add(std::string_view key, std::string_view payload) {
  const auto keep = [&](std::string_view text) {
    return std::string_view(bytes_.append(text)).substr(bytes_.size() - text.size());
  };
  items_.push_back(
      {items_.size() + 1, first_time + step_ns * std::ssize(items_), keep(key), keep(payload)});
}

void Messages::store(const std::filesystem::path& dir) const {
  Engine engine({.dir = dir});
  Stream& stream = engine.open(stream_name, {.segment_bytes = segment_bytes_for_scale()});
  {
    Batch batch = stream.batch(first_time);
    if (kind_ == Content::Kind::itch) check(batch.note(feed::notes::itch, "1"));
    if (kind_ == Content::Kind::iex) check(batch.note(feed::notes::iex, "1"));
    for (const Item& item : items_) {
      batch.set_time(item.time);
      check(batch.publish(item.key, item.payload));
    }
  }
  engine.close();
}

void Messages::require_stored(const std::filesystem::path& dir) const {
  std::size_t count = 0;
  Subscriber(stream_name, {.from = Position::earliest(), .until = Position::now(), .dir = dir})
      .run([&](const Message& message) {
        if (count < items_.size() &&
            (message.key() != items_[count].key || message.text() != items_[count].payload)) {
          throw Error("message " + std::to_string(message.sequence) + " is wrong");
        }
        ++count;
      });
  require_count(count, items_.size());
}

}  // namespace fanwire::bench
