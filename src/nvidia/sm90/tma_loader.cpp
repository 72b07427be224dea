// Loads one operand's k tiles by TMA. With multicast, each of the cluster's blocks that need the same rows
// loads a slice of them, into the stages of all those blocks. Where groups cut the rows, only the boxes that
// reach into the tile's group are loaded, and the blocks take them in turn.
#include <fmt/core.h>

#include "nvidia/sm90/parts.h"

namespace heddle::nvidia {
namespace {

class TmaLoader final : public OperandLoader {
 public:
  using OperandLoader::OperandLoader;

  void begin_tile(const TileCoord& tile) override {
    is_read_again_ = tile.is_read_again[side];
    const bool is_columns = side == plan_.column_side();
    first_row_ = is_cut_ && plan_.routing.rows == RowSource::shared
                     ? tile.first[side] - tile.batch * code_.load(kArguments.groups.listed_rows.value)
                     : tile.first[side];
    first_k_ = tile.first_k;
    scale_batch_ = is_cut_ ? code_.integer(0) : tile.batch;
    batch_ = tile.batch * code_.load(kArguments.is_batched[side]);
    multicast_mask_ = multicast_mask();
    map_ = is_columns ? code_.address_of(kArguments.column_maps[0], tile.region)
                      : code_.address_of(kArguments.row_map);
    if (is_cut_) group_lines_ = boxes_in_group(plan_, tile) * operand_.box_lines;
    box_lines_ = is_columns && plan_.fits_tiles() && !is_cut_
                     ? load_of_region(code_, tile, &RegionArguments::box_lines)
                     : code_.integer(operand_.box_lines);
    first_line_ = thread_.block[other(side)] * boxes_ * box_lines_;
    destination_ = thread_.shared + first_line_ * kLineBytes + operand_.offset;
  }

  void load(const Reg& k_tile, const PipelineState& state) override {
    const Reg slice = destination_ + state.stage() * code_.stage_bytes();
    const Operand barrier = at(state.full_barrier());
    const std::string opcode = fmt::format("cp.async.bulk.tensor.{}d.{}", rank_, kToShared);
    for_each_box(k_tile, [&](const Operand& box, const Reg& offset) {
      const Operand to = at(slice + offset);
      if (operand_.multicast == 1) return code_.tma(opcode, {to, box, barrier}, policy());
      code_.tma(opcode + ".multicast::cluster", {to, box, barrier, multicast_mask_}, policy());
    });
    for_mapped_scales(k_tile, [&](const Operand& box) {
      const Reg slots = thread_.shared + state.stage() * plan_.stage_scale_bytes;
      code_.emit(fmt::format("cp.async.bulk.tensor.3d.{}", kToShared),
                 {at(slots, plan_.scale_offset + plan_.scales[side].offset), box, barrier});
    });
  }

  void prefetch(const Reg& k_tile) override {
    for_each_box(k_tile, [&](const Operand& box, const Reg&) {
      code_.tma(fmt::format("cp.async.bulk.prefetch.tensor.{}d.L2.global", rank_), {box}, policy());
    });
    for_mapped_scales(
        k_tile, [&](const Operand& box) { code_.emit("cp.async.bulk.prefetch.tensor.3d.L2.global", {box}); });
  }

 private:
  static constexpr std::string_view kToShared = "shared::cluster.global.mbarrier::complete_tx::bytes";

  // Gives `use` the coordinates of the k tile's block scales, if the launch has a map of them.
  void for_mapped_scales(const Reg& k_tile, const std::function<void(const Operand&)>& use) {
    if (side != kB || !plan_.maps_scales()) return;
    code_.when(code_.load(kArguments.has_scale_map) > 0, [&] {
      const Reg map = code_.address_of(kArguments.scale_maps[side]);
      const Reg first = is_cut_ ? first_row_ & -plan_.scales[side].slack : first_row_;
      use(tensor_at(map, std::array{first, k_tile * plan_.scale_blocks(), scale_batch_}));
    });
  }

