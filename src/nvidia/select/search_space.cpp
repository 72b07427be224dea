#include "nvidia/select/search_space.h"

#include <algorithm>
#include <bit>
#include <span>

#include "nvidia/select/group_sizes.h"
#include "support/math.h"

namespace heddle::nvidia {
namespace {

// Tiles with the same number of wgmma's rows.
struct TileFamily {
  int rows;
  std::vector<int> columns;
  bool fits = false;  // FitTiles
};

// What the main loop does besides multiplying, which decides the tiles that suit it.
enum class Loop : std::uint8_t { plain, unpromoted, promotes, scales, decodes };

Loop loop_of(const OperandType& a, bool fast_accumulation) {
  if (a.is_packed()) return Loop::decodes;
  if (a.scale_block != 0) return Loop::scales;
  if (bits(a.multiplied) != 8 || is_integer(a.multiplied)) return Loop::plain;
  return fast_accumulation ? Loop::unpromoted : Loop::promotes;
}

// Where sums are promoted, most tiles have a fixed width, since only such a tile can double-buffer that.
std::vector<TileFamily> tile_families(Loop loop) {
  if (loop == Loop::decodes) {
    return {{64, {8, 16, 32, 48, 64, 128}},
            {128, {8, 16, 32, 48, 64, 80, 96, 128, 160, 192, 256}},
            {192, {8, 16, 32, 64, 128}},
            {256, {64, 128}}};
  }
  std::vector<TileFamily> all = {
      {64, {8, 16, 32, 40, 48, 64, 80, 96, 128}}, {128, {8, 16, 32, 64, 80, 96, 112}}, {192, {80, 96}}};
  const auto add = [&](std::initializer_list<TileFamily> more) { all.insert(all.end(), more); };
  if (loop == Loop::promotes) {
    add({{128, {128, 144, 176, 208, 224, 256}}, {128, {192, 256}, true}, {192, {128}}, {192, {128}, true}});
  } else if (loop == Loop::scales) {  // 208 and 224 columns would spill
    add({{64, {112}}, {128, {128, 144, 160, 176, 192, 256}}, {128, {192, 256}, true}, {192, {8, 16, 128}}});
  } else {
    add({{128, {128, 192, 256, 288}, true}, {128, {128, 160, 192, 224, 256}}, {192, {192, 256}, true}});
  }
  return all;
}

// Where groups cut the columns, a tile that is narrowed to each group serves all sizes up to its own.
std::vector<TileFamily> group_tile_families(Loop loop) {
  std::vector<TileFamily> all = {
      {64, {8, 16, 32}}, {128, {8, 16, 32}}, {64, {64, 128}, true}, {128, {64, 128}, true}};
  if (loop != Loop::scales) all.push_back({128, {192, 256}, true});
  if (loop == Loop::plain) all.push_back({192, {192}, true});
  if (loop == Loop::decodes) all.insert(all.end(), {{192, {8, 16, 32}}, {192, {64, 128}, true}});
  if (loop != Loop::scales && loop != Loop::promotes) all.push_back({256, {64, 128}, true});
  return all;
}

// A tile's size, the operand that lies along wgmma's rows, and the shape of the cluster.
struct Tile {
  Side row_side;
  int rows;
  int columns;
  bool fits;
  int row_cluster;  // tiles along the rows
  int column_cluster;

  [[nodiscard]] int area() const { return rows * columns; }
  [[nodiscard]] int cluster() const { return row_cluster * column_cluster; }
  [[nodiscard]] bool is_in_row_of_four() const { return std::max(row_cluster, column_cluster) == 4; }
  // A large tile keeps the tensor cores busy however it is loaded.
  [[nodiscard]] bool is_large() const { return area() > 128 * 192; }
  // A huge tile would have too few stages if shared memory also held store buffers.
  [[nodiscard]] bool is_huge() const { return area() > 128 * 288; }
};

class Lister {
 public:
  Lister(const Problem& problem, const GpuProperties& device, Loop loop)
      : type_(problem.type),
        shape_(typical_shape(problem)),
        largest_group_(type_.cuts_output() ? expected_groups(problem).back().size : 0),
        device_(device),
        line_elements_(kLineBytes * 8 / bits(problem.type.operands[kA].multiplied)),
        loop_(loop),
        has_gate_(problem.type.epilogue.has_glu()) {}

  std::vector<Solution> list() && {
    if (type_.grouping == Grouping::none) {
      for (const TileFamily& family : tile_families(loop_)) add_family(family, kSides);
      return std::move(solutions_);
    }
    for (const Side& row_side : kSides) {
      const bool cuts_columns = type_.cuts_rows(other(row_side));
      for (const TileFamily& family : cuts_columns ? group_tile_families(loop_) : tile_families(loop_)) {
        if (cuts_columns || !family.fits) add_family(family, {&row_side, 1});
      }
    }
    return std::move(solutions_);
  }

