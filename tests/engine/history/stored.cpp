#include "engine/history/stored.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>

namespace fanwire::testing {

std::string read_file(const std::filesystem::path& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  std::ifstream(path).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

void overwrite(const std::filesystem::path& path, std::size_t offset, std::string_view bytes) {
  std::ofstream file(path, exists(path) ? std::ios::in : std::ios::out);
  file.seekp(static_cast<std::streamoff>(offset)).write(bytes.data(), std::ssize(bytes));
  if (!file.flush()) throw std::runtime_error("cannot write " + path.string());
}

std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder,
                                            std::string_view extension) {
  std::vector<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == extension) paths.push_back(entry.path());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::vector<StoredRecord> StoredSegment::records() const {
  const std::string bytes = read_file(path);
  std::vector<StoredRecord> found;
  Sequence sequence = first;
  for (std::size_t at = header_bytes; at + 24 <= bytes.size(); at = found.back().end) {
    std::uint32_t head = 0;
    std::memcpy(&head, &bytes[at], sizeof(head));
    if (head >> 31 == 0) break;
    const std::size_t words = ((head & 0x1fffff) + 7) / 8 + (head >> 21 & 7);
    found.push_back({head >> 24 & 0x7f, sequence, at, at + 24 + words * 8});
    if (found.back().kind == StoredRecord::end_mark) break;
    if (found.back().kind == StoredRecord::message) ++sequence;
  }
  return found;
}

std::vector<StoredSegment> segments_in(const std::filesystem::path& folder) {
  std::vector<StoredSegment> segments;
  for (const auto& path : files_in(folder, ".segment")) {
    Sequence first = 0;
    std::ifstream(path).seekg(24).read(reinterpret_cast<char*>(&first), sizeof(first));
    if (first != 0) segments.push_back({path, first});
  }
  return segments;
}

}  // namespace fanwire::testing
