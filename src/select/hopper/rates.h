// The cost model's constants. bench/hopper/fit.cpp finds them from timings; none belongs to a shape.
#pragma once

namespace heddle::hopper {

struct Rates {
  // The clock falls as the tensor cores get busy, since power limits it.
  double loaded_cycles_per_us = 1480;

  // One step of K on one SM.
  double shared_write_weight = 0.25;  // of a byte that TMA writes, against one that wgmma reads
  double step_cycles = 57;            // a consumer's barriers
  double promote_cycles = 221;     // from the end of short sums to the start of the next, besides the adding
  double fit_cycles = 43;          // choosing a narrowed tile's wgmma
  double sm_bytes_per_us = 145e3;  // that arrive, whichever block asked for them
  double line_cycles = 1.21;       // of TMA, for each line that it loads
  double split_line_cycles = 2.5;  // if the line does not start on 128 bytes
  double zero_line_cycles = 3.5;   // if it lies beyond the operand
  double load_latency_us = 0.94;
  double held_stages = 0.91;           // that are being multiplied, and so cannot be on their way
  double multicast_latency_us = 0.14;  // more, since blocks wait for each other
  double split_line_latency_us = 0.14;
  double coupling_loss = 0.045;  // of promoted products, where blocks wait for each other
  double step_sharpness = 5.89;  // see blend()

  // Between two tiles.
  double tile_cycles = 956;
  double chunk_cycles = 137;  // for each chunk that is not deferred
  double fit_tile_cycles = 431;
  double split_store_weight = 1.13;  // if lines of D do not start on 128 bytes

  // The whole chip.
  double l2_bytes_per_sm_us = 72.2e3;
  double early_spread = 3.3;       // SMs whose share of that a block has, if it started early
  double short_read_loss = 0.029;  // where a step reads only one line of each row
  double resident_share = 0.42;    // of L2, which keeps a copy in each of its halves
  double sharpness = 3.27;

  // Before the first step and after the last.
  double start_us = 1.24;
  double prefetch_us = 0.36;    // of memory's time, which blocks that start early get ahead
  double late_start_us = 0.42;  // more, if blocks must wait for those of the kernel ahead to leave
  double cluster_start_us = 0.22;
  double sm_store_bytes_per_us = 56.5e3;
  double l2_store_bytes_per_sm_us = 36.7e3;
  double cluster_sum_us = 0.27;
  double cluster_bytes_per_us = 45.5e3;
  double second_kernel_us = 1.03;
  double hand_over_us = 0.57;
  double hand_over_bytes_per_us = 57.3e3;
  double drift_share = 0.082;  // of what Stream-K's workers read again too far apart in time
};

}  // namespace heddle::hopper
