#include "link/asks.hpp"

#include <algorithm>
#include <utility>

#include "link/codec.hpp"

namespace fanwire::link {
namespace {

using Length = std::uint32_t;  // Goes before each ask.

}  // namespace

void AskWriter::add(const Ask& ask) {
  std::string bytes = encode(ask);
  const auto length = static_cast<Length>(bytes.size());
  bytes.insert(0, as_text(std::as_bytes(std::span(&length, 1))));
  for (std::string_view rest = bytes; !rest.empty();) {
    if (chunks_.empty() || chunks_.back().sent_at != never ||
        chunks_.back().bytes.size() == chunk_bytes_max) {
      chunks_.emplace_back();
    }
    std::string& last = chunks_.back().bytes;
    const std::string_view part = rest.substr(0, chunk_bytes_max - last.size());
    last += part;
    rest.remove_prefix(part.size());
  }
  deadline_ = Instant::zero();
}

void AskWriter::on_receipt(const ChunkReceipt& receipt) {
  for (std::size_t index = 0; index < std::min(window_, chunks_.size()); ++index) {
    const std::uint64_t ahead = first_ + index - receipt.next;
    if (first_ + index < receipt.next ||
        (ahead < chunk_window && (receipt.later[ahead / 8] >> ahead % 8 & 1) != 0)) {
      chunks_[index].arrived = chunks_[index].sent_at != never;
    }
  }
  for (; !chunks_.empty() && chunks_.front().arrived; ++first_) {
    chunks_.pop_front();
    window_ = std::min(window_ + 1, chunk_window);
    deadline_ = Instant::zero();
  }
}

void AskReader::on_chunk(std::uint64_t number, Bytes bytes) {
  // While asks are not taken, chunks go unacknowledged.
  if (number - next_ >= chunk_window || bytes_.size() - taken_ > ask_bytes_max + sizeof(Length)) {
    return;
  }
  early_.try_emplace(number, as_text(bytes));
  for (; !early_.empty() && early_.begin()->first == next_; ++next_) {
    bytes_ += early_.extract(early_.begin()).mapped();
  }
}

ChunkReceipt AskReader::receipt() const noexcept {
  ChunkReceipt receipt{.next = next_};
  for (const auto& chunk : early_) {
    const std::uint64_t ahead = chunk.first - next_;
    receipt.later[ahead / 8] |= static_cast<std::uint8_t>(1U << ahead % 8);
  }
  return receipt;
}

std::optional<Bytes> AskReader::front() const {
  const Bytes rest = as_bytes(bytes_).subspan(taken_);
  Length length = 0;
  if (lent_ || rest.size() < sizeof length) return std::nullopt;
  std::ranges::copy(rest.first(sizeof length), reinterpret_cast<std::byte*>(&length));
  if (length > ask_bytes_max) throw Error("the request is too long");
  if (rest.size() - sizeof length < length) return std::nullopt;
  return rest.subspan(sizeof length, length);
}

std::optional<Ask> AskReader::next() {
  const std::optional<Bytes> bytes = front();
  if (!bytes) return std::nullopt;
  Ask ask = decode_ask(*bytes);
  taken_ += sizeof(Length) + bytes->size();
  if (taken_ >= bytes_.size() / 2) {
    bytes_.erase(0, std::exchange(taken_, 0));
    bytes_.shrink_to_fit();
  }
  accept(ask);
  return ask;
}

std::optional<std::string> AskReader::take_long(std::size_t bytes_min) {
  const std::optional<Bytes> bytes = front();
  if (!bytes || bytes->size() < bytes_min) return std::nullopt;
  const std::size_t begin = std::exchange(taken_, 0) + sizeof(Length);
  std::string taken = std::exchange(bytes_, bytes_.substr(begin + bytes->size()));
  taken.resize(begin + bytes->size());
  taken.erase(0, begin);
  lent_ = true;
  return taken;
}

void AskReader::accept(const Ask& ask) {
  if (std::holds_alternative<KeyChange>(ask) ? !subscribed_ : begun_) {
    throw Error("the request came out of turn");
  }
  lent_ = false;
  begun_ = true;
  subscribed_ |= std::holds_alternative<Subscribe>(ask);
}

}  // namespace fanwire::link
