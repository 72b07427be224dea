// The rules on decoded instructions alone: no test here makes a wave.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "emulator/emulator.h"
#include "emulator/isa/binder.h"
#include "emulator/rules/control_flow.h"
#include "emulator/rules/hazards.h"
#include "emulator/rules/registers.h"
#include "emulator/rules/replays.h"

namespace heddle::emulator::rules {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A kernel of 16 VGPRs whose instructions are the given lines.
struct Code {
  Code(std::string_view name, std::string_view lines)
      : program(Program::from_assembly(fmt::format(
            ".amdgcn_target \"amdgcn-amd-amdhsa--{}\"\nk:\n{}\n.rodata\n.p2align 6\n.amdhsa_kernel k\n"
            ".amdhsa_next_free_vgpr 16\n.amdhsa_next_free_sgpr 16\n{}\n.end_amdhsa_kernel\n",
            name, lines, emulated_gpu(name)->accumulator_registers ? ".amdhsa_accum_offset 16" : ""))) {}

  const Instruction& operator[](int index) const { return kernel.instructions.at(index); }

  [[nodiscard]] std::vector<Queue> queues() const {
    std::vector<Queue> all;
    for (const Instruction& instruction : kernel.instructions) all.push_back(queue_of(gpu, instruction));
    return all;
  }

  Program program;
  const Kernel& kernel = program.kernel();
  const Gpu& gpu = *kernel.gpu;
};

TEST(WaitRules, StoresAndLoadsToLdsHaveQueuesOfTheirOwnOnlyOnSomeGpus) {
  using enum Queue;
  EXPECT_THAT(Code("gfx950", R"(global_store_dword v0, v1, s[0:1]
                                buffer_load_dword v0, s[0:3], 0 offen lds
                                ds_read_b32 v1, v0
                                buffer_inv sc1)")
                  .queues(),
              ElementsAre(load, load, lds, none));
  EXPECT_THAT(Code("gfx1250", R"(global_store_b32 v0, v1, s[0:1]
                                 global_load_async_to_lds_b32 v0, v1, s[0:1]
                                 global_atomic_add_u32 v0, v1, s[0:1]
                                 global_atomic_add_u32 v2, v0, v1, s[0:1] th:TH_ATOMIC_RETURN
                                 global_inv)")
                  .queues(),
              ElementsAre(store, async_load, store, load, load));
}

TEST(WaitRules, OnlyACountOfZeroProvesAScalarLoad) {
  const Code code("gfx950", "s_waitcnt vmcnt(35) lgkmcnt(2)\ns_waitcnt lgkmcnt(0)\ns_endpgm");
  EXPECT_EQ(unfinished_after(code[0], Queue::load), 35);
  EXPECT_EQ(unfinished_after(code[0], Queue::lds), 2);
  EXPECT_EQ(unfinished_after(code[0], Queue::scalar), kAnyNumber);
  EXPECT_EQ(unfinished_after(code[1], Queue::scalar), 0);
  EXPECT_EQ(unfinished_after(code[1], Queue::load), kAnyNumber);
  EXPECT_EQ(unfinished_after(code[2], Queue::load), 0);
}

TEST(WaitRules, ALoadMayReuseAnothersRegisterOnlyWhereLoadsWriteInOrder) {
  const Code ordered("gfx942", "global_load_dword v1, v0, s[0:1]");
  const Code unordered("gfx1250", "global_load_b32 v1, v0, s[0:1]");
  EXPECT_TRUE(writes_after_load(ordered.gpu, ordered[0], Queue::load));
  EXPECT_FALSE(writes_after_load(ordered.gpu, ordered[0], Queue::lds));
  EXPECT_FALSE(writes_after_load(unordered.gpu, unordered[0], Queue::load));
}

TEST(RegisterRules, TheRegisterModeMovesOperandsBeyondTheDeclaredOnes) {
  const Code code("gfx1250", "s_set_vgpr_msb 1\nv_add_nc_u32 v1, v2, v3");
  EXPECT_THAT(std::vector(code[1].reads.begin(), code[1].reads.end()),
              ElementsAre(Registers{258, 1, true}, Registers{3, 1, true}));
  EXPECT_EQ(undeclared_register(code.kernel, code[1]), (Registers{258, 1, true}));
  EXPECT_EQ(undeclared_register(code.kernel, rebound(code.kernel, code[1], 0)), std::nullopt);
}

TEST(HazardRules, ACopyOfTheWindowFollowsEachPath) {
  const Code code("gfx942", R"(v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], v[0:3]
                               s_nop 5
                               s_nop 0
                               v_mov_b32 v8, v0)");
  EXPECT_EQ(hazard_between(code.gpu, Stepping::b0, code[0], code[3]).wait_states, 7);
  HazardWindow shorter;
  for (const int index : {0, 1}) shorter.append(code.gpu, code[index], false);
  HazardWindow longer = shorter;
  for (const int index : {2, 3}) longer.append(code.gpu, code[index], false);
  shorter.append(code.gpu, code[3], false);

  EXPECT_THAT(longer.violations(code.gpu, Stepping::b0), IsEmpty());
  const std::vector<Violation> violations = shorter.violations(code.gpu, Stepping::b0);
  ASSERT_EQ(violations.size(), 1);
  EXPECT_EQ(violations[0].first, &code[0]);
  EXPECT_EQ(violations[0].between, 6);
}

TEST(ReplayRules, AnyOtherInstructionEndsAClause) {
  const Code code("gfx950", "global_load_dword v1, v0, s[0:1]\ns_nop 0\nglobal_load_dword v0, v2, s[0:1]");
  const auto risks_along = [&](std::initializer_list<int> path) {
    ReplayWindow window;
    std::size_t risks = 0;
    for (const int index : path) risks += window.append(code.gpu, code[index], 0, {}, {}).size();
    return risks;
  };
  EXPECT_EQ(risks_along({0, 2}), 1);
  EXPECT_EQ(risks_along({0, 1, 2}), 0);
}

TEST(ControlFlowRules, SuccessorsCoverBranchesCallsAndTheEnd) {
  const Code code("gfx950", R"(s_cbranch_scc0 end
                               s_branch k
                               s_call_b64 s[0:1], end
                               s_setpc_b64 s[0:1]
                          end: s_endpgm)");
  using testing::FieldsAre;
  constexpr std::optional<int> kNone;
  EXPECT_THAT(successors(code.kernel, code[0]), FieldsAre(true, 4, kNone, false));
  EXPECT_THAT(successors(code.kernel, code[1]), FieldsAre(false, 0, kNone, false));
  EXPECT_THAT(successors(code.kernel, code[2]), FieldsAre(true, kNone, 4, false));
  EXPECT_THAT(successors(code.kernel, code[3]), FieldsAre(false, kNone, kNone, true));
  EXPECT_THAT(successors(code.kernel, code[4]), FieldsAre(false, kNone, kNone, false));
}

TEST(ControlFlowRules, ABarrierIsASignalAndAWait) {
  using testing::FieldsAre;
  const Code split("gfx1250", "s_barrier_signal -3\ns_barrier_wait -1\ns_barrier_signal m0");
  EXPECT_THAT(barrier_use(Code("gfx950", "s_barrier")[0]), FieldsAre(true, true, kWorkgroupBarrier));
  EXPECT_THAT(barrier_use(split[0]), FieldsAre(true, false, kClusterBarrier));
  EXPECT_THAT(barrier_use(split[1]), FieldsAre(false, true, kWorkgroupBarrier));
  EXPECT_EQ(barrier_use(split[2]).id, std::nullopt);
}

}  // namespace
}  // namespace heddle::emulator::rules
