#pragma once

#include "harness/catalog.hpp"

namespace fanwire::bench {

void add_hot_path_cases(Catalog& catalog);

}  // namespace fanwire::bench
