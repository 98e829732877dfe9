#pragma once

#include "harness/catalog.hpp"

namespace fanwire::bench {

void add_delivery_cases(Catalog& catalog);
void add_sustained_cases(Catalog& catalog);
void add_disconnect_cases(Catalog& catalog);
void add_footprint_cases(Catalog& catalog);
void add_history_cases(Catalog& catalog);
void add_growth_cases(Catalog& catalog);
void add_import_cases(Catalog& catalog);
void add_wire_cases(Catalog& catalog);
void add_output_cases(Catalog& catalog);
void add_cascade_cases(Catalog& catalog);
void add_relay_hop_cases(Catalog& catalog);
void add_c_cases(Catalog& catalog);
void add_python_cases(Catalog& catalog);
void add_scrape_cases(Catalog& catalog);
void add_fanout_cases(Catalog& catalog);
void add_interface_cases(Catalog& catalog);
void add_scale_cases(Catalog& catalog);
void add_link_cases(Catalog& catalog);
void add_link_floor_cases(Catalog& catalog);
void add_aeron_cases(Catalog& catalog);
void add_aeron_udp_cases(Catalog& catalog);
void add_iceoryx_cases(Catalog& catalog);
void add_jetstream_cases(Catalog& catalog);
void add_zeromq_cases(Catalog& catalog);

}  // namespace fanwire::bench
