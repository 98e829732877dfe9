// Each interface, on inputs that nothing was tuned to. C and Python are in bench/bindings.
#include "cases.hpp"
#include "interfaces/parts.hpp"

namespace fanwire::bench {

void add_interface_cases(Catalog& catalog) {
  add_shape_cases(catalog);
  add_reading_commands(catalog);
  add_writing_commands(catalog);
  add_start_cases(catalog);
}

}  // namespace fanwire::bench
