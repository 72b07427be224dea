// A wave's part of a batch is `height` neighbouring rows in each of `edge` columns for each column of a lane.
// In LDS it is packed so that an access in the stored shape takes consecutive addresses. The lanes of the
// summed shape would then meet in a few banks, so each bit of their addresses also flips some lower bits,
// which are chosen by counting the conflicts.
#include <algorithm>
#include <bit>
#include <climits>
#include <map>

#include "amd/plan/layout.h"
#include "amd/plan/output.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

constexpr int kIdleLane = -1;
constexpr int kBankRowBytes = 256;  // of the target with the most banks

class RemapPlacer {
 public:
  RemapPlacer(const Target& target, const Tile& tile, const OutputPlan& output, const Remap& remap,
              int element_bytes)
      : target_(target),
        tile_(tile),
        summed_(output.shape),
        remap_(remap),
        bytes_(element_bytes),
        // A longer run is cut to the summed shape's, which could otherwise reach only some of the banks.
        piece_(summed_.width * bytes_ >= 4 ? std::min(summed_.width, remap.shape.width) : remap.shape.width) {
    choose_flips();
  }

  [[nodiscard]] RemapLayout layout() const {
    const Index start = tile_.threads().wave * remap_.wave_bytes + remap_.base;
    RemapLayout result{{.start = start, .width = summed_.width}, {.start = start, .width = piece_}};
    for (int lane = 1; lane < tile_.lanes; lane *= 2) {
      result.summed.lane_bits.push_back(flipped(summed_lane(lane)));
      result.stored.lane_bits.push_back(flipped(stored_lane(lane)));
    }
    const int edge = tile_.instruction.edge;
    std::map<int, int> lines;  // by column
    for (int j = 0; j < summed_.count(kB); ++j) {
      for (const int row : summed_.offsets[kA]) add_element(result.summed, row, j * edge);
      for (int line = 0; line < edge; ++line)
        lines[summed_.offsets[kB][j] + line * tile_.vector_width[kB]] = j * edge + line;
    }
    for (const int column : remap_.shape.offsets[kB]) {
      for (const int row : remap_.shape.offsets[kA]) add_element(result.stored, row, lines.at(column));
    }
    return result;
  }

 private:
  // The address before any flip. A lane's and an element's have no bit in common.
  [[nodiscard]] int packed(int row, int line) const {
    const int width = remap_.shape.width;
    const int edge = tile_.instruction.edge;
    const int along_n = tile_.lanes / remap_.along_m;
    const int rows = remap_.along_m * width;
    const int lane = row / width % remap_.along_m + line % along_n * remap_.along_m;
    const int block = row / rows + line / edge * (remap_.height / rows);
    const int access =
        row % width / piece_ + (line % edge / along_n + block * (edge / along_n)) * (width / piece_);
    return (row % piece_ + (lane + access * tile_.lanes) * piece_) * bytes_;
  }

  [[nodiscard]] int summed_lane(int lane) const {
    return packed(tile_.output({0, lane}, {0, 0}, 0)[kA].at(0), lane % tile_.instruction.edge);
  }
  [[nodiscard]] int stored_lane(int lane) const { return lane * (piece_ * bytes_); }

  [[nodiscard]] int flipped(int address) const {
    int result = address;
    for (const auto& [bit, flip] : flips_) result = result ^ (address / bit % 2 * flip);
    return result;
  }

  // Counts the conflicts among the lanes whose address has no bit above `bit`.
  [[nodiscard]] int conflicts(std::vector<int> addresses, int bit, int bytes) const {
    for (int& address : addresses) address = address < 2 * bit ? flipped(address) : kIdleLane;
    return conflict_cycles(lds_groups(target_.lds_reads, bytes), addresses, bytes) +
           conflict_cycles(lds_groups(target_.lds_writes, bytes), addresses, bytes);
  }

