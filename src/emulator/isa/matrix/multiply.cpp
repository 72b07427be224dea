// Binds and executes the matrix instructions.
//
// f32 and f64 inputs go through a chain of fused multiply-adds that starts from C. For narrower ones,
// whose products are exact in f32, the products are summed first and C is added last. AMD does not
// publish the order of that sum; any order gives the same result where the sums are exact.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>

#include "emulator/isa/floats.h"
#include "emulator/isa/matrix/layout.h"
#include "emulator/isa/matrix/products.h"
#include "emulator/isa/opcodes.h"
#include "emulator/machine/workgroup.h"

namespace heddle::emulator::matrix {
namespace {

constexpr int kMaxDepth = 128;
constexpr int kMaxFactorItems = 32 * kMaxDepth;
constexpr int kMaxTile = 32 * 32;

// Vector registers or, where `registers` is null, one value for all lanes.
struct Source {
  const u32* registers = nullptr;
  u64 value = 0;
  bool is_inline_constant = false;  // rather than a scalar register; scales tell the two apart
};

// Each points to lane 0 of its first register.
struct Operands {
  u32* d = nullptr;
  const u32* a = nullptr;
  const u32* b = nullptr;
  const u32* index = nullptr;
  Source c, a_scale, b_scale;
};

// C and D are f32, f16 or bf16 in these two.
float accumulator_value(Element element, u32 code) {
  if (element == Element::f16) return decode_float(kF16, code);
  return std::bit_cast<float>(element == Element::bf16 ? code << 16 : code);
}

u32 accumulator_code(Element element, float value) {
  if (element == Element::f16) return encode(kF16, std::isnan(value) ? std::copysign(NAN, value) : value);
  return element == Element::bf16 ? encode(kBf16, value) : std::bit_cast<u32>(value);
}

// The decoder gives a real constant as an f32, whatever the type of C.
u64 real_constant(Element element, u64 bits) {
  const auto value = std::bit_cast<float>(static_cast<u32>(bits));
  if (element == Element::f64) return std::bit_cast<u64>(double{value});
  return accumulator_code(element, value);
}

// One execution of a matrix instruction. Its arrays are left uninitialised: clearing them would take longer
// than the product.
class Multiplication {
 public:
  Multiplication(const Operation& op, const Operands& operands) : op_(op), operands_(operands) {}

  void run() {
    if (op_.d == Element::f64) {
      chain_doubles();
    } else {
      unpack();
      for (int block = 0; block < op_.tiles; ++block) multiply_block(block);
    }
    if (op_.flushes_denormals) flush_results();
    std::memcpy(operands_.d, result_.data(), sizeof result_[0] * op_.d_registers * op_.lanes);
  }

 private:
  [[nodiscard]] int offset(Place place) const { return place.item * op_.lanes + place.lane; }

  [[nodiscard]] u32 word(const u32* registers, int index, int lane) const {
    return registers[index * op_.lanes + lane];
  }

  void unpack() {
    unpack_factor(op_.a, operands_.a, op_.lanes, a_.data());
    if (op_.b_lane_pattern == 0) {
      unpack_factor(op_.b, operands_.b, op_.lanes, b_.data());
    } else {
      std::array<u32, 4 * 64> permuted{};
      for (int n = 0; n < op_.b.registers * 64; ++n)
        permuted[n] = word(operands_.b, n / 64, b_source_lane(op_, n % 64));
      unpack_factor(op_.b, permuted.data(), op_.lanes, b_.data());
    }
    if (op_.flushes_denormals) {
      flush(op_.a, a_.data());
      flush(op_.b, b_.data());
    }
    list_offsets(op_.a, op_.stored_k(), a_offsets_.data());
    list_offsets(op_.b, op_.k, b_offsets_.data());
  }

  void flush(const Factor& factor, float* items) const {
    const float least = factor.element == Element::f16 ? 0x1p-14F : std::numeric_limits<float>::min();
    for (int n = 0; n < 2 * factor.registers * op_.lanes; ++n) {
      if (std::fabs(items[n]) < least) items[n] = std::copysign(0.0F, items[n]);
    }
  }

  void flush_results() {
    for (int n = 0; n < op_.d_registers * op_.lanes; ++n) {
      if ((result_[n] & 0x7F800000) == 0) result_[n] &= 0x80000000;
    }
  }

