#include "nvidia/pipeline/block_scales.h"

#include <functional>
#include <map>
#include <utility>

#include "nvidia/pipeline/stages.h"

namespace heddle::nvidia {
namespace {

// Copies one operand's scales. The lanes take adjacent slots, in as many passes as that needs.
class ScaleLoader : KernelPart {
 public:
  ScaleLoader(GemmBuilder& code, Side side, const TileCoord& tile) : KernelPart(code), side_(side) {
    const Reg rows = code.load(kArguments.rows[side]) / parts_;
    const Reg row = tile.first[side] / parts_ + thread_.lane / parts_ * scales_.run;
    const Reg earlier_parts = thread_.lane % parts_ * ((rows + (scale_rows_ - 1)) / scale_rows_);
    rows_left_ = rows - row;
    first_ = scale_address(code, argument_, row / scale_rows_ + earlier_parts, code.integer(0), tile.batch);
  }

  // A slot beyond the operand gets 0.
  void load(const Reg& k_tile, const Reg& stage) {
    const Reg slots =
        thread_.shared + stage * plan_.stage_scale_bytes() + thread_.lane * kScaleBytes + plan_.scale_offset;
    for_each_copy(k_tile, [&](const Reg& from, const Reg& inside, int block, int slot) {
      const Reg bytes = select(inside, code_.integer(kScaleBytes), 0);
      const int offset = block * plan_.block_scale_bytes + scales_.offset + slot * kScaleBytes;
      code_.emit_if(thread_.lane < scales_.slots - slot, "cp.async.ca.shared.global",
                    {at(slots, offset), at(from), kScaleBytes, bytes});
    });
  }

  void prefetch(const Reg& k_tile) {
    for_each_copy(k_tile, [&](const Reg& from, const Reg& inside, int, int) {
      code_.emit_if(inside, "prefetch.global.L2", {at(from)});
    });
  }

 private:
  using Use = std::function<void(const Reg& from, const Reg& inside, int block, int first_slot)>;

  void for_each_copy(const Reg& k_tile, const Use& use) {
    const int rows_per_pass = kWarpThreads / parts_ * scales_.run;
    for (int block = 0; block < plan_.scale_blocks(); ++block) {
      const Reg index = k_tile * plan_.scale_blocks() + block;
      const Reg rows_left = select(index * kScaleBlock < code_.load(kArguments.k), rows_left_, 0);
      Reg from = first_ + widen(index) * code_.load(argument_.block_bytes);
      for (int pass = 0; pass * kWarpThreads < scales_.slots; ++pass) {
        use(from, rows_left > pass * rows_per_pass, block, pass * kWarpThreads);
        from = from + code_.load(argument_.row_bytes) * (rows_per_pass / scale_rows_);
      }
    }
  }

  Side side_;
  const ScalePlan& scales_ = plan_.scales[side_];
  const ScaleArgument& argument_ = kArguments.block_scales[side_];
  int parts_ = plan_.type.row_parts(side_);
  int scale_rows_ = plan_.type.operands[side_].scale_rows;
  Reg rows_left_;  // from this lane's first slot to the end of its part of the operand
  Reg first_;      // the address of that slot's scale in the first block of K
};

void load_scales(GemmBuilder& code, TileScheduler& scheduler) {
  PipelineState state(code);
  const Reg is_first_tile = code.variable(Type::pred, 1);
  scheduler.for_each_tile(Role::consumer, [&](const WorkTile& work) {
    const TileCoord tile = scheduler.locate(work);
    std::array loaders = {ScaleLoader(code, kA, tile), ScaleLoader(code, kB, tile)};
    const Reg k_tile = code.integer(work.first_k_tile);
    const Reg end = work.first_k_tile + work.k_tiles;
    code.when(is_first_tile, [&] {
      for (ScaleLoader& loader : loaders) loader.prefetch(k_tile);
      wait_for_barriers(code);
      code.wait_for_previous_kernel();
    });
    is_first_tile.set(0);
    code.repeat("load_scales", [&] {
      state.wait_until_empty();
      for (ScaleLoader& loader : loaders) loader.load(k_tile, state.stage());
      code.emit("cp.async.mbarrier.arrive.noinc.shared::cta.b64", {at(state.full_barrier())});
      state.advance();
      k_tile.set(k_tile + 1);
      return k_tile < end;
    });
  });
  code.emit("cp.async.wait_all");
}

}  // namespace

void emit_scale_warp(GemmBuilder& code, TileScheduler& scheduler) {
  code.when(equal(code.thread.warp, code.plan.producer_warps() - 1), [&] {
    load_scales(code, scheduler);
    code.emit("ret");
  });
}

ScaleReader::ScaleReader(GemmBuilder& code, const PerSide<Reg>& first) : KernelPart(code) {
  for (const Side side : kSides) {
    const ScalePlan& scales = plan_.scales[side];
    Reg slot = scales.run == 1 ? first[side] : code.integer(0);
    if (side == plan_.row_side && !plan_.ping_pong)
      slot = slot + thread_.warpgroup * (plan_.consumer_rows() / scales.run);
    first_slots_[side] = thread_.shared + slot * kScaleBytes + (plan_.scale_offset + scales.offset);
  }
}

int ScaleReader::slot_of(Side side, int offset) const {
  const int parts = plan_.type.row_parts(side);
  return offset / (plan_.scales[side].run * parts) * parts + offset / kGateRows % parts;
}

std::vector<Reg> ScaleReader::factors(const Reg& stage, int k, std::span<const Element> elements) {
  const Reg stage_offset = stage * plan_.stage_scale_bytes();
  const PerSide<Reg> first = {first_slots_[kA] + stage_offset, first_slots_[kB] + stage_offset};
  PerSide<std::map<int, Reg>> loaded;
  const auto scale = [&](Side side, int slot) {
    if (!loaded[side].contains(slot)) {
      // A thread's columns come in adjacent pairs.
      const int count = side == plan_.column_side() && plan_.scales[side].run == 1 ? 2 : 1;
      std::vector<Reg> values;
      for (int i = 0; i < count; ++i) values.push_back(loaded[side][slot + i] = code_.reg(Type::f32));
      code_.emit(count == 2 ? "ld.shared.v2.f32" : "ld.shared.f32",
                 {ptx::vector(values),
                  at(first[side], k / kScaleBlock * plan_.block_scale_bytes + slot * kScaleBytes)});
    }
    return loaded[side][slot];
  };
  std::map<PerSide<int>, Reg> products;
  std::vector<Reg> all;
  for (const Element& element : elements) {
    const PerSide<int> slots = {slot_of(kA, element.offset[kA]), slot_of(kB, element.offset[kB])};
    Reg& product = products[slots];
    if (!product.exists()) {
      const Reg of_a = scale(kA, slots[kA]);
      product = times(of_a, scale(kB, slots[kB]));
    }
    all.push_back(product);
  }
  return all;
}

}  // namespace heddle::nvidia
