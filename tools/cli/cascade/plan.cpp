// fanwire plan: the tiers of relays for a number of subscribers.
#include "cascade/plan.hpp"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <numeric>

#include "cascade/commands.hpp"
#include "cascade/etcd_arguments.hpp"
#include "json_line.hpp"
#include "output.hpp"

namespace fanwire::cli {
namespace {

class PlanCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.count("--subscribers S", subscribers_, "How many there are to serve").required();
    options.value("--fanout R", capacity_.fanout, parse_fanout, "How many each node can feed");
    options.value("--bandwidth RATE", capacity_.bytes_per_second, parse_bandwidth,
                  "Derive the fan-out from what each node can send, as in 10Gbit");
    options.value("--rate RATE", rate_, parse_bandwidth,
                  "The stream's, for --bandwidth, as in 200Mbit");
    options.value("--spare K", spare_, parse_spare, "Extra relays in the first tier");
    options.flag("--json", json_, "Print one JSON object");
  }

  Exit run(const std::filesystem::path& /*dir*/) override {
    const std::uint32_t fanout = derive_fanout();
    std::vector<std::uint64_t> tiers;
    try {
      tiers = cascade::tier_sizes(subscribers_, fanout, spare_);
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
    if (tiers.front() > fanout) {
      report(fmt::format("the first tier's {} relays need an origin with a fan-out above {}",
                         tiers.front(), fanout));
    }
    print(json_ ? json_line({{"tiers", tiers}}) : to_text(tiers, fanout));
    return Exit::done;
  }

 private:
  [[nodiscard]] std::uint32_t derive_fanout() const {
    if (capacity_ == cascade::Capacity())
      throw UsageError("give --fanout, or --bandwidth and --rate");
    if ((capacity_.bytes_per_second == 0) != (rate_ == 0))
      throw UsageError("--bandwidth and --rate go together");
    const std::uint32_t fanout = cascade::fanout_at(capacity_, rate_);
    if (fanout < 2) {
      throw UsageError("that bandwidth, less a fifth in reserve, does not carry the stream twice");
    }
    return fanout;
  }

  [[nodiscard]] std::string to_text(const std::vector<std::uint64_t>& tiers,
                                    std::uint32_t fanout) const {
    std::string text = fmt::format(
        "tiers    {}\nrelays   {}\nfan-out  {}\nroom     {} subscribers\n",
        absl::StrJoin(tiers, ", "), std::accumulate(tiers.begin(), tiers.end(), std::uint64_t{0}),
        fanout, tiers.back() * fanout);
    if (subscribers_ <= fanout) text += "An origin with that fan-out needs no relay.\n";
    return text;
  }

  std::uint64_t subscribers_ = 0;
  cascade::Capacity capacity_;
  std::uint64_t rate_ = 0;
  std::uint32_t spare_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_plan() { return std::make_unique<PlanCommand>(); }

}  // namespace fanwire::cli
