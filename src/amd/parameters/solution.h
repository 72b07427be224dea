// How to compute a problem on an AMD GPU, as the user asked for it: one typed field for each parameter that a
// pipeline honours. The rows in this folder give their names, domains and meanings.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "parameters/table.h"
#include "problem/scale_layout.h"

namespace heddle::amd {

inline constexpr heddle::Pipeline kSubtile{"subtile"};
inline constexpr heddle::Pipeline kClassic{"classic"};

enum class SplitAlgorithm : std::uint8_t {
  multiple_buffer,
  single_buffer,
  multiple_buffer_single_kernel,
  atomic_dest
};
enum class LoadInstruction : std::uint8_t { automatic, tdm, buffer_load, global_load };
// Whose host code packs an AMD kernel's arguments and runs its helper kernels.
enum class Launcher : std::uint8_t {
  heddle,
  rocm_6_3,
  hipblaslt_2024,
  rocm_6_4,
  rocm_7_0,
  rocm_7_1,
  rocm_7_2,
  hipblaslt_2026,
};
inline constexpr std::array<std::string_view, 8> kLauncherNames = {
    "Heddle", "ROCm6.3", "hipBLASLt2024", "ROCm6.4", "ROCm7.0", "ROCm7.1", "ROCm7.2", "hipBLASLt2026"};

// TemporalHint and NonVolatile, which refine NonTemporal where memory instructions take hints.
struct CacheHints {
  int temporal = 0;
  int non_volatile = 0;

  bool operator==(const CacheHints&) const = default;
};

// The parameters that TensileLite has once for A and once for B.
struct OperandTuning {
  int global_read_vector_width = kAuto;
  int local_read_vector_width = kAuto;
  int vector_width = kAuto;
  int lds_pad = kAuto;
  int lds_block_size_per_pad = kAuto;
  int wave_separate_global_read = 0;
  int num_loads_coalesced = 1;
  bool direct_to_vgpr = false;
  int non_temporal = 0;
  int non_temporal_scale = 0;
  CacheHints hints;
  int assert_free_multiple = 1;
  std::vector<int> partition;  // empty: derived; one size; or every size

  bool operator==(const OperandTuning&) const = default;
};

struct Solution {
  // Tiles.
  std::vector<int> matrix_instruction;  // m, n, k, blocks, blocks along M, wave tiles (2), waves (2)
  std::array<int, 3> work_group = {16, 16, 1};
  std::array<int, 2> thread_tile = {4, 4};  // read only without a matrix instruction
  int depth_u = kAuto;
  int wavefront_size = kAuto;
  std::array<int, 2> cluster_dim = {1, 1};
  bool cluster_multicast = false;
  bool source_swap = false;
  bool mi_arch_vgpr = false;

  // Operands.
  PerSide<OperandTuning> operands;
  PerSide<OperandTuning> scales;  // only their pads and hints
  OperandTuning metadata;         // of a sparse operand
  int transpose_lds_metadata = kAuto;
  int direct_to_lds_metadata = 1;
  int direct_to_lds = 0;     // 1 both, 2 A, 3 B
  int tdm_inst = 0;          // 1 A, 2 B, 3 both
  int tdm_iterate_mode = 0;  // likewise
  LoadInstruction mx_load_inst = LoadInstruction::automatic;
  int transpose_lds = kAuto;
  bool lds_tr_inst = false;
  int one_lds_buffer = 0;
  int dtl_plus_lds_buf = kAuto;
  bool convert_after_ds = false;
  ScaleFormat mx_scale_format = ScaleFormat::automatic;
  int assert_summation_multiple = 1;

  // The main loop.
  bool use_subtile_impl = false;
  int schedule_iter_alg = 3;
  int prefetch_global_read = 1;
  int prefetch_local_read = 1;
  int prefetch_gl2 = 0;
  int slice_by_slice = kAuto;
  bool partial_block_first = true;
  int use_custom_schedule = kAuto;
  std::string schedule_file;
  int inner_unroll = 1;
  int cluster_local_read = 1;
  int schedule_global_read = 1;
  int schedule_local_write = 1;
  double global_read_per_mfma = 1;
  double local_write_per_mfma = kAuto;
  int schedule_gr_over_barrier = kAuto;
  int extra_latency_for_lr = 0;
  bool force_unroll_sub_iter = false;
  int swap_global_read_order = 0;

  // The work split.
  int work_group_mapping = 8;
  int work_group_mapping_xcc = 1;
  int work_group_mapping_xcc_group = kAuto;
  int stagger_u = 32;
  int stagger_u_stride = 256;
  int stagger_u_mapping = 0;
  int global_split_u = 1;
  SplitAlgorithm global_split_u_algorithm = SplitAlgorithm::multiple_buffer;
  bool global_split_u_coalesced = false;
  bool global_split_u_round_robin = false;
  std::vector<int> space_filling_curves;  // innermost first
  std::vector<int> space_filling_blocks = {1, 1, 1, 1};
  int stream_k = 0;
  int stream_k_xcc_mapping = 0;
  int stream_k_whole_tiles = 0;
  int stream_k_atomic = 0;
  int stream_k_tree = 0;
  int prefetch_across_persistent = 0;
  int stream_k_grid = kAuto;
  int stream_k_pieces = 1;
  bool stream_k_queue = false;

  // Stores.
  int store_vector_width = kAuto;
  int non_temporal_c = 0;
  int non_temporal_d = 0;
  int non_temporal_e = 0;
  int non_temporal_gate = 0;
  int non_temporal_workspace = 0;
  CacheHints hints_c;
  CacheHints hints_d;
  CacheHints hints_e;
  CacheHints hints_gate;
  int store_remap_vector_width = 0;

  // The launch.
  bool preload_kern_args = true;
  int kern_args_version = 2;
  Launcher launcher = Launcher::heddle;
  int max_occupancy = 40;

  static constexpr std::array kPipelines = {&kSubtile, &kClassic};
  [[nodiscard]] const heddle::Pipeline& pipeline() const { return use_subtile_impl ? kSubtile : kClassic; }
  bool operator==(const Solution&) const = default;
};

}  // namespace heddle::amd
