// How to compute a problem on sm_90a, as the user asked for it: one typed field for each parameter that it
// honours. rows.cpp gives their names, domains and meanings.
#pragma once

#include <array>
#include <cstdint>

#include "parameters/table.h"
#include "problem/problem.h"

namespace heddle::nvidia {

inline constexpr Pipeline kHopper{"Hopper"};

enum class LoadRoute : std::uint8_t { automatic, tma, repack };
enum class StoreRoute : std::uint8_t { automatic, tma, staged, direct };

struct Solution {
  // TensileLite's parameters.
  int depth_u = kAuto;
  bool source_swap = false;
  std::array<int, 2> cluster_dim = {1, 1};
  int work_group_mapping = 8;
  int global_split_u = 1;
  int stream_k = 0;
  PerSide<int> non_temporal = {};
  int non_temporal_d = 0;

  std::array<int, 2> block_tile = {kAuto, kAuto};
  bool fit_tiles = false;
  int consumers = kAuto;
  bool ping_pong = false;
  int stages = kAuto;
  int first_loads = kAuto;
  int blocks_per_sm = 1;
  bool promote_sums = true;

  PerSide<LoadRoute> load_route = {LoadRoute::automatic, LoadRoute::automatic};
  StoreRoute store_route = StoreRoute::automatic;
  int store_alignment = kAuto;
  int store_buffers = kAuto;
  int deferred_stores = kAuto;

  int cluster_split_u = 1;
  int sum_parts = 1;
  int stream_k_waves = 0;
  int stream_k_parts = 4;
  int persistent_blocks = kAuto;
  bool dependent_launch = true;
  int prefetch_steps = 2;
  int look_ahead = 0;

  static constexpr std::array kPipelines = {&kHopper};
  [[nodiscard]] static const Pipeline& pipeline() { return kHopper; }
  bool operator==(const Solution&) const = default;
};

}  // namespace heddle::nvidia
