// Capture files, read by libpcap: pcap of either byte order and resolution, and pcapng.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "port/frame.hpp"
#include "port/input_file.hpp"
#include "port/port.hpp"

namespace fanwire::port {

/// Looks at the first bytes, and skips none.
[[nodiscard]] bool is_capture(InputFile& file);

struct CapturedFrame {
  Bytes bytes;
  TimeNs time = 0;
  std::uint64_t offset = 0;  ///< Of its record, in the file's content.
  bool snapped = false;      ///< The frame on the wire was longer.
};

class CapturePort final : public Port {
 public:
  /// `filter` is in tcpdump's syntax. Unless it says `vlan`, it sees frames without their tags.
  /// Throws Error if the file is no capture, its link type is unknown, or the filter is bad.
  explicit CapturePort(InputFile file, const std::string& filter = {});
  ~CapturePort() override;

  /// Empty only at the end.
  std::span<const Datagram> receive() override;
  /// In place of `receive`: the next frame that passes the filter, valid until the next call.
  [[nodiscard]] std::optional<CapturedFrame> next_frame();
  [[nodiscard]] LinkType link_type() const noexcept;

  /// Once exhausted: set if the file is cut or damaged, with the end of its last whole record.
  [[nodiscard]] const std::optional<Cut>& cut() const noexcept;

  [[nodiscard]] bool exhausted() const override;
  [[nodiscard]] Input::Wakeup wakeup() override;
  [[nodiscard]] PortCounters counters() override;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::port