 private:
  void add_family(const TileFamily& family, std::span<const Side> row_sides) {
    for (const int columns : family.columns) {
      for (const Side row_side : row_sides) {
        for (const auto& [along_rows, along_columns] :
             {std::pair(1, 1), {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}}) {
          const Tile tile{row_side, family.rows, columns, family.fits, along_rows, along_columns};
          if (suits(tile) && cluster_suits(tile) && !reads_a_stream_twice(tile)) add_tile(tile);
        }
      }
    }
  }

  // The most that a tile may have to cover.
  [[nodiscard]] std::int64_t extent(Side side) const {
    return type_.cuts_rows(side) ? 2 * largest_group_ : shape_.rows(side);
  }

  [[nodiscard]] bool has_columns_along_k(const Tile& tile) const {
    return type_.operands[other(tile.row_side)].k_contiguous;
  }

  [[nodiscard]] bool suits(const Tile& tile) const {
    // A packed A is decoded into registers, from which wgmma takes only its rows. It is not multicast.
    if (loop_ == Loop::decodes && (tile.row_side != kA || tile.column_cluster > 1)) return false;
    // Each of B's rows has its own block scale. Along wgmma's columns, every thread would read many of them.
    if (loop_ == Loop::scales && tile.row_side == kA && tile.columns > 32 && !type_.cuts_rows(kB))
      return false;
    const std::int64_t rows = extent(tile.row_side);
    if (tile.rows - kWgmmaRows >= rows) return false;
    if (tile.columns > kWgmmaColumnStep && tile.columns >= 2 * extent(other(tile.row_side))) return false;
    // Rows that are mostly empty pay only where they allow a width that wgmma's rows cannot have.
    if (type_.grouping == Grouping::none && 2 * rows <= kWgmmaRows && tile.columns > kWgmmaRows &&
        loop_ == Loop::plain && has_columns_along_k(tile) && shape_.k > 1024)
      return false;
    // With SourceSwap the largest tiles seldom win.
    return tile.row_side == kA || tile.rows < 192 || tile.columns <= 128 ||
           rows <= tile.rows * tile.row_cluster;
  }

  [[nodiscard]] bool cluster_suits(const Tile& tile) const {
    const std::int64_t rows = extent(tile.row_side);
    const std::int64_t columns = extent(other(tile.row_side));
    if (tile.is_in_row_of_four() &&
        (!is_plain_16_bit_ || tile.is_large() || (tile.area() < 64 * 32 && has_columns_along_k(tile)) ||
         rows <= (tile.row_cluster - 1) * tile.rows || columns <= (tile.column_cluster - 1) * tile.columns))
      return false;
    // A multicast operand is loaded in whole boxes, and one that lies partly beyond the operand is slow.
    // A large tile gains from sharing its rows only if no other cluster reads them.
    const bool shares_in_vain =
        tile.is_large() && loop_ != Loop::scales && !(is_plain_16_bit_ && columns <= 2 * tile.columns);
    if (tile.column_cluster > 1 &&
        (shares_in_vain || columns <= tile.columns || rows <= tile.rows - kSwizzleLines))
      return false;
    if (tile.row_cluster == 1)
      return !tile.is_large() || line_elements_ == kLineBytes || loop_ == Loop::decodes ||
             type_.cuts_output() || tile.column_cluster > 1 || ceil_div(rows, tile.rows) % 2 != 0;
    // A narrow operand whose lines run along its columns has as many lines as a wide one.
    if (is_plain_16_bit_ && !has_columns_along_k(tile) && tile.column_cluster == 1 && tile.columns < 64)
      return rows > tile.rows && columns <= tile.columns;
    if (loop_ == Loop::decodes && tile.columns <= 64 && type_.grouping == Grouping::none) return false;
    if (is_plain_16_bit_ && tile.rows == kWgmmaRows && tile.column_cluster > 1)
      return false;  // four in a row do better
    return tile.columns >= 64 && (tile.column_cluster == 1 || tile.columns <= 144) && rows > tile.rows &&
           (tile.fits || columns > tile.columns - kSwizzleLines);
  }

  // Whether several clusters would read each tile of a large weight, although one tile could hold all tokens.
  // Only L2 merges their reads, which is slow if they start apart, as they do behind a model's other kernels.
  [[nodiscard]] bool reads_a_stream_twice(const Tile& tile) const {
    const Side thin = shape_.n <= shape_.m ? kB : kA;
    const double weight_bytes = 1.0 * shape_.rows(other(thin)) * shape_.k * kLineBytes / line_elements_;
    const int covered =
        thin == tile.row_side ? tile.rows * tile.row_cluster : tile.columns * tile.column_cluster;
    return loop_ != Loop::decodes && !type_.cuts_output() && shape_.rows(thin) <= kWgmmaRows &&
           covered < shape_.rows(thin) && weight_bytes > device_.l2_bytes / 4.0;
  }

