#include "feed/itch_survey.hpp"

#include <fmt/core.h>

#include "fanwire/inspect.hpp"
#include "feed/notes.hpp"
#include "feed/sessions.hpp"

namespace fanwire::feed {

Bytes next_unless_stopped(BinaryFile& file, const FileOptions& options) {
  if (file.count() % 65'536 == 0) note_checked(file.input(), options);
  return file.next();
}

std::string stated_date(const std::filesystem::path& path, const std::string& given,
                        std::size_t files) {
  // A date that is given for one file alone can only be meant for that file.
  if (!given.empty() && files == 1) return given;
  return date_in_name(path.filename()).value_or(given);
}

/// Is shown the stream's messages in order. It looks for the file's first, and then follows along.
class ItchSurvey::Matcher {
 public:
  Matcher(const std::filesystem::path& path, const FileOptions& options)
      : options_(options), file_(open_to_read_through(path, options)), expected_(file_.next()) {}

  void show(Bytes message) {
    if (!is_open()) return;
    if (as_text(message) == as_text(expected_)) {
      assume(1);
    } else if (matched_ != 0) {
      parted_ = true;
    }
  }
  /// Takes it on trust that the stream has the next messages.
  void assume(std::uint64_t count) {
    for (; count != 0 && !expected_.empty(); --count, ++matched_) {
      expected_ = next_unless_stopped(file_, options_);
    }
  }
  /// The stream goes on with something that cannot be this file.
  void part() { parted_ = true; }

  [[nodiscard]] bool is_open() const { return !parted_ && !expected_.empty(); }
  [[nodiscard]] bool matched_all() const { return expected_.empty(); }
  [[nodiscard]] std::uint64_t matched() const { return matched_; }
  /// Of the first message that is not matched.
  [[nodiscard]] TimeNs time_of_day() const { return file_.time_of_day(); }

 private:
  const FileOptions& options_;
  BinaryFile file_;
  Bytes expected_;
  std::uint64_t matched_ = 0;
  bool parted_ = false;
};

ItchPart ItchSurvey::identify(const std::filesystem::path& path, Bytes first_message) const {
  const std::string suffix = fmt::format("/{:016x}", fingerprint(first_message));
  const TradingDay day(date_of(path, suffix));
  return {day, fmt::format("{}{}{}", itch_file_prefix, day.date(), suffix)};
}

std::string ItchSurvey::date_of(const std::filesystem::path& path, std::string_view suffix) const {
  if (std::string date = stated_date(path, options_.date, options_.paths.size()); !date.empty()) {
    return date;
  }

  // A renamed copy of a file in the stream has that file's date.
  std::vector<std::string_view> dates;
  notes::for_each_under(recovered_.sources, itch_file_prefix, [&](std::string_view rest, auto) {
    if (rest.ends_with(suffix)) dates.push_back(rest.substr(0, rest.size() - suffix.size()));
  });
  if (dates.size() == 1) return std::string(dates.front());
  throw Error(
      fmt::format("{}: an ITCH file holds only times of day, and its name does not give one date; "
                  "add --date YYYY-MM-DD",
                  path.string()));
}

Part ItchSurvey::examine(Part part, std::span<const Part> earlier, TimeNs end) const {
  auto& itch = std::get<ItchPart>(part.content);
  const auto is_same_day = [&](const Part& other) {
    const auto* content = std::get_if<ItchPart>(&other.content);
    return other.start && content != nullptr && content->day.date() == itch.day.date();
  };
  const std::string day_start(
      notes::find(recovered_.notes, std::string(notes::day) + itch.day.date()));
  itch.starts_day = day_start.empty() && std::ranges::none_of(earlier, is_same_day);
  const TimeNs start = *part.start;
  if (start > end) return part;

  Matcher matcher(part.path, options_);
  if (!day_start.empty()) match_journal(matcher, itch, std::stoull(day_start));
  for (const Part& other : earlier) {
    if (is_same_day(other)) {
      BinaryFile file{open_to_read_through(other.path, options_)};
      while (matcher.is_open()) {
        const Bytes message = next_unless_stopped(file, options_);
        if (message.empty()) break;
        if (file.count() > std::get<ItchPart>(other.content).skip) matcher.show(message);
      }
    } else if (other.start && matcher.matched() != 0) {
      matcher.part();
    }
  }

  const TimeNs rest = itch.day.at(matcher.time_of_day());
  if (matcher.matched_all() || (matcher.is_open() && matcher.matched() != 0)) {
    itch.skip = matcher.matched();
    part.start = matcher.matched_all() ? std::nullopt : std::optional(rest);
  } else if (start < end) {
    refuse_older(part.path, rest < end ? rest : start, end);
  }
  return part;
}

void ItchSurvey::match_journal(Matcher& matcher, const ItchPart& itch, Sequence day_start) const {
  const Sequence last = stream_->last_sequence();
  if (day_start > last) return;
  const Sequence oldest = read_range(stream_->name(), options_.dir).first_seq;
  if (oldest == 0 || oldest > day_start) {
    // Retention has taken the day's start, so the source's position is all that there is to go by.
    const auto source = recovered_.sources.find(itch.source);
    if (source == recovered_.sources.end()) return;
    matcher.assume(source->second - 1);
    if (notes::find(recovered_.notes, notes::source) != itch.source) matcher.part();
    return;
  }

  const TimeNs day_end = itch.day.at(day_ns);
  const auto on_message = [&](const Message& message) {
    if (message.time >= day_end) matcher.part();
    matcher.show(message.payload);
  };
  const auto more = [&] { return matcher.is_open(); };
  read_back(*stream_, day_start, options_, more, on_message);
}

}  // namespace fanwire::feed
