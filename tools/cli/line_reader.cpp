#include "line_reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/error.hpp"
#include "fanwire/types.hpp"
#include "process.hpp"

namespace fanwire::cli {
namespace {

// Small enough to stay in the cache between the kernel's copy and ours.
constexpr std::size_t block_bytes = std::size_t{128} << 10;

constexpr std::string_view utf16_little_mark = "\xFF\xFE";
constexpr std::string_view utf16_big_mark = "\xFE\xFF";

}  // namespace

/// From UTF-16 to UTF-8, block by block.
class LineReader::Conversion {
 public:
  Conversion() : iconv_(iconv_open("UTF-8", "UTF-16")) {
    if (reinterpret_cast<std::intptr_t>(iconv_) == -1) base::fail_errno("cannot convert UTF-16");
  }
  Conversion(const Conversion&) = delete;
  Conversion& operator=(const Conversion&) = delete;
  ~Conversion() { iconv_close(iconv_); }

  /// False at invalid input; what came before it is appended. No bytes means the end.
  bool append(std::string_view bytes, std::string& text) {
    pending_ += bytes;
    char* in = pending_.data();
    std::size_t in_left = pending_.size();
    std::size_t out_left = in_left * 2;
    text.resize(text.size() + out_left);
    char* out = text.data() + text.size() - out_left;
    const bool whole = iconv(iconv_, &in, &in_left, &out, &out_left) != SIZE_MAX;
    const bool valid = whole || (errno == EINVAL && !bytes.empty());
    text.resize(text.size() - out_left);
    pending_.erase(0, pending_.size() - in_left);
    return valid;
  }

 private:
  iconv_t iconv_;
  std::string pending_;
};

LineReader::LineReader(const std::filesystem::path& path, std::size_t line_bytes_max)
    : name_(path == "-" ? "standard input" : path.string()),
      descriptor_(base::Fd::or_throw(
          path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC), name_)),
      line_bytes_max_(line_bytes_max),
      block_(block_bytes) {}

LineReader::~LineReader() = default;

bool LineReader::fill() {
  text_.erase(0, start_);
  start_ = 0;
  if (invalid_ || text_.size() > line_bytes_max_) {
    ++line_number_;
    refuse(invalid_ ? "invalid UTF-16"
                    : fmt::format("too long: more than {} bytes", line_bytes_max_));
  }
  if (at_end_ || !wait_for(descriptor_.get(), POLLIN)) return false;

  const ssize_t size = read(descriptor_.get(), block_.data(), block_.size());
  if (size < 0) {
    if (errno == EINTR || errno == EAGAIN) return true;
    base::fail_errno("cannot read {}", name_);
  }
  at_end_ = size == 0;
  decode({block_.data(), static_cast<std::size_t>(size)});
  if (!line_end_known_) choose_line_end();
  if (at_end_ && !invalid_ && !text_.empty()) text_ += line_end_;
  return true;
}

void LineReader::decode(std::string_view bytes) {
  if (conversion_) {
    invalid_ = !conversion_->append(bytes, text_);
    return;
  }
  const bool at_start = line_number_ == 0 && text_.size() < utf16_little_mark.size();
  text_ += bytes;
  if (at_start && (text_.starts_with(utf16_little_mark) || text_.starts_with(utf16_big_mark))) {
    conversion_ = std::make_unique<Conversion>();
    searched_ = 0;
    invalid_ = !conversion_->append(std::exchange(text_, {}), text_);
  }
}

void LineReader::choose_line_end() {
  // Only the whole of an input, or more than a line's worth, shows that it has no LF at all.
  if (text_.find('\n', searched_) != std::string::npos) {
    line_end_known_ = true;
  } else if (at_end_ || text_.size() > line_bytes_max_) {
    line_end_known_ = true;
    line_end_ = '\r';
    searched_ = 0;
  }
}

bool LineReader::ready() const {
  pollfd input{descriptor_.get(), POLLIN, 0};
  return at_end_ || poll(&input, 1, 0) > 0;
}

bool LineReader::left_unread() const {
  if (at_end_) return false;
  char byte = 0;
  return start_ < text_.size() || (ready() && read(descriptor_.get(), &byte, 1) > 0);
}

void LineReader::refuse(std::string_view reason) const {
  throw Error(fmt::format("{}, line {}: {}", name_, line_number_, reason));
}

}  // namespace fanwire::cli
