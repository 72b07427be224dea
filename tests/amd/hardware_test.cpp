// Holds every row of the table of GPUs against what LLVM's assembler and compiler know.
#include <elf.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <bit>
#include <cstdio>
#include <cstring>
#include <memory>

#include "amd/codegen/ir/isa.h"
#include "amd/codegen/object/code_object.h"
#include "amd/codegen/object/link.h"
#include "amd/target/target.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

class Row : public ::testing::TestWithParam<std::size_t> {
 protected:
  // What `tool` prints for this GPU, errors included.
  [[nodiscard]] std::string run(std::string_view tool, std::string_view input) const {
    const std::string command =
        fmt::format("{} -mcpu={} -o - 2>&1 <<'END'\n{}\nEND", tool, gpu.processor, input);
    // NOLINTNEXTLINE(bugprone-command-processor): the command is the test's own
    const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(command.c_str(), "r"), pclose);
    std::string output;
    for (int c = 0; (c = std::fgetc(pipe.get())) != EOF;) output += static_cast<char>(c);
    return output;
  }
  [[nodiscard]] std::string assemble(std::string_view text, std::string_view options = "") const {
    return run(fmt::format("llvm-mc-22 -triple=amdgcn-amd-amdhsa {}", options), text);
  }
  [[nodiscard]] std::string compile(std::string_view text, std::string_view options = "") const {
    return run(fmt::format("llc-22 -mtriple=amdgcn-amd-amdhsa {}", options), text);
  }
  [[nodiscard]] bool has(Spelling spelling) const { return (gpu.encoding.spellings & spelling) != 0; }
  [[nodiscard]] bool has(Hazard hazard) const { return (gpu.hazards.present & hazard) != 0; }

  const Hardware& gpu = known_hardware()[GetParam()];
};

