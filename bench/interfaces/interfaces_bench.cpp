#include "cases.hpp"

namespace fanwire::bench {

void add_interface_cases(Catalog& /*catalog*/) {}

}  // namespace fanwire::bench
