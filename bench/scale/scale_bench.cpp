#include "cases.hpp"
#include "scale/scale.hpp"

namespace fanwire::bench {

void add_sizes(Catalog& catalog, const std::string& job, std::initializer_list<std::uint32_t> sizes,
               const std::function<Figures(std::uint32_t)>& run_round) {
  for (const std::uint32_t size : sizes) {
    catalog.add("scale/" + job + ":" + std::to_string(size) + "/fanwire",
                [=] { return run_round(size); });
  }
}

void add_scale_cases(Catalog& catalog) {
  add_day_cases(catalog);
  add_key_cases(catalog);
  add_payload_cases(catalog);
  add_storm_cases(catalog);
  add_stream_cases(catalog);
  add_subscriber_cases(catalog);
}

}  // namespace fanwire::bench
