// A small typed builder of PTX. A Reg is a virtual register, and arithmetic on Regs appends instructions to
// their Function, so address arithmetic reads as C++. ptxas allocates the registers and drops the copies.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace heddle::nvidia::ptx {

// Integers compare as signed and shift as unsigned.
enum class Type : std::uint8_t { pred, b16, i32, i64, f32, f64 };

class Function;
class Operand;

// Copying a Reg emits nothing: both name the same register. Function::variable() makes a new one.
class Reg {
 public:
  Reg() = default;
  Reg(Function& function, Type type, int index) : function_(&function), type_(type), index_(index) {}

  [[nodiscard]] Function& function() const { return *function_; }
  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool exists() const { return function_ != nullptr; }

  void set(const Operand& value) const;

 private:
  Function* function_ = nullptr;
  Type type_ = Type::i32;
  int index_ = 0;
};

class Operand {
 public:
  Operand(const Reg& reg) : text_(reg.name()), reg_(reg) {}
  template <std::integral T>
  Operand(T value) : text_(std::to_string(value)) {}
  Operand(float value);
  // A label, a symbol or a special register.
  static Operand named(std::string text) { return Operand(std::move(text), Reg()); }

  [[nodiscard]] const std::string& text() const { return text_; }
  // Throws an InternalError for a register of another type.
  void expect(Type type) const;

 private:
  Operand(std::string text, Reg reg) : text_(std::move(text)), reg_(reg) {}

  std::string text_;
  Reg reg_;
};

using Operands = std::span<const Operand>;

// An address, a vector of registers, and a tensor map with coordinates, in PTX's syntax.
Operand at(const Reg& address, std::int64_t offset = 0);
Operand vector(std::span<const Reg> regs);  // without braces if there is only one
Operand braced(std::span<const Reg> regs);
Operand tensor_at(const Reg& map, std::span<const Reg> coordinates);

// Whether all threads of a warp take the same side of a branch.
enum class Flow : std::uint8_t { uniform, divergent };

class Function {
 public:
  using Body = std::function<void()>;

  Function() = default;
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;

  Reg reg(Type type);
  Reg variable(Type type, const Operand& value);
  Reg integer(const Operand& value) { return variable(Type::i32, value); }
  Reg special(std::string_view name) { return integer(Operand::named(std::string(name))); }
  std::vector<Reg> zeros(std::size_t count, Type type = Type::f32);

  void emit(std::string_view opcode, Operands operands);
  void emit(std::string_view opcode, std::initializer_list<Operand> operands = {}) {
    emit(opcode, Operands(operands.begin(), operands.size()));
  }
  void emit_if(const Reg& condition, std::string_view opcode, std::initializer_list<Operand> operands = {});
  // Emits an instruction whose destination is a new register, and returns that register.
  Reg make(Type type, std::string_view opcode, std::initializer_list<Operand> sources);
  void comment(std::string_view text);

  Operand label(std::string_view name);
  void place(const Operand& label);
  void jump(const Operand& label, Flow flow = Flow::uniform);
  void jump_if(const Reg& condition, const Operand& label, Flow flow = Flow::uniform);
  void when(const Reg& condition, const Body& body, Flow flow = Flow::uniform);
  void either(const Reg& condition, const Body& then, const Body& otherwise, Flow flow = Flow::uniform);
  // A switch statement: runs body(index). The index is below `count`, and uniform in the warp.
  void choose(const Reg& index, int count, const std::function<void(int)>& body);
  // A do-while loop, on the predicate that `body` returns. ptxas does not unroll it.
  void repeat(std::string_view name, const std::function<Reg()>& body, Flow flow = Flow::uniform);
  void repeat_times(std::string_view name, const Operand& count, const Body& body);

  // The declarations and instructions, in braces.
  [[nodiscard]] std::string text() const;

 private:
  std::array<int, 6> registers_ = {};
  int labels_ = 0;
  std::string code_;
};

Reg operator+(const Reg& a, const Operand& b);
Reg operator-(const Reg& a, const Operand& b);
Reg operator*(const Reg& a, const Operand& b);
Reg operator/(const Reg& a, int b);  // a is not negative
Reg operator%(const Reg& a, int b);
Reg operator&(const Reg& a, const Operand& b);
Reg operator|(const Reg& a, const Operand& b);
Reg operator^(const Reg& a, const Operand& b);
Reg operator<<(const Reg& a, const Operand& b);
Reg operator>>(const Reg& a, const Operand& b);
Reg operator!(const Reg& a);
Reg operator<(const Reg& a, const Operand& b);
Reg operator>(const Reg& a, const Operand& b);
Reg operator>=(const Reg& a, const Operand& b);
Reg equal(const Reg& a, const Operand& b);
Reg min(const Reg& a, const Operand& b);
Reg max(const Reg& a, const Operand& b);
Reg fma(const Reg& a, const Operand& b, const Operand& c);
Reg select(const Reg& condition, const Reg& a, const Operand& b);
Reg unary(Type result, std::string_view opcode, const Reg& a);
Reg widen(const Reg& a);  // to 64 bits, as unsigned

}  // namespace heddle::nvidia::ptx
