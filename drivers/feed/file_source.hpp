// Captures and ITCH files as the input of a stream.
#pragma once

#include <memory>
#include <vector>

#include "fanwire/engine.hpp"
#include "feed/feed_options.hpp"

namespace fanwire::feed {

struct FileProgress {
  const std::filesystem::path& path;
  std::uint64_t bytes_read = 0;  ///< Of the file as it is stored.
  /// Added so far, from all the files. Empty while they are still being examined.
  std::optional<std::uint64_t> messages = {};
};

struct FileOptions {
  std::vector<std::filesystem::path> paths = {};
  /// The engine's. Files are compared with what the stream's journal there already holds.
  std::filesystem::path dir = default_dir();
  std::string date = {};    ///< YYYY-MM-DD, for ITCH files whose names give none.
  std::string filter = {};  ///< A BPF expression that picks the packets of captures.
  /// A multiple of the recorded pace. Empty means as fast as possible.
  std::optional<double> speed = {};
  /// While the journal refuses messages, as on a full disk, pause instead of throwing Error.
  bool waits_for_room = false;
  /// Unpack on a thread, which has the CPUs of the one that polls. import_files always does.
  bool unpacks_ahead = false;
  Log log = {};  ///< By default, standard error.
  /// Asked now and then. Once it is true, examining the files throws Error and import_files ends.
  std::function<bool()> stop = {};
  /// Called thousands of times a second, by the thread that reads.
  std::function<void(const FileProgress&)> on_progress = {};
  /// As in FeedOptions, for an end of session in a capture.
  std::function<void()> on_session_end = {};
};

struct ImportPlan;

struct FileReport {
  FeedTotals totals;
  /// False if a file was cut short or damaged, or messages are missing. The log names each place.
  bool complete = true;
  bool stopped = false;  ///< FileOptions::stop ended the import. The same import can finish it.
};

/// Appends to a stream what it lacks of some files, in time order and in bounded steps.
/// As with FeedHandler, its thread must publish nothing else to the stream. Until it is done, the
/// stream's time is a recorded one; see Stream::set_recorded_time.
class FileSource final : public Input {
 public:
  /// Examines the files. Throws Error, having added nothing, if any is refused.
  FileSource(Stream& stream, const FileOptions& options);
  /// The same, but it opens the stream too, and makes a new one only if no file is refused.
  FileSource(Engine& engine, std::string_view stream, const StreamOptions& stream_options,
             const FileOptions& options);
  ~FileSource() override;

  /// Journals some of what is due. Throws Error if the journal cannot take it, unless
  /// FileOptions::waits_for_room.
  std::size_t poll() override;
  [[nodiscard]] Wakeup wakeup() override;

  [[nodiscard]] Stream& stream() const noexcept;

  /// True once every file has been read to its end.
  [[nodiscard]] bool done() const noexcept;
  [[nodiscard]] FileReport report() const noexcept;
  /// What examining the files found.
  [[nodiscard]] const ImportPlan& plan() const noexcept;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// Hosts the stream in FileOptions::dir, appends the files, flushes and closes it. Throws Error.
FileReport import_files(std::string_view stream, const FileOptions& options,
                        const StreamOptions& stream_options = {});

}  // namespace fanwire::feed
