// Appends instructions to a program. It copies an operand into a register where an encoding cannot take it as
// it is, so that callers may pass constants and scalar registers anywhere.
#pragma once

#include <string>
#include <utility>

#include "amd/codegen/ir/program.h"

namespace heddle::amd {

inline constexpr int kWorkgroupBarrier = -1;  // the operand of a split barrier

class Builder {
 public:
  explicit Builder(Program& program) : program_(program), out_(&program.code) {}

  [[nodiscard]] const Target& target() const { return *program_.target; }

  // A register that is first mentioned inside a loop must be written on each iteration before it is read.
  Reg allocate(File file, int count, std::string name = {});
  Reg scalar(int count = 1, std::string name = {}) { return allocate(File::scalar, count, std::move(name)); }
  Reg vector(int count = 1, std::string name = {}) { return allocate(File::vector, count, std::move(name)); }
  Reg lane_mask() { return scalar(target().lanes / 32); }
  VirtualRegister& describe(const Reg& reg) { return program_.registers.at(reg.id); }

  // The reference holds until the next instruction is added.
  Instruction& emit(const Opcode& op, std::initializer_list<Operand> operands = {});
  Instruction& last() { return out_->back(); }
  void append(const Code& code) { out_->insert(out_->end(), code.begin(), code.end()); }

  // These emit an instruction and return its result, for which s() and v() allocate a register.
  template <typename... Sources>
  Reg s(const Opcode& op, const Sources&... sources) {
    return into(scalar(), op, sources...);
  }
  template <typename... Sources>
  Reg v(const Opcode& op, const Sources&... sources) {
    return into(vector(), op, sources...);
  }
  template <typename... Sources>
  Reg into(Reg result, const Opcode& op, const Sources&... sources) {
    emit(op, {result, sources...});
    return result;
  }

  // Copies register by register, between any two files. A constant fills every register.
  void copy(Reg to, const Operand& from);
  Reg in_vector(const Operand& value);
  Reg in_scalar(const Operand& value);
  // to = (x << shift) + y, in pairs of registers. `to` may be either of them.
  Reg shift_and_add(Reg to, Reg x, int shift, Reg y);
  // Selects the lanes that run from here on; -1 is all of them.
  void set_exec(const Operand& mask);

  // Without a name, or with one that is taken, the label gets a number.
  Label label(const std::string& name = {});
  Label label(Region starts);
  void place(Label label) { emit(isa::label, {label.id}).starts = label.starts; }
  Instruction& jump(Label label, const Opcode& op = isa::s_branch) { return emit(op, {label.id}); }
  void note(std::string text) { emit(isa::note).comment = std::move(text); }

  void barrier();
  // A barrier at which every earlier access to LDS is complete (LdsEffect::Kind::fence).
  void fence();

  // Returns what `emitter` emits, instead of appending it to the program.
  template <typename Emitter>
  Code capture(const Emitter& emitter) {
    Code code;
    Code* outer = std::exchange(out_, &code);
    emitter();
    out_ = outer;
    return code;
  }

 private:
  void fit_scalar_sources(Instruction& instruction);
  void fit_vector_sources(Instruction& instruction);

  Program& program_;
  Code* out_;
};

}  // namespace heddle::amd
