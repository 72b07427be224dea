#include "hopper/main_loop.h"

#include <fmt/core.h>

namespace heddle::hopper {
namespace {

// A matrix descriptor counts in units of 16 bytes. Its low word has the address and the distance between
// panels, and its high word the distance between groups of eight lines and the kind of swizzle.
constexpr int kUnitBytes = 16;
constexpr int kAddressMask = (1 << 14) - 1;
constexpr int kPanelDistanceShift = 16;
constexpr int kHighWord = kSwizzleLines * kLineBytes / kUnitBytes | 1 << 30;

// Where element (row, k) starts, before swizzling.
int offset_of(const OperandPlan& operand, int row, int k) {
  const int element = operand.k_major ? k : row;
  const int line = operand.k_major ? row : k;
  return element / operand.line_elements * operand.panel_bytes() + line * kLineBytes +
         element % operand.line_elements * (kLineBytes / operand.line_elements);
}

int instruction_depth(const Plan& plan) { return kWgmmaDepthBytes / bytes(plan.type.operands[kA].stored); }

}  // namespace

MainLoop::MainLoop(Kernel& kernel, const Thread& thread)
    : kernel_(kernel),
      plan_(kernel.plan),
      ring_(kernel, thread),
      release_(kernel, thread),
      accumulators_(kernel.variables(plan_.accumulators(), Type::f32, 0.0F)),
      short_sums_(kernel.variables(plan_.promoted_columns / 2, Type::f32, 0.0F)) {
  for (const Side side : kSides) {
    const OperandPlan& operand = plan_.operands[side];
    Reg address = thread.shared + operand.offset;
    if (side == plan_.row_side && !plan_.ping_pong) {
      address = address + thread.group * offset_of(operand, plan_.row_blocks() * kWgmmaRows, 0);
    }
    const int panel_distance = operand.k_major ? 1 : operand.panel_bytes() / kUnitBytes;
    descriptors_[side] = (address / kUnitBytes & kAddressMask) | panel_distance << kPanelDistanceShift;
  }
}

void MainLoop::run(const Reg& steps, const Hooks& hooks) {
  kernel_.comment("The main loop");
  if (short_sums_.empty()) return run_in_place(steps, hooks);
  run_promoted(steps, hooks);
}

// One step's instructions are always in flight, so a stage is released a step after it is issued.
void MainLoop::run_in_place(const Reg& steps, const Hooks& hooks) {
  const Reg left = kernel_.variable(Type::i32, steps);
  const Reg started = kernel_.variable(Type::pred, 0);
  const Reg previous = kernel_.variable(Type::i32, 0);
  const int per_block = plan_.columns() / 2;
  kernel_.repeat("main_loop", [&] {
    ring_.wait_until_full();
    const PerSide<Reg> stage = stage_descriptors();
    kernel_.emit("wgmma.fence.sync.aligned");
    for (int k = 0; k < plan_.depth; k += instruction_depth(plan_)) {
      for (int block = 0; block < plan_.row_blocks(); ++block) {
        multiply(std::span(accumulators_).subspan(block * per_block, per_block), stage, block, 0, k,
                 k == 0 ? Operand(started) : Operand(1));
      }
    }
    kernel_.emit("wgmma.commit_group.sync.aligned");
    kernel_.emit("wgmma.wait_group.sync.aligned", {1});
    release_.release(previous, started);
    previous.set(ring_.stage());
    started.set(1);
    ring_.advance();
    left.set(left - 1);
    hooks.each_step(left);
    return left > 0;
  });
  hooks.after_last_issue();
  kernel_.emit("wgmma.wait_group.sync.aligned", {0});
  release_.release(previous);
}

// wgmma keeps only about 14 bits of a sum of 8-bit products, so each panel's is added to the accumulators
// by ordinary instructions. Meanwhile another consumer has the tensor cores.
void MainLoop::run_promoted(const Reg& steps, const Hooks& hooks) {
  for (const Reg& accumulator : accumulators_) accumulator.set(0.0F);
  const Reg left = kernel_.variable(Type::i32, steps);
  const int panel_depth = plan_.operands[kA].line_elements;
  const int pieces_per_block = (plan_.columns() + plan_.promoted_columns - 1) / plan_.promoted_columns;
  const int pieces_per_panel = pieces_per_block * plan_.row_blocks();
  const int pieces = pieces_per_panel * (plan_.depth / panel_depth);
  kernel_.repeat("main_loop", [&] {
    ring_.wait_until_full();
    const PerSide<Reg> stage = stage_descriptors();
    for (int piece = 0; piece < pieces; ++piece) {
      const int first_k = piece / pieces_per_panel * panel_depth;
      const int block = piece % pieces_per_panel / pieces_per_block;
      const int column = piece % pieces_per_block * plan_.promoted_columns;
      const auto sums =
          std::span(short_sums_).first(std::min(plan_.promoted_columns, plan_.columns() - column) / 2);
      kernel_.emit("wgmma.fence.sync.aligned");
      for (int k = 0; k < panel_depth; k += instruction_depth(plan_)) {
        multiply(sums, stage, block, column, first_k + k, k == 0 ? 0 : 1);
      }
      kernel_.emit("wgmma.commit_group.sync.aligned");
      if (piece == 0) hooks.each_step(left - 1);
      kernel_.emit("wgmma.wait_group.sync.aligned", {0});
      if (piece == pieces - 1) release_.release(ring_.stage());
      const Reg* accumulator = &accumulators_[(block * plan_.columns() + column) / 2];
      for (const Reg& sum : sums) {
        kernel_.emit("add.f32", {*accumulator, *accumulator, sum});
        ++accumulator;
      }
    }
    ring_.advance();
    left.set(left - 1);
    return left > 0;
  });
  hooks.after_last_issue();
}

PerSide<Reg> MainLoop::stage_descriptors() const {
  const Reg offset = ring_.stage() * (plan_.stage_bytes / kUnitBytes);
  return {descriptors_[kA] + offset, descriptors_[kB] + offset};
}

Reg MainLoop::descriptor(const PerSide<Reg>& stage, Side side, int row, int k) const {
  const Reg low = stage[side] + offset_of(plan_.operands[side], row, k) / kUnitBytes;
  return kernel_.variable(Type::i64, ptx::braced(std::array{low, kernel_.variable(Type::i32, kHighWord)}));
}

void MainLoop::multiply(std::span<const Reg> sums, const PerSide<Reg>& stage, int row_block, int column,
                        int k, const Operand& add) {
  const Side rows = plan_.row_side;
  const Side columns = plan_.column_side();
  std::vector<Operand> operands = {ptx::braced(sums),
                                   descriptor(stage, rows, row_block * kWgmmaRows, k),
                                   descriptor(stage, columns, column, k),
                                   add,
                                   1,
                                   1};
  if (bits(plan_.type.operands[kA].stored) == 16) {
    for (const Side side : {rows, columns}) operands.emplace_back(plan_.operands[side].k_major ? 0 : 1);
  }
  kernel_.emit(fmt::format("wgmma.mma_async.sync.aligned.m64n{}k{}.f32.{}.{}", sums.size() * 2,
                           instruction_depth(plan_), name(plan_.type.operands[rows].stored),
                           name(plan_.type.operands[columns].stored)),
               operands);
}

}  // namespace heddle::hopper
