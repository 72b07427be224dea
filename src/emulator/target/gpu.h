// The emulator's table of GPUs. Each field of `Gpu` is one hardware fact, and the rest of the emulator asks
// for these facts, never for a GPU's name. The generator has a table of its own, so that a mistake in one is
// caught by the other. docs/internals/emulator-code.md and cycle-model.md give the sources.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace heddle::emulator {

// The two revisions of gfx1250. Other GPUs ignore the stepping.
enum class Stepping { a0, b0 };

// The wait states that must follow an MFMA, by what happens next to its result.
struct MfmaWaitStates {
  int part_of_accumulator, read_as_source, read_by_memory, overwritten;
};

struct HazardTable {
  enum class Rules {
    wait_states,  // every instruction is one wait state, and s_nop pads
    coexecution,  // WMMAs and transcendentals overlap with later vector instructions, and v_nop pads
    interlocked,  // the hardware keeps instructions apart, but for a few pairs of vector ones
  } rules;
  MfmaWaitStates after_f64_16x16 = {}, after_f64_4x4 = {};
  int longer_xdl_pipeline = 0;  // the wait states added after an MFMA on inputs narrower than f32
  // Vector instructions overlap, so some need a gap after an SGPR, a transcendental or a part of a register.
  bool overlapping_valu = false;
  // The vector instructions that must lie between a transcendental and a use of its result.
  int transcendental_use = 0;
  bool sgpr_rewrites = false;  // an SGPR that a vector instruction has read needs s_wait_alu when it changes
};

// One shape of matrix instruction, whose mnemonic is v_<family>_<result>_<shape>_<inputs>.
struct MatrixForm {
  std::string_view family, shape;
  std::string_view inputs;  // "16" stands for f16 and bf16, "8" for the four pairs of fp8 and bf8
  int edge, depth, tiles;
  std::array<int, 2> cycles;  // a column for each GPU or stepping, 0 if it lacks the form; f8f6f4 is with fp8
};

struct MatrixForms {
  std::span<const MatrixForm> forms;
  int a0_column = 0, b0_column = 0;
  bool f32_is_xdl = false;         // f32 inputs take the same pipeline as narrower ones
  bool flushes_denormals = false;  // of 16-bit inputs, and of their results
  // Every 16 lanes hold all of A and B. The rows of C and D go round those groups, an element a register.
  bool repeats_factors = false;
};

// The LDS serves a wave's lanes in fixed groups, one group after another.
struct LdsBanking {
  int banks = 32;
  int group_count = 0;
  std::array<std::uint64_t, 8> groups = {};  // masks of lanes
};

namespace timing {

inline constexpr int kSimds = 4;  // of a compute unit; they share LDS ports and tensor data movers in pairs

// The cycle model's constants. Times are in cycles.
struct Machine {
  int slot;  // from one instruction of a wave to its next
  int taken_branch;
  int barrier;         // from the last wave's arrival until the others may go on
  int transcendental;  // the time for which one holds the vector ALU
  int f64;             // the same for arithmetic on f64
  int valu_latency;    // 0 where software keeps dependent instructions apart
  // Bit i: the vector ALU can issue in slot i of a matrix instruction. The three masks are for one of 4
  // cycles, for a longer one, and for one of 16 cycles or with 16-bit inputs.
  std::array<std::uint32_t, 3> valu_slots;
  bool runs_ahead;              // from the start, a wave can issue during its own matrix instruction
  bool packed_f32_uses_matrix;  // v_pk_*_f32 waits until the matrix unit is idle

  int lds_latency;  // beyond the time in the banks and the port
  int lds_queue;    // the instructions that a pair of SIMDs can have queued
  int lds_port_bytes;
  bool lds_pairs_share_banks;
  bool lds_writes_issue_by_dword;                        // a write takes an issue slot for each dword
  std::span<const LdsBanking, 4> lds_reads, lds_writes;  // for 1 to 4 dwords a lane

  int memory_latency;
  int scalar_latency;
  int memory_queue;  // the instructions that a compute unit can have queued
  int cache_bytes_per_cycle;
  int cache_lines;  // the most that loads can have in flight
  int tensor_bytes_per_cycle;
};

}  // namespace timing

struct BitField {
  unsigned first = 0, bits = 0;
};

// Where s_waitcnt holds its counts. All fields are empty if the GPU lacks that instruction.
struct WaitcntLayout {
  BitField vmcnt_low, vmcnt_high, lgkmcnt;
};

