// The cost model's constants. bench/hopper/fit.cpp fits them to timings, and writes them here. All are
// positive, and none is specific to a shape or a card.
#pragma once

namespace heddle::nvidia {

struct Rates {
  // The clock falls as the tensor cores get busy, since power limits it.
  double light_cycles_per_us = 2010;
  double loaded_cycles_per_us = 1680;
  double idle_us = 5.99;                   // a product this short leaves the card far from that limit
  double l2_bytes_per_lost_us = 1.39e+09;  // what L2 sends, for each microsecond that the limit adds
  double memory_energy = 0.0512;           // the time that it adds, relative to memory's

  // Multiplying one k tile.
  double shared_write_weight = 0.32;  // of a byte that TMA writes, against one that wgmma reads
  double k_tile_cycles = 52.6;        // a consumer's barriers
  double ping_pong_cycles = 11.1;     // the same where it has a whole tile
  double fit_cycles = 42.6;           // choosing a narrowed tile's wgmma
  double promote_cycles = 140;        // the gap in wgmma around a promotion, besides the adds
  double promotion_loss = 0.0788;  // of the tensor cores' time, with one set of temporary accumulators or two
  double extra_wgmma_loss = 0.0316;  // where a tile is too wide for one wgmma
  double scale_cycles = 17.7;        // that block scales add to a promotion
  double scale_load_cycles = 1.64;   // and for each scale that a thread reads
  double scale_loss = 0.125;         // of the tensor cores' time
  double scale_load_loss = 0.011;    // and for each scale that a thread reads

  // Decoding a packed operand.
  double sm_decodes_per_cycle = 37.4;         // weights
  double warpgroup_decodes_per_cycle = 31.7;  // by one warpgroup
  double decode_issue_share = 0.603;          // of the tensor cores' time, in which the ALUs cannot decode
  double decode_tensor_cycles = 0.00315;      // that the tensor cores lose for each weight
  double decode_k_tile_cycles = 33.8;         // until the first codes of a k tile are decoded

  // Loading one k tile.
  double sm_bytes_per_us = 211000;       // that an SM receives, multicast or not
  double box_cycles = 13.8;              // of TMA, for each instruction
  double line_cycles = 0.912;            // and for each line that it loads
  double misaligned_line_cycles = 2.83;  // if the line does not start on 128 bytes
  double split_sector_weight = 0.611;    // added to its misalignment if it does not even start on 32
  double zero_line_cycles = 3.94;        // if it lies beyond the operand
  double zero_panel_weight = 0.524;      // of such a line, if it runs along M or N
  double narrow_line_cycles = 0.519;     // more if it runs along an M or N that is shorter than it
  double tail_line_cycles = 1.42;        // if it lies beyond K
  double cut_line_cycles = 0.896;        // if K ends inside it
  double load_latency_us = 0.769;
  double stage_bytes_per_us = 173000;    // which a stage's size adds to that
  double multicast_latency_us = 0.0127;  // for each doubling of the cluster
  double misaligned_latency_us = 0.15;
  double held_stages = 0.512;         // that are being multiplied
  double stall_loss = 0.119;          // where the stages just cover the mean latency
  double drift_stall_loss = 0.0201;   // more where blocks without multicast are out of step
  double busy_stall_weight = 0.296;   // and more if memory is busy
  double cold_stall_weight = 0.0782;  // or L2 cannot hold the operands

  // LookAhead, with which TMA and L2 see each line twice.
  double look_ahead_latency_weight = 0.877;
  double look_ahead_stall_weight = 0.443;
  double look_ahead_tma_weight = 1.29;
  double look_ahead_loss = 0.0171;
  double look_ahead_read_loss = 0.0606;

  // Between two tiles.
  double tile_cycles = 816;
  double producer_tile_us = 0.196;     // that the producer needs to find a tile and begin it
  double ping_pong_tile_cycles = 413;  // until the next consumer has the tensor cores
  double fit_tile_cycles = 513;
  double chunk_cycles = 62.4;   // for each chunk that is not deferred
  double gate_cycles = 0.0534;  // for each sum of a gated tile
  double next_block_us = 1.02;  // where a block has only one tile
  double l2_store_bytes_per_sm_us = 32300;
  double misaligned_store_weight = 1.12;    // if lines of D do not start on 128 bytes
  double misaligned_stride_weight = 0.927;  // more if D's stride is the cause
  double clipped_line_weight = 0.0859;      // of a line that a TMA store leaves out

