#include "nvidia/sm90/decoder.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "nvidia/pipeline/fragment.h"
#include "problem/number.h"

namespace heddle::nvidia {
namespace {

constexpr int kWordsPerLoad = kPackedDepth / kPackedWordDepth;
constexpr int kAndThenOr = 0xEA;  // lop3's table for a & b | c

std::uint32_t in_both_halves(std::uint64_t half) { return half * 0x10001; }

// Placed, the bits of Packing::int4 are a subnormal: code - 7.5, times 2 to this power.
constexpr int kSignedBf16Exponent = -129;
constexpr int kSignedF16Exponent = -20;
constexpr int kLargestF16Exponent = 15;

// The bits that are set in every placed code. For Packing::int4 that is the half below the magnitude. With
// zero points it is the least number whose last place is 1, to which the code adds itself.
std::uint64_t fixed_bits(const OperandType& type) {
  if (type.packing == Packing::mxfp4) return 0;
  if (type.packing == Packing::int4) return 1 << (code_bits(type.packing)[0][0] - 1);
  return encode(type.stored, type.stored == DataType::f16 ? 1024 : 128);
}

}  // namespace

Decoder::Decoder(GemmBuilder& code) : KernelPart(code) {
  const OperandPlan& operand = plan_.operands[kA];
  Reg group = thread_.warp * 2;
  if (!plan_.ping_pong) group = group + thread_.warpgroup * (plan_.consumer_rows() / kPackedRows);
  const auto first = [&](int offset, std::int64_t group_bytes, const Reg& in_group) {
    return thread_.shared + group * group_bytes + in_group + offset;
  };
  codes_ =
      first(operand.offset, layout_.group_code_bytes(), thread_.lane * (kPackedCodeBytes / kWarpThreads));
  scales_ =
      first(operand.scale_offset, layout_.group_scale_bytes(), thread_.lane / 4 * layout_.row_scale_bytes());
  fixed_bits_ = code.integer(in_both_halves(fixed_bits(type_)));
}

Decoder::Words Decoder::read(const Reg& stage) {
  const Reg offset = stage * code_.stage_bytes();
  const Reg codes = codes_ + offset;
  const Reg scales = scales_ + offset;
  Words words(plan_.depth / kPackedWordDepth);
  std::vector<std::vector<Word>> scales_of_row(2 * plan_.row_blocks());
  for (int k = 0; k < plan_.depth; k += kPackedDepth) {
    for (int row = 0; row < std::ssize(scales_of_row); ++row) {
      const int group = row / 2 * (kWgmmaRows / kPackedRows) + row % 2;
      if (k % layout_.scale_depth() == 0) {
        const int in_group = k / layout_.scale_depth() * kPackedRows * layout_.row_scale_bytes();
        scales_of_row[row] = read_scales(at(scales, group * layout_.group_scale_bytes() + in_group));
      }
      const std::array loaded = {code_.reg(Type::i32), code_.reg(Type::i32)};
      code_.emit("ld.shared.v2.b32",
                 {ptx::braced(loaded),
                  at(codes, group * layout_.group_code_bytes() + k / kPackedDepth * kPackedCodeBytes)});
      for (int i = 0; i < kWordsPerLoad; ++i) {
        Word word = scales_of_row[row][i % scales_of_row[row].size()];
        word.codes = loaded[i];
        words[k / kPackedWordDepth + i].push_back(word);
      }
    }
  }
  return words;
}

std::vector<Decoder::Word> Decoder::read_scales(const Operand& address) {
  const int bytes = layout_.row_scale_bytes();
  std::vector<Reg> loaded = {code_.reg(Type::i32)};
  if (bytes > 4) loaded.push_back(code_.reg(Type::i32));
  code_.emit(bytes == 2   ? "ld.shared.u16"
             : bytes == 4 ? "ld.shared.b32"
                          : "ld.shared.v2.b32",
             {ptx::vector(loaded), address});
  std::vector<Word> blocks;
  for (int byte = 0; byte < bytes; byte += layout_.scale_bytes()) {
    const Reg& entry = loaded[byte / 4];
    const int from_entry = byte % 4 * 0x0101;  // in the selectors of both low bytes
    Word& block = blocks.emplace_back();
    if (type_.packing == Packing::mxfp4) {
      block.scale = permute(entry, 0, 0x4040 + from_entry) << 7;
      continue;
    }
    const Reg scale = converted(permute(entry, 0, 0x1010 + from_entry * 0x11), type_.scale_type);
    if (type_.packing == Packing::int4_with_zeros) {
      block = {.scale = scale, .zero = permute(entry, fixed_bits_, 0x5252)};
    } else if (type_.stored == DataType::bf16) {
      block = {.scale = times_power_of_two(scale, -kSignedBf16Exponent - kDecodeHeadroom),
               .zero = twice("mul", type_.stored, scale,
                             constant(type_.stored, -std::ldexp(0.5, -kDecodeHeadroom)))};
    } else {
      block.scale = times_power_of_two(scale, -kSignedF16Exponent - kLargestF16Exponent);
    }
  }
  return blocks;
}

std::vector<Reg> Decoder::decode(std::span<const std::vector<Word>> words) {
  std::vector<Reg> registers;
  for (const std::vector<Word>& rows : words) {
    for (int first_pair = 0; first_pair < 4; first_pair += 2) {
      for (std::size_t upper = 0; upper < rows.size(); upper += 2) {
        for (int i = 0; i < 4; ++i) registers.push_back(pair_of(rows[upper + i % 2], first_pair + i / 2));
      }
    }
  }
  return registers;
}

Reg Decoder::placed_bits(const Reg& codes, int pair) {
  const CodeBits& bits = code_bits(type_.packing);
  std::map<int, std::uint32_t> masks;  // by the shift to the left that brings bits to their places
  for (int bit = 0; bit < 4; ++bit)
    masks[bits[0][bit] - bits[pair][bit]] |= in_both_halves(1 << bits[0][bit]);
  Reg placed = fixed_bits_;
  for (const auto& [shift, mask] : masks) {
    const Reg shifted =
        shift < 0 ? code_.make(Type::i32, "shf.r.wrap.b32", {codes, codes, -shift}) : codes << shift;
    placed = code_.make(Type::i32, "lop3.b32", {shifted, mask, placed, kAndThenOr});
  }
  return placed;
}

// Only the last operation rounds, so the values are those of the weight dequantised in its type.
Reg Decoder::pair_of(const Word& word, int pair) {
  const DataType type = type_.stored;
  const Reg placed = placed_bits(word.codes, pair);
  const auto multiply_add = [&](const Reg& factor, const Reg& addend) {
    return code_.make(Type::i32, fmt::format("fma.rn.{}x2", name(type)), {placed, factor, addend});
  };
  if (type_.packing == Packing::int4_with_zeros)
    return twice("mul", type, twice("sub", type, placed, word.zero), word.scale);
  if (type_.packing == Packing::int4) {
    if (type == DataType::bf16) return multiply_add(word.scale, word.zero);
    // f16 has too little range for one step.
    const Reg factor = constant(type, std::ldexp(1, kLargestF16Exponent));
    const Reg half = constant(type, -std::ldexp(0.5, kSignedF16Exponent + kLargestF16Exponent));
    return twice("mul", type, multiply_add(factor, half), word.scale);
  }
  const Reg values = twice("mul", DataType::bf16, placed, word.scale);
  if (type == DataType::bf16) return values;
  const Reg headroom = constant(DataType::bf16, std::ldexp(1, kDecodeHeadroom));
  return converted(twice("mul", DataType::bf16, values, headroom), DataType::bf16);
}

void Decoder::finish(std::span<const Reg> sums) {
  if (type_.packing == Packing::int4_with_zeros || type_.stored != DataType::bf16) return;
  for (const Reg& sum : sums) code_.emit("mul.rn.f32", {sum, sum, std::ldexp(1.0F, kDecodeHeadroom)});
}

Reg Decoder::converted(const Reg& pair, DataType from) {
  if (from == type_.stored) return pair;
  const auto [low, high] = unpack(from, pair);
  return pack(type_.stored, low, high);
}

Reg Decoder::constant(DataType type, double value) {
  return code_.integer(in_both_halves(encode(type, value)));
}

Reg Decoder::times_power_of_two(const Reg& pair, int exponent) {
  return twice("mul", type_.stored, pair, constant(type_.stored, std::ldexp(1, exponent)));
}

Reg Decoder::twice(std::string_view operation, DataType type, const Reg& a, const Operand& b) {
  return code_.make(Type::i32, fmt::format("{}.rn.{}x2", operation, name(type)), {a, b});
}

Reg Decoder::permute(const Reg& a, const Operand& b, int selector) {
  return code_.make(Type::i32, "prmt.b32", {a, b, selector});
}

}  // namespace heddle::nvidia
