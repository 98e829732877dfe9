// tcpdump's filter expressions, made to see through VLAN tags.
#pragma once

#include <pcap/pcap.h>

#include <string>
#include <vector>

#include "port/frame.hpp"

namespace fanwire::port {

/// To libpcap, `udp port 26477` matches no tagged frame. So unless the expression says `vlan`,
/// frames are shown to it without their tags.
class FrameFilter {
 public:
  /// Throws Error.
  FrameFilter(pcap_t* capture, LinkType link, const std::string& expression);
  FrameFilter(const FrameFilter&) = delete;
  FrameFilter& operator=(const FrameFilter&) = delete;
  ~FrameFilter();

  /// `wire_bytes` is the frame's size before any snapping.
  [[nodiscard]] bool matches(Bytes frame, std::size_t wire_bytes);

 private:
  Bytes without_tags(Bytes frame);

  LinkType link_;
  bool sees_tags_;
  bpf_program program_{};
  std::vector<std::byte> untagged_;
};

}  // namespace fanwire::port
