#pragma once

#include "harness/catalog.hpp"

namespace fanwire::bench {

void add_shape_cases(Catalog& catalog);
void add_reading_commands(Catalog& catalog);
void add_writing_commands(Catalog& catalog);
void add_start_cases(Catalog& catalog);

}  // namespace fanwire::bench
