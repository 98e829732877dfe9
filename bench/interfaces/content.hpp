// The synthetic streams that the commands read and write.
#pragma once

#include <vector>

#include "fanwire/types.hpp"

namespace fanwire::bench {

struct Content {
  enum class Kind : std::uint8_t { text, binary, itch, iex };

  std::string name;
  Kind kind = Kind::text;
  std::size_t payload_bytes = 0;  ///< Of text or binary data.
  std::uint32_t messages = 0;     ///< Before scaling.
};

inline const Content short_text{"text8", Content::Kind::text, 8, 1'000'000};
inline const Content usual_text{"text100", Content::Kind::text, 100, 500'000};
inline const Content long_text{"text4096", Content::Kind::text, 4096, 16'000};
inline const Content binary_data{"binary100", Content::Kind::binary, 100, 250'000};
inline const Content itch_day{"itch", Content::Kind::itch, 0, 1'000'000};
inline const Content iex_quotes{"iex", Content::Kind::iex, 0, 500'000};

/// The messages of a Content, in memory. But for ITCH's, keys are drawn uniformly from 8,192.
class Messages {
 public:
  struct Item {
    Sequence sequence;
    TimeNs time;
    std::string_view key;
    std::string_view payload;
  };

  explicit Messages(const Content& content);
  Messages(const Messages&) = delete;
  Messages& operator=(const Messages&) = delete;

  [[nodiscard]] const std::vector<Item>& items() const noexcept { return items_; }

  /// Makes the stream in `dir`, and closes it.
  void store(const std::filesystem::path& dir) const;
  /// Throws Error unless the stream in `dir` has these keys and payloads.
  void require_stored(const std::filesystem::path& dir) const;

 private:
  void add(std::string_view key, std::string_view payload);

  Content::Kind kind_;
  std::string bytes_;  // It never moves.
  std::vector<Item> items_;
};

}  // namespace fanwire::bench
