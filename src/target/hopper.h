// Hopper (sm_90a) as data: the limits that every such GPU has, and the properties in which they differ.
#pragma once

#include <array>
#include <cstdint>

namespace heddle::hopper {

inline constexpr int kWarpThreads = 32;
inline constexpr int kGroupWarps = 4;  // a warpgroup, which issues a wgmma together
inline constexpr int kGroupThreads = kGroupWarps * kWarpThreads;

inline constexpr int kWgmmaRows = 64;
inline constexpr int kWgmmaColumnStep = 8;
inline constexpr int kWgmmaMaxColumns = 256;
inline constexpr int kWgmmaDepthBytes = 32;
inline constexpr int kProductsPerCycle = 4096;  // rows times columns times bytes of K, on one SM

// The 128-byte swizzle permutes the 16-byte units of a line by the line's place among eight.
inline constexpr int kLineBytes = 128;
inline constexpr int kUnitBytes = 16;
inline constexpr int kSwizzleLines = 8;
inline constexpr int kTmaAlignment = 16;  // of every address and stride
inline constexpr int kTmaMaxBox = 256;
inline constexpr double kCyclesPerLoadedLine = 1.6;  // into one SM, from L2
inline constexpr std::int64_t kTmaMaxStrideBytes = std::int64_t{1} << 40;

inline constexpr int kSharedBytesPerSm = 228 * 1024;
inline constexpr int kReservedSharedBytes = 1024;  // the system's, in every block
inline constexpr int kRegistersPerLane = 512;      // shared by all warpgroups on an SM
inline constexpr int kRegisterStep = 8;
inline constexpr int kMaxThreadRegisters = 248;
inline constexpr int kMaxClusterBlocks = 8;

struct DeviceProperties {
  int sms = 0;
  std::int64_t l2_bytes = 0;
  double memory_bytes_per_us = 0;
  // By cluster size, how many clusters run at once with one block on each SM. A cluster stays inside one
  // group of 16 or 18 SMs, so some SMs are left over.
  std::array<int, kMaxClusterBlocks + 1> resident_clusters = {};
};

// An H100 SXM, or a card like it with another number of SMs.
DeviceProperties nominal_device(int sms = 132);

}  // namespace heddle::hopper