  void list_offsets(const Factor& factor, int depth, int* offsets) const {
    const int run = factor.run;
    const int lanes = op_.lanes;
    for (int k = 0; k < depth; k += run) {
      const int first = offset(factor_place(op_, factor, k));
      for (int n = 0; n < run; ++n) offsets[k + n] = first + n * lanes;
    }
  }

  [[nodiscard]] FactorVectors a_vectors(int block, int first_k = 0) const {
    return {&a_[offset(a_block_offset(op_, block))], &a_offsets_[first_k]};
  }
  [[nodiscard]] FactorVectors b_vectors(int block, int first_k = 0) const {
    return {&b_[b_block_lane(op_, block)], &b_offsets_[first_k]};
  }

  void multiply_block(int block) {
    if (op_.a.element == Element::f32) return chain_floats(block);
    if (op_.sparse) {
      sum_sparse();
    } else if (op_.scale_block != 0) {
      sum_scaled(block);
    } else {
      sum_outer_products(a_vectors(block), b_vectors(block), op_.n, op_.k, sums_.data());
    }
    const bool plain = c_is_plain();
    for (int row = 0; row < op_.n; ++row) {
      const Place place = result_place(op_, block, row);
      const float* sums = &sums_[row * op_.n];
      if (plain) {
        add_plain_row(place, sums);
      } else {
        for (int j = 0; j < op_.n; ++j) add_element({place.item, place.lane + j}, sums[j]);
      }
    }
  }

  // Each element of A meets the row of B that its index picks; the other rows are not read.
  void sum_sparse() {
    const int edge = op_.n;
    for (int row = 0; row < edge; ++row) {
      std::array<float, 32> sums{};
      for (int k = 0; k < op_.stored_k(); ++k) {
        const Place place = factor_place(op_, op_.a, k);
        const int bit = op_.index_shift + 2 * place.item;
        const int position = (word(operands_.index, bit / 32, place.lane + row) >> (bit % 32)) & 3;
        const float a = a_[a_offsets_[k] + row];
        const float* b = &b_[b_offsets_[k / 2 * 4 + position]];
        for (int j = 0; j < 16; ++j) sums[j] += a * b[j];
        if (edge == 16) continue;
        for (int j = 16; j < 32; ++j) sums[j] += a * b[j];
      }
      std::copy_n(sums.begin(), edge, &sums_[row * edge]);
    }
  }

  [[nodiscard]] double scale(const Factor& factor, const Source& source, Place place) const {
    u64 code = source.value;
    if (source.registers != nullptr) {
      code = word(source.registers, place.item / 4, place.lane) >> (8 * (place.item % 4));
    } else if (source.is_inline_constant && !op_.is_wmma) {
      code >>= 23;  // the exponent of a float
    } else if (source.is_inline_constant && code == 0) {
      return 1;
    } else if (!op_.is_wmma) {
      code >>= 8 * place.item;
    }
    return element_values(factor.scale)[code & 0xFF];
  }

  // The sums are scaled in double, since two scales may cancel where either alone would overflow.
  void sum_scaled(int block) {
    const int edge = op_.n;
    std::array<double, kMaxTile> totals;
    std::fill_n(totals.begin(), edge * edge, 0.0);
    for (int k = 0; k < op_.k; k += op_.scale_block) {
      sum_outer_products(a_vectors(block, k), b_vectors(block, k), edge, op_.scale_block, sums_.data());
      const Place a_place = scale_place(op_, op_.a, block, k / op_.scale_block);
      const Place b_place = scale_place(op_, op_.b, 0, k / op_.scale_block);
      std::array<double, 32> b_scales;
      for (int j = 0; j < edge; ++j)
        b_scales[j] = scale(op_.b, operands_.b_scale, {b_place.item, b_place.lane + j});
      for (int i = 0; i < edge; ++i) {
        const double a_scale = scale(op_.a, operands_.a_scale, {a_place.item, a_place.lane + i});
        for (int first = 0; first < edge; first += 16) {
          const int n = i * edge + first;
          for (int j = 0; j < 16; ++j) totals[n + j] += sums_[n + j] * a_scale * b_scales[first + j];
        }
      }
    }
    for (int n = 0; n < edge * edge; ++n) sums_[n] = static_cast<float>(totals[n]);
  }

