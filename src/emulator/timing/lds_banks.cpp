// Bank conflicts. The LDS serves a wave's lanes in fixed groups, and a group takes as many cycles as
// there are different dwords in its busiest bank.
#include <algorithm>
#include <array>
#include <bit>

#include "emulator/timing/timing.h"

namespace heddle::emulator::timing {
namespace {

struct Banking {
  int banks = 32;
  int group_count = 0;
  std::array<std::uint64_t, 8> groups = {};  // masks of lanes
};

constexpr Banking consecutive(int banks, int group_lanes, int wave_lanes = 64) {
  Banking banking{banks, wave_lanes / group_lanes};
  for (int group = 0; group < banking.group_count; ++group) {
    banking.groups[group] = ~std::uint64_t{0} >> (64 - group_lanes) << (group * group_lanes);
  }
  return banking;
}

// The groups of lanes 0 to 31, repeated for 32 to 63.
constexpr Banking interleaved(int banks, std::initializer_list<std::uint64_t> lower_groups) {
  Banking banking{banks};
  for (const std::uint64_t group : lower_groups) {
    banking.groups[banking.group_count++] = group;
    banking.groups[banking.group_count++] = group << 32;
  }
  return banking;
}

using ByDwords = std::array<Banking, 4>;  // for 1 to 4 dwords a lane

constexpr Banking kWideOn32Banks = interleaved(32, {0x00F0000F, 0x000F00F0, 0xF0000F00, 0x0F00F000});
constexpr ByDwords kGfx942Reads = {consecutive(32, 32), consecutive(32, 16), kWideOn32Banks, kWideOn32Banks};
constexpr ByDwords kGfx950Reads = {consecutive(64, 64), consecutive(64, 32), kWideOn32Banks,
                                   interleaved(64, {0x0FF0F00F, 0xF00F0FF0})};
constexpr ByDwords kWave64Writes = {consecutive(32, 32), consecutive(32, 16), consecutive(32, 8),
                                    consecutive(32, 8)};
// Not published: neighbouring lanes, as many as fill the banks.
constexpr ByDwords kGfx1250Banking = {consecutive(64, 32, 32), consecutive(64, 32, 32),
                                      consecutive(64, 16, 32), consecutive(64, 16, 32)};

const ByDwords& banking_of(Arch arch, bool writes) {
  if (arch == Arch::gfx1250) return kGfx1250Banking;
  if (writes) return kWave64Writes;
  return arch == Arch::gfx942 ? kGfx942Reads : kGfx950Reads;
}

// The usual case, and a quick one: no bank is touched twice.
bool banks_differ(const std::uint32_t* addresses, std::uint64_t lanes, int dwords, int banks) {
  const std::uint64_t span = (std::uint64_t{1} << dwords) - 1;
  std::uint64_t used = 0;
  std::uint64_t twice = 0;
  for (; lanes != 0; lanes &= lanes - 1) {
    std::uint64_t touched = std::rotl(span, (addresses[std::countr_zero(lanes)] / 4) & (banks - 1));
    if (banks == 32) touched = (touched | touched >> 32) & 0xFFFFFFFF;
    twice |= used & touched;
    used |= touched;
  }
  return twice == 0;
}

// Lanes that read or write one dword share a cycle; those of an atomic take turns.
int busiest_bank(const std::uint32_t* addresses, std::uint64_t lanes, int dwords, int banks, bool atomic) {
  std::array<std::array<std::uint32_t, 64>, 64> seen;  // by bank, the first `counts[bank]` are set
  std::array<std::uint8_t, 64> counts{};
  for (; lanes != 0; lanes &= lanes - 1) {
    const std::uint32_t first = addresses[std::countr_zero(lanes)] / 4;
    for (int n = 0; n < dwords; ++n) {
      const std::uint32_t dword = first + n;
      const std::uint32_t bank = dword & (banks - 1);
      std::uint32_t* end = seen[bank].data() + counts[bank];
      if (atomic || std::find(seen[bank].data(), end, dword) == end) seen[bank][counts[bank]++] = dword;
    }
  }
  return *std::ranges::max_element(counts);
}

}  // namespace

LdsCost lds_cost(Arch arch, const Instruction& instruction, const std::uint32_t* addresses,
                 std::uint64_t exec) {
  const int dwords = std::clamp((instruction.lane_bytes + 3) / 4, 1, 4);
  const Banking& banking = banking_of(arch, instruction.writes_lds)[dwords - 1];
  const bool atomic = instruction.reads_lds && instruction.writes_lds;
  LdsCost cost;
  for (int group = 0; group < banking.group_count; ++group) {
    const std::uint64_t lanes = banking.groups[group] & exec;
    if (banks_differ(addresses, lanes, dwords, banking.banks)) continue;
    cost.conflict_cycles += busiest_bank(addresses, lanes, dwords, banking.banks, atomic) - 1;
  }
  cost.cycles = banking.group_count + cost.conflict_cycles;
  return cost;
}

}  // namespace heddle::emulator::timing
