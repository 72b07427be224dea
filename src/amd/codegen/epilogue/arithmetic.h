// Emits arithmetic, conversions and activations on a lane's results, in the working type: f32, f64 or i32.
// Complex numbers have only multiply, multiply_add and accumulate.
#pragma once

#include <functional>
#include <span>

#include "amd/codegen/ir/scalar.h"
#include "amd/codegen/lower/pack.h"

namespace heddle::amd {

class Arithmetic {
 public:
  Arithmetic(Builder& builder, DataType number_type);

  // The same arithmetic with two f32 as one element, if `run` is even and the GPU has that. It only adds and
  // multiplies.
  [[nodiscard]] Arithmetic in_pairs(int run) const;
  // The numbers in one element.
  [[nodiscard]] int together() const { return words * 32 / bits(type); }
  // An element that has `number` in every place.
  [[nodiscard]] Reg repeated(Reg number) const;

  [[nodiscard]] int count(Reg values) const { return values.count / words; }
  [[nodiscard]] Reg element(Reg values, int i) const { return values.slice(i * words, words); }
  [[nodiscard]] Reg fresh(int elements = 1) const { return b.vector(elements * words); }

  // The short encodings take a scalar register or a constant only as `x`.
  void add(Reg to, const Operand& x, const Operand& y) const { b.emit(*add_, {to, x, y}); }
  void multiply(Reg to, const Operand& x, const Operand& y) const;
  void min(Reg to, const Operand& x, const Operand& y) const { b.emit(*min_, {to, x, y}); }
  void max(Reg to, const Operand& x, const Operand& y) const { b.emit(*max_, {to, x, y}); }
  void multiply_add(Reg to, const Operand& x, const Operand& y, const Operand& z) const;
  void magnitude(Reg to, Reg x) const;
  // x = fraction * 2^exponent, in floats. Zero, infinity and NaN are their own fractions, with exponent 0.
  void fraction(Reg to, Reg x) const {
    b.emit(words == 1 ? isa::v_frexp_mant_f32 : isa::v_frexp_mant_f64, {to, x});
  }
  [[nodiscard]] Reg exponent(Reg x) const {
    return b.v(words == 1 ? isa::v_frexp_exp_i32_f32 : isa::v_frexp_exp_i32_f64, x);
  }
  void times_power_of_two(Reg x, Reg power) const {
    b.emit(words == 1 ? isa::v_ldexp_f32 : isa::v_ldexp_f64, {x, x, power});
  }
  // sums += addends, element by element.
  void accumulate(Reg sums, Reg addends) const;

  // `choose` acts on the latest `compare`.
  void compare_less(const Operand& x, const Operand& y) const { b.emit(*less_, {kVcc, x, y}); }
  void choose(Reg to, const Operand& if_true, const Operand& if_false) const;

  [[nodiscard]] const Opcode& atomic_add() const { return *atomic_add_; }

  Builder& b;
  DataType type;
  int words;  // registers of an element

 private:
  // `z` may be empty.
  void multiply_add_complex(Reg to, Reg x, Reg y, Reg z) const;

  template <typename T>
  [[nodiscard]] T by_type(T f32, T f64, T i32) const {
    return type == DataType::f32 ? f32 : type == DataType::f64 ? f64 : i32;
  }

  const Opcode* add_ = by_type(&isa::v_add_f32, &isa::v_add_f64, &isa::v_add_u32);
  const Opcode* multiply_ = by_type(&isa::v_mul_f32, &isa::v_mul_f64, &isa::v_mul_lo_u32);
  const Opcode* fused_ = type == DataType::f32 ? &isa::v_fma_f32 : &isa::v_fma_f64;
  const Opcode* min_ = by_type(&isa::v_min_f32, &isa::v_min_f64, &isa::v_min_i32);
  const Opcode* max_ = by_type(&isa::v_max_f32, &isa::v_max_f64, &isa::v_max_i32);
  const Opcode* less_ = by_type(&isa::v_cmp_lt_f32, &isa::v_cmp_lt_f64, &isa::v_cmp_lt_i32);
  const Opcode* atomic_add_ =
      by_type(&isa::global_atomic_add_f32, &isa::global_atomic_add_f64, &isa::global_atomic_add);
};

// Copies registers, two at a time where both sides are aligned pairs of vector registers.
void copy_registers(Builder& b, Reg to, std::span<const Reg> from);
void copy_registers(Builder& b, Reg to, Reg from);

// Fills registers of either file with `value` as a `type`.
void set_to(Builder& b, Reg to, DataType type, double value);

// A value that is 0 only if the number in the low bits of `registers` is zero, of either sign.
Scalar magnitude_bits(Builder& b, Reg registers, DataType type);

// Converts one element of `data` from `stored` to the type of `to`. The result may be `data`'s own register.
Reg widen(const Arithmetic& to, DataType stored, const Packed& data, int element);
// Does the same for the elements from `first` on that make up one element of `to`.
Reg widen_together(const Arithmetic& to, DataType stored, const Packed& data, int first);
// Does the same for the element in the low bits of `code`.
Reg widen(const Arithmetic& to, DataType stored, Reg code);
// Converts a batch of sums from `summed`, in place unless the working type is wider.
Reg widen_sums(const Arithmetic& to, DataType summed, Reg sums);

// Rounds `values` to `stored` as narrow_into does, in place unless they are f64. `use` gets the first element
// of each run as soon as that run is ready.
Packed narrow(const Arithmetic& from, DataType stored, Reg values, int width,
              const std::function<void(const Packed& data, int first)>& use = {}, Reg noise = {});

// Applies the activation to `values` in place. `arguments` are scalar registers in the working type. A
// transcendental activation does nothing outside f32.
void activate(const Arithmetic& numbers, Activation activation, Convention convention,
              const std::array<Reg, 2>& arguments, Reg values);

}  // namespace heddle::amd
