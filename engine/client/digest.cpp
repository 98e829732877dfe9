#include "fanwire/digest.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <bit>

namespace fanwire {
namespace {

static_assert(std::endian::native == std::endian::little);

using Context = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

void require(bool succeeded) {
  if (!succeeded) throw Error("OpenSSL cannot compute SHA-256");
}

Context make_context() {
  Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require(context != nullptr);
  return context;
}

void update(const Context& context, Bytes bytes) {
  require(EVP_DigestUpdate(context.get(), bytes.data(), bytes.size()) == 1);
}

// Not std::ranges::copy, which GCC 12 makes a loop of when the source is const.
std::byte* put(std::byte* out, Bytes bytes) { return std::copy(bytes.begin(), bytes.end(), out); }

template <std::integral Number>
std::byte* put(std::byte* out, Number number) {
  return put(out, std::as_bytes(std::span(&number, 1)));
}

}  // namespace

/// Gathers small messages, since a call into OpenSSL costs more than hashing one.
class Digest::Hasher {
 public:
  Hasher() { require(EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1); }

  void add(const Message& message) {
    const Bytes key = as_bytes(message.key());
    const bool is_small = message.payload.size() <= gather_bytes;
    std::byte* out = put(buffer_.data() + used_, message.sequence);
    out = put(out, message.time);
    out = put(out, static_cast<std::uint32_t>(key.size()));
    out = put(out, static_cast<std::uint32_t>(message.payload.size()));
    out = put(out, key);
    if (is_small) out = put(out, message.payload);
    used_ = static_cast<std::size_t>(out - buffer_.data());
    if (is_small && used_ < gather_bytes) return;
    update(context_, gathered());
    used_ = 0;
    if (!is_small) update(context_, message.payload);
  }

  [[nodiscard]] std::string hex() const {
    const Context copy = make_context();
    require(EVP_MD_CTX_copy_ex(copy.get(), context_.get()) == 1);
    update(copy, gathered());
    std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
    require(EVP_DigestFinal_ex(copy.get(), sum.data(), nullptr) == 1);
    std::string text;
    for (const unsigned char byte : sum) text += fmt::format("{:02x}", byte);
    return text;
  }

 private:
  static constexpr std::size_t gather_bytes = 8192;
  static constexpr std::size_t header_bytes = 24;

  [[nodiscard]] Bytes gathered() const { return {buffer_.data(), used_}; }

  Context context_ = make_context();
  std::size_t used_ = 0;  // Below `gather_bytes` between calls, so a small message always fits.
  std::array<std::byte, 2 * gather_bytes + header_bytes + key_bytes_max> buffer_{};
};

Digest::Digest() : hasher_(std::make_unique<Hasher>()) {}
Digest::Digest(Digest&& other) noexcept = default;
Digest& Digest::operator=(Digest&& other) noexcept = default;
Digest::~Digest() = default;

void Digest::add(const Message& message) { hasher_->add(message); }
std::string Digest::hex() const { return hasher_->hex(); }

}  // namespace fanwire