enum class BufferLayout {
  records32,             // a 48-bit base and a 32-bit size; the instruction decides how bounds are checked
  records32_oob_select,  // the same sizes, but the descriptor's OOB_SELECT decides
  records45,             // a 57-bit base and a 45-bit size, which is always in bytes
};

// Which memory instructions a wave runs again after a page fault (XNACK).
enum class Replay {
  none,
  clause,  // the latest unbroken run of them
  xcnt,    // those that XCNT counts; vector ones are run again in order
};

// What it takes for a vector store to reach other compute units.
enum class Stores {
  written_back,     // device scope, or a write-back of the cache
  written_through,  // only a wait; but a flag needs device scope
  device_scope,     // only a wait, since every store has that scope
};

enum class Fp8 { none, fnuz, ocp };

struct Gpu {
  std::string_view name;        // LLVM's
  unsigned elf_machine;         // EF_AMDGPU_MACH
  unsigned strict_elf_machine;  // that of <name>-strict, which is stepping A0; 0 if there is no such target

  // The device. A compute unit here is four SIMDs and their LDS, which RDNA calls a workgroup processor.
  int compute_units;  // of the largest card
  int wave_size;      // a GPU that has two sizes has a row for each, the default one first
  int waves_per_simd;
  int vgprs_per_simd;
  int vgpr_block;  // the unit in which a wave is given them
  unsigned unit_lds_bytes;
  unsigned workgroup_lds_bytes;
  unsigned lds_granule_bytes;
  bool clusters;
  bool wgp_mode;  // each pair of SIMDs has its own cache, and a kernel says whether a workgroup spans both

  // Registers, and the kernel descriptor.
  bool accumulator_registers;    // AGPRs, which share one allocation with the VGPRs
  bool vgpr_msb;                 // s_set_vgpr_msb reaches beyond v255
  int vgpr_granule;              // the unit in which the descriptor counts VGPRs
  int sgprs;                     // the most that a wave can name
  bool descriptor_counts_sgprs;  // otherwise every wave has all of them
  int user_sgpr_count_bits;
  int named_barriers;
  int preload_prologue_bytes;  // the code at a kernel's entry that firmware skips when it preloads arguments
  bool workgroup_ids_in_ttmp;  // rather than in SGPRs; y and z then have 16 bits each

  // Instructions.
  bool true16;         // 16-bit operands name half a register: v1.h
  bool vop3_literals;  // an 8-byte instruction can be followed by a literal
  int nop_count_bits;
  bool cmpx_writes_sgpr;            // as well as EXEC
  bool clears_high_half;            // a 16-bit instruction that has a 4-byte encoding zeroes bits 16 to 31
  bool packed_f32_repeats_scalars;  // a scalar source of v_pk_*_f32 is one register, used for both halves
  bool permlane32_swap;
  int permute_lanes;    // ds_permute and ds_bpermute stay within groups of so many
  bool split_barriers;  // s_barrier_signal and s_barrier_wait in place of s_barrier
  bool block_scaled_wmma;
  Fp8 fp8;

  // Memory.
  BufferLayout buffer_layout;
  bool signed_global_offsets;  // the 32-bit VGPR offset of a global access is signed
  bool scoped_atomics;         // an atomic is only as coherent as its scope; otherwise it is device-wide
  bool async_lds_loads;        // loads to LDS have a counter of their own and an LDS address in each lane
  bool tensor_data_mover;
  Stores stores;
  bool d16_loads_keep_other_half;   // cards with ECC clear it
  bool loads_write_in_order;        // vector loads write their registers in the order of issue
  bool workgroup_sees_issue_order;  // a workgroup's vector accesses take effect in order, without a wait
  Replay replay;

  // Wait counters.
  bool split_wait_counters;  // LDS and scalar loads are counted apart, and each counter has its own wait
  bool store_counter;        // stores are counted apart from loads
  unsigned lds_counter_limit;
  WaitcntLayout waitcnt;

  const HazardTable* hazards;
  const MatrixForms* matrix_forms;
  const timing::Machine* timing;
};

std::span<const Gpu> all_gpus();

// Returns null unless the emulator runs a GPU of that name.
const Gpu* emulated_gpu(std::string_view name);

// The GPU's row for waves of that size, or `gpu` itself if it has none.
const Gpu& with_wave_size(const Gpu& gpu, int lanes);

// The names of the GPUs that the emulator runs, as a phrase for messages.
std::string emulated_gpu_names();

}  // namespace heddle::emulator
