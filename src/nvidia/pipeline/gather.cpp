#include "nvidia/pipeline/gather.h"

#include <vector>

#include "nvidia/pipeline/stages.h"

namespace heddle::nvidia {
namespace {

constexpr int kLanesPerLine = kLineBytes / kUnitBytes;
static_assert(kGatheringWarps * kWarpThreads == kSwizzleLines * kLanesPerLine);

// One copy of all the warps fills eight lines, so a thread has the same place in each eight.
class Gatherer : KernelPart {
 public:
  Gatherer(GemmBuilder& code, const Reg& index)
      : KernelPart(code), unit_(index % kLanesPerLine), line_(index / kLanesPerLine) {}

  void run(TileScheduler& scheduler) {
    wait_for_barriers(code_);
    code_.wait_for_previous_kernel();
    scheduler.for_each_tile(Role::consumer,
                            [&](const WorkTile& work) { load_tile(work, scheduler.locate(work)); });
    code_.emit("cp.async.wait_all");
    code_.emit("ret");
  }

 private:
  void load_tile(const WorkTile& work, const TileCoord& tile) {
    const Reg rows = tile.end - tile.begin;
    const std::vector<Reg> sources = load_sources(tile);
    const Reg k = work.first_k_tile * plan_.depth + unit_ * (kUnitBytes / plan_.element_bytes());
    const Reg end = k + work.k_tiles * plan_.depth;
    code_.repeat("gather", [&] {
      state_.wait_until_empty();
      const Reg stage = first_unit_ + state_.stage() * code_.stage_bytes();
      for (int panel = 0; panel < operand_.panels; ++panel)
        copy_panel(sources, rows, k + panel * operand_.line_elements, stage + panel * operand_.panel_bytes());
      code_.emit("cp.async.mbarrier.arrive.noinc.shared::cta.b64", {at(state_.full_barrier())});
      state_.advance();
      k.set(k + plan_.depth);
      return k < end;
    });
  }

  // The row of B for each of the thread's lines. A line beyond the group has none, and keeps what it holds.
  std::vector<Reg> load_sources(const TileCoord& tile) {
    const Reg first = tile.begin + line_;
    const Reg listed =
        code_.make(Type::i64, "mad.wide.u32",
                   {first + code_.load(kArguments.groups.count), 4, code_.load(kArguments.groups.ends)});
    const Reg left = tile.end - first;
    std::vector<Reg> sources;
    for (int line = 0; line < operand_.lines; line += kSwizzleLines) {
      sources.push_back(code_.integer(-1));
      code_.emit_if(left > line, "ld.global.b32", {sources.back(), at(listed, line * 4)});
    }
    return sources;
  }

  // Beyond K, the copies fill in zeros.
  void copy_panel(const std::vector<Reg>& sources, const Reg& rows, const Reg& k, const Reg& to) {
    constexpr int kLinesPerTest = 32;
    const Reg is_inside = k < code_.load(kArguments.k);
    const Reg bytes = select(is_inside, code_.integer(kUnitBytes), 0);
    const Reg first =
        code_.make(Type::i64, "mad.wide.u32",
                   {select(is_inside, k, 0), plan_.element_bytes(), code_.load(kArguments.groups.gathered)});
    const Reg stride = code_.load(kArguments.groups.gathered_stride);
    const Operand done = code_.label("gathered");
    for (int line = 0; const Reg& source : sources) {
      if (line > 0 && line % kLinesPerTest == 0) code_.jump_if(rows < line + 1, done);
      const Reg from = code_.make(Type::i64, "mad.wide.u32", {source, stride, first});
      code_.emit_if(source >= 0, "cp.async.cg.shared.global",
                    {at(to, line * kLineBytes), at(from), kUnitBytes, bytes});
      line += kSwizzleLines;
    }
    code_.place(done);
  }

  const OperandPlan& operand_ = plan_.operands[kB];
  Reg unit_;
  Reg line_;
  Reg first_unit_ = thread_.shared + (line_ * kLanesPerLine + (unit_ ^ line_)) * kUnitBytes + operand_.offset;
  PipelineState state_{code_};
};

}  // namespace

void emit_gathering_warps(GemmBuilder& code, TileScheduler& scheduler) {
  const Reg warp = code.thread.warp - (code.plan.producer_warps() - kGatheringWarps);
  code.when(warp >= 0, [&] { Gatherer(code, warp * kWarpThreads + code.thread.lane).run(scheduler); });
}

}  // namespace heddle::nvidia
