#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

#include "fanwire/types.hpp"

namespace fanwire {

/// A new empty folder, removed with all that it holds. For the demo, the benchmarks and the tests.
class ScratchDir {
 public:
  explicit ScratchDir(
      const std::filesystem::path& parent = std::filesystem::temp_directory_path()) {
    std::string name = parent / "fanwire-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      const std::string cause = std::generic_category().message(errno);
      throw Error("cannot create a folder in " + parent.string() + ": " + cause);
    }
    path_ = name;
  }
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace fanwire
