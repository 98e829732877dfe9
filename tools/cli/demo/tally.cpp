#include "demo/tally.hpp"

#include <openssl/sha.h>

namespace fanwire::cli::demo {

Collector::Collector(std::span<const SentMessage> sent, std::string_view key) : sent_(sent) {
  std::size_t bytes = 0;
  for (std::size_t index = 0; index < sent.size(); ++index) {
    const SentMessage& message = sent[index];
    if (!key.empty() && !message.key.empty() && message.key != key) continue;
    due_.push_back(index + 1);
    bytes += sizeof(std::uint16_t) + message.payload.size();
  }
  bytes_.resize(bytes);  // Touches the pages.
  bytes_.clear();
}

void Collector::add(Sequence sequence, std::string_view key, Bytes payload) {
  if (has_all() || sequence != due_[count()] || key != sent_[sequence - 1].key) ++tally_.misplaced;
  ++(key.empty() ? tally_.keyless : tally_.keyed);
  bytes_.push_back(static_cast<std::byte>(payload.size() >> 8));
  bytes_.push_back(static_cast<std::byte>(payload.size()));
  bytes_.insert(bytes_.end(), payload.begin(), payload.end());
}

Tally Collector::tally() const {
  Tally tally = tally_;
  SHA256(reinterpret_cast<const unsigned char*>(bytes_.data()), bytes_.size(), tally.digest.data());
  return tally;
}

Tally Collector::expected(std::span<const SentMessage> sent, std::string_view key) {
  Collector perfect(sent, key);
  for (const Sequence sequence : perfect.due_) {
    perfect.add(sequence, sent[sequence - 1].key, sent[sequence - 1].payload);
  }
  return perfect.tally();
}

}  // namespace fanwire::cli::demo