  // Chooses the flips from the lowest address bit up, so that each choice accounts for all the earlier ones.
  void choose_flips() {
    std::vector<int> summed(tile_.lanes);
    std::vector<int> stored(tile_.lanes);
    int lane_bits = 0;
    for (int lane = 0; lane < tile_.lanes; ++lane) {
      lane_bits |= summed[lane] = summed_lane(lane);
      stored[lane] = stored_lane(lane);
    }
    const int granule = std::max(4, std::max(summed_.width, piece_) * bytes_);
    for (; lane_bits != 0; lane_bits -= lowest_bit(lane_bits)) {
      const int bit = lowest_bit(lane_bits);
      std::pair<int, int> best = {INT_MAX, 0};  // conflicts, and the flip
      for (int flip = 0; flip < std::min(bit, kBankRowBytes) && best.first > 0; flip += granule) {
        flips_[bit] = flip;
        best = std::min(
            best,
            {conflicts(summed, bit, summed_.width * bytes_) + conflicts(stored, bit, piece_ * bytes_), flip});
      }
      flips_[bit] = best.second;
      if (best.second == 0) flips_.erase(bit);
    }
  }

  // Bits that no lane sets can go into the instruction's offset.
  void add_element(RemapView& view, int row, int line) const {
    int lane_bits = 0;
    for (const int bits : view.lane_bits) lane_bits |= bits % kBankRowBytes;
    const int address = flipped(packed(row, line));
    view.flips.push_back(address & lane_bits);
    view.offsets.push_back(address & ~lane_bits);
  }

  const Target& target_;
  const Tile& tile_;
  const BatchShape& summed_;
  const Remap& remap_;
  int bytes_;
  int piece_;                 // the elements that lie together
  std::map<int, int> flips_;  // by the bit that causes them
};

}  // namespace

std::optional<Remap> plan_remap(const Tile& tile, const BatchShape& shape, int width, int element_bytes,
                                int& lds_end) {
  const int edge = tile.instruction.edge;
  const int groups = tile.lanes / edge;
  const int rows = shape.count(kA) * groups;
  const bool dense = shape.lane[kA].at(tile.lanes - 1) + shape.offsets[kA].back() == rows - 1;
  if (tile.swapped || tile.instruction.blocks > 1 || !dense || !is_power_of_two(tile.vector_width[kA]))
    return std::nullopt;
  width =
      std::min(width, lowest_bit(rows));  // a lane's run lies wholly inside the column, or wholly beyond it
  // A column is stored in parts of a power of two rows. Where those would be shorter than a cache line, it is
  // stored in one part, and the lanes beyond its end are idle.
  const auto padded = static_cast<int>(std::bit_ceil<unsigned>(rows));
  const bool pads = lowest_bit(rows) * element_bytes < kStoredLineBytes && padded <= tile.lanes * width;
  const int height = pads ? padded : rows;
  const int span = lowest_bit(height);
  width = std::min(width, span / groups);
  const int along_m = std::min(span / width, tile.lanes);
  if (along_m == groups && width == shape.width) return std::nullopt;

  const Threads who = tile.threads();
  const PerSide<Index> wave = tile.output({who.wave, 0}, {0, 0}, 0);
  const int spacing = tile.vector_width[kB];
  BatchShape stored{.lane = {wave[kA] + who.lane % along_m * width, wave[kB] + who.lane / along_m * spacing},
                    .width = width,
                    .has_idle_lanes = height != rows};
  if (stored.has_idle_lanes)
    stored.lane[kA] = stored.lane[kA] + who.lane % along_m / (rows / width) * tile.macro_rows(kA);
  for (int row = 0; row < height; ++row) {
    if (row % (along_m * width) < width) stored.offsets[kA].push_back(row);
  }
  for (const int column : shape.offsets[kB]) {
    for (int line = 0; line < edge; line += tile.lanes / along_m)
      stored.offsets[kB].push_back(column + line * spacing);
  }
  std::ranges::sort(stored.offsets[kB]);

  const int base = round_up(lds_end, kBankRowBytes);
  const int wave_bytes = round_up(stored.size() * tile.lanes * element_bytes, kBankRowBytes);
  lds_end = base + tile.wave_count() * wave_bytes;
  return Remap{std::move(stored), along_m, height, base, wave_bytes};
}

RemapLayout lay_out_remap(const Target& target, const Tile& tile, const OutputPlan& output,
                          int element_bytes) {
  return RemapPlacer(target, tile, output, output.remap.value(), element_bytes).layout();
}

}  // namespace heddle::amd
