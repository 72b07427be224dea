// The instructions that Heddle emits, one row each. A row tells the builder, the passes and the printer all
// that they know about an instruction. LLVM supplies its encoding.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "amd/target/target.h"

namespace heddle::amd {

enum class Unit : std::uint8_t {
  salu,
  scalar_load,
  valu,
  matrix,
  lds_read,
  lds_write,
  load,
  store,
  tdm,
  prefetch,
  branch,
  barrier,
  control,  // waits, idle cycles, modes
  marker,   // labels and alignment: not an instruction
};

enum Trait : std::uint16_t {
  kWritesScc = 1 << 0,
  kReadsScc = 1 << 1,
  kCompact = 1 << 2,      // has a 32-bit encoding, in which the first source may be a literal
  kReadsResult = 1 << 3,  // keeps part of its destination
  kTranscendental = 1 << 4,
  kCrossLane = 1 << 5,
  kToLds = 1 << 6,    // a buffer load that writes LDS at m0
  kBuffer = 1 << 7,   // addressed by a descriptor and an offset for each lane
  kSignals = 1 << 8,  // arrives at the workgroup's barrier
  kAwaits = 1 << 9,   // waits there
  kAtomic = 1 << 10,  // an atomic, which has the scope of the device
  // The assembler packs its constants into fields, so the encoder cannot patch them.
  kVerbatim = 1 << 11,
};

struct Opcode {
  std::string_view name;
  Unit unit;
  int results;  // the leading operands that it writes
  unsigned traits = 0;
  std::string_view other_name = {};
  Spelling spelling = {};  // the GPUs that have this spelling use the other name

