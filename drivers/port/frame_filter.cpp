#include "port/frame_filter.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fanwire::port {

FrameFilter::FrameFilter(pcap_t* capture, LinkType link, const std::string& expression)
    : link_(link), sees_tags_(expression.find("vlan") != std::string::npos) {
  if (pcap_compile(capture, &program_, expression.c_str(), 1, PCAP_NETMASK_UNKNOWN) != 0) {
    throw Error(fmt::format("bad filter '{}': {}", expression, pcap_geterr(capture)));
  }
}

FrameFilter::~FrameFilter() { pcap_freecode(&program_); }

bool FrameFilter::matches(Bytes frame, std::size_t wire_bytes) {
  const Bytes shown = sees_tags_ ? frame : without_tags(frame);
  pcap_pkthdr header{};
  header.caplen = static_cast<bpf_u_int32>(shown.size());
  header.len = static_cast<bpf_u_int32>(wire_bytes - (frame.size() - shown.size()));
  return pcap_offline_filter(&program_, &header, reinterpret_cast<const u_char*>(shown.data())) !=
         0;
}

Bytes FrameFilter::without_tags(Bytes frame) {
  constexpr std::size_t ether_type_bytes = 2;
  const LinkHeader header = link_header(link_);
  const std::optional<NetworkLayer> layer = find_network_layer(link_, frame);
  if (!header.ether_type_offset || !layer || layer->offset == header.bytes) return frame;

  const Bytes shortened = frame.subspan(layer->offset - header.bytes);
  untagged_.assign(shortened.begin(), shortened.end());
  std::ranges::copy(frame.first(header.bytes), untagged_.begin());
  std::ranges::copy(frame.subspan(layer->offset - ether_type_bytes, ether_type_bytes),
                    &untagged_[*header.ether_type_offset]);
  return untagged_;
}

}  // namespace fanwire::port
