#include "amd/codegen/ir/builder.h"

#include <fmt/core.h>

#include <algorithm>

namespace heddle::amd {
namespace {

// Whether the 32-bit encoding can express the instruction. On some targets the 64-bit one has no literal.
bool fits_compact_form(const Instruction& instruction) {
  const Reg& result = instruction.operand[0].reg;
  const auto is_vector = [](const Operand& operand) { return operand.reg.file == File::vector; };
  return instruction.op->has(kCompact) && (result.file == File::vector || result == kVcc) &&
         std::ranges::all_of(instruction.sources().subspan(1), is_vector);
}

}  // namespace

Reg Builder::allocate(File file, int count, std::string name) {
  program_.registers.push_back({file, count, std::move(name)});
  return {static_cast<int>(program_.registers.size()) - 1, file, 0, static_cast<std::int16_t>(count)};
}

Instruction& Builder::emit(const Opcode& op, std::initializer_list<Operand> operands) {
  Instruction added = instruction(op, operands);
  if (op.unit == Unit::salu) fit_scalar_sources(added);
  if (op.unit == Unit::valu) fit_vector_sources(added);
  return out_->emplace_back(std::move(added));
}

// A scalar instruction can hold one literal at most.
void Builder::fit_scalar_sources(Instruction& instruction) {
  bool has_literal = false;
  for (Operand& source : instruction.operands().subspan(instruction.op->results)) {
    if (source.is_literal() && std::exchange(has_literal, true)) source = in_scalar(source);
  }
}

// Literals and scalar registers share the constant bus, which carries only one or two values.
void Builder::fit_vector_sources(Instruction& instruction) {
  int room = target().encoding.constant_bus_slots;
  bool literal_allowed =
      target().encoding.has_vop3_literal || (instruction.operand_count > 1 && fits_compact_form(instruction));
  // The last operand is served first, since it may be a lane mask, which cannot move to a vector register.
  for (int i = instruction.operand_count - 1; i >= instruction.op->results; --i) {
    Operand& source = instruction.operand[i];
    if (source.reg.per_lane() || (source.is_constant() && !source.is_literal())) continue;
    if (room-- <= 0) {
      source = in_vector(source);
    } else if (source.is_literal() && !std::exchange(literal_allowed, false)) {
      source = in_scalar(source);
    }
  }
}

void Builder::copy(Reg to, const Operand& from) {
  for (int i = 0; i < to.count; ++i) {
    const Operand source = from.is_constant() ? from : from.reg[i];
    if (to.file == File::accumulator) {
      const bool direct = source.reg.file == File::vector || (source.is_constant() && !source.is_literal());
      emit(isa::v_accvgpr_write_b32, {to[i], direct ? source : in_vector(source)});
    } else if (to.file == File::vector) {
      emit(source.reg.file == File::accumulator ? isa::v_accvgpr_read_b32 : isa::v_mov_b32, {to[i], source});
    } else {
      emit(source.reg.per_lane() ? isa::v_readfirstlane_b32 : isa::s_mov_b32, {to[i], source});
    }
  }
}

Reg Builder::in_vector(const Operand& value) {
  if (value.reg.file == File::vector) return value.reg;
  const Reg result = vector(std::max<int>(1, value.reg.count));
  copy(result, value);
  return result;
}

Reg Builder::in_scalar(const Operand& value) {
  if (value.reg.file == File::scalar) return value.reg;
  const Reg result = scalar(std::max<int>(1, value.reg.count));
  copy(result, value);
  return result;
}

Reg Builder::shift_and_add(Reg to, Reg x, int shift, Reg y) {
  if (target().has_wide_integers) return into(to, isa::v_lshl_add_u64, x, shift, y);
  if (shift != 0) x = into(vector(2), isa::v_lshlrev_b64, shift, x);
  const Reg carry = lane_mask();
  emit(isa::v_add_co_u32, {to[0], carry, x[0], y[0]});
  emit(isa::v_addc_co_u32, {to[1], lane_mask(), x[1], y[1], carry});
  return to;
}

void Builder::set_exec(const Operand& mask) {
  emit(target().lanes == 64 ? isa::s_mov_b64 : isa::s_mov_b32, {kExec, mask});
}

Label Builder::label(const std::string& name) {
  std::vector<std::string>& labels = program_.labels;
  const int id = static_cast<int>(labels.size());
  if (name.empty()) {
    labels.push_back(fmt::format(".L{}", id));
  } else {
    const bool taken = std::ranges::count(labels, ".L" + name) > 0;
    labels.push_back(taken ? fmt::format(".L{}_{}", name, id) : ".L" + name);
  }
  return {id};
}

Label Builder::label(Region starts) {
  constexpr std::array kNames = {"prologue", "preloop",     "main_loop", "main_loop_end", "ngll",
                                 "nll",      "blocks_done", "tail",      "epilogue"};
  return {label(kNames.at(static_cast<int>(starts))).id, starts};
}

void Builder::barrier() {
  if (target().has_split_barrier) {
    emit(isa::s_barrier_signal, {kWorkgroupBarrier});
    emit(isa::s_barrier_wait, {kWorkgroupBarrier});
  } else {
    emit(isa::s_barrier);
  }
}

void Builder::fence() {
  barrier();
  out_->back().lds.kind = LdsEffect::Kind::fence;
}

}  // namespace heddle::amd
