// iceoryx, with chunks written in place and a publisher that waits rather than drops.
#include <iceoryx_hoofs/log/logmanager.hpp>
#include <iceoryx_posh/popo/untyped_publisher.hpp>
#include <iceoryx_posh/popo/untyped_subscriber.hpp>
#include <iceoryx_posh/runtime/posh_runtime.hpp>

#include "cases.hpp"
#include "harness/delivery.hpp"

namespace fanwire::bench {
namespace {

// The default pools take 150 MB, which only makes a round slow to start.
constexpr std::string_view daemon_config = R"(
[general]
version = 1
[[segment]]
[[segment.mempool]]
size = 64
count = 1024
[[segment.mempool]]
size = 1024
count = 1024
)";

iox::capro::ServiceDescription join_as(const iox::RuntimeName_t& name) {
  iox::log::LogManager::GetLogManager().SetDefaultLogLevel(iox::log::LogLevel::kError,
                                                           iox::log::LogLevelOutput::kHideLogLevel);
  iox::runtime::PoshRuntime::initRuntime(name);
  return {"fanwire", "bench", "messages"};
}

struct Iceoryx {
  explicit Iceoryx(Scene& scene) {
    const std::filesystem::path config = scene.round.dir() / "roudi.toml";
    File(config, O_WRONLY | O_CREAT).write(as_bytes(daemon_config));
    scene.round.start_bystander("iox-roudi", [&] {
      const File quiet("/dev/null", O_WRONLY);
      checked(dup2(quiet.descriptor(), STDOUT_FILENO), "silence iox-roudi");
      execlp("iox-roudi", "iox-roudi", "--log-level", "error", "--monitoring-mode", "off",
             "--config-file", config.c_str(), nullptr);
      throw_errno("run iox-roudi");
    });
  }

  class Sender : public Part {
   public:
    explicit Sender(const Iceoryx&) : publisher_(join_as("fanwire-bench-publisher"), options()) {
      while (!publisher_.hasSubscribers())
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }

    template <std::size_t Size>
    void send(Stamp stamp) {
      const auto chunk = publisher_.loan(Size);
      if (chunk.has_error()) throw Error("iceoryx has no chunk to lend");
      stamp.write<Size>(static_cast<std::byte*>(chunk.value()));
      publisher_.publish(chunk.value());
    }

   private:
    static iox::popo::PublisherOptions options() {
      iox::popo::PublisherOptions chosen;
      chosen.subscriberTooSlowPolicy = iox::popo::ConsumerTooSlowPolicy::WAIT_FOR_CONSUMER;
      return chosen;
    }

    iox::popo::UntypedPublisher publisher_;
  };

  class Receiver : public Part {
   public:
    explicit Receiver(const Iceoryx&)
        : subscriber_(join_as("fanwire-bench-subscriber"), options()) {}

    template <class Handler>
    std::size_t poll(Handler handler) {
      const auto chunk = subscriber_.take();
      if (chunk.has_error()) return 0;
      handler(0, Bytes(static_cast<const std::byte*>(chunk.value()),
                       iox::mepoo::ChunkHeader::fromUserPayload(chunk.value())->userPayloadSize()));
      subscriber_.release(chunk.value());
      return 1;
    }

   private:
    static iox::popo::SubscriberOptions options() {
      iox::popo::SubscriberOptions chosen;
      chosen.queueFullPolicy = iox::popo::QueueFullPolicy::BLOCK_PRODUCER;
      return chosen;
    }

    iox::popo::UntypedSubscriber subscriber_;
  };
};

}  // namespace

void add_iceoryx_cases(Catalog& catalog) {
  constexpr std::uint32_t steps = 512;
  for (const std::size_t bytes : payload_sizes) {
    catalog.add_fan_out("iceoryx", one_way<Iceoryx>, latency_plan({}, bytes));
    catalog.add_fan_out("iceoryx", one_way<Iceoryx>, rate_plan({}, bytes, steps));
  }
}

}  // namespace fanwire::bench
