#include "emulator/timing/costs.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "emulator/matrix/matrix.h"
#include "support/math.h"

namespace heddle::emulator::timing {
namespace {

// While the matrix unit reads its operands, the vector ALU gets none.
std::uint32_t valu_slots(Arch arch, const matrix::Operation& op, int cycles) {
  if (!op.xdl) return 0;
  if (arch == Arch::gfx942) return ~0b1U;
  if (arch == Arch::gfx950) return ~0b11U;
  const bool wide = op.a.element == matrix::Element::f16 || op.a.element == matrix::Element::bf16;
  if (cycles == 16 || wide) return 0xCCCC;
  return cycles == 4 ? 0b1000 : 0b11001000;
}

void cost_matrix(Cost& cost, Arch arch, Stepping stepping, const matrix::Operation& op) {
  cost.port = Port::vector;
  cost.matrix = stepping == Stepping::a0 ? op.cycles_a0 : op.cycles_b0;
  cost.valu_slots = valu_slots(arch, op, cost.matrix);
  cost.needs_idle_matrix = true;
  if (op.scale_block != 0) cost.issue *= 2;  // a second instruction, fused with it, loads the scales
}

void cost_lds(Cost& cost, Arch arch, const Instruction& instruction, const Machine& machine) {
  cost.port = Port::lds;
  const bool pair = instruction.mnemonic.starts_with("ds_read2") ||
                    instruction.mnemonic.starts_with("ds_write2") ||
                    instruction.mnemonic.find("_2addr") != std::string_view::npos;
  int dwords = std::max(1, ceil_div(int{instruction.lane_bytes}, 4)) * (pair ? 2 : 1);
  if (instruction.writes_lds) {
    ++dwords;  // addresses travel the same way as the data
    if (arch != Arch::gfx1250) cost.issue *= dwords;
  }
  cost.transfer = ceil_div(4 * dwords * lanes_of(arch), machine.lds_port_bytes);
}

// Bit 2 of SCHED_MODE, if the instruction writes it. A value in a register is taken to set it.
std::int8_t written_run_ahead(const Instruction& instruction) {
  constexpr std::string_view kRegister = "SCHED_MODE";
  const std::size_t at = instruction.text.find(kRegister);
  if (at == std::string_view::npos) return -1;
  const std::string rest(instruction.text.substr(at + kRegister.size()));  // ", 2, 1), 1" or "), 4"
  long first = 0;
  long count = 32;
  if (rest.starts_with(',')) {
    char* end = nullptr;
    first = std::strtol(&rest[1], &end, 0);
    count = std::strtol(end + 1, nullptr, 0);
  }
  if (first > 2 || first + count <= 2) return -1;
  const Operand& value = instruction.operands[instruction.operand_count - 1];
  return value.is_scalar() || ((value.value >> (2 - first)) & 1) != 0 ? 1 : 0;
}

Cost cost_of(const Instruction& instruction, Arch arch, Stepping stepping, const Machine& machine) {
  const auto slot = static_cast<std::uint32_t>(machine.slot);
  Cost cost{.issue = slot, .port_hold = slot};
  const std::string_view mnemonic = instruction.mnemonic;
  switch (instruction.unit) {
    case Unit::salu:
    case Unit::scalar_memory: cost.port = Port::scalar; break;
    case Unit::nop: {
      const std::uint32_t count = instruction.operands[0].value & 0x7F;
      cost.issue = mnemonic == "s_nop" ? (count + 1) * slot : std::max(slot, 64 * count);
      break;
    }
    case Unit::hint:
      if (mnemonic == "s_delay_alu" || mnemonic == "s_set_vgpr_msb") cost.issue = 0;
      if (mnemonic == "s_setprio")
        cost.priority = static_cast<std::int8_t>(instruction.operands[0].value & 3);
      break;
    case Unit::barrier: cost.workgroup_barrier = true; break;
    case Unit::barrier_signal:
    case Unit::barrier_wait:
      cost.workgroup_barrier = (instruction.operands[0].value & 0xFFFF) == 0xFFFF;
      break;
    case Unit::valu:
      cost.port = Port::vector;
      cost.needs_idle_matrix =
          arch != Arch::gfx1250 && mnemonic.starts_with("v_pk_") && mnemonic.ends_with("_f32");
      break;
    case Unit::transcendental:
      cost.port = Port::vector;
      cost.port_hold = machine.transcendental;
      break;
    case Unit::matrix:
      if (instruction.matrix != nullptr) cost_matrix(cost, arch, stepping, *instruction.matrix);
      break;
    case Unit::lds: cost_lds(cost, arch, instruction, machine); break;
    case Unit::vector_memory:
      cost.port = Port::memory;  // anything wider than a dword takes as long as four
      cost.transfer = (instruction.lane_bytes <= 4 ? 4 : 16) * lanes_of(arch) / machine.cache_bytes_per_cycle;
      break;
    case Unit::tensor: cost.port = Port::memory; break;
    default: break;
  }
  if (mnemonic.starts_with("s_setreg")) cost.runs_ahead = written_run_ahead(instruction);
  return cost;
}

}  // namespace

std::vector<Cost> costs_of(const Kernel& kernel, Stepping stepping, const Machine& machine) {
  std::vector<Cost> costs;
  costs.reserve(kernel.instructions.size());
  for (const Instruction& instruction : kernel.instructions) {
    costs.push_back(cost_of(instruction, kernel.arch, stepping, machine));
  }
  return costs;
}

}  // namespace heddle::emulator::timing