  void add_plain_row(Place place, const float* sums) {
    const u32* c = operands_.c.registers + place.item * op_.lanes + place.lane;
    u32* d = &result_[offset(place)];
    for (int first = 0, edge = op_.n; first < edge; first += 4) {
      std::array<float, 4> values;
      std::memcpy(values.data(), c + first, sizeof values);
      for (int j = 0; j < 4; ++j) values[j] += sums[first + j];
      std::memcpy(d + first, values.data(), sizeof values);
    }
  }

  [[nodiscard]] u32 c_code(Place place) const {
    if (operands_.c.registers == nullptr) return operands_.c.value;
    if (element_bits(op_.c) == 32) return word(operands_.c.registers, place.item, place.lane);
    if (op_.repeats_factors)
      return word(operands_.c.registers, place.item, place.lane) >> (op_.upper_half ? 16 : 0);
    return word(operands_.c.registers, place.item / 2, place.lane) >> (16 * (place.item % 2));
  }

  [[nodiscard]] float c_value(Place place) const {
    float c = accumulator_value(op_.c, c_code(place));
    if (op_.absolute_c) c = std::fabs(c);
    return op_.negate_c ? -c : c;
  }

  void add_element(Place place, float sum) {
    if (op_.d == Element::i32) {
      using Limits = std::numeric_limits<i32>;
      i64 total = static_cast<i32>(c_code(place)) + static_cast<i64>(sum);
      if (op_.saturate) total = std::clamp<i64>(total, Limits::min(), Limits::max());
      result_[offset(place)] = static_cast<u32>(total);
      return;
    }
    const u32 code = accumulator_code(op_.d, c_value(place) + sum);
    if (op_.d == Element::f32) {
      result_[offset(place)] = code;
    } else if (op_.repeats_factors) {
      result_[offset(place)] = with_field(operands_.d[offset(place)], op_.upper_half ? 16 : 0, 16, code);
    } else {
      u32& pair = result_[offset({place.item / 2, place.lane})];
      pair = place.item % 2 == 0 ? code : pair | code << 16;  // rows come in rising order
    }
  }

  [[nodiscard]] bool c_is_plain() const {
    return op_.d == Element::f32 && operands_.c.registers != nullptr && !op_.negate_c && !op_.absolute_c;
  }

  // The vectors of successive k are evenly spaced within a run, and also throughout if each run has one k.
  void chain_floats(int block) {
    const int edge = op_.n;
    for (int i = 0; i < edge; ++i) {
      const Place place = result_place(op_, block, i);
      if (c_is_plain()) {
        std::memcpy(&sums_[i * edge], operands_.c.registers + offset(place), sizeof(float) * edge);
      } else {
        for (int j = 0; j < edge; ++j) sums_[i * edge + j] = c_value({place.item, place.lane + j});
      }
    }
    const int span = op_.a.run == 1 ? op_.k : op_.a.run;
    const int stride = op_.a.run == 1 ? op_.lanes_per_k() : op_.lanes;
    for (int k = 0; k < op_.k; k += span) {
      chain_products(a_vectors(block).items + a_offsets_[k], b_vectors(block).items + b_offsets_[k], stride,
                     edge, span, sums_.data());
    }
    for (int i = 0; i < edge; ++i) {
      std::memcpy(&result_[offset(result_place(op_, block, i))], &sums_[i * edge], sizeof(float) * edge);
    }
  }

  [[nodiscard]] double double_at(const u32* registers, int item, int lane, bool negated) const {
    const auto value = std::bit_cast<double>(word(registers, 2 * item, lane) |
                                             u64{word(registers, 2 * item + 1, lane)} << 32);
    return negated ? -value : value;
  }

