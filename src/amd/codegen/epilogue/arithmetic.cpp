#include "amd/codegen/epilogue/arithmetic.h"

#include <vector>

#include "problem/number.h"

namespace heddle::amd {

Arithmetic::Arithmetic(Builder& builder, DataType number_type)
    : b(builder), type(number_type), words(bits(type) / 32) {}

Arithmetic Arithmetic::in_pairs(int run) const {
  Arithmetic pairs = *this;
  if (type != DataType::f32 || run % 2 != 0 || !b.target().has_packed_f32) return pairs;
  pairs.words = 2;
  pairs.add_ = &isa::v_pk_add_f32;
  pairs.multiply_ = &isa::v_pk_mul_f32;
  pairs.fused_ = &isa::v_pk_fma_f32;
  return pairs;
}

Reg Arithmetic::repeated(Reg number) const {
  if (number.count == words || number.count == 0) return number;
  const Reg pair = b.allocate(b.target().encoding.packs_scalar_pairs ? number.file : File::vector, 2);
  b.copy(pair[0], number);
  b.copy(pair[1], number);
  return pair;
}

// `to` may be `y` or `z`, so it is written last.
void Arithmetic::multiply_add_complex(Reg to, Reg x, Reg y, Reg z) const {
  const Arithmetic parts(b, part_type(type));
  const auto real = [&](Reg number) { return parts.element(number, 0); };
  const auto imaginary = [&](Reg number) { return parts.element(number, 1); };
  const Reg rest = fresh();  // z and what the imaginary part of x gives
  parts.multiply(real(rest), imaginary(x), imaginary(y));
  const Reg sign = rest[parts.words - 1];
  b.emit(isa::v_xor_b32, {sign, INT32_MIN, sign});
  parts.multiply(imaginary(rest), imaginary(x), real(y));
  if (z.count > 0) accumulate(rest, z);
  parts.multiply_add(real(to), real(x), real(y), real(rest));
  parts.multiply_add(imaginary(to), real(x), imaginary(y), imaginary(rest));
}

void Arithmetic::multiply(Reg to, const Operand& x, const Operand& y) const {
  if (is_complex(type)) return multiply_add_complex(to, x.reg, y.reg, {});
  b.emit(*multiply_, {to, x, y});
}

void Arithmetic::multiply_add(Reg to, const Operand& x, const Operand& y, const Operand& z) const {
  if (is_complex(type)) return multiply_add_complex(to, x.reg, y.reg, z.reg);
  if (type == DataType::i32) return add(to, z, b.v(*multiply_, x, y));
  b.emit(*fused_, {to, x, y, z});
}

void Arithmetic::magnitude(Reg to, Reg x) const {
  if (type == DataType::i32) return max(to, x, b.v(isa::v_sub_u32, 0, x));
  if (words == 2 && to != x) b.copy(to[0], x[0]);
  b.emit(isa::v_and_b32, {to[words - 1], INT32_MAX, x[words - 1]});
}

void Arithmetic::accumulate(Reg sums, Reg addends) const {
  const Arithmetic pairs = Arithmetic(b, part_type(type)).in_pairs(sums.count);
  for (int i = 0; i < pairs.count(sums); ++i)
    pairs.add(pairs.element(sums, i), pairs.element(addends, i), pairs.element(sums, i));
}

void Arithmetic::choose(Reg to, const Operand& if_true, const Operand& if_false) const {
  const auto word = [](const Operand& value, int i) { return value.is_constant() ? value : value.reg[i]; };
  for (int i = 0; i < words; ++i)
    b.emit(isa::v_cndmask_b32, {to[i], word(if_false, i), word(if_true, i), kVcc});
}

void copy_registers(Builder& b, Reg to, std::span<const Reg> from) {
  const auto starts_pair = [&](Reg reg) {
    return b.target().has_wide_integers && reg.file == File::vector && reg.first % 2 == 0;
  };
  for (int i = 0; i < to.count; ++i) {
    if (i + 1 < to.count && starts_pair(to[i]) && starts_pair(from[i]) && from[i + 1] == from[i][1]) {
      b.emit(isa::v_mov_b64, {to.slice(i, 2), from[i].slice(0, 2)});
      ++i;
    } else {
      b.copy(to[i], from[i]);
    }
  }
}

void copy_registers(Builder& b, Reg to, Reg from) {
  std::vector<Reg> words(to.count);
  for (int i = 0; i < to.count; ++i) words[i] = from[i];
  copy_registers(b, to, words);
}

void set_to(Builder& b, Reg to, DataType type, double value) {
  const std::uint64_t code = encode(type, value);
  for (int i = 0; i < to.count; ++i) b.copy(to[i], static_cast<std::uint32_t>(code >> 32 * i));
}

Scalar magnitude_bits(Builder& b, Reg registers, DataType type) {
  if (is_complex(type)) {
    const int words = registers.count / 2;
    const Scalar real = magnitude_bits(b, registers.slice(0, words), part_type(type));
    return real | magnitude_bits(b, registers.slice(words, words), part_type(type));
  }
  const Scalar low(b, registers[0]);
  if (is_integer(type)) return low;
  return type == DataType::f64 ? low | Scalar(b, registers[1]) << 1 : low << (33 - bits(type));
}

}  // namespace heddle::amd
