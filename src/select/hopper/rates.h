// The cost model's constants. bench/hopper/fit.cpp finds them from timings; none belongs to a shape.
#pragma once

namespace heddle::hopper {

struct Rates {
  // The clock falls as the tensor cores get busy, since power limits it.
  double loaded_cycles_per_us = 1460;

  // One step of K on one SM.
  double shared_write_weight = 0.33;  // of a byte that TMA writes, against one that wgmma reads
  double step_cycles = 58;            // a consumer's barriers
  double promote_cycles = 212;      // from the end of short sums to the start of the next, besides the adding
  double fit_cycles = 58;           // choosing a narrowed tile's wgmma
  double sm_bytes_per_us = 134e3;   // that arrive, whichever block asked for them
  double line_cycles = 0.94;        // of TMA, for each line that it loads
  double split_line_cycles = 2.35;  // if the line does not start on 128 bytes
  double zero_line_cycles = 3.21;   // if it lies beyond the operand
  double load_latency_us = 0.86;
  double multicast_latency_us = 0.11;  // more, since blocks wait for each other
  double step_sharpness = 4.63;        // see blend()

  // Between two tiles.
  double tile_cycles = 732;
  double chunk_cycles = 244;  // for each chunk that is not deferred
  double fit_tile_cycles = 288;
  double split_store_weight = 1.14;  // if lines of D do not start on 128 bytes

  // The whole chip.
  double l2_bytes_per_sm_us = 66.4e3;
  double early_spread = 1.75;      // SMs whose share of that a block has, if it started early
  double short_read_loss = 0.042;  // where a step reads only one line of each row
  double resident_share = 0.4;     // of L2, which keeps a copy in each of its halves
  double l2_energy = 0.038;        // time that the power limit adds, for each unit of L2's time
  double memory_energy = 0.037;
  double sharpness = 3.82;

  // Before the first step and after the last.
  double start_us = 1.13;
  double prefetch_us = 0.34;    // of memory's time, which blocks that start early get ahead
  double late_start_us = 0.57;  // more, if blocks must wait for those of the kernel ahead to leave
  double cluster_start_us = 0.28;
  double sm_store_bytes_per_us = 45.5e3;
  double l2_store_bytes_per_sm_us = 35.4e3;
  double cluster_sum_us = 0.26;
  double cluster_bytes_per_us = 46.2e3;
  double second_kernel_us = 1;
  double hand_over_us = 0.72;
  double hand_over_bytes_per_us = 64.2e3;
  double unaligned_share_loss = 0.031;  // Stream-K's workers drift apart in K and share less in L2
};

}  // namespace heddle::hopper
