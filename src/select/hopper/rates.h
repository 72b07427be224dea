// The cost model's constants. bench/hopper/fit.cpp finds them from timings; none belongs to a shape.
#pragma once

namespace heddle::hopper {

struct Rates {
  // The clock falls as the tensor cores get busy, since power limits it.
  double loaded_cycles_per_us = 1430;

  // One step of K on one SM.
  double shared_write_weight = 0.221;  // of a byte that TMA writes, against one that wgmma reads
  double step_cycles = 25.6;           // a consumer's barriers
  double promote_cycles = 220;     // from the end of short sums to the start of the next, besides the adding
  double fit_cycles = 43.7;        // choosing a narrowed tile's wgmma
  double sm_bytes_per_us = 141e3;  // that arrive, whichever block asked for them
  double line_cycles = 0.609;      // of TMA, for each line that it loads
  double split_line_cycles = 3.5;  // if the line does not start on 128 bytes
  double zero_line_cycles = 4.23;  // if it lies beyond the operand
  double tail_line_cycles = 1.25;  // if it lies beyond K
  double load_latency_us = 1.02;
  double held_stages = 0.864;            // that are being multiplied, and so cannot be on their way
  double multicast_latency_us = 0.0936;  // more, since blocks wait for each other
  double split_line_latency_us = 0.167;
  double coupling_loss = 0.0386;  // of promoted products, where blocks wait for each other
  double piece_loss = 0.0294;     // where a tile is too wide for one wgmma

  // Between two tiles.
  double tile_cycles = 931;
  double chunk_cycles = 85.2;  // for each chunk that is not deferred
  double fit_tile_cycles = 463;
  double split_store_weight = 1.3;  // if lines of D do not start on 128 bytes

  // The whole chip.
  double l2_bytes_per_sm_us = 64.1e3;
  double sm_groups = 5.21;          // in effect; each has one way to L2
  double split_line_weight = 1.16;  // of a line that does not start on 128 bytes
  double unserved_loss = 0.164;     // of memory, as the share of the SMs that ask falls to none
  double early_spread = 3.78;       // SMs whose share of that a block has, if it started early
  double short_read_loss = 0.0201;  // where a step reads only one line of each row
  double evicted_share = 0.0961;    // of an operand with NonTemporal that many clusters read
  double resident_share = 0.274;    // of L2, which keeps a copy in each of its halves

  // Before the first step and after the last.
  double start_us = 1.52;
  double prefetch_us = 0.252;    // of memory's time, which blocks that start early get ahead
  double late_start_us = 0.236;  // more, if blocks must wait for those of the kernel ahead to leave
  double cluster_start_us = 0.294;
  double sm_store_bytes_per_us = 56.7e3;
  double l2_store_bytes_per_sm_us = 31.8e3;
  double cluster_sum_us = 0.187;
  double cluster_bytes_per_us = 28.5e3;
  double second_kernel_us = 0.873;
  double part_us = 0.0355;  // for each part that a thread of it adds
  double hand_over_us = 0.42;
  double hand_over_bytes_per_us = 46e3;
  double drift_share = 0.108;  // of what Stream-K's workers read again too far apart in time
};

inline constexpr Rates kFittedRates;

}  // namespace heddle::hopper
