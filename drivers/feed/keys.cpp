#include "feed/keys.hpp"

#include <fmt/format.h>

#include <charconv>

namespace fanwire::feed {
namespace {

/// Splits "NUMBER TEXT". The number is 0 if there is none.
std::pair<std::uint64_t, std::string_view> split_number(std::string_view note) {
  std::uint64_t number = 0;
  std::from_chars(note.data(), note.data() + note.size(), number);
  return {number, note.substr(note.find(' ') + 1)};
}

template <class Text, class... Arguments>
void format_into(Text& text, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  text.size = fmt::format_to_n(text.letters.data(), text.letters.size(), format,
                               std::forward<Arguments>(arguments)...)
                  .size;
}

}  // namespace

ItchKeys::ItchKeys(const notes::Notes& recovered) {
  std::tie(generation_, scope_) = split_number(notes::find(recovered, notes::locates));
  notes::for_each_under(recovered, notes::locate, [&](std::string_view name, const auto& value) {
    const std::uint64_t locate = split_number(name).first;
    const auto [generation, symbol] = split_number(value);
    if (generation == generation_ && locate < KeyTable::size && symbol.size() == symbol_bytes) {
      entries_[locate].symbol = load_little<std::uint64_t>(as_bytes(symbol).data());
    }
  });
}

Status ItchKeys::enter(Batch& batch, std::string_view scope) {
  if (scope == scope_) return Status::ok;
  const Status status = batch.note(notes::locates, fmt::format("{} {}", generation_ + 1, scope));
  if (status != Status::ok) return status;
  ++generation_;
  scope_ = scope;
  entries_.clear();
  return Status::ok;
}

bool ItchKeys::prepare_note(std::uint16_t locate, std::uint64_t symbol) noexcept {
  if (symbol == entries_[locate].symbol || symbol_text(symbol).empty()) return false;
  format_into(note_name_, "{}{}", notes::locate, locate);
  format_into(note_value_, "{} {}", generation_,
              std::string_view(symbol_text(symbol).data(), symbol_bytes));
  return true;
}

std::string_view ItchKeys::key_text(std::uint16_t locate) noexcept {
  if (entries_[locate].symbol != 0) return symbol_text(entries_[locate].symbol);
  format_into(unnamed_key_, "#{}", locate);
  return unnamed_key_.view();
}

}  // namespace fanwire::feed