  [[nodiscard]] constexpr bool has(Trait trait) const { return (traits & trait) != 0; }
  [[nodiscard]] constexpr std::string_view mnemonic(const Hardware& gpu) const {
    return (gpu.encoding.spellings & spelling) != 0 ? other_name : name;
  }
};

namespace isa {

#define HEDDLE_OP(name, unit, results, ...) \
  inline constexpr Opcode name { #name, Unit::unit, results, __VA_ARGS__ }

HEDDLE_OP(label, marker, 0);
HEDDLE_OP(align, marker, 0);  // to 2^operand bytes
HEDDLE_OP(note, marker, 0);   // a comment on a line of its own

HEDDLE_OP(s_mov_b32, salu, 1);
HEDDLE_OP(s_mov_b64, salu, 1);
HEDDLE_OP(s_add_u32, salu, 1, kWritesScc, "s_add_co_u32", kScalarCarry);
HEDDLE_OP(s_addc_u32, salu, 1, kWritesScc | kReadsScc, "s_add_co_ci_u32", kScalarCarry);
HEDDLE_OP(s_sub_u32, salu, 1, kWritesScc, "s_sub_co_u32", kScalarCarry);
HEDDLE_OP(s_mul_i32, salu, 1);
HEDDLE_OP(s_mul_hi_u32, salu, 1);
HEDDLE_OP(s_min_u32, salu, 1, kWritesScc);
HEDDLE_OP(s_max_u32, salu, 1, kWritesScc);
HEDDLE_OP(s_max_i32, salu, 1, kWritesScc);
HEDDLE_OP(s_abs_i32, salu, 1, kWritesScc);
HEDDLE_OP(s_and_b32, salu, 1, kWritesScc);
HEDDLE_OP(s_and_b64, salu, 1, kWritesScc);
HEDDLE_OP(s_or_b32, salu, 1, kWritesScc);
HEDDLE_OP(s_xor_b32, salu, 1, kWritesScc);
HEDDLE_OP(s_lshl_b32, salu, 1, kWritesScc);
HEDDLE_OP(s_lshr_b32, salu, 1, kWritesScc);
HEDDLE_OP(s_lshr_b64, salu, 1, kWritesScc);
HEDDLE_OP(s_bfe_u32, salu, 1, kWritesScc);
HEDDLE_OP(s_bfe_i32, salu, 1, kWritesScc);
HEDDLE_OP(s_flbit_i32_b32, salu, 1, 0, "s_clz_i32_u32", kRenamedAlu);
HEDDLE_OP(s_cselect_b32, salu, 1, kReadsScc);
HEDDLE_OP(s_cselect_b64, salu, 1, kReadsScc);
HEDDLE_OP(s_cmp_eq_u32, salu, 0, kWritesScc);
HEDDLE_OP(s_cmp_lg_u32, salu, 0, kWritesScc);
HEDDLE_OP(s_cmp_lt_u32, salu, 0, kWritesScc);
HEDDLE_OP(s_cmp_ge_u32, salu, 0, kWritesScc);
HEDDLE_OP(s_cmp_lt_i32, salu, 0, kWritesScc);
HEDDLE_OP(s_cmp_ge_i32, salu, 0, kWritesScc);

HEDDLE_OP(s_load_dword, scalar_load, 1, 0, "s_load_b32", kSizedAccess);
HEDDLE_OP(s_load_dwordx2, scalar_load, 1, 0, "s_load_b64", kSizedAccess);

HEDDLE_OP(s_branch, branch, 0);
HEDDLE_OP(s_cbranch_scc0, branch, 0, kReadsScc);
HEDDLE_OP(s_cbranch_scc1, branch, 0, kReadsScc);
HEDDLE_OP(s_endpgm, branch, 0);
HEDDLE_OP(s_barrier, barrier, 0, kSignals | kAwaits);
HEDDLE_OP(s_barrier_signal, barrier, 0, kSignals | kVerbatim);
HEDDLE_OP(s_barrier_wait, barrier, 0, kAwaits | kVerbatim);
HEDDLE_OP(s_nop, control, 0, kVerbatim);
HEDDLE_OP(s_setprio, control, 0, kVerbatim);
HEDDLE_OP(s_sleep, control, 0, kVerbatim);
HEDDLE_OP(s_setreg_imm32_b32, control, 0, kVerbatim);
HEDDLE_OP(s_set_vgpr_msb, control, 0);
HEDDLE_OP(s_waitcnt, control, 0, kVerbatim);  // its operands are vmcnt and lgkmcnt; -1 waits for nothing
HEDDLE_OP(s_waitcnt_vscnt, control, 0, kVerbatim);   // null, and the count of stores
HEDDLE_OP(s_waitcnt_depctr, control, 0, kVerbatim);  // for results of the ALUs
HEDDLE_OP(s_wait_loadcnt, control, 0, kVerbatim);
HEDDLE_OP(s_wait_storecnt, control, 0, kVerbatim);
HEDDLE_OP(s_wait_dscnt, control, 0, kVerbatim);
HEDDLE_OP(s_wait_kmcnt, control, 0, kVerbatim);
HEDDLE_OP(s_wait_tensorcnt, control, 0, kVerbatim);
HEDDLE_OP(s_wait_xcnt, control, 0, kVerbatim);

HEDDLE_OP(v_nop, valu, 0);
HEDDLE_OP(v_mov_b32, valu, 1, kCompact);
HEDDLE_OP(v_mov_b64, valu, 1, kCompact);
HEDDLE_OP(v_readfirstlane_b32, valu, 1, kCrossLane);
HEDDLE_OP(v_readlane_b32, valu, 1, kCrossLane);
HEDDLE_OP(v_writelane_b32, valu, 1, kReadsResult);
HEDDLE_OP(v_accvgpr_read_b32, valu, 1);
HEDDLE_OP(v_accvgpr_write_b32, valu, 1);
HEDDLE_OP(v_add_u32, valu, 1, kCompact, "v_add_nc_u32", kVectorCarry);
HEDDLE_OP(v_sub_u32, valu, 1, kCompact, "v_sub_nc_u32", kVectorCarry);
// The second result is the mask of carries.
HEDDLE_OP(v_add_co_u32, valu, 2);
HEDDLE_OP(v_addc_co_u32, valu, 2, 0, "v_add_co_ci_u32", kVectorCarry);
HEDDLE_OP(v_lshlrev_b64, valu, 1);
HEDDLE_OP(v_add3_u32, valu, 1);
HEDDLE_OP(v_mbcnt_lo_u32_b32, valu, 1);
HEDDLE_OP(v_mbcnt_hi_u32_b32, valu, 1);
HEDDLE_OP(v_mul_lo_u32, valu, 1);
HEDDLE_OP(v_mul_hi_u32, valu, 1);
HEDDLE_OP(v_lshl_add_u64, valu, 1);
HEDDLE_OP(v_min_u32, valu, 1, kCompact);
HEDDLE_OP(v_med3_i32, valu, 1);
HEDDLE_OP(v_and_b32, valu, 1, kCompact);
HEDDLE_OP(v_xor_b32, valu, 1, kCompact);
HEDDLE_OP(v_lshlrev_b32, valu, 1, kCompact);
HEDDLE_OP(v_lshrrev_b32, valu, 1, kCompact);
HEDDLE_OP(v_bfe_u32, valu, 1);
HEDDLE_OP(v_perm_b32, valu, 1);
HEDDLE_OP(v_cndmask_b32, valu, 1);
HEDDLE_OP(v_cmp_lt_i32, valu, 1, kCompact);
HEDDLE_OP(v_cmp_eq_u32, valu, 1, kCompact);
HEDDLE_OP(v_cmp_gt_u32, valu, 1, kCompact);
HEDDLE_OP(v_cmp_u_f32, valu, 1, kCompact);
HEDDLE_OP(v_add_f32, valu, 1, kCompact);
HEDDLE_OP(v_mul_f32, valu, 1, kCompact);
HEDDLE_OP(v_fma_f32, valu, 1);
HEDDLE_OP(v_pk_add_f32, valu, 1);
HEDDLE_OP(v_pk_mul_f32, valu, 1);
HEDDLE_OP(v_pk_fma_f32, valu, 1);
HEDDLE_OP(v_rcp_iflag_f32, valu, 1, kCompact | kTranscendental);
HEDDLE_OP(v_cvt_f32_u32, valu, 1, kCompact);
HEDDLE_OP(v_cvt_u32_f32, valu, 1, kCompact);
HEDDLE_OP(v_cvt_f32_f16, valu, 1, 0, "v_cvt_f32_f16_e64", kHalfRegisters);
HEDDLE_OP(v_cvt_f16_f32, valu, 1, 0, "v_cvt_f16_f32_e64", kHalfRegisters);
HEDDLE_OP(v_cvt_pk_f16_f32, valu, 1);
HEDDLE_OP(v_cvt_pk_bf16_f32, valu, 1);
// These write the low half of their result.
HEDDLE_OP(v_cvt_pk_fp8_f32, valu, 1, kReadsResult);
HEDDLE_OP(v_cvt_pk_bf8_f32, valu, 1, kReadsResult);
// These write its lowest byte, and round by the top bits of their second source.
HEDDLE_OP(v_cvt_sr_fp8_f32, valu, 1, kReadsResult);
HEDDLE_OP(v_cvt_sr_bf8_f32, valu, 1, kReadsResult);
HEDDLE_OP(v_cvt_pk_f32_fp8, valu, 1, 0, "v_cvt_pk_f32_fp8_e64", kHalfRegisters);
HEDDLE_OP(v_cvt_pk_f32_bf8, valu, 1, 0, "v_cvt_pk_f32_bf8_e64", kHalfRegisters);
HEDDLE_OP(v_cvt_pkrtz_f16_f32, valu, 1, 0, "v_cvt_pk_rtz_f16_f32", kRenamedAlu);
HEDDLE_OP(v_cvt_f32_fp8, valu, 1, kCompact);
HEDDLE_OP(v_cvt_f32_bf8, valu, 1, kCompact);
HEDDLE_OP(v_cvt_f32_i32, valu, 1, kCompact);
HEDDLE_OP(v_cvt_i32_f32, valu, 1, kCompact);
HEDDLE_OP(v_rndne_f32, valu, 1, kCompact);
HEDDLE_OP(v_exp_f32, valu, 1, kCompact | kTranscendental);
HEDDLE_OP(v_rcp_f32, valu, 1, kCompact | kTranscendental);
HEDDLE_OP(v_sub_f32, valu, 1, kCompact);
HEDDLE_OP(v_min_f32, valu, 1, kCompact, "v_min_num_f32", kNumberMinMax);
HEDDLE_OP(v_max_f32, valu, 1, kCompact, "v_max_num_f32", kNumberMinMax);
HEDDLE_OP(v_med3_f32, valu, 1, 0, "v_med3_num_f32", kNumberMinMax);
HEDDLE_OP(v_cmp_lt_f32, valu, 1, kCompact);
HEDDLE_OP(v_bfe_i32, valu, 1);
HEDDLE_OP(v_min_i32, valu, 1, kCompact);
HEDDLE_OP(v_max_i32, valu, 1, kCompact);
HEDDLE_OP(v_add_f64, valu, 1);
HEDDLE_OP(v_mul_f64, valu, 1);
HEDDLE_OP(v_fma_f64, valu, 1);
HEDDLE_OP(v_min_f64, valu, 1, 0, "v_min_num_f64", kNumberMinMax);
HEDDLE_OP(v_max_f64, valu, 1, 0, "v_max_num_f64", kNumberMinMax);
HEDDLE_OP(v_cmp_lt_f64, valu, 1);
HEDDLE_OP(v_cvt_f64_i32, valu, 1, kCompact);
HEDDLE_OP(v_cvt_i32_f64, valu, 1, kCompact);
HEDDLE_OP(v_frexp_mant_f32, valu, 1, kCompact);
HEDDLE_OP(v_frexp_mant_f64, valu, 1, kCompact);
HEDDLE_OP(v_frexp_exp_i32_f32, valu, 1, kCompact);
HEDDLE_OP(v_frexp_exp_i32_f64, valu, 1, kCompact);
HEDDLE_OP(v_ldexp_f32, valu, 1);
HEDDLE_OP(v_ldexp_f64, valu, 1);

// The mnemonic comes from the instruction's MatrixInstruction. Operands: D, A, B, C, and perhaps two scales.
HEDDLE_OP(matrix, matrix, 1);
HEDDLE_OP(sparse_matrix, matrix, 1, kReadsResult);  // D, which is C too; A, B and the metadata

HEDDLE_OP(ds_read_u8, lds_read, 1, 0, "ds_load_u8", kSizedAccess);
HEDDLE_OP(ds_read_u16, lds_read, 1, 0, "ds_load_u16", kSizedAccess);
HEDDLE_OP(ds_read_b32, lds_read, 1, 0, "ds_load_b32", kSizedAccess);
HEDDLE_OP(ds_read_b64, lds_read, 1, 0, "ds_load_b64", kSizedAccess);
HEDDLE_OP(ds_read_b96, lds_read, 1, 0, "ds_load_b96", kSizedAccess);
HEDDLE_OP(ds_read_b128, lds_read, 1, 0, "ds_load_b128", kSizedAccess);
HEDDLE_OP(ds_bpermute_b32, lds_read, 1);
HEDDLE_OP(ds_read_b64_tr_b16, lds_read, 1);
HEDDLE_OP(ds_load_tr16_b128, lds_read, 1);
HEDDLE_OP(ds_load_tr6_b96, lds_read, 1);
HEDDLE_OP(ds_read_b64_tr_b8, lds_read, 1, 0, "ds_load_tr8_b64", kSizedAccess);
HEDDLE_OP(ds_read_b64_tr_b4, lds_read, 1, 0, "ds_load_tr4_b64", kSizedAccess);
HEDDLE_OP(ds_write_b8_d16_hi, lds_write, 0, 0, "ds_store_b8_d16_hi", kSizedAccess);
HEDDLE_OP(ds_write_b16_d16_hi, lds_write, 0, 0, "ds_store_b16_d16_hi", kSizedAccess);
HEDDLE_OP(ds_write_b8, lds_write, 0, 0, "ds_store_b8", kSizedAccess);
HEDDLE_OP(ds_write_b16, lds_write, 0, 0, "ds_store_b16", kSizedAccess);
HEDDLE_OP(ds_write_b32, lds_write, 0, 0, "ds_store_b32", kSizedAccess);
HEDDLE_OP(ds_write_b64, lds_write, 0, 0, "ds_store_b64", kSizedAccess);
HEDDLE_OP(ds_write_b96, lds_write, 0, 0, "ds_store_b96", kSizedAccess);
HEDDLE_OP(ds_write_b128, lds_write, 0, 0, "ds_store_b128", kSizedAccess);

HEDDLE_OP(buffer_load_ubyte, load, 1, kBuffer, "buffer_load_u8", kSizedAccess);
HEDDLE_OP(buffer_load_ushort, load, 1, kBuffer, "buffer_load_u16", kSizedAccess);
HEDDLE_OP(buffer_load_dword, load, 1, kBuffer, "buffer_load_b32", kSizedAccess);
HEDDLE_OP(buffer_load_dwordx2, load, 1, kBuffer, "buffer_load_b64", kSizedAccess);
HEDDLE_OP(buffer_load_dwordx3, load, 1, kBuffer, "buffer_load_b96", kSizedAccess);
HEDDLE_OP(buffer_load_dwordx4, load, 1, kBuffer, "buffer_load_b128", kSizedAccess);
inline constexpr Opcode buffer_load_dword_lds{"buffer_load_dword", Unit::load, 0, kBuffer | kToLds};
inline constexpr Opcode buffer_load_dwordx4_lds{"buffer_load_dwordx4", Unit::load, 0, kBuffer | kToLds};
HEDDLE_OP(global_load_ubyte, load, 1, 0, "global_load_u8", kSizedAccess);
HEDDLE_OP(global_load_ushort, load, 1, 0, "global_load_u16", kSizedAccess);
HEDDLE_OP(global_load_dword, load, 1, 0, "global_load_b32", kSizedAccess);
HEDDLE_OP(global_load_dwordx2, load, 1, 0, "global_load_b64", kSizedAccess);
HEDDLE_OP(global_load_dwordx3, load, 1, 0, "global_load_b96", kSizedAccess);
HEDDLE_OP(global_load_dwordx4, load, 1, 0, "global_load_b128", kSizedAccess);
HEDDLE_OP(global_store_byte, store, 0, 0, "global_store_b8", kSizedAccess);
HEDDLE_OP(global_store_short, store, 0, 0, "global_store_b16", kSizedAccess);
HEDDLE_OP(global_store_dword, store, 0, 0, "global_store_b32", kSizedAccess);
HEDDLE_OP(global_store_dwordx2, store, 0, 0, "global_store_b64", kSizedAccess);
HEDDLE_OP(global_store_dwordx3, store, 0, 0, "global_store_b96", kSizedAccess);
HEDDLE_OP(global_store_dwordx4, store, 0, 0, "global_store_b128", kSizedAccess);
HEDDLE_OP(global_atomic_add, store, 0, kAtomic, "global_atomic_add_u32", kSizedAccess);
HEDDLE_OP(global_atomic_add_f32, store, 0, kAtomic);
HEDDLE_OP(global_atomic_add_f64, store, 0, kAtomic);
HEDDLE_OP(global_atomic_umax, store, 0, kAtomic, "global_atomic_max_u32", kSizedAccess);
// These atomics return the value that was in memory.
HEDDLE_OP(global_atomic_inc, load, 1, kAtomic, "global_atomic_inc_u32", kSizedAccess);
HEDDLE_OP(global_atomic_swap, load, 1, kAtomic, "global_atomic_swap_b32", kSizedAccess);
HEDDLE_OP(global_prefetch_b8, prefetch, 0);
HEDDLE_OP(tensor_load_to_lds, tdm, 0);

#undef HEDDLE_OP

// The opcodes of one kind of access, by width.
struct ByWidth {
  std::array<const Opcode*, 6> opcodes;  // for 1, 2, 4, 8, 12 and 16 bytes

  constexpr const Opcode& operator()(int bytes) const {
    return *opcodes.at(bytes < 4 ? bytes - 1 : bytes / 4 + 1);
  }
};

inline constexpr ByWidth ds_read{
    {&ds_read_u8, &ds_read_u16, &ds_read_b32, &ds_read_b64, &ds_read_b96, &ds_read_b128}};
inline constexpr ByWidth ds_write{
    {&ds_write_b8, &ds_write_b16, &ds_write_b32, &ds_write_b64, &ds_write_b96, &ds_write_b128}};
inline constexpr ByWidth buffer_load{{&buffer_load_ubyte, &buffer_load_ushort, &buffer_load_dword,
                                      &buffer_load_dwordx2, &buffer_load_dwordx3, &buffer_load_dwordx4}};
inline constexpr ByWidth global_load{{&global_load_ubyte, &global_load_ushort, &global_load_dword,
                                      &global_load_dwordx2, &global_load_dwordx3, &global_load_dwordx4}};
inline constexpr ByWidth global_store{{&global_store_byte, &global_store_short, &global_store_dword,
                                       &global_store_dwordx2, &global_store_dwordx3, &global_store_dwordx4}};

}  // namespace isa
}  // namespace heddle::amd
