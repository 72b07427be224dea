// The parameters that only sm_90a has. parameters.cpp gives their meanings; -1 is a value to be derived.
#pragma once

#include <array>
#include <cstdint>

namespace heddle {

enum class LoadRoute : std::uint8_t { automatic, tma, repack };
enum class StoreRoute : std::uint8_t { automatic, tma, staged, direct };

struct HopperTuning {
  std::array<int, 2> block_tile = {-1, -1};
  bool fit_tiles = false;
  int consumers = -1;
  bool ping_pong = false;
  int stages = -1;
  int first_loads = -1;
  int blocks_per_sm = 1;
  bool promote_sums = true;

  LoadRoute load_route_a = LoadRoute::automatic;
  LoadRoute load_route_b = LoadRoute::automatic;
  StoreRoute store_route = StoreRoute::automatic;
  int store_alignment = -1;
  int store_buffers = -1;
  int deferred_stores = -1;

  int cluster_split_u = 1;
  int stream_k_waves = 0;
  int stream_k_parts = 4;
  int persistent_blocks = -1;
  bool dependent_launch = true;
  int prefetch_steps = 2;
  int look_ahead = 0;

  bool operator==(const HopperTuning&) const = default;
};

}  // namespace heddle
