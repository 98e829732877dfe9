// `pub` and `import`, beside programs that need only copy or unpack their input into a file.
#include "feed/synthetic_itch.hpp"
#include "interfaces/content.hpp"
#include "interfaces/parts.hpp"
#include "interfaces/program.hpp"
#include "port/frame.hpp"

namespace fanwire::bench {
namespace {

/// Has `filter` copy its input to a file, which must then be `content`.
double time_copy(const std::string& filter, const std::filesystem::path& input,
                 std::string_view content) {
  const std::filesystem::path copy = input.parent_path() / "copy";
  const double ns = time_program({"sh", "-c", filter, copy}, {}, input);
  time_program({"cat", copy}, {content});
  return ns;
}

Figures pub(const Content& content, const std::filesystem::path& dir, bool is_floor) {
  const Messages messages(content);
  std::string lines;
  for (const Messages::Item& item : messages.items()) {
    lines.append(item.key).append(1, '\t').append(item.payload).append(1, '\n');
  }
  const std::filesystem::path input = write_file(dir / "lines", lines);
  if (is_floor) return rate_of(messages.items().size(), time_copy(R"(cat >"$0")", input, lines));
  const Server server(dir);
  const double ns = time_program(command_on(dir, "pub"), {}, input);
  messages.require_stored(dir);
  return rate_of(messages.items().size(), ns);
}

std::string as_itch_file(const Messages& messages) {
  std::string file;
  for (const Messages::Item& item : messages.items()) {
    file.append({'\0', static_cast<char>(item.payload.size())}).append(item.payload);
  }
  return file;
}

/// A pcap file of MoldUDP64, with a few messages in each packet, as an exchange sends them.
std::string as_capture(const Messages& messages) {
  constexpr std::size_t packet_bytes_max = 150;
  std::string file;
  const auto append = [&](std::initializer_list<std::uint32_t> words) {
    file += as_text(std::as_bytes(std::span(words)));
  };
  append({0xA1B2'3C4D, 0x4'0002, 0, 0, 65'535, 1});
  feed::MoldPacker packer("SYNTHETIC", 1, packet_bytes_max);
  const auto add_packet = [&](TimeNs time) {
    const feed::PacketBytes packet = packer.take();
    std::array<std::byte, 2 * packet_bytes_max> space;
    const Bytes frame = port::build_udp_frame(space, {packet, {0x0A00'0001, 1}, {0xE901'0101, 2}});
    const auto size = static_cast<std::uint32_t>(frame.size());
    append({static_cast<std::uint32_t>(time / 1'000'000'000),
            static_cast<std::uint32_t>(time % 1'000'000'000), size, size});
    file += as_text(frame);
  };
  for (const Messages::Item& item : messages.items()) {
    while (!packer.add(as_bytes(item.payload))) add_packet(item.time);
  }
  add_packet(messages.items().back().time);
  return file;
}

struct Import {
  std::string name;
  std::string (*as_file)(const Messages&);
  std::string packer = {};
};

Figures import_file(const Import& what, const std::filesystem::path& dir, bool is_floor) {
  const Messages messages(itch_day);
  const std::string content = what.as_file(messages);
  std::filesystem::path input = write_file(dir / "plain", content);
  if (!what.packer.empty()) {
    const std::filesystem::path plain = std::exchange(input, dir / "packed");
    time_program({"sh", "-c", what.packer + R"( -1 >"$0" && sync "$0")", input}, {}, plain);
  }
  if (is_floor) {
    const std::string unpack = what.packer.empty() ? "cat" : what.packer + " -d";
    return rate_of(messages.items().size(),
                   time_copy(unpack + R"( >"$0" && sync "$0")", input, content));
  }
  Words words{input, "--segment-size", std::to_string(segment_bytes_for_scale())};
  if (what.as_file == as_itch_file) words.insert(words.end(), {"--date", "2019-01-30"});
  const double ns = time_program(command_on(dir, "import", words));
  messages.require_stored(dir);
  return rate_of(messages.items().size(), ns);
}

}  // namespace

void add_writing_commands(Catalog& catalog) {
  const auto add = [&](const std::string& name, auto measure, const auto& what) {
    for (const bool is_floor : {false, true}) {
      catalog.add("rate/" + name + (is_floor ? "/floor" : "/fanwire"), [=] {
        return run_unpinned(
            [&](const std::filesystem::path& dir) { return measure(what, dir, is_floor); });
      });
    }
  };
  for (const Content& content : {short_text, usual_text, long_text}) {
    add("pub:" + content.name, pub, content);
  }
  for (const Import& what : std::vector<Import>{{"itch-gzip", as_itch_file, "gzip"},
                                                {"itch-zstd", as_itch_file, "zstd"},
                                                {"capture", as_capture},
                                                {"capture-gzip", as_capture, "gzip"}}) {
    add("import:" + what.name, import_file, what);
  }
}

}  // namespace fanwire::bench
