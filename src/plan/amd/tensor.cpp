#include "plan/amd/tensor.h"

#include "support/math.h"

namespace heddle {
namespace {

// A wave's load fills one chunk of LDS. The chunks are numbered so that those of an atom are consecutive.
Index chunk_offset(const Tile& tile, const TensorPlan& tensor, const Index& chunk) {
  const int chunk_bytes = tile.lanes * tensor.load_bytes;
  const int bands = tile.waves[tensor.side];
  if (bands == 1 || tensor.atom_loads == tensor.loads) return chunk * chunk_bytes;
  const int per_band = tensor.atom_loads * tile.wave_count() / bands;
  const int band_bytes = tile.wave_rows(tensor.side) * tensor.line_bytes();
  return chunk / per_band % bands * band_bytes +
         (chunk / (per_band * bands) * per_band + chunk % per_band) * chunk_bytes;
}

}  // namespace

Buffer TensorPlan::buffer() const {
  if (is_scale()) return side == kA ? Buffer::block_scale_a : Buffer::block_scale_b;
  return side == kA ? Buffer::a : Buffer::b;
}

std::string_view TensorPlan::name() const {
  if (is_scale()) return side == kA ? "MXSA" : "MXSB";
  return side == kA ? "A" : "B";
}

int tdm_share_lines(const Tile& tile, const TensorPlan& tensor) {
  return ceil_div(tensor.lines(), tile.wave_count());
}

std::vector<Load> slice_loads(const Tile& tile, const TensorPlan& tensor) {
  const Threads who = tile.threads();
  if (tensor.route == Route::tdm) {
    const Place corner{who.wave * tdm_share_lines(tile, tensor), 0};
    return {{corner, tensor.lds.address(corner) + tensor.ring.base}};
  }
  // The lanes write LDS in order, so it is their global addresses that undo the swizzle.
  std::vector<Load> loads;
  for (int i = 0; i < tensor.loads; ++i) {
    const Index offset = chunk_offset(tile, tensor, who.wave + i * tile.wave_count());
    loads.push_back({tensor.lds.place_at(who.lane * tensor.load_bytes + offset),
                     tensor.lds.padded(offset) + tensor.ring.base});
  }
  return loads;
}

std::vector<Read> fragment_reads(const Tile& tile, const TensorPlan& tensor, const Threads& who,
                                 int first_tile, int first_step) {
  const Side side = tensor.side;
  const auto address = [&](const Index& row, const Index& k, int extra_bytes) {
    const Place place = tensor.global.place(row, k);
    return tensor.lds.address({place.line, place.byte + extra_bytes}) + tensor.ring.base;
  };
  if (tensor.is_scale()) {
    const Index k =
        tile.wave_along_k(who) * (tile.depth / tile.local_split) + first_step * tile.instruction.k;
    const bool whole_step = tensor.read_bytes == 4 && tensor.fragment.steps == 1;
    const Index row = tile.operand_row(
        side, who, whole_step ? tile.lane_group(who) % tensor.fragment.tiles + first_tile : first_tile);
    return {{address(row, whole_step ? k : tile.lane_group(who) * kScaleBlock + k, 0), tensor.read_bytes, 0}};
  }
  const Index row = tile.operand_row(side, who, first_tile);
  const int run_bytes = tile.run[side] * tensor.element_bits / 8;
  std::vector<Read> reads;
  for (int byte = 0; byte < 4 * tensor.fragment.registers; byte += tensor.read_bytes) {
    const int element = first_step * tile.lane_elements() + byte / run_bytes * tile.run[side];
    reads.push_back(
        {address(row, tile.operand_k(side, who, element), byte % run_bytes), tensor.read_bytes, byte / 4});
  }
  return reads;
}

}  // namespace heddle
