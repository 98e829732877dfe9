// Reading a journal back.
#include "cases.hpp"
#include "engine/resume.hpp"
#include "systems/bare_ring.hpp"
#include "systems/fanwire_history.hpp"

namespace fanwire::bench {

void add_history_cases(Catalog& catalog) {
  using enum Query::Kind;
  const auto kinds = {everything, key, seek, snapshot};
  auto store = std::make_shared<Store>(standard_history(), fill_journal);
  add_queries<FanwireConnected>(catalog, "fanwire", store, kinds);
  add_queries<FanwireNew>(catalog, "fanwire-new", store, kinds);
  add_queries<FanwireFiles>(catalog, "fanwire-files", store, kinds);

  if (store->history().messages < resume_messages_min()) {
    store = std::make_shared<Store>(History{resume_messages_min()}, fill_journal);
  }
  catalog.add("latency/resume/fanwire", [store] { return resume_latency(*store); });
  catalog.add("latency/resume/floor", one_way<BareRing>, wake_plan(small_payload_bytes));
}

}  // namespace fanwire::bench
