// Importing a synthetic ITCH file that is in the page cache.
#include <fstream>

#include "cases.hpp"
#include "drivers/itch_day.hpp"
#include "engine/footprint.hpp"
#include "feed/file_source.hpp"
#include "harness/resident.hpp"
#include "harness/settings.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

constexpr std::uint32_t usual_messages = 5'000'000;

/// The file, flushed so that its own writeback is over before the round.
class ItchFile {
 public:
  ItchFile(const std::filesystem::path& dir, std::uint32_t messages)
      : dir_(dir),
        path_(dir / "synthetic.itch"),
        day_{.symbols = scaled(8000), .messages = messages} {
    feed::write_binary_file(day_, path_);
    File(path_, O_RDONLY).flush();
  }

  [[nodiscard]] const feed::SyntheticDay& day() const noexcept { return day_; }

  void import() const {
    if (!feed::import_files(stream_name, {.paths = {path_}, .dir = dir_, .date = "2019-01-30"})
             .complete) {
      throw Error("the import was incomplete");
    }
  }
  void check_import() const {
    const Expected expected = expect_of(day_, Workload({}, 0, false));
    Digests digests(1);
    require_count(read_journal(dir_, digests), expected.deliveries);
    digests.require_equal(expected.digests);
  }

  void copy() const { std::filesystem::copy_file(path_, copy_path()); }
  void copy_and_flush() const {
    copy();
    File(copy_path(), O_RDONLY).flush();
  }
  void check_copy() const {
    const auto content = [](const std::filesystem::path& path) {
      std::string text(std::filesystem::file_size(path), '\0');
      std::ifstream(path).read(text.data(), static_cast<std::streamsize>(text.size()));
      return text;
    };
    if (content(path_) != content(copy_path())) throw Error("the copy differs");
  }

 private:
  [[nodiscard]] std::filesystem::path copy_path() const { return dir_ / "copy"; }

  std::filesystem::path dir_;
  std::filesystem::path path_;
  feed::SyntheticDay day_;
};

using Step = void (ItchFile::*)() const;

Figures rate_of(Step work, Step check_work) {
  Round round;
  return run_alone(round, [&](Stage& stage) -> Figures {
    const ItchFile file(round.dir(), scaled(usual_messages));
    stage.begin_leading();
    unpin_thread();  // As the command runs.
    const Ticks start = ticks();
    (file.*work)();
    const Ticks end = ticks();
    (file.*check_work)();
    pin_thread(cpus().publisher);
    return {{"per_second", per_second(file.day().messages, end - start)}};
  });
}

Figures import_memory(std::uint32_t times_usual) {
  Round round(sustained_round_limit);
  round.start("import", [&] {
    const ItchFile file(round.dir(), scaled(usual_messages * times_usual));
    Footprint footprint{.bytes_before = resident_bytes(), .keys = file.day().symbols};
    {
      const ResidentPeak peak;
      file.import();
      footprint.bytes = peak.bytes();
    }
    file.check_import();
    const feed::SyntheticItch itch(file.day());
    for (const std::string& symbol : itch.symbols()) footprint.key_text_bytes += symbol.size();
    return footprint.figures();
  });
  return round.finish();
}

}  // namespace

void add_import_cases(Catalog& catalog) {
  catalog.add("rate/import/fanwire",
              [] { return rate_of(&ItchFile::import, &ItchFile::check_import); });
  catalog.add("rate/import/floor",
              [] { return rate_of(&ItchFile::copy_and_flush, &ItchFile::check_copy); });
  catalog.add("rate/import/plain-copy",
              [] { return rate_of(&ItchFile::copy, &ItchFile::check_copy); });
  catalog.add("memory/import:1/fanwire", [] { return import_memory(1); });
  catalog.add("memory/import:10/fanwire", [] { return import_memory(10); });
}

}  // namespace fanwire::bench