  // Groups.
  double group_start_us = 2.03;          // reading the ends
  double group_ticket_us = 1.17;         // from asking for a work item to having it
  double group_item_us = 0.144;          // that each adds
  double group_mask_us = 0.427;          // while all consumers clear the K of a neighbour
  double group_multicast_loss = 0.0142;  // of the time, since the blocks of a cluster wait for each other
  double group_decode_loss = 0.183;  // of the time of a lone consumer that decodes; others fill its pauses
  double group_decode_fit_cycles = 117;    // choosing a narrowed tile's wgmma, for each decoded part
  double group_decode_drain_cycles = 428;  // or waiting for the last one of a k tile
  double group_idle_gain = 0.116;     // of a consumer's share of the time, if its rows lie beyond the group
  double group_reread_share = 0.23;   // of a weight, that each further piece of its group costs memory
  double group_cached_loss = 0.0159;  // and that any weight costs which does not leave L2 first
  double group_queue_us = 0.095;  // with only this much of the weights in flight, the bandwidth would halve
  double group_unmixed_power = 0.578;  // 1 if a wave had groups of one size, and 0 if it had all
  double group_tail_share = 0.13;      // of a work item's time, in which too few SMs load to keep memory busy
  double group_energy = 0.135;         // that memory's time adds when the tensor cores are busy
  double group_sum_weight = 3.26;      // of the time that the second kernel takes without groups

  // L2.
  double l2_bytes_per_sm_us = 77500;
  double sm_spread = 2.76;          // SMs' worth of that bandwidth for a block, if others are idle
  double sm_groups = 2.74;          // in effect; each has one path to L2
  double neighbour_groups = 0.737;  // those that neighbouring blocks lie in
  double drift_groups = 10.5;       // times as many, in effect, once blocks are out of step
  double unshared_share = 0.0904;   // of requests that are never joined
  double misaligned_line_weight = 0.343;
  double ping_pong_l2_weight = 0.574;
  double crossing_bytes_per_sm_us = 4600;  // of contended lines
  double contending_readers = 6.57;        // with about so many, half of an operand is contended
  double neighbour_share = 0.031;          // of its readers that count, where they are neighbouring blocks
  double hot_line_us = 0.000295;           // for each cluster that reads the same line
  double hot_k_tile_us = 9.78e-06;         // and for each line's length of K
  double short_row_weight = 4.41;          // of each further row in that line
  double placement_loss = 0.0624;          // of L2's time, where that is as long as any other
  double skew_share = 0.00955;             // of Stream-K's loads that no other cluster shares

  // Memory.
  double memory_efficiency = 0.944;      // of the data sheet's bandwidth
  double write_weight = 0.957;           // of a byte of D, some of which L2 keeps
  double short_write_bytes = 4.08;       // that each run of a line of D costs besides its own
  double ping_pong_write_loss = 0.0884;  // where L2 cannot keep D
  double contended_weight = 0.485;       // of a contended byte
  double idle_sm_loss = 0.0451;          // as the SMs that load fall to none
  double queue_us = 0.00533;             // with only this much in flight, the bandwidth would halve
  double short_read_loss = 0.0205;       // where a k tile reads only one line of each row
  double scattered_read_loss = 0.0544;   // the same where no neighbour continues the row
  double misaligned_read_loss = 0.132;   // where k tiles share lines
  double overlapping_read_loss = 0.355;  // where tiles do
  double lone_sm_bytes_per_us = 122000;

  // Before the first main loop.
  double start_us = 2.23;            // with the small kernel that comes before a product
  double cluster_start_us = 0.0853;  // with multicast
  double persistent_start_us = 0.312;
  double fit_start_us = 0.137;
  double block_start_us = 0.00269;  // for each block
  double stage_start_us = 0.00627;  // for each stage's barriers
  double first_load_us = 0.0485;    // for each stage that is filled at once
  double first_stage_bytes_per_us = 127000;
  double burst_share = 0.075;  // of the time that memory needs for all first loads

  // After the last one.
  double last_chunk_us = 0.0571;
  double sm_store_bytes_per_us = 41400;
  double last_store_bytes_per_sm_us = 42500;  // when all SMs store at once
  double cluster_sum_us = 0.124;
  double sent_bytes_per_us = 73200;     // out of one block's registers
  double cluster_bytes_per_us = 60400;  // into one block's shared memory
  double second_kernel_us = 0.331;
  double split_us = 0.0367;  // for each split that the second kernel adds
  double sum_bytes_per_sm_us = 42600;
  double stream_k_us = 0.179;
  double fix_up_us = 0.184;  // for each transfer of Stream-K's partial sums
  double fix_up_bytes_per_us = 63400;
};

}  // namespace heddle::nvidia
