#include "nvidia/ptx/ptx.h"

#include <bit>

#include "nvidia/ptx/divisor.h"
#include "support/error.h"

namespace heddle::nvidia::ptx {
namespace {

struct Spelling {
  std::string_view prefix;      // of register names
  std::string_view bits;        // in declarations, moves and logic
  std::string_view arithmetic;  // in arithmetic and comparisons
};

// In the order of Type.
constexpr std::array<Spelling, 6> kSpellings = {{
    {"%p", "pred", "pred"},
    {"%h", "b16", "s16"},
    {"%r", "b32", "s32"},
    {"%rd", "b64", "s64"},
    {"%f", "f32", "f32"},
    {"%fd", "f64", "f64"},
}};

const Spelling& spelling(Type type) { return kSpellings.at(static_cast<std::size_t>(type)); }

Reg binary(Type result, std::string_view operation, std::string_view suffix, const Reg& a, const Operand& b) {
  b.expect(a.type());
  return a.function().make(result, fmt::format("{}.{}", operation, suffix), {a, b});
}

Reg arithmetic(std::string_view operation, const Reg& a, const Operand& b) {
  return binary(a.type(), operation, spelling(a.type()).arithmetic, a, b);
}

Reg logic(std::string_view operation, const Reg& a, const Operand& b) {
  return binary(a.type(), operation, spelling(a.type()).bits, a, b);
}

Reg compare(std::string_view operation, const Reg& a, const Operand& b) {
  return binary(Type::pred, operation, spelling(a.type()).arithmetic, a, b);
}

std::string_view branch(Flow flow) { return flow == Flow::uniform ? "bra.uni" : "bra"; }

}  // namespace

std::string Reg::name() const {
  if (function_ == nullptr) throw InternalError("a PTX register is used before it is made");
  return fmt::format("{}{}", spelling(type_).prefix, index_);
}

void Reg::set(const Operand& value) const {
  value.expect(type_);
  function_->emit(fmt::format("mov.{}", spelling(type_).bits), {*this, value});
}

Operand::Operand(float value) : text_(fmt::format("0f{:08X}", std::bit_cast<std::uint32_t>(value))) {}

void Operand::expect(Type type) const {
  if (reg_.exists() && reg_.type() != type)
    throw InternalError("{} is used as a .{}", text_, spelling(type).bits);
}

Operand at(const Reg& address, std::int64_t offset) {
  return Operand::named(offset == 0 ? fmt::format("[{}]", address.name())
                                    : fmt::format("[{}+{}]", address.name(), offset));
}

Operand braced(std::span<const Reg> regs) {
  std::string text;
  for (const Reg& reg : regs) text += (text.empty() ? "{" : ", ") + reg.name();
  return Operand::named(text + "}");
}

Operand vector(std::span<const Reg> regs) { return regs.size() == 1 ? Operand(regs.front()) : braced(regs); }

Operand tensor_at(const Reg& map, std::span<const Reg> coordinates) {
  return Operand::named(fmt::format("[{}, {}]", map.name(), braced(coordinates).text()));
}

Reg Function::reg(Type type) { return {*this, type, registers_.at(static_cast<std::size_t>(type))++}; }

Reg Function::variable(Type type, const Operand& value) {
  const Reg result = reg(type);
  result.set(value);
  return result;
}

std::vector<Reg> Function::zeros(std::size_t count, Type type) {
  std::vector<Reg> result(count);
  for (Reg& one : result) one = variable(type, type == Type::f32 ? Operand(0.0F) : Operand(0));
  return result;
}

void Function::emit(std::string_view opcode, Operands operands) {
  code_ += "  ";
  code_ += opcode;
  for (const Operand& operand : operands) {
    code_ += &operand == operands.data() ? " " : ", ";
    code_ += operand.text();
  }
  code_ += ";\n";
}

void Function::emit_if(const Reg& condition, std::string_view opcode,
                       std::initializer_list<Operand> operands) {
  Operand(condition).expect(Type::pred);
  emit(fmt::format("@{} {}", condition.name(), opcode), operands);
}

Reg Function::make(Type type, std::string_view opcode, std::initializer_list<Operand> sources) {
  const Reg result = reg(type);
  std::vector<Operand> operands = {result};
  operands.insert(operands.end(), sources);
  emit(opcode, operands);
  return result;
}

void Function::comment(std::string_view text) { code_ += fmt::format("\n  // {}\n", text); }

Operand Function::label(std::string_view name) {
  return Operand::named(fmt::format("${}_{}", name, labels_++));
}

void Function::place(const Operand& label) { code_ += label.text() + ":\n"; }

void Function::jump(const Operand& label, Flow flow) { emit(branch(flow), {label}); }

void Function::jump_if(const Reg& condition, const Operand& label, Flow flow) {
  emit_if(condition, branch(flow), {label});
}

void Function::when(const Reg& condition, const Body& body, Flow flow) {
  const Operand end = label("end");
  jump_if(!condition, end, flow);
  body();
  place(end);
}

void Function::either(const Reg& condition, const Body& then, const Body& otherwise, Flow flow) {
  const Operand end = label("end");
  when(condition, [&] { then(), jump(end, flow); }, flow);
  otherwise();
  place(end);
}

void Function::choose(const Reg& index, int count, const std::function<void(int)>& body) {
  if (count == 1) return body(0);
  const Operand table = label("cases");
  const Operand end = label("end");
  std::vector<Operand> cases;
  cases.reserve(count);
  for (int i = 0; i < count; ++i) cases.push_back(label("case"));
  place(table);
  emit(".branchtargets", cases);
  emit("brx.idx.uni", {index, table});
  for (int i = 0; i < count; ++i) {
    place(cases[i]);
    body(i);
    jump(end);
  }
  place(end);
}

void Function::repeat(std::string_view name, const std::function<Reg()>& body, Flow flow) {
  const Operand top = label(name);
  place(top);
  emit(".pragma \"nounroll\"");
  jump_if(body(), top, flow);
}

void Function::repeat_times(std::string_view name, const Operand& count, const Body& body) {
  const Reg left = integer(count);
  repeat(name, [&] {
    body();
    left.set(left - 1);
    return left > 0;
  });
}

std::string Function::text() const {
  std::string text = "{\n";
  for (std::size_t i = 0; i < kSpellings.size(); ++i) {
    if (registers_[i] == 0) continue;
    text += fmt::format("  .reg .{} {}<{}>;\n", kSpellings[i].bits, kSpellings[i].prefix, registers_[i]);
  }
  return text + code_ + "}\n";
}

Reg operator+(const Reg& a, const Operand& b) { return arithmetic("add", a, b); }
Reg operator-(const Reg& a, const Operand& b) { return arithmetic("sub", a, b); }
Reg operator*(const Reg& a, const Operand& b) {
  return arithmetic(a.type() >= Type::f32 ? "mul" : "mul.lo", a, b);
}

// ptxas would emit a full division even for a constant divisor.
Reg operator/(const Reg& a, int b) {
  const Divisor divisor = make_divisor(b);
  return (is_power_of_two(b) ? a : a.function().make(Type::i32, "mad.hi.u32", {a, divisor.multiplier, a})) >>
         divisor.shift;
}

Reg operator%(const Reg& a, int b) { return is_power_of_two(b) ? a & (b - 1) : a - a / b * b; }
Reg operator&(const Reg& a, const Operand& b) { return logic("and", a, b); }
Reg operator|(const Reg& a, const Operand& b) { return logic("or", a, b); }
Reg operator^(const Reg& a, const Operand& b) { return logic("xor", a, b); }
Reg operator<<(const Reg& a, const Operand& b) { return logic("shl", a, b); }
Reg operator>>(const Reg& a, const Operand& b) { return binary(Type::i32, "shr", "u32", a, b); }
Reg operator!(const Reg& a) { return unary(Type::pred, "not.pred", a); }
Reg operator<(const Reg& a, const Operand& b) { return compare("setp.lt", a, b); }
Reg operator>(const Reg& a, const Operand& b) { return compare("setp.gt", a, b); }
Reg operator>=(const Reg& a, const Operand& b) { return compare("setp.ge", a, b); }
Reg equal(const Reg& a, const Operand& b) { return compare("setp.eq", a, b); }
Reg min(const Reg& a, const Operand& b) { return arithmetic("min", a, b); }
Reg max(const Reg& a, const Operand& b) { return arithmetic("max", a, b); }

Reg fma(const Reg& a, const Operand& b, const Operand& c) {
  return a.function().make(Type::f32, "fma.rn.f32", {a, b, c});
}

Reg select(const Reg& condition, const Reg& a, const Operand& b) {
  b.expect(a.type());
  return a.function().make(a.type(), fmt::format("selp.{}", spelling(a.type()).bits), {a, b, condition});
}

Reg unary(Type result, std::string_view opcode, const Reg& a) {
  return a.function().make(result, opcode, {a});
}
Reg widen(const Reg& a) { return unary(Type::i64, "cvt.u64.u32", a); }

}  // namespace heddle::nvidia::ptx
