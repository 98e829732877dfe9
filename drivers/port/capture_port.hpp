// Capture files, read by libpcap: pcap of either byte order and resolution, and pcapng.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "port/frame.hpp"
#include "port/input_file.hpp"
#include "port/port.hpp"

namespace fanwire::port {

/// Looks at the first bytes, and skips none.
[[nodiscard]] bool is_capture(InputFile& file);

/// Returns the expression. Throws Error unless it is a filter for some kind of capture.
[[nodiscard]] std::string parse_filter(std::string_view expression);

/// A frame that holds only part of a UDP datagram.
struct PartialDatagram {
  std::uint32_t address = 0;          ///< Of its destination.
  std::optional<std::uint16_t> port;  ///< Empty if the part does not show it.
  TimeNs time = 0;
  std::string_view cause;  ///< A literal, such as "cut by the snapshot length".
};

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

  /// `receive` will call this for each such frame that it skips.
  void on_partial(std::function<void(const PartialDatagram&)> handler);

  /// Empty only at the end. Throws Error at a frame whose link type is unknown.
  std::span<const Datagram> receive() override;
  /// In place of `receive`: the next frame that passes the filter, valid until the next call.
  [[nodiscard]] std::optional<CapturedFrame> next_frame();

  /// Once exhausted: set if the file is cut or damaged, with the end of its last whole record.
  [[nodiscard]] const std::optional<Cut>& cut() const noexcept;
  [[nodiscard]] const InputFile& input() const noexcept;

  [[nodiscard]] bool exhausted() const override;
  [[nodiscard]] Input::Wakeup wakeup() override;
  [[nodiscard]] PortCounters counters() override;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::port
