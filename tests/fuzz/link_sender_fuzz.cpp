// A link's sender, whose peer's datagrams are lost, cut and changed at any point of a connection.
#include "link_pair.hpp"

using fanwire::fuzz::LinkPair;

std::vector<std::string> fanwire::fuzz::seeds() { return LinkPair::seeds(); }

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  LinkPair::run(LinkPair::Target::sender, data, size);
  return 0;
}
