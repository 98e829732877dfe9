#include "feed/soup.hpp"

#include <absl/strings/ascii.h>

#include <charconv>
#include <limits>

namespace fanwire::feed::soup {
namespace {

constexpr std::size_t place_bytes = session_bytes + number_bytes;
constexpr std::size_t login_bytes = username_bytes + password_bytes + place_bytes;
constexpr std::size_t heartbeat_timeout_bytes = 5;

std::string packet_of(Type type, std::string_view payload) {
  std::string packet(header_bytes + payload.size(), '\0');
  write_packet(reinterpret_cast<std::byte*>(packet.data()), type, as_bytes(payload));
  return packet;
}

std::string padded(std::string_view text, std::size_t size, bool on_left) {
  std::string field(text.substr(0, size));
  field.insert(on_left ? 0 : field.size(), size - field.size(), ' ');
  return field;
}

std::string fields_of(const Place& place) {
  return padded(place.session, session_bytes, true) +
         padded(std::to_string(place.number), number_bytes, true);
}

std::optional<Place> parse_place(std::string_view fields) {
  Place place = {std::string(trimmed(fields.substr(0, session_bytes))), 0};
  const std::string_view digits = trimmed(fields.substr(session_bytes, number_bytes));
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, place.number);
  if (stop != end) return std::nullopt;
  if (error == std::errc::result_out_of_range) {
    place.number = std::numeric_limits<std::uint64_t>::max();
  }
  return place;
}

unsigned difference(std::string_view one, std::string_view other, std::size_t size) noexcept {
  const auto letter = [](std::string_view text, std::size_t at) {
    return absl::ascii_tolower(static_cast<unsigned char>(at < text.size() ? text[at] : ' '));
  };
  unsigned bits = 0;
  for (std::size_t at = 0; at < size; ++at) {
    bits |= static_cast<unsigned char>(letter(one, at) ^ letter(other, at));
  }
  return bits;
}

}  // namespace

std::string login_request(const Login& login) {
  return packet_of(Type::login_request,
                   padded(login.credentials.username, username_bytes, false) +
                       padded(login.credentials.password, password_bytes, false) +
                       fields_of(login.place));
}

std::string login_accepted(const Place& place) {
  return packet_of(Type::login_accepted, fields_of(place));
}

std::string login_rejected(Rejection reason) {
  return packet_of(Type::login_rejected, std::string(1, static_cast<char>(reason)));
}

std::optional<Login> parse_login_request(Bytes payload) {
  const std::string_view text = as_text(payload);
  if (text.size() != login_bytes && text.size() != login_bytes + heartbeat_timeout_bytes) {
    return std::nullopt;
  }
  std::optional<Place> place = parse_place(text.substr(username_bytes + password_bytes));
  if (!place) return std::nullopt;
  return Login{{std::string(trimmed(text.substr(0, username_bytes))),
                std::string(trimmed(text.substr(username_bytes, password_bytes)))},
               std::move(*place)};
}

std::optional<Place> parse_login_accepted(Bytes payload) {
  if (payload.size() != place_bytes) return std::nullopt;
  return parse_place(as_text(payload));
}

bool matches(const Credentials& one, const Credentials& other) noexcept {
  return (difference(one.username, other.username, username_bytes) |
          difference(one.password, other.password, password_bytes)) == 0;
}

}  // namespace fanwire::feed::soup
