#include "port/capture_port.hpp"

#include <fmt/core.h>
#include <pcap/pcap.h>
#include <stdio_ext.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <map>

#include "port/frame_filter.hpp"
#include "port/pcap_records.hpp"
#include "port/pcapng_interfaces.hpp"

namespace fanwire::port {
namespace {

using Handle = std::unique_ptr<pcap_t, decltype(&pcap_close)>;

/// A handle with which to compile filters.
Handle open_dead(int link) {
  constexpr int snapshot_bytes = 262'144;
  Handle handle(pcap_open_dead(link, snapshot_bytes), &pcap_close);
  if (!handle) throw std::bad_alloc();
  return handle;
}

LinkType link_type_of(int link, const std::filesystem::path& path) {
  switch (link) {
    case DLT_EN10MB:
      return LinkType::ethernet;
    case DLT_LINUX_SLL:
      return LinkType::linux_cooked;
    case DLT_LINUX_SLL2:
      return LinkType::linux_cooked_v2;
    case DLT_RAW:
    case DLT_IPV4:
      return LinkType::raw_ip;
    case DLT_NULL:
    case DLT_LOOP:
      return LinkType::loopback;
    default:
      throw Error(fmt::format(
          "{} holds {} frames; only Ethernet, Linux cooked, raw IP and loopback frames are read",
          path.string(), pcap_datalink_val_to_description_or_dlt(link)));
  }
}

/// Shows an InputFile to libpcap, which reads only stdio streams.
class StdioView {
 public:
  explicit StdioView(InputFile& file) : file_(file) {
    const Bytes start = file.peek(4);
    if (start.size() >= 4 && load_big32(&start[0]) == PcapngInterfaces::section_block) {
      pcapng_.emplace();
    }
  }

  /// libpcap's number for the link type of the latest frame.
  [[nodiscard]] int link(pcap_t* capture) const {
    if (!pcapng_) return pcap_datalink(capture);
    constexpr int raw_ip_in_files = 101;
    return pcapng_->link_type() == raw_ip_in_files ? DLT_RAW : pcapng_->link_type();
  }

  [[nodiscard]] std::FILE* open() {
    std::FILE* const stream = fopencookie(this, "r", {&read, nullptr, &tell, nullptr});
    if (stream == nullptr) throw std::bad_alloc();
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
    return stream;
  }

  /// Throws what reading threw, which could not pass through libpcap.
  void check() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  static ssize_t read(void* cookie, char* space, std::size_t size) noexcept {
    StdioView& view = *static_cast<StdioView*>(cookie);
    try {
      if (view.pcapng_) return static_cast<ssize_t>(view.pcapng_->read(view.file_, {space, size}));
      // The file's header comes alone, so that stdio holds none of the records.
      if (view.file_.offset() == 0) size = std::min(size, PcapRecords::file_header_bytes);
      const std::size_t count = as_text(view.file_.peek()).copy(space, size);
      view.file_.skip(count);
      return static_cast<ssize_t>(count);
    } catch (...) {
      view.failure_ = std::current_exception();
      return -1;
    }
  }

  static int tell(void* cookie, off64_t* offset, int whence) noexcept {
    if (whence != SEEK_CUR || *offset != 0) return -1;
    *offset = static_cast<off64_t>(static_cast<StdioView*>(cookie)->file_.offset());
    return 0;
  }