  // One bit for the rank of each block that needs the same rows of this operand.
  Reg multicast_mask() {
    int pattern = 0;
    for (int i = 0; i < operand_.multicast; ++i) pattern |= 1 << (side == kA ? i * plan_.cluster[kA] : i);
    PerSide<Reg> first = thread_.block;
    first[other(side)] = code_.integer(0);
    return unary(Type::b16, "cvt.u16.u32",
                 code_.integer(pattern) << cluster_rank(plan_, first, thread_.split));
  }

  // Gives `use` the coordinates of each box that this block loads, and the box's offset in the block's slice.
  void for_each_box(const Reg& k_tile, const std::function<void(const Operand&, const Reg&)>& use) {
    const Reg k = first_k_.exists() ? first_k_ + k_tile * plan_.depth : k_tile * plan_.depth;
    const Reg element = operand_.k_major ? k : first_row_;
    const Reg line = (operand_.k_major ? first_row_ : k) + first_line_;
    const auto use_box = [&](int panel, const Reg& before) {
      const Reg first = element + panel * operand_.line_elements;
      const Operand place = coordinates(first, line + before);
      use(place, before * kLineBytes + panel * operand_.panel_bytes());
    };
    if (!is_cut_) {
      for (int panel = 0; panel < operand_.panels; ++panel) {
        for (int box = 0; box < boxes_; ++box) use_box(panel, box_lines_ * box);
      }
      return;
    }
    const Reg before = code_.integer(0);
    code_.when(first_line_ < group_lines_, [&] {
      code_.repeat("next_box", [&] {
        for (int panel = 0; panel < operand_.panels; ++panel) use_box(panel, before);
        before.set(before + operand_.box_lines * operand_.multicast);
        return first_line_ + before < group_lines_;
      });
    });
  }

  // A gated weight's map has a row of a group, a half and a group in place of the line.
  Operand coordinates(const Reg& element, const Reg& line) {
    if (!is_gated_) return tensor_at(map_, std::array{element, line, batch_});
    const Reg zero = code_.integer(0);
    return tensor_at(map_, std::array{element, zero, zero, line / (2 * kGateRows), batch_});
  }

  bool is_gated_ = plan_.type.row_parts(side) == 2;
  int rank_ = is_gated_ ? 5 : 3;
  const OperandPlan& operand_ = plan_.operands[side];
  bool is_cut_ = plan_.type.cuts_rows(side);
  int boxes_ = is_cut_ ? 1 : operand_.boxes() / operand_.multicast;  // in this block's slice of each panel
  Reg group_lines_;  // of those boxes that reach into the group
  Reg first_k_;
  Reg first_row_;
  Reg batch_;
  Reg scale_batch_;
  Reg multicast_mask_;
  Reg map_;
  Reg box_lines_;
  Reg first_line_;   // of the slice
  Reg destination_;  // of the slice, in stage 0
};

}  // namespace

std::unique_ptr<OperandLoader> make_loader(GemmBuilder& code, Side side) {
  if (code.plan.type.operands[side].is_packed()) return make_packed_loader(code);
  return std::make_unique<TmaLoader>(code, side);
}

void prefetch_operand_maps(GemmBuilder& code) {
  const Reg fetches = equal(code.thread.index, kGroupThreads - kWarpThreads);
  for (const Side side : {code.plan.row_side, code.plan.column_side()}) {
    const TensorMap& map = side == code.plan.row_side ? kArguments.row_map : kArguments.column_maps[0];
    if (side == kA || !code.plan.routing.gathers())
      code.emit_if(fetches, "prefetch.tensormap", {at(code.address_of(map))});
  }
  for (const Side side : kSides) {
    if (code.plan.operands[side].scale_bytes != 0 || (side == kB && code.plan.maps_scales()))
      code.emit_if(fetches, "prefetch.tensormap", {at(code.address_of(kArguments.scale_maps[side]))});
  }
}

}  // namespace heddle::nvidia
