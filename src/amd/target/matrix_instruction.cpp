#include "amd/target/matrix_instruction.h"

#include <algorithm>
#include <array>
#include <climits>
#include <span>

#include "amd/target/target.h"

namespace heddle::amd {
namespace {

// The input types that a row serves. `fp8` is any pair of the target's 8-bit floats, which the mnemonic then
// ends in; `any_narrow` is any pair of kFormats.
enum class Inputs : std::uint8_t { f64, f32, xf32, f16, bf16, i8, fp8, any_narrow };

constexpr unsigned bit(Arch arch) { return 1U << static_cast<unsigned>(arch); }
constexpr unsigned k942 = bit(Arch::gfx942);
constexpr unsigned k950 = bit(Arch::gfx950);
constexpr unsigned k1250 = bit(Arch::gfx1250);
constexpr unsigned k90a = bit(Arch::gfx90a);
constexpr unsigned kRdna3 =
    bit(Arch::gfx1100) | bit(Arch::gfx1101) | bit(Arch::gfx1102) | bit(Arch::gfx1150) | bit(Arch::gfx1151);
constexpr unsigned kRdna4 = bit(Arch::gfx1200) | bit(Arch::gfx1201);

struct Row {
  unsigned archs;
  Inputs inputs;
  int edge;
  int k;
  int blocks;
  int cycles;  // of `any_narrow`, when no input is wide; twice that otherwise
  const char* mnemonic;
  const char* scaled_mnemonic = nullptr;
  const char* short_block_mnemonic = "";
};

constexpr auto kRows = std::to_array<Row>({
    {k942, Inputs::f64, 16, 4, 1, 32, "v_mfma_f64_16x16x4_f64"},
    {k950, Inputs::f64, 16, 4, 1, 64, "v_mfma_f64_16x16x4_f64"},
    {k942, Inputs::f64, 4, 4, 4, 16, "v_mfma_f64_4x4x4_4b_f64"},
    {k950, Inputs::f64, 4, 4, 4, 32, "v_mfma_f64_4x4x4_4b_f64"},
    {k942 | k950, Inputs::f32, 16, 4, 1, 32, "v_mfma_f32_16x16x4_f32"},
    {k942 | k950, Inputs::f32, 32, 2, 1, 64, "v_mfma_f32_32x32x2_f32"},
    {k942 | k950, Inputs::f32, 4, 1, 16, 8, "v_mfma_f32_4x4x1_16b_f32"},
    {k942 | k950, Inputs::f32, 16, 1, 4, 32, "v_mfma_f32_16x16x1_4b_f32"},
    {k942 | k950, Inputs::f32, 32, 1, 2, 64, "v_mfma_f32_32x32x1_2b_f32"},
    {k942, Inputs::xf32, 16, 8, 1, 16, "v_mfma_f32_16x16x8_xf32"},
    {k942, Inputs::xf32, 32, 4, 1, 32, "v_mfma_f32_32x32x4_xf32"},
    {k942 | k950, Inputs::f16, 16, 16, 1, 16, "v_mfma_f32_16x16x16_f16"},
    {k942 | k950, Inputs::f16, 32, 8, 1, 32, "v_mfma_f32_32x32x8_f16"},
    {k942 | k950, Inputs::f16, 4, 4, 16, 8, "v_mfma_f32_4x4x4_16b_f16"},
    {k942 | k950, Inputs::f16, 16, 4, 4, 32, "v_mfma_f32_16x16x4_4b_f16"},
    {k942 | k950, Inputs::f16, 32, 4, 2, 64, "v_mfma_f32_32x32x4_2b_f16"},
    {k950, Inputs::f16, 16, 32, 1, 16, "v_mfma_f32_16x16x32_f16"},
    {k950, Inputs::f16, 32, 16, 1, 32, "v_mfma_f32_32x32x16_f16"},
    {k942 | k950, Inputs::bf16, 16, 16, 1, 16, "v_mfma_f32_16x16x16_bf16"},
    {k942 | k950, Inputs::bf16, 32, 8, 1, 32, "v_mfma_f32_32x32x8_bf16"},
    {k942 | k950, Inputs::bf16, 4, 4, 16, 8, "v_mfma_f32_4x4x4_16b_bf16"},
    {k942 | k950, Inputs::bf16, 16, 4, 4, 32, "v_mfma_f32_16x16x4_4b_bf16"},
    {k942 | k950, Inputs::bf16, 32, 4, 2, 64, "v_mfma_f32_32x32x4_2b_bf16"},
    {k950, Inputs::bf16, 16, 32, 1, 16, "v_mfma_f32_16x16x32_bf16"},
    {k950, Inputs::bf16, 32, 16, 1, 32, "v_mfma_f32_32x32x16_bf16"},
    {k942 | k950, Inputs::i8, 16, 32, 1, 16, "v_mfma_i32_16x16x32_i8"},
    {k942 | k950, Inputs::i8, 32, 16, 1, 32, "v_mfma_i32_32x32x16_i8"},
    {k942 | k950, Inputs::i8, 4, 4, 16, 8, "v_mfma_i32_4x4x4_16b_i8"},
    {k942 | k950, Inputs::i8, 16, 4, 4, 32, "v_mfma_i32_16x16x4_4b_i8"},
    {k942 | k950, Inputs::i8, 32, 4, 2, 64, "v_mfma_i32_32x32x4_2b_i8"},
    {k950, Inputs::i8, 16, 64, 1, 16, "v_mfma_i32_16x16x64_i8"},
    {k950, Inputs::i8, 32, 32, 1, 32, "v_mfma_i32_32x32x32_i8"},
    {k942 | k950, Inputs::fp8, 16, 32, 1, 16, "v_mfma_f32_16x16x32"},
    {k942 | k950, Inputs::fp8, 32, 16, 1, 32, "v_mfma_f32_32x32x16"},
    {k950, Inputs::any_narrow, 16, 128, 1, 16, "v_mfma_f32_16x16x128_f8f6f4",
     "v_mfma_scale_f32_16x16x128_f8f6f4"},
    {k950, Inputs::any_narrow, 32, 64, 1, 32, "v_mfma_f32_32x32x64_f8f6f4",
     "v_mfma_scale_f32_32x32x64_f8f6f4"},

    // The cycles are those of stepping B0. Every instruction here but scale16 exists on A0 too.
    {k1250, Inputs::f32, 16, 4, 1, 16, "v_wmma_f32_16x16x4_f32"},
    {k1250, Inputs::f16, 16, 32, 1, 8, "v_wmma_f32_16x16x32_f16"},
    {k1250, Inputs::bf16, 16, 32, 1, 8, "v_wmma_f32_16x16x32_bf16"},
    {k1250, Inputs::i8, 16, 64, 1, 16, "v_wmma_i32_16x16x64_iu8"},
    {k1250, Inputs::fp8, 16, 64, 1, 4, "v_wmma_f32_16x16x64"},
    {k1250, Inputs::any_narrow, 16, 128, 1, 4, "v_wmma_f32_16x16x128_f8f6f4",
     "v_wmma_scale_f32_16x16x128_f8f6f4", "v_wmma_scale16_f32_16x16x128_f8f6f4"},

    {k90a, Inputs::f64, 16, 4, 1, 32, "v_mfma_f64_16x16x4f64"},
    {k90a, Inputs::f64, 4, 4, 4, 16, "v_mfma_f64_4x4x4f64"},
    {k90a, Inputs::f32, 16, 4, 1, 32, "v_mfma_f32_16x16x4f32"},
    {k90a, Inputs::f32, 32, 2, 1, 64, "v_mfma_f32_32x32x2f32"},
    {k90a, Inputs::f32, 4, 1, 16, 8, "v_mfma_f32_4x4x1f32"},
    {k90a, Inputs::f32, 16, 1, 4, 32, "v_mfma_f32_16x16x1f32"},
    {k90a, Inputs::f32, 32, 1, 2, 64, "v_mfma_f32_32x32x1f32"},
    {k90a, Inputs::f16, 16, 16, 1, 32, "v_mfma_f32_16x16x16f16"},
    {k90a, Inputs::f16, 32, 8, 1, 64, "v_mfma_f32_32x32x8f16"},
    {k90a, Inputs::f16, 4, 4, 16, 8, "v_mfma_f32_4x4x4f16"},
    {k90a, Inputs::f16, 16, 4, 4, 32, "v_mfma_f32_16x16x4f16"},
    {k90a, Inputs::f16, 32, 4, 2, 64, "v_mfma_f32_32x32x4f16"},
    {k90a, Inputs::bf16, 16, 16, 1, 32, "v_mfma_f32_16x16x16bf16_1k"},
    {k90a, Inputs::bf16, 32, 8, 1, 64, "v_mfma_f32_32x32x8bf16_1k"},
    {k90a, Inputs::bf16, 4, 4, 16, 8, "v_mfma_f32_4x4x4bf16_1k"},
    {k90a, Inputs::bf16, 16, 4, 4, 32, "v_mfma_f32_16x16x4bf16_1k"},
    {k90a, Inputs::bf16, 32, 4, 2, 64, "v_mfma_f32_32x32x4bf16_1k"},
    {k90a, Inputs::bf16, 16, 8, 1, 32, "v_mfma_f32_16x16x8bf16"},
    {k90a, Inputs::bf16, 32, 4, 1, 64, "v_mfma_f32_32x32x4bf16"},
    {k90a, Inputs::bf16, 4, 2, 16, 8, "v_mfma_f32_4x4x2bf16"},
    {k90a, Inputs::bf16, 16, 2, 4, 32, "v_mfma_f32_16x16x2bf16"},
    {k90a, Inputs::bf16, 32, 2, 2, 64, "v_mfma_f32_32x32x2bf16"},
    {k90a, Inputs::i8, 16, 16, 1, 32, "v_mfma_i32_16x16x16i8"},
    {k90a, Inputs::i8, 32, 8, 1, 64, "v_mfma_i32_32x32x8i8"},
    {k90a, Inputs::i8, 4, 4, 16, 8, "v_mfma_i32_4x4x4i8"},
    {k90a, Inputs::i8, 16, 4, 4, 32, "v_mfma_i32_16x16x4i8"},
    {k90a, Inputs::i8, 32, 4, 2, 64, "v_mfma_i32_32x32x4i8"},

    {kRdna3, Inputs::f16, 16, 16, 1, 32, "v_wmma_f32_16x16x16_f16"},
    {kRdna3, Inputs::bf16, 16, 16, 1, 32, "v_wmma_f32_16x16x16_bf16"},
    {kRdna3, Inputs::i8, 16, 16, 1, 32, "v_wmma_i32_16x16x16_iu8"},
    {kRdna4, Inputs::f16, 16, 16, 1, 16, "v_wmma_f32_16x16x16_f16"},
    {kRdna4, Inputs::bf16, 16, 16, 1, 16, "v_wmma_f32_16x16x16_bf16"},
    {kRdna4, Inputs::i8, 16, 16, 1, 8, "v_wmma_i32_16x16x16_iu8"},
    {kRdna4, Inputs::fp8, 16, 16, 1, 8, "v_wmma_f32_16x16x16"},
});

constexpr auto kSparseRows = std::to_array<Row>({
    {k942 | k950, Inputs::f16, 16, 32, 1, 16, "v_smfmac_f32_16x16x32_f16"},
    {k942 | k950, Inputs::f16, 32, 16, 1, 32, "v_smfmac_f32_32x32x16_f16"},
    {k950, Inputs::f16, 16, 64, 1, 16, "v_smfmac_f32_16x16x64_f16"},
    {k950, Inputs::f16, 32, 32, 1, 32, "v_smfmac_f32_32x32x32_f16"},
    {k942 | k950, Inputs::bf16, 16, 32, 1, 16, "v_smfmac_f32_16x16x32_bf16"},
    {k942 | k950, Inputs::bf16, 32, 16, 1, 32, "v_smfmac_f32_32x32x16_bf16"},
    {k950, Inputs::bf16, 16, 64, 1, 16, "v_smfmac_f32_16x16x64_bf16"},
    {k950, Inputs::bf16, 32, 32, 1, 32, "v_smfmac_f32_32x32x32_bf16"},
    {k942 | k950, Inputs::i8, 16, 64, 1, 16, "v_smfmac_i32_16x16x64_i8"},
    {k942 | k950, Inputs::i8, 32, 32, 1, 32, "v_smfmac_i32_32x32x32_i8"},
    {k950, Inputs::i8, 16, 128, 1, 16, "v_smfmac_i32_16x16x128_i8"},
    {k950, Inputs::i8, 32, 64, 1, 32, "v_smfmac_i32_32x32x64_i8"},
    {k942 | k950, Inputs::fp8, 16, 64, 1, 16, "v_smfmac_f32_16x16x64"},
    {k942 | k950, Inputs::fp8, 32, 32, 1, 32, "v_smfmac_f32_32x32x32"},
    {k950, Inputs::fp8, 16, 128, 1, 16, "v_smfmac_f32_16x16x128"},
    {k950, Inputs::fp8, 32, 64, 1, 32, "v_smfmac_f32_32x32x64"},
    {k1250, Inputs::f16, 16, 64, 1, 8, "v_swmmac_f32_16x16x64_f16"},
    {k1250, Inputs::bf16, 16, 64, 1, 8, "v_swmmac_f32_16x16x64_bf16"},
    {k1250, Inputs::i8, 16, 128, 1, 16, "v_swmmac_i32_16x16x128_iu8"},
    {k1250, Inputs::fp8, 16, 128, 1, 8, "v_swmmac_f32_16x16x128"},
    {kRdna4, Inputs::f16, 16, 32, 1, 16, "v_swmmac_f32_16x16x32_f16"},
    {kRdna4, Inputs::bf16, 16, 32, 1, 16, "v_swmmac_f32_16x16x32_bf16"},
    {kRdna4, Inputs::i8, 16, 32, 1, 8, "v_swmmac_i32_16x16x32_iu8"},
    {kRdna4, Inputs::fp8, 16, 32, 1, 8, "v_swmmac_f32_16x16x32"},
});

constexpr std::array kFormats = {DataType::e4m3, DataType::e5m2, DataType::e2m3, DataType::e3m2,
                                 DataType::e2m1};

// How the instructions of some GPUs spread their operands over the lanes. A run is what a lane holds of
// neighbouring elements: along K in an input, and along the rows in the output.
struct LaneLayout {
  unsigned archs;
  int output_run;
  int longest_input_run;
  int sparse_run;  // or 0 if the compressed input has one run, and the dense one runs of up to 16 bytes
  int full_rate_bits = 0;  // the widest input that does not halve the rate of `any_narrow`
  int input_copies = 1;
  int longest_sparse_bits = INT_MAX;  // of a `sparse_run`
};

constexpr auto kLaneLayouts = std::to_array<LaneLayout>({
    {k942 | k950 | k90a, 4, INT_MAX, 0, 6},
    {k1250, 8, 8, 16, 4},
    {.archs = kRdna3, .output_run = 1, .longest_input_run = 16, .sparse_run = 0, .input_copies = 2},
    {.archs = kRdna4, .output_run = 8, .longest_input_run = 8, .sparse_run = 16, .longest_sparse_bits = 128},
});

bool serves(Inputs inputs, Arch arch, PerSide<DataType> types) {
  const auto both_among = [&](std::initializer_list<DataType> allowed) {
    return std::ranges::all_of(types, [&](DataType type) { return std::ranges::count(allowed, type) > 0; });
  };
  switch (inputs) {
    case Inputs::f64: return both_among({DataType::f64});
    case Inputs::f32: return both_among({DataType::f32});
    case Inputs::xf32: return both_among({DataType::xf32});
    case Inputs::f16: return both_among({DataType::f16});
    case Inputs::bf16: return both_among({DataType::bf16});
    case Inputs::i8: return both_among({DataType::i8});
    case Inputs::fp8:
      return has_fnuz_floats(arch) ? both_among({DataType::e4m3_fnuz, DataType::e5m2_fnuz})
                                   : both_among({DataType::e4m3, DataType::e5m2});
    case Inputs::any_narrow:
      return std::ranges::all_of(types, [](DataType type) { return std::ranges::count(kFormats, type) > 0; });
  }
  return false;
}

MatrixInstruction instantiate(const Row& row, Arch arch, PerSide<DataType> types, bool scaled, bool sparse) {
  const LaneLayout& layout = *std::ranges::find_if(
      kLaneLayouts, [&](const LaneLayout& each) { return (each.archs & bit(arch)) != 0; });
  MatrixInstruction result{.mnemonic = scaled ? row.scaled_mnemonic : row.mnemonic,
                           .edge = row.edge,
                           .k = row.k,
                           .blocks = row.blocks,
                           .cycles = row.cycles,
                           .inputs = types,
                           .output_run = layout.output_run,
                           .input_copies = layout.input_copies,
                           .names_formats = row.inputs == Inputs::any_narrow,
                           .scaled = scaled,
                           .sparse = sparse,
                           .short_block_mnemonic = row.short_block_mnemonic};
  if (row.inputs == Inputs::i8) result.accumulator = DataType::i32;
  if (row.inputs == Inputs::f64) {
    result.accumulator = DataType::f64;
    result.output_run = 1;
    result.blocks_alternate = true;
  }
  const int per_lane = row.k * row.edge * row.blocks * layout.input_copies / target_of(arch).lanes;
  for (const Side side : kSides) {
    const DataType type = types[side];
    if (result.names_formats) {
      result.input_run[side] = bits(type) == 8 ? 16 : 32;
    } else if (!sparse) {
      result.input_run[side] = std::min(per_lane, layout.longest_input_run);
    } else {
      const int longest = side == kA ? per_lane : std::min(per_lane, 128 / bits(type));
      result.input_run[side] = layout.sparse_run != 0
                                   ? std::min(layout.sparse_run, layout.longest_sparse_bits / bits(type))
                                   : longest;
    }
    if (row.inputs == Inputs::fp8) {
      result.mnemonic += type == DataType::e4m3 || type == DataType::e4m3_fnuz ? "_fp8" : "_bf8";
    }
  }
  const int widest = std::max(bits(types[kA]), bits(types[kB]));
  if (result.names_formats && widest > layout.full_rate_bits) result.cycles *= 2;
  return result;
}

}  // namespace

std::vector<MatrixInstruction> matrix_instructions(Arch arch, PerSide<DataType> inputs, bool scaled,
                                                   bool sparse) {
  std::vector<MatrixInstruction> found;
  for (const Row& row : sparse ? std::span<const Row>(kSparseRows) : kRows) {
    if ((row.archs & bit(arch)) != 0 && serves(row.inputs, arch, inputs) &&
        (!scaled || row.scaled_mnemonic)) {
      found.push_back(instantiate(row, arch, inputs, scaled, sparse));
    }
  }
  return found;
}

std::optional<MatrixInstruction> lane_instruction(Arch arch, PerSide<DataType> inputs) {
  constexpr int kCycles = 4;
  const bool is_f64 = serves(Inputs::f64, arch, inputs);
  if (!is_f64 && !serves(Inputs::f32, arch, inputs)) return std::nullopt;
  return MatrixInstruction{.mnemonic = is_f64 ? "v_fma_f64" : "v_fma_f32",
                           .edge = 1,
                           .k = 1,
                           .blocks = target_of(arch).lanes,
                           .cycles = kCycles,
                           .inputs = inputs,
                           .accumulator = inputs[kA],
                           .input_run = {1, 1},
                           .output_run = 1};
}

int matrix_format(DataType type) {
  return static_cast<int>(std::ranges::find(kFormats, type) - kFormats.begin());
}

}  // namespace heddle::amd