bool mentions(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

TEST_P(Row, TheAssemblerTakesJustTheInstructionsThatItPromises) {
  const CacheControl cache = gpu.encoding.cache_control;
  const WaitCounters& counters = gpu.counters;
  const std::string lds_wait = counters.split ? "s_wait_dscnt {}" : "s_waitcnt lgkmcnt({})";
  const std::vector<std::pair<std::string, bool>> lines = {
      {"v_cmp_eq_u32 vcc, v0, v1", gpu.lanes == 64},
      {fmt::format("s_mov_b32 s{}, 0", gpu.sgprs - 1), true},
      {fmt::format("s_mov_b32 s{}, 0", gpu.sgprs), false},
      {"v_accvgpr_write_b32 a255, 0", gpu.agprs == 256},
      {"s_set_vgpr_msb 0", gpu.vgprs > kRegistersPerBank},
      {"buffer_load_dword v0, s[0:3], 0 offen lds", gpu.direct_to_lds_bytes >= 4},
      {"buffer_load_dwordx4 v0, s[0:3], 0 offen lds", gpu.direct_to_lds_bytes == 16},
      {fmt::format("{} v[0:1], v2", isa::ds_read_b64_tr_b8.mnemonic(gpu)), !gpu.transposing_reads.empty()},
      {"tensor_load_to_lds s[0:3], s[4:11]", gpu.has_tdm},
      {"global_prefetch_b8 v0, s[0:1]", gpu.has_prefetch},
      {"s_barrier_signal -1", gpu.has_split_barrier},
      {"v_cvt_pk_f16_f32 v0, v1, v2", gpu.has_packed_narrowing},
      {"v_cvt_pk_bf16_f32 v0, v1, v2", gpu.has_packed_narrowing},
      {"v_cvt_f32_fp8 v0, v1", gpu.has_fp8_conversion},
      {"v_pk_mul_f32 v[0:1], s[0:1], v[2:3]", gpu.encoding.packs_scalar_pairs},
      {"v_pk_mul_f32 v[0:1], v[0:1], v[2:3]", gpu.has_packed_f32},
      {"v_mov_b64 v[0:1], v[2:3]", gpu.has_wide_integers},
      {"v_lshl_add_u64 v[0:1], v[2:3], 1, v[2:3]", gpu.has_wide_integers},
      {"global_atomic_add_f64 v0, v[2:3], s[0:1]", gpu.has_f64_atomic_add},
      {"cluster_load_b32 v0, v1, s[0:1]", gpu.max_cluster > 1},
      {"v_fma_f32 v0, s0, s1, v1", gpu.encoding.constant_bus_slots == 2},
      {"v_fma_f32 v0, 0x1234, v1, v1", gpu.encoding.has_vop3_literal},
      {"s_mov_b32 null, 0", gpu.encoding.has_null_register},
      {"ds_load_b32 v0, v1", has(kSizedAccess)},
      {"v_add_nc_u32 v0, v1, v2", has(kVectorCarry)},
      {"s_add_co_u32 s0, s1, s2", has(kScalarCarry)},
      {"v_min_num_f32 v0, v1, v2", has(kNumberMinMax)},
      {"s_clz_i32_u32 s0, s1", has(kRenamedAlu)},
      {"v_cvt_f32_f16_e32 v0, v200", !has(kHalfRegisters)},
      {"global_load_dword v0, v1, s[0:1] glc slc", cache == CacheControl::glc_slc},
      {"global_load_dword v0, v1, s[0:1] sc0 nt sc1", cache == CacheControl::sc_nt},
      {"global_load_dword v0, v1, s[0:1] scope:SCOPE_DEV", cache == CacheControl::scope_and_hint},
      {"s_wait_loadcnt 0", counters.split},
      {counters.split ? "s_wait_storecnt 0" : "s_waitcnt_vscnt null, 0", counters.counts_stores},
      {"s_wait_xcnt 0", counters.counts_replays},
      {fmt::format(fmt::runtime(lds_wait), (1 << counters.lds_bits) - 1), true},
      {fmt::format("s_waitcnt lgkmcnt({})", 1 << counters.lds_bits), false},
      {"v_mfma_f32_16x16x4f32 v[0:3], v0, v0, 0", gpu.matrix.kind == MatrixKind::mfma},
      {"v_wmma_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], 0", gpu.matrix.has_32x16_fp4},
      {"v_wmma_f32_16x16x4_f32 v[0:7], v[8:9], v[8:9], 0 matrix_a_reuse", gpu.matrix.has_reuse_hints},
      {"v_mfma_ld_scale_b32 v0, v1", gpu.matrix.scales == ScaleOperand::one_block},
      {"v_wmma_ld_scale_paired_b32 v0, v1", gpu.matrix.scales == ScaleOperand::whole_row},
  };
  std::string text;
  for (const auto& [line, exists] : lines) text += line + "\n";
  const std::string output = assemble(text);
  for (int number = 1; const auto& [line, exists] : lines)
    EXPECT_NE(mentions(output, fmt::format("<stdin>:{}:", number++)), exists) << line;
}

TEST_P(Row, TheDescriptorAndTheElfFlagsAreTheAssemblers) {
  const KernelImage kernel{
      .name = "k",
      .registers = {.sgprs = 43, .vgprs = 100, .agprs = gpu.agprs / 4},
      .lds_bytes = 512,
      .threads = 64,
      .arguments = {{.field = Field::pointer, .is_pointer = true, .bytes = 8, .name = "D"}},
      .preloaded_dwords = gpu.entry.preload == Preload::never ? 0 : 2};
  const std::string object =
      assemble(assembly_header(gpu, kernel) + "s_endpgm\n" + assembly_footer(gpu, kernel), "-filetype=obj");
  ASSERT_THAT(object, ::testing::StartsWith(ELFMAG));
  EXPECT_EQ(extract_kernel(gpu, object, "k").descriptor, descriptor(gpu, kernel));

  // LLVM 22 still gives an XNACK setting to the GPUs on which XNACK is always on. Later versions do not.
  const auto flags = [&](const std::string& file) {
    Elf64_Ehdr header;
    std::memcpy(&header, file.data(), sizeof header);
    return header.e_flags & ~(gpu.counters.counts_replays ? 0x300U : 0U);
  };
  EXPECT_EQ(flags(object), flags(code_object(gpu, std::span(&kernel, 1))));
}

TEST_P(Row, ACompiledKernelStartsAndEndsAsItSays) {
  const std::string code = compile(R"(
    define amdgpu_kernel void @k(ptr addrspace(1) inreg %p) {
      %x = call i32 @llvm.amdgcn.workgroup.id.x()
      store i32 %x, ptr addrspace(1) %p
      ret void
    })");
  EXPECT_EQ(mentions(code, "ttmp9"), gpu.entry.workgroup_ids == WorkgroupIds::trap_registers);
  EXPECT_EQ(mentions(code, "kernarg_preload_length 2"), gpu.entry.preload != Preload::never);
  EXPECT_EQ(mentions(code, "s_branch"), gpu.entry.preload == Preload::by_firmware);
  // The compiler asks for all three IDs, and counts them towards the registers that must be set.
  EXPECT_EQ(mentions(code, "user_sgpr_count 13"), gpu.entry.least_user_sgprs == 15);
  const CodePadding& padding = gpu.padding;
  EXPECT_TRUE(
      mentions(code, fmt::format(".p2alignl {}, {}",
                                 std::countr_zero(static_cast<unsigned>(padding.line_bytes)), padding.word)));
  EXPECT_TRUE(mentions(code, fmt::format(".fill {}, 4", padding.lines * padding.line_bytes / 4)));
}

TEST_P(Row, OccupancyAndTheLimitOfLdsAreTheCompilers) {
  const auto kernel = [&](int vgprs, int lds_bytes) {
    return compile(fmt::format(R"(
      @lds = addrspace(3) global [{} x i8] poison
      define amdgpu_kernel void @k() "amdgpu-flat-work-group-size"="1,64" {{
        call void asm sideeffect "", "v,~{{v{}}}"(ptr addrspace(3) @lds)
        ret void
      }})",
                               lds_bytes, vgprs - 1));
  };
  for (const int vgprs : {97, 121, 169}) {
    const int waves = gpu.simd_file / round_up(vgprs, gpu.vgpr_unit);
    EXPECT_TRUE(mentions(kernel(vgprs, 4), fmt::format("Occupancy: {}\n", waves))) << vgprs;
  }
  EXPECT_TRUE(mentions(kernel(8, 1 << 20), fmt::format("exceeds limit ({})", gpu.lds_bytes)));
}

