// The cost model's constants. bench/hopper/fit.cpp fits them to timings, and writes them here. All are
// positive, and none is specific to a shape or a card.
#pragma once

namespace heddle::nvidia {

struct Rates {
  // The clock falls as the tensor cores get busy, since power limits it.
  double light_cycles_per_us = 1820;
  double loaded_cycles_per_us = 1520;
  double idle_us = 26;            // a product this short leaves the card far from that limit
  double l2_energy = 0.0202;      // the time that the limit adds, relative to L2's time
  double memory_energy = 0.0589;  // and to memory's

  // Multiplying one k tile.
  double shared_write_weight = 0.257;       // of a byte that TMA writes, against one that wgmma reads
  double k_tile_cycles = 36.8;              // a consumer's barriers
  double fit_cycles = 74.8;                 // choosing a narrowed tile's wgmma
  double promote_cycles = 145;              // the gap in wgmma around a promotion, besides the adds
  double overlapped_promote_cycles = 11.4;  // the same with two sets of temporary accumulators
  double promotion_loss = 0.105;            // of the tensor cores' time, with either
  double extra_wgmma_loss = 0.0204;         // where a tile is too wide for one wgmma

  // Loading one k tile.
  double sm_bytes_per_us = 182000;       // that an SM receives, multicast or not
  double box_cycles = 22.4;              // of TMA, for each instruction
  double line_cycles = 0.703;            // and for each line that it loads
  double misaligned_line_cycles = 2.56;  // if the line does not start on 128 bytes
  double split_sector_weight = 0.354;    // added to its misalignment if it does not even start on 32
  double zero_line_cycles = 3.24;        // if it lies beyond the operand
  double zero_panel_weight = 0.589;      // of such a line, if it runs along M or N
  double tail_line_cycles = 1.57;        // if it lies beyond K
  double cut_line_cycles = 2.19;         // if K ends inside it
  double load_latency_us = 1.01;
  double multicast_latency_us = 0.0317;  // for each doubling of the cluster
  double misaligned_latency_us = 0.355;
  double held_stages = 0.433;           // that are being multiplied
  double stall_loss = 0.0358;           // where the stages just cover the mean latency
  double unshared_stall_loss = 0.0174;  // more without multicast, since blocks then drift apart
  double cold_stall_weight = 0.637;     // and more if L2 cannot hold the operands

  // Between two tiles.
  double tile_cycles = 807;
  double fit_tile_cycles = 393;
  double chunk_cycles = 46.7;   // for each chunk that is not deferred
  double next_block_us = 1.75;  // where a block has only one tile
  double l2_store_bytes_per_sm_us = 28700;
  double misaligned_store_weight = 1.14;  // if lines of D do not start on 128 bytes
  double clipped_line_weight = 0.163;     // of a line that a TMA store leaves out

  // L2.
  double l2_bytes_per_sm_us = 120000;
  double sm_spread = 1.33;  // SMs' worth of that bandwidth for a block, if others are idle
  double sm_groups = 2.29;  // in effect; each has one path to L2
  double misaligned_line_weight = 1.01;
  double crossing_bytes_per_sm_us = 5590;  // of contended lines
  double contending_readers = 5.73;        // with about so many, half of an operand is contended
  double neighbour_share = 0.213;          // of its readers that count, where they are neighbouring blocks
  double skew_share = 0.0121;              // of Stream-K's loads that no other cluster shares

  // Memory.
  double memory_efficiency = 0.948;      // of the data sheet's bandwidth
  double contended_weight = 1.61;        // of a contended byte
  double idle_sm_loss = 0.057;           // as the SMs that load fall to none
  double queue_us = 0.0205;              // with only this much in flight, the bandwidth would halve
  double short_read_loss = 0.00989;      // where a k tile reads only one line of each row
  double scattered_read_loss = 0.0255;   // the same where no neighbour continues the row
  double misaligned_read_loss = 0.184;   // where k tiles share lines
  double overlapping_read_loss = 0.448;  // where tiles do
  double lone_sm_bytes_per_us = 69100;

  // Before the first main loop.
  double start_us = 2.99;           // with the small kernel that comes before a product
  double cluster_start_us = 0.103;  // for each doubling of the cluster
  double persistent_start_us = 0.142;
  double fit_start_us = 0.157;
  double block_start_us = 0.00343;  // for each block
  double first_stage_bytes_per_us = 244000;

  // After the last one.
  double last_multiply_share = 0.378;
  double last_chunk_us = 0.066;
  double sm_store_bytes_per_us = 42500;
  double last_store_bytes_per_sm_us = 32000;  // when all SMs store at once
  double cluster_sum_us = 0.194;
  double cluster_bytes_per_us = 43800;  // into one block's shared memory
  double second_kernel_us = 0.302;
  double split_us = 0.042;  // for each split that the second kernel adds
  double sum_bytes_per_sm_us = 56300;
  double stream_k_us = 0.186;
  double fix_up_us = 0.257;  // for each transfer of Stream-K's partial sums
  double fix_up_bytes_per_us = 53800;
};

}  // namespace heddle::nvidia
