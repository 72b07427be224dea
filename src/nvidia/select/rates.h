// The cost model's constants. bench/hopper/fit.cpp fits them to timings, and writes them here. All are
// positive, and none is specific to a shape or a card.
#pragma once

namespace heddle::nvidia {

struct Rates {
  // The clock falls as the tensor cores get busy, since power limits it.
  double light_cycles_per_us = 1900;
  double loaded_cycles_per_us = 1650;
  double idle_us = 6.87;                   // a product this short leaves the card far from that limit
  double l2_bytes_per_lost_us = 5.62e+08;  // what L2 sends, for each microsecond that the limit adds
  double memory_energy = 0.0369;           // the time that it adds, relative to memory's

  // Multiplying one k tile.
  double shared_write_weight = 0.273;  // of a byte that TMA writes, against one that wgmma reads
  double k_tile_cycles = 58;           // a consumer's barriers
  double fit_cycles = 49.7;            // choosing a narrowed tile's wgmma
  double promote_cycles = 161;         // the gap in wgmma around a promotion, besides the adds
  double promotion_loss = 0.0842;  // of the tensor cores' time, with one set of temporary accumulators or two
  double extra_wgmma_loss = 0.032;  // where a tile is too wide for one wgmma

  // Decoding a packed operand.
  double sm_decodes_per_cycle = 41.3;     // weights
  double group_decodes_per_cycle = 37;    // by one warpgroup
  double decode_issue_share = 0.256;      // of the tensor cores' time, in which the ALUs cannot decode
  double decode_tensor_cycles = 0.00439;  // that the tensor cores lose for each weight

  // Loading one k tile.
  double sm_bytes_per_us = 195000;       // that an SM receives, multicast or not
  double box_cycles = 9.68;              // of TMA, for each instruction
  double line_cycles = 0.904;            // and for each line that it loads
  double misaligned_line_cycles = 2.98;  // if the line does not start on 128 bytes
  double split_sector_weight = 0.577;    // added to its misalignment if it does not even start on 32
  double zero_line_cycles = 4.4;         // if it lies beyond the operand
  double zero_panel_weight = 0.41;       // of such a line, if it runs along M or N
  double tail_line_cycles = 2.05;        // if it lies beyond K
  double cut_line_cycles = 1.8;          // if K ends inside it
  double load_latency_us = 0.684;
  double stage_bytes_per_us = 88100;     // which a stage's size adds to that
  double multicast_latency_us = 0.0346;  // for each doubling of the cluster
  double misaligned_latency_us = 0.288;
  double held_stages = 0.333;        // that are being multiplied
  double stall_loss = 0.0478;        // where the stages just cover the mean latency
  double drift_stall_loss = 0.025;   // more where blocks without multicast are out of step
  double busy_stall_weight = 0.388;  // and more if memory is busy
  double cold_stall_weight = 0.221;  // or L2 cannot hold the operands

  // LookAhead, with which TMA and L2 see each line twice.
  double look_ahead_latency_weight = 0.724;
  double look_ahead_stall_weight = 0.44;
  double look_ahead_tma_weight = 1.31;
  double look_ahead_loss = 0.00763;
  double look_ahead_read_loss = 0.0382;

  // Between two tiles.
  double tile_cycles = 710;
  double fit_tile_cycles = 415;
  double chunk_cycles = 75;      // for each chunk that is not deferred
  double next_block_us = 0.907;  // where a block has only one tile
  double l2_store_bytes_per_sm_us = 28000;
  double misaligned_store_weight = 1.12;    // if lines of D do not start on 128 bytes
  double misaligned_stride_weight = 0.435;  // more if D's stride is the cause
  double clipped_line_weight = 0.0806;      // of a line that a TMA store leaves out

  // L2.
  double l2_bytes_per_sm_us = 81800;
  double sm_spread = 1.72;         // SMs' worth of that bandwidth for a block, if others are idle
  double sm_groups = 3.62;         // in effect; each has one path to L2
  double neighbour_groups = 1.05;  // those that neighbouring blocks lie in
  double drift_groups = 5.61;      // times as many, in effect, once blocks are out of step
  double unshared_share = 0.121;   // of requests that are never joined
  double misaligned_line_weight = 0.0989;
  double crossing_bytes_per_sm_us = 4720;  // of contended lines
  double contending_readers = 6.04;        // with about so many, half of an operand is contended
  double neighbour_share = 0.214;          // of its readers that count, where they are neighbouring blocks
  double skew_share = 0.0139;              // of Stream-K's loads that no other cluster shares

  // Memory.
  double memory_efficiency = 0.936;      // of the data sheet's bandwidth
  double contended_weight = 0.342;       // of a contended byte
  double idle_sm_loss = 0.0602;          // as the SMs that load fall to none
  double queue_us = 0.0108;              // with only this much in flight, the bandwidth would halve
  double short_read_loss = 0.0213;       // where a k tile reads only one line of each row
  double scattered_read_loss = 0.0331;   // the same where no neighbour continues the row
  double misaligned_read_loss = 0.169;   // where k tiles share lines
  double overlapping_read_loss = 0.253;  // where tiles do
  double lone_sm_bytes_per_us = 99300;

  // Before the first main loop.
  double start_us = 2.32;           // with the small kernel that comes before a product
  double cluster_start_us = 0.068;  // for each doubling of the cluster
  double persistent_start_us = 0.369;
  double fit_start_us = 0.163;
  double block_start_us = 0.00339;  // for each block
  double stage_start_us = 0.0206;   // for each stage's barriers
  double first_stage_bytes_per_us = 256000;
  double burst_share = 0.129;  // of the time that memory needs for all first loads

  // After the last one.
  double last_chunk_us = 0.0867;
  double sm_store_bytes_per_us = 45700;
  double last_store_bytes_per_sm_us = 35700;  // when all SMs store at once
  double cluster_sum_us = 0.11;
  double cluster_bytes_per_us = 39900;  // into one block's shared memory
  double second_kernel_us = 0.163;
  double split_us = 0.037;  // for each split that the second kernel adds
  double sum_bytes_per_sm_us = 50200;
  double stream_k_us = 0.179;
  double fix_up_us = 0.181;  // for each transfer of Stream-K's partial sums
  double fix_up_bytes_per_us = 69000;
};

}  // namespace heddle::nvidia
