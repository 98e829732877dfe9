// Finds out how much of an ITCH file the stream already has.
#pragma once

#include "feed/binary_file.hpp"
#include "feed/import_plan.hpp"

namespace fanwire::feed {

/// BinaryFile::next, for loops that may be long. Throws Error once FileOptions::stop says so.
[[nodiscard]] Bytes next_unless_stopped(BinaryFile& file, const FileOptions& options);

/// The date that an ITCH file has by its name, or by the one `given` for an import of so many
/// `files`. Empty if neither says.
[[nodiscard]] std::string stated_date(const std::filesystem::path& path, const std::string& given,
                                      std::size_t files);

/// A BinaryFILE has no session and no numbers, so it is compared with the journal itself.
class ItchSurvey {
 public:
  /// `stream` is null if there is none yet. All three must outlive the survey.
  ItchSurvey(const FileOptions& options, const Stream* stream, const Recovered& recovered)
      : options_(options), stream_(stream), recovered_(recovered) {}

  /// Dates and names a file. Throws Error if nothing gives its date.
  [[nodiscard]] ItchPart identify(const std::filesystem::path& path, Bytes first_message) const;

  /// Takes a part that starts with its file, and moves that start past what the stream will have
  /// after the `earlier` parts, when it will end at `end`. Throws Error if the rest is older.
  [[nodiscard]] Part examine(Part part, std::span<const Part> earlier, TimeNs end) const;

 private:
  class Matcher;

  [[nodiscard]] std::string date_of(const std::filesystem::path& path,
                                    std::string_view suffix) const;
  void match_journal(Matcher& matcher, const ItchPart& itch, Sequence day_start) const;

  const FileOptions& options_;
  const Stream* stream_;
  const Recovered& recovered_;
};

}  // namespace fanwire::feed
