#include "port/input_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "port/read_ahead.hpp"

namespace fanwire::port {

std::string describe(const Cut& cut) {
  return fmt::format("cut short at byte {}: {}", cut.offset, cut.reason);
}

InputFile::InputFile(const std::filesystem::path& path, Unpacker unpacker)
    : InputFile(path, open_file(path)) {
  if (std::unique_ptr<ByteSource> unpacked = open_compressed(*this)) {
    if (unpacker == Unpacker::own_thread) unpacked = read_ahead(std::move(unpacked));
    *this = InputFile(path, std::move(unpacked));
  }
}

InputFile::InputFile(std::filesystem::path path, std::unique_ptr<ByteSource> source)
    : path_(std::move(path)), source_(std::move(source)), buffer_(peek_bytes_max) {}

InputFile::InputFile(InputFile&& other) noexcept = default;
InputFile& InputFile::operator=(InputFile&& other) noexcept = default;
InputFile::~InputFile() = default;

void InputFile::fill(std::size_t wanted) {
  if (!source_) return;
  std::memmove(buffer_.data(), buffer_.data() + next_, end_ - next_);
  buffer_offset_ += next_;
  end_ -= next_;
  next_ = 0;
  while (end_ < std::min(wanted, buffer_.size())) {
    const std::size_t count = source_->read(std::span(buffer_).subspan(end_));
    bytes_read_ = source_->bytes_read();
    if (count == 0) {
      if (std::string fault = source_->fault(); !fault.empty()) {
        cut_ = Cut{buffer_offset_ + end_, std::move(fault)};
      }
      source_.reset();
      return;
    }
    end_ += count;
  }
}

}  // namespace fanwire::port