  InputFile& file_;
  std::optional<PcapngInterfaces> pcapng_;
  std::exception_ptr failure_;
};

TimeNs time_of(const pcap_pkthdr& header) {
  constexpr std::uint64_t ns_per_second = 1'000'000'000;
  // libpcap takes a pcap file's seconds as signed, which turns dates after 2038 negative.
  const std::uint64_t seconds = static_cast<std::uint32_t>(header.ts.tv_sec);
  return static_cast<TimeNs>(seconds * ns_per_second +
                             static_cast<std::uint32_t>(header.ts.tv_usec));
}

}  // namespace

bool is_capture(InputFile& file) {
  constexpr std::size_t magic_bytes = 4;
  constexpr std::array<std::uint32_t, 4> magics{
      0xA1B2C3D4,  // pcap, microseconds
      0xA1B23C4D,  // pcap, nanoseconds
      0xA1B2CD34,  // pcap, with Kuznetzov's longer records
      0x0A0D0D0A,  // pcapng
  };
  const Bytes start = file.peek(magic_bytes);
  if (start.size() < magic_bytes) return false;
  const std::uint32_t found = load_big32(&start[0]);
  return std::ranges::any_of(magics, [found](std::uint32_t magic) {
    return found == magic || found == __builtin_bswap32(magic);
  });
}

std::string parse_filter(std::string_view expression) {
  const auto compile = [text = std::string(expression)](int dlt, LinkType link) {
    const FrameFilter filter(open_dead(dlt).get(), link, text);
  };
  try {
    compile(DLT_LINUX_SLL2, LinkType::linux_cooked_v2);  // It alone knows `ifindex`.
  } catch (const Error&) {
    compile(DLT_EN10MB, LinkType::ethernet);
  }
  return std::string(expression);
}

struct CapturePort::Impl {
  explicit Impl(InputFile opened) : file(std::move(opened)) {}

  void open() {
    std::array<char, PCAP_ERRBUF_SIZE> error{};
    records = PcapRecords::of(file.peek(PcapRecords::file_header_bytes));
    std::FILE* const stream = view.open();
    capture.reset(
        pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, error.data()));
    if (!capture) {
      static_cast<void>(std::fclose(stream));
      view.check();
      throw Error(fmt::format("cannot read {} as a capture: {}", file.path().string(),
                              file.cut() ? describe(*file.cut()) : error.data()));
    }
    follow_link();
  }

  [[gnu::noinline]] void follow_link() {
    const int latest = view.link(capture.get());
    if (latest == dlt) return;
    link = link_type_of(latest, file.path());
    dlt = latest;
    if (expression.empty()) return;
    if (!filters.contains(dlt)) {
      const Handle other = open_dead(dlt);
      // The file's own handle knows its byte order, which loopback headers are in.
      pcap_t* const handle = dlt == pcap_datalink(capture.get()) ? capture.get() : other.get();
      filters.try_emplace(dlt, handle, link, expression);
    }
    filter = &filters.at(dlt);
  }

  /// The next frame, before the filter. Empty at the end.
  std::optional<PcapRecords::Record> read_record(std::uint64_t& offset) {
    if (records) {
      offset = file.offset();
      if (const auto record = records->read(file.peek(PcapRecords::record_bytes_max))) {
        file.skip(PcapRecords::header_bytes + record->frame.size());
        return record;
      }
      records.reset();  // libpcap reads ahead, so the rest is its own.
    }
    offset = static_cast<std::uint64_t>(ftello(pcap_file(capture.get())));
    pcap_pkthdr* header = nullptr;
    const u_char* data = nullptr;
    const int status = pcap_next_ex(capture.get(), &header, &data);
    if (status != 1) {
      end_at(offset, status == PCAP_ERROR);
      return std::nullopt;
    }
    follow_link();
    return {{std::as_bytes(std::span(data, header->caplen)), header->len, time_of(*header)}};
  }

  [[gnu::noinline]] void end_at(std::uint64_t offset, bool failed) {
    exhausted = true;
    view.check();
    const bool at_end = std::feof(pcap_file(capture.get())) != 0;
    if (at_end && file.cut()) {
      cut = Cut{offset, file.cut()->reason};
    } else if (failed && at_end) {
      cut =
          Cut{offset, fmt::format("the file ends {} bytes into a record", file.offset() - offset)};
    } else if (failed) {
      cut = Cut{offset,
                fmt::format("the record there cannot be read ({})", pcap_geterr(capture.get()))};
    }
  }

