// Loads the codes and the scales of a packed weight by TMA, one box of each for a k tile. They are a small
// part of a stage wherever several blocks need them, so there is no multicast.
#include "nvidia/sm90/parts.h"
#include "problem/packed_layout.h"

namespace heddle::nvidia {
namespace {

class PackedLoader final : public OperandLoader {
 public:
  explicit PackedLoader(GemmBuilder& code) : OperandLoader(code, kA) {}

  void begin_tile(const TileCoord& tile) override {
    is_read_again_ = tile.is_read_again[side];
    first_group_ = tile.first[side] / (kPackedRows * plan_.type.row_parts(side));
    batch_ = tile.batch * code_.load(kArguments.is_batched[side]);
  }

  void load(const Reg& k_tile, const PipelineState& state) override {
    const Reg stage = thread_.shared + state.stage() * code_.stage_bytes();
    const Operand barrier = at(state.full_barrier());
    for_each_box(k_tile, [&](const Operand& box, int offset) {
      code_.tma("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes",
                {at(stage + offset), box, barrier}, policy());
    });
  }

  void prefetch(const Reg& k_tile) override {
    for_each_box(k_tile, [&](const Operand& box, int /*offset*/) {
      code_.tma("cp.async.bulk.prefetch.tensor.4d.L2.global", {box}, policy());
    });
  }

 private:
  // Gives `use` the coordinates of each box, and its offset in the stage. A box has both halves of a gate.
  void for_each_box(const Reg& k_tile, const std::function<void(const Operand&, int)>& use) {
    const OperandPlan& operand = plan_.operands[side];
    const auto box = [&](const TensorMap& map, const Reg& index, int bytes) {
      const Reg element = index * (bytes / (plan_.tile[side] / kPackedRows) / kPackedMapBytes);
      return tensor_at(code_.address_of(map), std::array{element, code_.integer(0), first_group_, batch_});
    };
    use(box(kArguments.row_map, k_tile, operand.panel_bytes()), operand.offset);
    const int k_tiles_per_scale = ceil_div(plan_.type.operands[side].scale_block, plan_.depth);
    use(box(kArguments.scale_maps[side], k_tile / k_tiles_per_scale, operand.scale_bytes),
        operand.scale_offset);
  }

  Reg first_group_;
  Reg batch_;
};

}  // namespace

std::unique_ptr<OperandLoader> make_packed_loader(GemmBuilder& code) {
  return std::make_unique<PackedLoader>(code);
}

}  // namespace heddle::nvidia