  [[nodiscard]] Solution unsplit(const Tile& tile) const {
    // A k tile is as deep as 50 KB allows, since memory is faster with long contiguous reads.
    const int row_lines = loop_ == Loop::decodes ? tile.rows / 4 : tile.rows;
    const int lines = std::bit_floor<unsigned>(std::clamp(400 / (row_lines + tile.columns), 1, 4));
    Solution solution{
        .depth_u = lines * line_elements_, .source_swap = tile.row_side == kB, .fit_tiles = tile.fits};
    solution.cluster_dim[tile.row_side] = tile.row_cluster;
    solution.cluster_dim[other(tile.row_side)] = tile.column_cluster;
    solution.block_tile[tile.row_side] = tile.rows;
    solution.block_tile[other(tile.row_side)] = tile.columns;
    solution.promote_sums = loop_ != Loop::unpromoted;
    if (tile.is_large()) solution.first_loads = 2;
    return solution;
  }

  void add_tile(const Tile& tile) {
    Solution whole = unsplit(tile);
    // Shallow k tiles keep more of the stages in flight, and waste less on a short K.
    if (loop_ != Loop::decodes && type_.grouping == Grouping::none && whole.depth_u > line_elements_ &&
        (tile.area() >= 64 * 64 || shape_.k < 4 * whole.depth_u)) {
      Solution shallow = whole;
      shallow.depth_u = line_elements_;
      add_splits(tile, shallow);
    }
    if (loop_ != Loop::decodes || tile.columns > 64 || tile.cluster() > 1) return add_splits(tile, whole);
    // Decoding is hardly faster than memory, so every SM must start early, and that takes few first loads. It
    // keeps the ALUs busy only with several warpgroups on an SM.
    whole.first_loads = 2;
    whole.prefetch_steps = 1;
    whole.stages = 4;
    const std::size_t first = solutions_.size();
    add_splits(tile, whole);
    // A persistent grid needs every SM. Were there room, two of its blocks might share one and leave another
    // idle.
    for (Solution& added : std::span(solutions_).subspan(first)) {
      if (added.cluster_split_u == 1 && added.store_buffers != 0) added.stages = kAuto;
    }
    whole.blocks_per_sm = 2;
    if (tile.area() <= 128 * 32) add_splits(tile, whole);
  }

  void add_ping_pong(const Solution& whole, const Tile& tile, int columns) {
    Solution& turns = solutions_.emplace_back(whole);
    turns.ping_pong = true;
    turns.block_tile[other(tile.row_side)] = columns;
  }

  void add_splits(const Tile& tile, const Solution& whole) {
    constexpr std::int64_t kMaxGlobalSplits = 64;
    double count = shape_.batch;
    for (const Side side : kSides)
      count *= ceil_div(shape_.rows(side), whole.block_tile[side] * whole.cluster_dim[side]);
    const std::int64_t clusters = device_.resident_clusters[tile.cluster()];
    if (clusters == 0 || count > kMaxSize || (tile.is_huge() && count > clusters)) return;
    const auto tiles = static_cast<std::int64_t>(count);
    const std::int64_t k_tiles = ceil_div(shape_.k, whole.depth_u);
    const auto add = [&](int Solution::* parameter, std::int64_t value) -> Solution& {
      Solution& added = solutions_.emplace_back(whole);
      added.*parameter = static_cast<int>(value);
      return added;
    };

    // A block that has one tile needs no store buffers, and so has room for more stages.
    const bool has_one_tile = tiles <= clusters && (tile.is_huge() || tile.area() < 128 * 192);
    add(&Solution::store_buffers,
        (has_one_tile && !type_.cuts_output()) || whole.blocks_per_sm > 1 ? 0 : kAuto);
    // Over many waves, one consumer's gate can hide behind another's main loop. Wider tiles would spill.
    const bool takes_turns = loop_ == Loop::plain && tiles >= 8 * clusters && !tile.fits && tile.rows == 128;
    if (takes_turns && has_gate_ && k_tiles >= 8 &&
        (tile.columns == 128 || (tile.columns == 192 && tile.row_side == kB)))
      add_ping_pong(whole, tile, std::min(tile.columns, 160));
    // So can its stores, where groups leave each tile little K.
    if (takes_turns && type_.grouping == Grouping::k && k_tiles <= 32 && tile.columns == 192)
      add_ping_pong(whole, tile, tile.columns);
    // So can the stores of a short product whose D fits L2. The shares of a longer one should not be fixed.
    const bool is_short = tiles * k_tiles <= 96 * clusters && 4.0 * tiles * tile.area() <= device_.l2_bytes;
    if (is_plain_16_bit_ && is_short && tiles > clusters && !tile.fits && tile.cluster() == 1 &&
        tile.rows <= 128 && (tile.columns == 64 || tile.columns == 128) && whole.depth_u == line_elements_)
      add_ping_pong(whole, tile, tile.columns);
    for (const int splits : {2, 3, 4, 8}) {
      const int blocks = splits * tile.cluster();
      if (!tile.is_large() && blocks <= (tile.cluster() == 1 || tile.is_in_row_of_four() ? 8 : 4) &&
          splits <= k_tiles && tiles <= device_.resident_clusters[blocks] * whole.blocks_per_sm)
        add(&Solution::cluster_split_u, splits);
    }
    if (whole.blocks_per_sm > 1) return;  // a persistent grid has one block on each SM
    if (tile.is_in_row_of_four()) return;
    if (const std::int64_t splits = std::min({clusters / tiles, k_tiles / 2, kMaxGlobalSplits}); splits > 2)
      add(&Solution::global_split_u, splits).fit_tiles = false;
    // Stream-K pays where a wave is partly empty, and there are few.
    if (tile.row_cluster == 1 && !(tile.fits && tile.is_large()) && k_tiles >= 32 && 2 * tiles > clusters &&
        tiles < (tile.columns <= 32 ? 4 : 2) * clusters && tiles % clusters != 0)
      add(&Solution::stream_k, 3).fit_tiles = false;
  }

