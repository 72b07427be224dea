// The cost model's constants. bench/hopper/fit.cpp finds them from timings; none belongs to a shape.
#pragma once

namespace heddle::hopper {

struct Rates {
  // The clock falls as the tensor cores get busy, since power limits it.
  double loaded_cycles_per_us = 1440;

  // One step of K on one SM.
  double shared_write_weight = 0.223;  // of a byte that TMA writes, against one that wgmma reads
  double step_cycles = 27;             // a consumer's barriers
  double promote_cycles = 224;      // from the end of short sums to the start of the next, besides the adding
  double fit_cycles = 44.9;         // choosing a narrowed tile's wgmma
  double sm_bytes_per_us = 138e3;   // that arrive, whichever block asked for them
  double line_cycles = 0.668;       // of TMA, for each line that it loads
  double split_line_cycles = 3.47;  // if the line does not start on 128 bytes
  double zero_line_cycles = 4.08;   // if it lies beyond the operand
  double tail_line_cycles = 1.28;   // if it lies beyond K
  double load_latency_us = 1.01;
  double held_stages = 0.88;             // that are being multiplied, and so cannot be on their way
  double multicast_latency_us = 0.0945;  // more, since blocks wait for each other
  double split_line_latency_us = 0.175;
  double coupling_loss = 0.0393;  // of promoted products, where blocks wait for each other
  double piece_loss = 0.0291;     // where a tile is too wide for one wgmma

  // Between two tiles.
  double tile_cycles = 963;
  double chunk_cycles = 88.9;  // for each chunk that is not deferred
  double fit_tile_cycles = 456;
  double split_store_weight = 1.3;  // if lines of D do not start on 128 bytes

  // The whole chip.
  double l2_bytes_per_sm_us = 66.4e3;
  double sm_groups = 5.92;          // in effect; each has one way to L2
  double split_line_weight = 1.09;  // of a line that does not start on 128 bytes
  double unserved_loss = 0.161;     // of memory, as the share of the SMs that ask falls to none
  double early_spread = 3.78;       // SMs whose share of that a block has, if it started early
  double short_read_loss = 0.0203;  // where a step reads only one line of each row
  double evicted_share = 0.0979;    // of an operand with NonTemporal that many clusters read
  double resident_share = 0.288;    // of L2, which keeps a copy in each of its halves

  // Before the first step and after the last.
  double start_us = 1.5;
  double prefetch_us = 0.25;     // of memory's time, which blocks that start early get ahead
  double late_start_us = 0.242;  // more, if blocks must wait for those of the kernel ahead to leave
  double cluster_start_us = 0.299;
  double sm_store_bytes_per_us = 57.1e3;
  double l2_store_bytes_per_sm_us = 33.2e3;
  double cluster_sum_us = 0.184;
  double cluster_bytes_per_us = 28.3e3;
  double second_kernel_us = 0.895;
  double part_us = 0.033;  // for each part that a thread of it adds
  double hand_over_us = 0.433;
  double hand_over_bytes_per_us = 49.4e3;
  double drift_share = 0.0989;  // of what Stream-K's workers read again too far apart in time
};

inline constexpr Rates kFittedRates;

}  // namespace heddle::hopper