  [[gnu::noinline]] void report_partial(const CapturedFrame& frame, FrameKind kind) {
    const std::optional<NetworkLayer> layer = find_network_layer(link, frame.bytes);
    if (!on_partial || !layer || frame.bytes.size() < layer->offset + ipv4_header_bytes_min) return;
    const Bytes ip = frame.bytes.subspan(layer->offset);
    const std::size_t port_offset = (std::to_integer<std::size_t>(ip[0]) & 0xF) * 4 + 2;
    constexpr std::uint16_t fragment_offset = 0x1FFF;
    const bool is_start = (load_big16(&ip[6]) & fragment_offset) == 0;
    PartialDatagram partial{.address = load_big32(&ip[16]),
                            .port = {},
                            .time = frame.time,
                            .cause = frame.snapped ? "cut by the snapshot length" : "truncated"};
    if (is_start && ip.size() >= port_offset + 2) partial.port = load_big16(&ip[port_offset]);
    if (kind == FrameKind::fragment) {
      partial.cause = "IP fragments, which are not put together";
      const FragmentId id{load_big32(&ip[12]), partial.address, load_big16(&ip[4])};
      if (is_start) fragmented = {id, partial.port};
      if (id == fragmented.first) partial.port = fragmented.second;
    }
    on_partial(partial);
  }

  using FragmentId = std::array<std::uint32_t, 3>;  // Source, destination and identification.
  // The latest fragmented datagram and its port, which only its first fragment shows.
  std::pair<FragmentId, std::optional<std::uint16_t>> fragmented;
  std::function<void(const PartialDatagram&)> on_partial;

  InputFile file;
  StdioView view{file};
  std::optional<PcapRecords> records;
  Handle capture{nullptr, &pcap_close};
  LinkType link = LinkType::ethernet;
  int dlt = -1;
  std::string expression;
  std::map<int, FrameFilter> filters;
  FrameFilter* filter = nullptr;
  bool exhausted = false;
  std::optional<Cut> cut;
  PortCounters counters;
  std::array<Datagram, burst_max> burst;
  // libpcap keeps only the latest frame. A burst ends when the largest payload might not fit.
  std::array<std::byte, 2 * udp_payload_bytes_max> payloads{};
};

CapturePort::CapturePort(InputFile file, const std::string& filter)
    : impl_(std::make_unique<Impl>(std::move(file))) {
  impl_->expression = filter;
  impl_->open();
}

CapturePort::~CapturePort() = default;

void CapturePort::on_partial(std::function<void(const PartialDatagram&)> handler) {
  impl_->on_partial = std::move(handler);
}

std::optional<CapturedFrame> CapturePort::next_frame() {
  Impl& self = *impl_;
  while (!self.exhausted) {
    std::uint64_t offset = 0;
    const std::optional<PcapRecords::Record> record = self.read_record(offset);
    if (!record) break;
    ++self.counters.frames;
    const auto& [bytes, wire_bytes, time] = *record;
    if (self.filter == nullptr || self.filter->matches(bytes, wire_bytes)) {
      return CapturedFrame{bytes, time, offset, bytes.size() < wire_bytes};
    }
    ++self.counters.ignored;
  }
  return std::nullopt;
}

[[gnu::flatten]] std::span<const Datagram> CapturePort::receive() {
  Impl& self = *impl_;
  std::span<std::byte> space = self.payloads;
  std::size_t count = 0;
  while (count < burst_max && space.size() >= udp_payload_bytes_max) {
    const std::optional<CapturedFrame> frame = next_frame();
    if (!frame) break;
    Datagram& datagram = self.burst[count];
    const FrameKind kind = parse_frame(self.link, frame->bytes, datagram);
    if (kind != FrameKind::udp) {
      count_skipped(self.counters, kind, frame->snapped);
      if (kind == FrameKind::fragment || kind == FrameKind::cut_short)
        self.report_partial(*frame, kind);
      continue;
    }
    std::copy(datagram.payload.begin(), datagram.payload.end(), space.begin());
    datagram.payload = space.first(datagram.payload.size());
    datagram.time = frame->time;
    space = space.subspan(datagram.payload.size());
    ++count;
  }
  return std::span(self.burst).first(count);
}

const std::optional<Cut>& CapturePort::cut() const noexcept { return impl_->cut; }
const InputFile& CapturePort::input() const noexcept { return impl_->file; }
bool CapturePort::exhausted() const { return impl_->exhausted; }
PortCounters CapturePort::counters() { return impl_->counters; }

Input::Wakeup CapturePort::wakeup() {
  if (exhausted()) return {};
  return {.within = std::chrono::nanoseconds(0)};
}

}  // namespace fanwire::port
