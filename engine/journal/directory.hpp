// A stream's folder.
#pragma once

#include <optional>
#include <vector>

#include "base/fd.hpp"
#include "journal/format.hpp"

namespace fanwire::journal {

/// A set-group-ID folder is how Unix says that what is made in it is for its group.
[[nodiscard]] bool is_for_group(const std::filesystem::path& folder);

class Directory {
 public:
  /// Ends the name of a file that is still being made.
  static constexpr std::string_view draft_suffix = ".new";
  static constexpr const char* cursors_folder = "cursors";
  static constexpr const char* checkpoint_file = "checkpoint";
  /// Only a replica has it.
  static constexpr const char* replica_file = "replica";

  /// Throws Error if there is no such stream, or if its format is not ours.
  static Directory open(const std::filesystem::path& root, std::string_view stream);
  /// Creates the stream if need be, and locks it against other engines while this object lives.
  static Directory host(const std::filesystem::path& root, std::string_view stream);
  /// The same for a replica, which it creates only if it is given the origin's id.
  static Directory host_replica(const std::filesystem::path& root, std::string_view stream,
                                std::optional<std::uint64_t> stream_id);
  /// Whether there is such a stream. A replica counts once it has been opened.
  static bool holds(const std::filesystem::path& root, std::string_view stream);
  /// Does nothing if there is no such stream. Throws Error if an engine hosts it.
  static void erase(const std::filesystem::path& root, std::string_view stream);
  /// The same, even for a half-made one, unless it is hosted or has had a message.
  static void erase_if_unused(const std::filesystem::path& root, std::string_view stream);

  [[nodiscard]] const base::Fd& fd() const noexcept { return fd_; }
  [[nodiscard]] const std::string& stream() const noexcept { return stream_; }
  [[nodiscard]] std::uint64_t stream_id() const noexcept { return stream_id_; }
  [[nodiscard]] bool is_replica() const noexcept { return is_replica_; }
  /// No engine has yet opened it.
  [[nodiscard]] bool is_blank() const;
  [[nodiscard]] bool deleted() const noexcept { return fd_.deleted(); }
  /// Whether an engine holds the lock. Not for the host's own Directory.
  [[nodiscard]] bool hosted() const;
  /// For messages.
  [[nodiscard]] std::string path_of(std::string_view file) const { return path_ / file; }

  [[nodiscard]] static std::string segment_name(SegmentNumber number);
  [[nodiscard]] static std::string index_name(SegmentNumber number);
  [[nodiscard]] bool has_segment(SegmentNumber number) const;
  /// Empty unless the segment is this stream's, and has started.
  [[nodiscard]] std::optional<SegmentHeader> read_header(SegmentNumber number,
                                                         base::Disk disk = base::Disk::wait) const;
  [[nodiscard]] Signature signature_of(SegmentNumber number) const noexcept {
    return {.segment = number, .stream_id = stream_id_};
  }
  /// When the segment's file was last written, or 0.
  [[nodiscard]] TimeNs modified(SegmentNumber number) const;
  /// Throws Error if they are of another format.
  void check_segment_versions() const;
  /// If it is missing, and this user may.
  void make_cursors_folder() const;
  /// If the folder is a group's, lets it write this. The journal it may only read.
  void let_group_write(const std::string& name) const;
  /// With its index.
  void remove_segment(SegmentNumber number) const;
  void remove_indexes_from(SegmentNumber number) const;
  /// Makes the segment a `.cut` file, and returns its path.
  std::string set_aside(SegmentNumber number) const;
  /// The same with a copy of its end. `segment` is its mapping.
  std::string set_aside_from(SegmentNumber number, std::uint32_t offset, Bytes segment) const;
  /// Where the segment's file has only zeros left. It reads the file, as a mapping would fill
  /// holes.
  [[nodiscard]] std::size_t end_of_content(SegmentNumber number) const;
  /// In order, prepared ones included.
  [[nodiscard]] std::vector<SegmentNumber> segments() const;
  /// What the folder, or one within it, holds. Empty if there is none.
  [[nodiscard]] std::vector<std::string> list(std::string_view folder = ".") const;
  [[nodiscard]] std::filesystem::space_info space() const;

  /// Empty if the file does not exist and `flags` do not create it.
  [[nodiscard]] base::Fd open_file(const std::string& name, int flags) const;
  /// Replaces a file durably, and all at once.
  void replace_file(const std::string& name, Bytes content) const;
  void rename_file(const std::string& from, const std::string& to) const;
  void remove_file(const std::string& name) const noexcept;
  /// Flushes a file's data or, given `fd()`, the folder's names.
  void flush(const base::Fd& file) const;

 private:
  Directory(const std::filesystem::path& root, std::string_view stream);
  [[nodiscard]] bool has_file(const std::string& name) const;
  void open_folder();
  void remove_folder() const;
  /// All of the group's permissions if the folder is for its group, or else none.
  [[nodiscard]] mode_t group_bits() const noexcept;
  [[nodiscard]] bool has_had_messages() const;
  void lock() const;
  [[nodiscard]] bool read_signature();
  void sign(std::uint64_t stream_id, bool as_replica);
  void refuse_version(std::uint32_t version) const;

  std::string stream_;
  std::filesystem::path path_;
  base::Fd fd_;
  std::uint64_t stream_id_ = 0;
  bool is_replica_ = false;
};

}  // namespace fanwire::journal
