// Holds the emulator's table of GPUs against what LLVM knows of each: its subtarget features and its decoder.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <llvm/BinaryFormat/ELF.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>

#include <map>

#include "emulator/decode/machine_code.h"
#include "emulator/emulator.h"
#include "support/error.h"

namespace heddle::emulator {
namespace {

class GpuTable : public testing::TestWithParam<std::size_t> {
 protected:
  // The instruction with that encoding, or an empty string.
  std::string decoded(std::initializer_list<u32> words) {
    std::string text;
    disassembler_.decode({reinterpret_cast<const char*>(words.begin()), 4 * words.size()}, text);
    return text;
  }

  [[nodiscard]] bool has(std::string_view feature) const {
    const auto known = subtarget_->getAllProcessorFeatures();
    EXPECT_TRUE(std::ranges::any_of(known, [&](const auto& each) { return each.Key == feature; })) << feature;
    return subtarget_->checkFeatures(fmt::format("+{}", feature));
  }

  const Gpu& gpu = all_gpus()[GetParam()];

 private:
  Disassembler disassembler_{gpu};  // which also registers LLVM's target
  llvm::Triple triple_{"amdgcn-amd-amdhsa"};
  std::string error_;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget_{
      llvm::TargetRegistry::lookupTarget(triple_, error_)->createMCSubtargetInfo(triple_, gpu.name, "")};
};

TEST_P(GpuTable, AgreesWithSubtargetFeatures) {
  EXPECT_TRUE(has(fmt::format("wavefrontsize{}", emulated_gpu(gpu.name)->wave_size)));
  EXPECT_TRUE(has(fmt::format("addressablelocalmemorysize{}", gpu.workgroup_lds_bytes)));
  EXPECT_EQ(gpu.vgprs_per_simd * gpu.wave_size == 1536 * 32, has("allocate1_5xvgprs"));
  EXPECT_EQ(gpu.clusters, has("clusters"));
  EXPECT_EQ(gpu.accumulator_registers, has("mai-insts"));
  EXPECT_EQ(gpu.vgpr_msb, has("1024-addressable-vgprs"));
  EXPECT_EQ(gpu.preload_prologue_bytes != 0, has("kernarg-preload") && !has("gfx1250-insts"));
  EXPECT_EQ(gpu.workgroup_ids_in_ttmp, has("architected-sgprs"));
  EXPECT_EQ(gpu.true16, has("true16"));
  EXPECT_EQ(gpu.vop3_literals, has("vop3-literal"));
  EXPECT_EQ(gpu.cmpx_writes_sgpr, !has("no-sdst-cmpx"));
  EXPECT_EQ(gpu.permlane32_swap, has("permlane32-swap"));
  EXPECT_EQ(gpu.fp8 != Fp8::none, has("fp8-conversion-insts"));
  EXPECT_EQ(gpu.buffer_layout == BufferLayout::records45, has("45-bit-num-records-buffer-resource"));
  EXPECT_EQ(gpu.loads_write_in_order, has("vmem-write-vgpr-in-order"));
  EXPECT_EQ(gpu.replay != Replay::none, has("xnack-support"));
  EXPECT_EQ(gpu.replay == Replay::xcnt, has("wait-xcnt"));
  EXPECT_EQ(gpu.store_counter, has("vscnt"));
  EXPECT_EQ(gpu.hazards->transcendental_use != 0, has("valu-trans-use-hazard"));
  EXPECT_TRUE(
      has("packed-tid"));  // the table has no line for this, as every GPU in it packs thread ids in v0
}

TEST_P(GpuTable, AgreesWithTheDecoder) {
  EXPECT_EQ(gpu.split_wait_counters, decoded({0xBFC60000}) == "s_wait_dscnt 0x0");
  EXPECT_EQ(gpu.split_barriers, decoded({0xBE804EC1}) == "s_barrier_signal -1");
  EXPECT_EQ(gpu.sgprs == 106, decoded({0xBEE90080}) == "s_mov_b32 s105, 0");
  EXPECT_EQ(gpu.scoped_atomics, decoded({0xEE0D4000, 0x00880000, 0}).ends_with("scope:SCOPE_DEV"));
  EXPECT_EQ(gpu.async_lds_loads, decoded({0xEE180000, 0, 1}).starts_with("global_load_async_to_lds"));
  EXPECT_EQ(gpu.tensor_data_mover, decoded({0xD0710001, 0x7C000000, 0x7C7C0400}).starts_with("tensor_load"));
}

TEST_P(GpuTable, PlacesTheCountsOfWaitcnt) {
  const auto& [low, high, lgkm] = gpu.waitcnt;
  u32 counts = with_field(0xFFFF, lgkm.first, lgkm.bits, 9);
  counts = with_field(with_field(counts, low.first, low.bits, 37), high.first, high.bits, 37 >> low.bits);
  const std::array texts = {decoded({0xBF8C0000 | counts}),
                            decoded({0xBF890000 | counts})};  // its two opcodes
  if (lgkm.bits == 0) {
    EXPECT_THAT(texts, testing::Each(testing::Not(testing::StartsWith("s_waitcnt"))));
  } else {
    EXPECT_THAT(texts, testing::Contains("s_waitcnt vmcnt(37) lgkmcnt(9)"));
    EXPECT_EQ(gpu.lds_counter_limit, low_bits(lgkm.bits));
  }
}

TEST_P(GpuTable, HasLlvmsElfFlag) {
  using namespace llvm::ELF;
  const std::map<std::string_view, unsigned> flags = {
      {"gfx90a", EF_AMDGPU_MACH_AMDGCN_GFX90A},   {"gfx942", EF_AMDGPU_MACH_AMDGCN_GFX942},
      {"gfx950", EF_AMDGPU_MACH_AMDGCN_GFX950},   {"gfx1100", EF_AMDGPU_MACH_AMDGCN_GFX1100},
      {"gfx1101", EF_AMDGPU_MACH_AMDGCN_GFX1101}, {"gfx1102", EF_AMDGPU_MACH_AMDGCN_GFX1102},
      {"gfx1150", EF_AMDGPU_MACH_AMDGCN_GFX1150}, {"gfx1151", EF_AMDGPU_MACH_AMDGCN_GFX1151},
      {"gfx1200", EF_AMDGPU_MACH_AMDGCN_GFX1200}, {"gfx1201", EF_AMDGPU_MACH_AMDGCN_GFX1201},
      {"gfx1250", EF_AMDGPU_MACH_AMDGCN_GFX1250}};
  EXPECT_EQ(gpu.elf_machine, flags.at(gpu.name));
}

INSTANTIATE_TEST_SUITE_P(All, GpuTable, testing::Range(std::size_t{0}, all_gpus().size()),
                         [](const auto& row) {
                           const Gpu& gpu = all_gpus()[row.param];
                           return fmt::format("{}_wave{}", gpu.name, gpu.wave_size);
                         });

TEST(OtherGpus, AreRefusedAsAssemblyAndAsCodeObjects) {
  const auto source = [](std::string_view name) {
    return fmt::format(".amdgcn_target \"amdgcn-amd-amdhsa--{}\"\n", name);
  };
  const auto is_refused =
      testing::ThrowsMessage<InputError>(testing::HasSubstr("the emulator runs gfx90a, gfx942,"));
  std::string object = assemble(source("gfx950"), "k.s");
  object[offsetof(llvm::ELF::Elf64_Ehdr, e_flags)] = llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX908;
  EXPECT_THAT([&] { Program::from_assembly(source("gfx908")); }, is_refused);
  EXPECT_THAT([&] { Program::from_code_object(object); }, is_refused);
}

}  // namespace
}  // namespace heddle::emulator