  // Both f64 shapes have a depth of 4, each k in its own 16 lanes.
  void chain_doubles() {
    std::array<double, 64> a;
    std::array<double, 64> b;
    for (int lane = 0; lane < 64; ++lane) {
      a[lane] = double_at(operands_.a, 0, lane, op_.a.negated);
      b[lane] = double_at(operands_.b, 0, lane, op_.b.negated);
    }
    const int edge = op_.n;
    const double constant = std::bit_cast<double>(operands_.c.value) * (op_.negate_c ? -1 : 1);
    const u32* c = operands_.c.registers;
    std::array<double, 16 * 16> sums;
    for (int block = 0; block < op_.tiles; ++block) {
      for (int i = 0; i < edge; ++i) {
        const Place place = result_place(op_, block, i);
        for (int j = 0; j < edge; ++j) {
          sums[i * edge + j] =
              c == nullptr ? constant : double_at(c, place.item, place.lane + j, op_.negate_c);
        }
      }
      chain_products(&a[block * edge], &b[block * edge], 16, edge, op_.k, sums.data());
      for (int i = 0; i < edge; ++i) {
        const Place place = result_place(op_, block, i);
        u32* low = &result_[offset({2 * place.item, place.lane})];
        for (int j = 0; j < edge; ++j) {
          const auto bits = std::bit_cast<u64>(sums[i * edge + j]);
          low[j] = static_cast<u32>(bits);
          low[64 + j] = bits >> 32;
        }
      }
    }
  }

  const Operation& op_;
  const Operands& operands_;
  alignas(64) std::array<float, kMaxFactorItems> a_, b_;
  alignas(64) std::array<float, kMaxTile> sums_;
  alignas(64) std::array<u32, 2 * kMaxTile> result_;  // D's registers, until all sources are read
  std::array<int, kMaxDepth> a_offsets_, b_offsets_;
};

// The first 16 lanes stand for all here, but the hardware takes each row of D from the lanes that hold it.
void require_repeated(Wave& wave, const Instruction& instruction, const Operand& factor) {
  RegisterFile& file = wave.registers;
  for (int reg = factor.reg; reg < factor.reg + factor.count; ++reg) {
    const u32* words = file.vector(reg);
    const auto undefined = [&](int lane) {
      return file.taint(true, reg).any ? file.shadow(true, reg)[lane] : 0;
    };
    for (int lane = 16; lane < wave.lanes; ++lane) {
      const u32 here = undefined(lane);
      const u32 there = undefined(lane % 16);
      if (((words[lane] ^ words[lane % 16]) & ~(here | there)) == 0 && (here ^ there) != ~0U) continue;
      return wave.report(FindingKind::hazard, instruction, std::nullopt,
                         "every 16 lanes must hold the same A and B, but v{} differs in lanes {} and {}", reg,
                         lane % 16, lane);
    }
  }
}

// EXEC has no effect on the result, and D may overlap any source.
void multiply(Wave& wave, const Instruction& instruction, const Operation& op) {
  if (op.cycles(wave.launch.request.stepping) == 0)
    wave.fail(instruction, "stepping A0 lacks this instruction");
  if (op.is_wmma) wave.require_all_lanes(instruction);
  if (op.repeats_factors) {
    for (const int factor : {1, 2}) require_repeated(wave, instruction, instruction.operands[factor]);
  }
  const auto registers = [&](int index) { return wave.registers.vector(instruction.operands[index].reg); };
  const auto source = [&](int index) -> Source {
    const Operand& operand = instruction.operands[index];
    if (operand.is_vector()) return {registers(index)};
    if (operand.is_scalar()) return {nullptr, wave.registers.scalar(operand.reg)};
    return {nullptr, operand.value, true};
  };
  Operands operands{.d = registers(0), .a = registers(1), .b = registers(2), .c = source(op.sparse ? 0 : 3)};
  if (instruction.operands[3].is_real) operands.c.value = real_constant(op.c, operands.c.value);
  if (op.sparse) operands.index = registers(3);
  if (op.scale_block != 0) {
    operands.a_scale = source(4);
    operands.b_scale = source(5);
  }
  Multiplication(op, operands).run();
}

void bind(Binding& binding) {
  binding.write_first_and_read_rest();
  const std::optional<Operation> described = describe(binding.gpu, binding.instruction);
  if (!described) throw Unsupported{};
  if (!described->undefined.empty())
    throw Unsupported{"it is undefined: " + std::string(described->undefined)};
  if (described->sparse) binding.read(0, Slot::dst);
  binding.instruction.keeps_old_bits = described->repeats_factors && element_bits(described->d) == 16;
  auto op = std::make_shared<const Operation>(*described);
  binding.instruction.matrix = op.get();
  binding.executes(Unit::matrix, [op](Wave& wave, const Instruction& self) { multiply(wave, self, *op); });
}

}  // namespace

void add_opcodes(Opcodes& opcodes) { opcodes.add("v_mfma_* v_smfmac_* v_wmma_* v_swmmac_*", bind); }

}  // namespace heddle::emulator::matrix
