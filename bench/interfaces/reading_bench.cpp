// `sub` and `verify`, beside programs that need only pass on or hash the finished bytes.
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <openssl/sha.h>

#include <map>

#include "escape.hpp"
#include "feed/calendar.hpp"
#include "feed/describe.hpp"
#include "interfaces/content.hpp"
#include "interfaces/parts.hpp"
#include "interfaces/program.hpp"

namespace fanwire::bench {
namespace {

using Item = Messages::Item;

absl::string_view view(std::string_view text) { return {text.data(), text.size()}; }

/// What `sub` should print. The tests hold the spelling of single fields to other sources.
void append_line(std::string& out, const std::string& format, const Content& content,
                 const Item& item) {
  const bool is_text = content.kind == Content::Kind::text;
  if (format == "binaryfile") {
    out += {static_cast<char>(item.payload.size() >> 8), static_cast<char>(item.payload.size())};
    out += item.payload;
    return;
  }
  const std::string time = feed::format_time(item.time);
  if (format == "jsonl") {
    absl::StrAppend(&out, R"({"seq":)", item.sequence, R"(,"time":")", time, R"(","key":")",
                    view(item.key), is_text ? R"(","payload":")" : R"(","payload_base64":")",
                    is_text ? std::string(item.payload) : absl::Base64Escape(view(item.payload)),
                    "\"}");
  } else if (format == "tsv") {
    absl::StrAppend(&out, item.sequence, "\t", time, "\t", view(item.key), "\t",
                    is_text ? std::string(item.payload) : cli::escape(item.payload));
  } else {
    std::string key(item.key.empty() ? "-" : item.key);
    key.resize(8, ' ');
    absl::StrAppend(&out, item.sequence, " ", time, " ", key, " ");
    feed::describe({.itch = true, .iex = true}, as_bytes(item.payload), out);
  }
  out += '\n';
}

/// What else a run of `sub` is asked for.
enum class Twist : std::uint8_t { none, keys, prefix, snapshot, conflate, cursor, remote };

struct Reading {
  std::string format;
  Content content;
  Twist twist = Twist::none;
};

bool is_listed(std::string_view key) { return key.back() % 2 == 0; }
constexpr std::string_view prefix = "K00";

std::string output_of(const Reading& reading, const Messages& messages) {
  std::map<std::string_view, Sequence> latest;
  if (reading.twist == Twist::snapshot) {
    for (const Item& item : messages.items()) latest[item.key] = item.sequence;
  }
  std::string out;
  for (const Item& item : messages.items()) {
    if ((reading.twist == Twist::keys && !is_listed(item.key)) ||
        (reading.twist == Twist::prefix && !item.key.starts_with(prefix)) ||
        (reading.twist == Twist::snapshot && latest[item.key] != item.sequence)) {
      continue;
    }
    append_line(out, reading.format, reading.content, item);
  }
  return out;
}

Words words_for(Twist twist, const std::filesystem::path& dir, std::optional<Server>& server) {
  std::string list;
  switch (twist) {
    case Twist::keys:
      for (std::uint32_t key = 0; key < key_count; ++key) {
        if (is_listed(key_name(key))) list += key_name(key) + '\n';
      }
      return {"--keys-from", write_file(dir / "keys", list)};
    case Twist::prefix:
      return {"--prefix", std::string(prefix)};
    case Twist::snapshot:
      return {"--from", "snapshot"};
    case Twist::conflate:
      return {"--on-lag", "conflate"};
    case Twist::cursor:
      return {"--cursor", "reader"};
    case Twist::remote:
      return {"--connect", server.emplace(dir).address()};
    case Twist::none:
      break;
  }
  return {};
}

Figures sub(const Reading& reading, const std::filesystem::path& dir) {
  const Messages messages(reading.content);
  messages.store(dir);
  const std::string output = output_of(reading, messages);
  std::optional<Server> server;
  Words more = words_for(reading.twist, dir, server);
  more.insert(more.end(), {"--until", "end", "--format", reading.format});
  return rate_of(messages.items().size(), time_program(command_on(dir, "sub", more), {output}));
}

Figures cat(const Reading& reading, const std::filesystem::path& dir) {
  const Messages messages(reading.content);
  const std::string output = output_of(reading, messages);
  return rate_of(messages.items().size(),
                 time_program({"cat", write_file(dir / "output", output)}, {output}));
}

/// The bytes that a Digest covers.
std::string digested(const Messages& messages) {
  std::string bytes;
  for (const Item& item : messages.items()) {
    const std::array<std::uint64_t, 3> head{item.sequence, static_cast<std::uint64_t>(item.time),
                                            item.payload.size() << 32 | item.key.size()};
    bytes.append(as_text(std::as_bytes(std::span(head)))).append(item.key).append(item.payload);
  }
  return bytes;
}

std::string sha256_of(std::string_view bytes) {
  std::string sum(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(sum.data()));
  return absl::BytesToHexString(sum);
}

Figures verify(const Content& content, const std::filesystem::path& dir, bool is_floor) {
  const Messages messages(content);
  const std::string bytes = digested(messages);
  const std::string sum = sha256_of(bytes);
  if (!is_floor) messages.store(dir);
  const Words words = is_floor ? Words{"openssl", "sha256", write_file(dir / "bytes", bytes)}
                               : command_on(dir, "verify");
  return rate_of(messages.items().size(), time_program(words, {.output = sum, .within = true}));
}

}  // namespace

void add_reading_commands(Catalog& catalog) {
  const auto add = [&](const std::string& name, const Reading& reading) {
    catalog.add("rate/sub-" + name + "/fanwire",
                [=] { return run_unpinned(std::bind_front(sub, reading)); });
    catalog.add("rate/sub-" + name + "/cat",
                [=] { return run_unpinned(std::bind_front(cat, reading)); });
  };
  for (const Reading& reading : std::vector<Reading>{{"text", itch_day},
                                                     {"text", iex_quotes},
                                                     {"tsv", short_text},
                                                     {"tsv", usual_text},
                                                     {"tsv", long_text},
                                                     {"tsv", binary_data},
                                                     {"jsonl", usual_text},
                                                     {"jsonl", itch_day},
                                                     {"binaryfile", itch_day}}) {
    add(reading.format + ":" + reading.content.name, reading);
  }
  for (const auto& [name, twist] : {std::pair{"keys", Twist::keys},
                                    {"prefix", Twist::prefix},
                                    {"snapshot", Twist::snapshot},
                                    {"conflate", Twist::conflate},
                                    {"cursor", Twist::cursor},
                                    {"remote", Twist::remote}}) {
    add(name, {"tsv", usual_text, twist});
  }
  for (const Content& content : {itch_day, long_text}) {
    for (const bool is_floor : {false, true}) {
      catalog.add("rate/verify:" + content.name + (is_floor ? "/openssl" : "/fanwire"), [=] {
        return run_unpinned(
            [&](const std::filesystem::path& dir) { return verify(content, dir, is_floor); });
      });
    }
  }
}

}  // namespace fanwire::bench
