// What is asked of a stream on another host, and how that host answers. Answers are CBOR.
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "fanwire/remote.hpp"
#include "fanwire/sources.hpp"
#include "stream/protocol.hpp"

namespace fanwire {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Epoch, id, first_seq)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Range, first_seq, last_seq, first_time, last_time, bytes, epochs)

namespace {

using Json = nlohmann::json;
using Notes = std::map<std::string, std::string, std::less<>>;

constexpr std::string_view source_question = "source ";

std::string encode(const Json& value) {
  std::string encoded;
  Json::to_cbor(value, encoded);
  return encoded;
}

/// Stops at deep nesting, for which the parser would use up the stack.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the parser is a template.
class DepthCheck : public nlohmann::detail::json_sax_acceptor<Json> {
 public:
  bool start_object(std::size_t /*size*/) { return ++depth_ < depth_max; }
  bool start_array(std::size_t /*size*/) { return ++depth_ < depth_max; }
  bool end_object() { return depth_-- != 0; }
  bool end_array() { return depth_-- != 0; }

 private:
  static constexpr int depth_max = 16;
  int depth_ = 0;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

template <class Decode>
auto ask(Remote& remote, std::string_view stream, std::string_view question, Decode&& decode) {
  check_stream_name(stream);
  const std::string encoded = remote.ask(stream, question);
  const auto malformed = [&] {
    return Error(fmt::format("the remote answer to '{}' is malformed", question));
  };
  try {
    DepthCheck check;
    if (!Json::sax_parse(encoded, &check, Json::input_format_t::cbor)) throw malformed();
    return decode(encoded);
  } catch (const Json::exception&) {
    throw malformed();
  }
}

template <class Type>
Type decode(const std::string& encoded) {
  return Json::from_cbor(encoded).get<Type>();
}

}  // namespace

Range read_range(std::string_view stream, Remote& remote) {
  return ask(remote, stream, "range", decode<Range>);
}

StreamStat read_stat(std::string_view stream, Remote& remote) {
  return ask(remote, stream, "stat", stream::decode_stat);
}

Notes read_notes(std::string_view stream, Remote& remote) {
  return ask(remote, stream, "notes", decode<Notes>);
}

std::optional<Position> read_source_position(std::string_view stream, Sequence next,
                                             Remote& remote) {
  auto [name, number] = ask(remote, stream, fmt::format("{}{}", source_question, next),
                            decode<std::pair<std::string, std::uint64_t>>);
  if (name.empty()) return std::nullopt;
  return Position::source(std::move(name), number);
}

std::string answer(std::string_view stream, std::string_view question,
                   const std::filesystem::path& dir) {
  if (question == "range") return encode(read_range(stream, dir));
  if (question == "stat") return stream::encode(read_stat(stream, dir));
  if (question == "notes") return encode(read_notes(stream, dir));
  if (question.starts_with(source_question)) {
    Sequence next = 0;
    if (std::from_chars(question.data() + source_question.size(), question.end(), next).ptr ==
        question.end()) {
      const Position place = read_source_position(stream, next, dir).value_or(Position{});
      return encode(Json::array({place.source_name, place.value}));
    }
  }
  base::fail("this version does not know the question {:?}", question.substr(0, 64));
}

}  // namespace fanwire
