// Local latency while Prometheus's endpoint is scraped.
#include "cases.hpp"
#include "harness/settings.hpp"
#include "metrics/server.hpp"
#include "scrape.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

constexpr std::chrono::milliseconds scrape_period{100};

void leave_the_publishers_cpu() { unpin_thread(cpus().publisher); }

/// fanwire with its metrics server, and another process that scrapes it as Prometheus does.
struct Scraped : Fanwire {
  struct Desk {
    Signal listening;
    Signal scraped;
    Signal finished;
    std::uint16_t port = 0;
  };

  explicit Scraped(Scene& round_scene) : Fanwire(round_scene) {
    scene.round.start("scraper", [this] { return keep_scraping(); });
  }

  class Sender : public Fanwire::Sender {
   public:
    explicit Sender(const Scraped& system)
        : Fanwire::Sender(system),
          desk_(*system.desk),
          server_({.listen = {port::parse_address("127.0.0.1"), 0},
                   .dir = system.scene.round.dir(),
                   .streams = [] { return std::vector{std::string(stream_name)}; },
                   .place_threads = leave_the_publishers_cpu}) {
      desk_.port = server_.address().port;
      desk_.listening.raise();
      desk_.scraped.wait();
    }
    ~Sender() {
      if (std::uncaught_exceptions() == 0) desk_.finished.wait();
    }

   private:
    Desk& desk_;
    metrics::Server server_;
  };

  /// `scrapes` and `scrape_ns` are of those made while messages flowed.
  [[nodiscard]] Figures keep_scraping() const {
    leave_the_publishers_cpu();
    desk->listening.wait();
    if (scrape(desk->port).find("fanwire_stream_up{stream=\"bench\"} 1") == std::string::npos) {
      throw Error("a scrape did not reach the engine");
    }
    desk->scraped.raise();
    while (read_stat(stream_name, scene.round.dir()).last_seq == 0) {
      std::this_thread::sleep_for(scrape_period / 4);
    }
    double scrapes = 0;
    Ticks spent = 0;
    auto next = std::chrono::steady_clock::now();
    do {
      const Ticks start = ticks();
      static_cast<void>(scrape(desk->port, "gzip"));
      spent += ticks() - start;
      ++scrapes;
      std::this_thread::sleep_until(next += scrape_period);
    } while (!scene.stage->sent.raised());
    desk->finished.raise();
    return {{"scrapes", scrapes}, {"scrape_ns", to_ns(spent) / scrapes}};
  }

  Shared<Desk> desk;
};

}  // namespace

void add_scrape_cases(Catalog& catalog) {
  for (const Audience audience : {Audience{1}, Audience{512, true}}) {
    Plan plan = latency_plan(audience, small_payload_bytes);
    plan.messages = whole_bursts(60'000);
    const std::string name = "latency/scraped-" + audience.name();
    catalog.add(name + "/fanwire", one_way<Scraped>, plan);
    catalog.add(name + "/floor", one_way<Fanwire>, plan);
  }
}

}  // namespace fanwire::bench