TEST_P(Row, TheCompilerSeparatesJustItsHazards) {
  // The idle wait states that LLVM puts between two instructions.
  const auto gap = [&](std::string_view first, std::string_view second) {
    const std::string code =
        compile(fmt::format("---\nname: k\nbody: |\n  bb.0:\n    {}\n    {}\n...", first, second),
                "-x mir -run-pass=post-RA-hazard-rec");
    EXPECT_FALSE(mentions(code, "error")) << code;
    int states = mentions(code, "V_NOP") ? 1 : 0;
    for (std::size_t at = 0; (at = code.find("S_NOP ", at + 1)) != std::string::npos;)
      states += std::stoi(code.substr(at + 6)) + 1;
    return states;
  };
  const auto move = [](std::string_view to, std::string_view from) {
    return fmt::format("${} = V_MOV_B32_e32 ${}, implicit $exec", to, from);
  };
  const auto load = [](std::string_view to, std::string_view offset) {
    return fmt::format("${} = GLOBAL_LOAD_DWORD_SADDR $sgpr0_sgpr1, ${}, 0, 0, implicit $exec", to, offset);
  };
  const std::string_view to_scalar = "$sgpr0 = V_READFIRSTLANE_B32 $vgpr0, implicit $exec";
  EXPECT_EQ(gap(to_scalar, load("vgpr1", "vgpr2")) > 0, has(kValuResult));
  EXPECT_EQ(gap(to_scalar, move("vgpr1", "sgpr0")) > 0, has(kValuForwarding));
  EXPECT_EQ(gap(load("vgpr1", "vgpr2"), load("vgpr2", "vgpr3")) > 0, has(kClauseReplay));
  EXPECT_EQ(gap("$vgpr0 = V_RCP_F32_e32 $vgpr1, implicit $mode, implicit $exec", move("vgpr1", "vgpr2")) > 0,
            has(kTransOverlap));
  EXPECT_EQ(gap("GLOBAL_STORE_DWORDX4 $vgpr0_vgpr1, $vgpr2_vgpr3_vgpr4_vgpr5, 0, 0, implicit $exec",
                move("vgpr2", "vgpr0")),
            has(kWideStoreData) ? gpu.hazards.wide_store_gap : 0);
  if (!has(kMfmaOperands)) return;
  std::string result = "$agpr0";
  for (int i = 1; i < 16; ++i) result += fmt::format("_agpr{}", i);
  const std::string eight_passes = result +
                                   " = V_MFMA_F32_16X16X4F16_e64 $vgpr0_vgpr1, $vgpr0_vgpr1, 0, 0, 0, 0, "
                                   "implicit $mode, implicit $exec";
  EXPECT_EQ(gap(eight_passes, "$vgpr2 = V_ACCVGPR_READ_B32_e64 $agpr0, implicit $exec"),
            8 + gpu.hazards.mfma_result_gap);
}

TEST_P(Row, TheCompilerWaitsForJustItsAluResults) {
  const auto waits = [&](std::string_view pass, std::string_view lines) {
    const std::string code = compile(fmt::format("---\nname: k\nbody: |\n  bb.0:\n{}\n...", lines),
                                     fmt::format("-x mir -run-pass={}", pass));
    EXPECT_FALSE(mentions(code, "error")) << code;
    return mentions(code, "S_WAITCNT_DEPCTR");
  };
  EXPECT_EQ(waits("post-RA-hazard-rec", R"(
    $vgpr0 = V_RCP_F32_e32 $vgpr1, implicit $mode, implicit $exec
    $vgpr2 = V_MOV_B32_e32 $vgpr0, implicit $exec)"),
            has(kTransResult));
  EXPECT_EQ(waits("amdgpu-wait-sgpr-hazards", R"(
    $vgpr0 = V_MOV_B32_e32 $sgpr0, implicit $exec
    $sgpr1 = S_MOV_B32 0
    $sgpr2 = S_MOV_B32 $sgpr1)"),
            has(kScalarRewrite));
}

INSTANTIATE_TEST_SUITE_P(Hardware, Row, ::testing::Range<std::size_t>(0, known_hardware().size()),
                         [](const auto& info) {
                           return std::string(known_hardware()[info.param].processor);
                         });

}  // namespace
}  // namespace heddle::amd
