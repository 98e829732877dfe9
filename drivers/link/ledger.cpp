#include "link/ledger.hpp"

#include <algorithm>
#include <bit>

namespace fanwire::link {
namespace {

// A token's top two bits say what its other fourteen are.
constexpr unsigned value_max = 0x3FFF;
constexpr unsigned with_text = 0x4000;  // Clear or set: one message, after so many were skipped.
constexpr unsigned run = 0x8000;        // So many consecutive messages, without key text.
constexpr unsigned notice = 0xC000;
constexpr unsigned far = 0xC001;  // One message, whose sequence is the next four tokens.
constexpr unsigned far_with_text = 0xC002;
constexpr std::uint32_t sequence_tokens = 4;

constexpr bool is_run(unsigned token) { return (token & ~value_max) == run; }

}  // namespace

void Ledger::add_token(Sequence sequence, bool key_text) {
  const std::uint64_t skip = sequence - last_ - 1;
  last_ = sequence;
  if (skip > value_max) [[unlikely]] {
    push(key_text ? far_with_text : far);
    for (unsigned part = 0; part < sequence_tokens; ++part) push(sequence >> 16 * part);
  } else if (skip != 0 || key_text) {
    push(skip | (key_text ? with_text : 0));
  } else {
    push(run | 1);
    run_ = &tokens_[(head_ - 1) & (tokens_.size() - 1)];
    run_room_ = value_max - 1;
  }
}

void Ledger::add_following(std::uint32_t count) {
  for (const Sequence last = last_ + count; last_ != last;) {
    add(last_ + 1);
    const auto joined = static_cast<std::uint16_t>(std::min<Sequence>(last - last_, run_room_));
    *run_ += joined;
    run_room_ -= joined;
    last_ += joined;
  }
}

void Ledger::add_notice(std::string body) {
  notice_bytes_ += body.size();
  notices_.push_back({head_, std::move(body)});
  push(notice);
}

Ledger::Place Ledger::end() noexcept {
  run_room_ = 0;
  return {.previous = last_, .token = head_};
}

Ledger::Entry Ledger::read(Place& place) const noexcept {
  // A run is left only now, since it may have grown after its last message was passed.
  if (is_run(at(place.token)) && place.in_run == (at(place.token) & value_max)) {
    ++place.token;
    place.in_run = 0;
  }
  const unsigned token = at(place.token);
  if (token < run) {
    return {.sequence = place.previous + 1 + (token & value_max), .key_text = token >= with_text};
  }
  if (is_run(token)) {
    return {.sequence = place.previous + 1, .run = (token & value_max) - place.in_run};
  }
  if (token == notice) {
    const auto age = [&](const Kept& kept) { return kept.token - tail_; };
    return {.notice = &std::ranges::lower_bound(notices_, place.token - tail_, {}, age)->body};
  }
  Entry entry{.key_text = token == far_with_text};
  for (unsigned part = 0; part < sequence_tokens; ++part) {
    entry.sequence |= Sequence{at(place.token + 1 + part)} << 16 * part;
  }
  return entry;
}

void Ledger::pass(Place& place, const Entry& entry) const noexcept {
  const unsigned token = at(place.token);
  if (is_run(token)) {
    ++place.in_run;
  } else {
    place.token += token >= far ? 1 + sequence_tokens : 1;
  }
  if (entry.notice == nullptr) place.previous = entry.sequence;
  place.offset = 0;
}

std::optional<Sequence> Ledger::next_sequence(Place place) const noexcept {
  // The place has an item, and a notice is one token.
  while (place.token != head_) {
    const Entry entry = read(place);
    if (entry.notice == nullptr) return entry.sequence;
    pass(place, entry);
  }
  return std::nullopt;
}

void Ledger::forget_before(const Place& place) {
  while (!notices_.empty() && notices_.front().token - tail_ < place.token - tail_) {
    notice_bytes_ -= notices_.front().body.size();
    notices_.pop_front();
  }
  tail_ = place.token;
  if (tokens_.size() > usual_tokens_ && head_ - tail_ < usual_tokens_ / 4) resize(usual_tokens_);
}

void Ledger::push(std::uint64_t token) {
  if (head_ - tail_ == tokens_.size()) [[unlikely]] {
    resize(2 * tokens_.size());
  }
  tokens_[head_++ & (tokens_.size() - 1)] = static_cast<std::uint16_t>(token);
  run_room_ = 0;
}

void Ledger::resize(std::size_t tokens) {
  std::vector<std::uint16_t> resized(tokens);
  for (std::uint32_t token = tail_; token != head_; ++token)
    resized[token & (tokens - 1)] = at(token);
  tokens_ = std::move(resized);
  run_room_ = 0;
}

SentKeys::SentKeys(std::size_t bytes)
    : blocks_(std::bit_floor(std::max<std::size_t>(bytes / sizeof(Block), 1))),
      mask_(blocks_.size() - 1) {}

void SentKeys::insert(KeyId key) noexcept {
  const auto id = static_cast<std::uint32_t>(key);
  Block& block = blocks_[id / 32 & mask_];
  if (block.number != id / 32) block = {.number = id / 32};
  block.keys |= 1U << id % 32;
}

}  // namespace fanwire::link
