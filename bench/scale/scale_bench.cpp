#include "cases.hpp"

namespace fanwire::bench {

void add_scale_cases(Catalog& /*catalog*/) {}

}  // namespace fanwire::bench
