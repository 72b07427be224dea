#include "amd/plan/tile.h"

namespace heddle::amd {

int Tile::lane_outputs() const { return instruction.edge * instruction.edge * instruction.blocks / lanes; }

int Tile::accumulator_registers() const { return lane_outputs() * bits(sum_type()) / 32; }

Threads Tile::threads() const {
  return {Index::wave(thread_count(), lanes), Index::thread(thread_count()) % lanes};
}

Index Tile::wave_along(Side side, const Threads& who) const {
  return side == kA ? who.wave % waves[kA] : who.wave / waves[kA] % waves[kB];
}

Index Tile::wave_along_k(const Threads& who) const { return who.wave / (waves[kA] * waves[kB]); }

Index Tile::lane_group(const Threads& who) const {
  return who.lane / (instruction.edge * instruction.blocks * instruction.input_copies);
}

Index Tile::row(Side side, const Threads& who, const Index& tile, const Index& block,
                const Index& within) const {
  const int width = vector_width[side];
  const Index in_tile = within + (side == kA ? block % blocks[kA] : block / blocks[kA]) * instruction.edge;
  return in_tile * width + wave_along(side, who) * wave_rows(side) +
         (tile / width * (tile_rows(side) * width) + tile % width);
}

Index Tile::operand_row(Side side, const Threads& who, const Index& tile) const {
  return row(side, who, tile, who.lane / instruction.edge % instruction.blocks, who.lane % instruction.edge);
}

Index Tile::operand_k(Side side, const Threads& who, int element) const {
  const int length = run[side];
  const Index k = lane_group(who) * length + wave_along_k(who) * (depth / local_split) +
                  (element / length * length * lane_groups() + element % length);
  return exchanged_k == 0 ? k : k ^ (k / (2 * exchanged_k) % 2 * exchanged_k);
}

PerSide<Index> Tile::output(const Threads& who, PerSide<int> tiles, int element) const {
  const int edge = instruction.edge;
  const int length = instruction.output_run;
  // The rows of all the blocks.
  const Index stacked =
      who.lane / edge * length + (element / length * length * (lanes / edge) + element % length);
  const bool alternate = instruction.blocks_alternate && instruction.blocks > 1;
  const Index block = alternate ? stacked % instruction.blocks : stacked / edge;
  PerSide<Index> within = {alternate ? stacked / instruction.blocks : stacked % edge, who.lane % edge};
  if (swapped) std::swap(within[kA], within[kB]);
  return {row(kA, who, tiles[kA], block, within[kA]), row(kB, who, tiles[kB], block, within[kB])};
}

}  // namespace heddle::amd