  const ProblemType& type_;
  Shape shape_;
  std::int64_t largest_group_;
  const GpuProperties& device_;
  int line_elements_;
  Loop loop_;
  bool has_gate_;
  bool is_plain_16_bit_ =
      loop_ == Loop::plain && line_elements_ < kLineBytes && type_.grouping == Grouping::none;
  std::vector<Solution> solutions_;
};

// With little multicast, a long k loop counts on L2 to merge the requests of neighbouring blocks. That fails
// now and then, by where the blocks run, if the tiles are small or share the lines at their edges.
bool is_erratic(const Plan& plan, const Launch& launch) {
  const Region& region = launch.regions[0];
  const Side columns = plan.column_side();
  const WorkSplit& split = launch.split;
  const int area = plan.tile[kA] * plan.tile[kB];
  if (plan.is_grouped() || plan.decoded_depth != 0 ||
      split.k_tiles * plan.depth < 24 * plan.line_elements() * split.splits)
    return false;
  if (plan.ping_pong && split.tiles >= 8 * split.workers)
    return area <= 128 * 128 && plan.cluster_tiles() < 4;
  if (plan.cluster_tiles() > 1) return false;
  const bool shares_lines = !plan.operands[columns].k_major && region.tiles[columns] > 1 &&
                            region.columns % plan.line_elements() != 0;
  return shares_lines || (area >= 64 * 64 && area <= 128 * 64 && is_one_wave_of_shared_reads(plan, launch));
}

}  // namespace

std::vector<Solution> search_space(const Problem& problem, const GpuProperties& device,
                                   bool fast_accumulation) {
  return Lister(problem, device, loop_of(problem.type.operands[kA], fast_accumulation)).list();
}

double ranking_penalty(const Plan& plan, const Launch& launch) {
  constexpr double kMargin = 0.015;
  constexpr double kErraticMargin = 0.06;
  const int area = plan.tile[kA] * plan.tile[kB];
  const bool multicasts_small_tile = plan.cluster_tiles() > 1 && area < 64 * 64;
  // Each ClusterSplitU is a kernel of its own, while one kernel serves every GlobalSplitU.
  const bool splits_in_kernel =
      plan.reduction == Reduction::stream_k || (plan.cluster_splits > 1 && plan.columns() > 16);
  const bool could_fit = plan.promotion_buffers == 0 && plan.decoded_depth == 0 &&
                         plan.consumers_per_tile() > 1 && !plan.fits_tiles() &&
                         plan.operands[plan.column_side()].k_major;
  const bool mirrors_another =
      plan.row_side == kB && plan.consumers_per_tile() > 1 && !plan.has_block_scales();
  // While a weight streams from memory, many blocks that each read all the tokens slow it a little.
  const PerSide<std::int64_t>& tiles = launch.regions[0].tiles;
  const bool repeats_tokens = plan.cluster_tiles() == 1 && plan.row_side == kA && plan.columns() >= 96 &&
                              tiles[kA] > 32 && tiles[kB] == 1 && plan.decoded_depth == 0 &&
                              !plan.is_grouped();
  return 1 +
         kMargin * (multicasts_small_tile + splits_in_kernel + could_fit + mirrors_another + repeats_tokens) +
         kErraticMargin * is_erratic(plan, launch);
}

}  // namespace heddle::nvidia
