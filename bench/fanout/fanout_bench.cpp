#include "cases.hpp"

namespace fanwire::bench {

void add_fanout_cases(Catalog& /*catalog*/) {}

}  // namespace fanwire::bench
