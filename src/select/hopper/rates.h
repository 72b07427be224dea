// The constants of the cost model.
#pragma once

namespace heddle::hopper {

struct Rates {
  double cycles_per_us = 1900;
  double shared_write_weight = 0.3;
  double sm_bytes_per_cycle = 56;
  double step_cycles = 40;
  double promote_cycles = 120;
  double load_latency_cycles = 1400;
  double tile_cycles = 300;
  double store_bytes_per_cycle = 32;
  double l2_bytes_per_sm_cycle = 36;
  double memory_efficiency = 0.92;
  double resident_share = 0.4;
  double product_energy = 1.15;
  double l2_energy = 0.15;
  double memory_energy = 0.2;
  double start_us = 2.0;
  double overlapped_start_us = 1.0;
  double cluster_sum_us = 0.6;
  double cluster_bytes_per_cycle = 24;
  double helper_us = 2.0;
  double hand_over_us = 0.8;
  double sharpness = 5;
};

}  // namespace heddle::hopper
