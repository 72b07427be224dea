#include "emulator/checks/hazards.h"

#include <fmt/core.h>

#include <algorithm>

#include "emulator/machine/workgroup.h"
#include "emulator/matrix/matrix.h"

namespace heddle::emulator {
namespace {

struct Hazard {
  int wait_states = 0;
  std::string_view cause;
  bool is_warning = false;

  void need(bool applies, int states, std::string_view why, bool only_warn = false) {
    if (applies && states > wait_states) *this = {states, why, only_warn};
  }
};

constexpr Registers kExecMask{kExec, 2, false};
constexpr int kA = 1, kB = 2, kC = 3;  // operands of a matrix instruction; 0 is D

bool is_valu(const Instruction& instruction) {
  return instruction.unit == Unit::valu || instruction.unit == Unit::transcendental;
}
bool is_vector_alu(const Instruction& instruction) {
  return is_valu(instruction) || instruction.unit == Unit::matrix;
}
bool is_vector_memory(const Instruction& instruction) { return instruction.unit == Unit::vector_memory; }
bool named(const Instruction& instruction, std::string_view prefix) {
  return instruction.mnemonic.starts_with(prefix);
}
bool is_packed_f32(const Instruction& instruction) {
  return named(instruction, "v_pk_") && instruction.mnemonic.ends_with("_f32");
}
Registers operand(const Instruction& instruction, int index) {
  return registers_of(instruction.operands[index]);
}

bool overlap(const RegisterList& first, const RegisterList& second, bool is_vector) {
  return std::any_of(first.begin(), first.end(), [&](const Registers& registers) {
    return registers.is_vector == is_vector && second.overlaps(registers);
  });
}

// Whether a matrix instruction reads `registers` other than as its accumulator.
bool reads_as_factor(const Instruction& instruction, const Registers& registers) {
  for (int i = kA; i < instruction.operand_count; ++i) {
    if ((i != kC || instruction.matrix->sparse) && operand(instruction, i).overlaps(registers)) return true;
  }
  return false;
}

Registers accumulator(const Instruction& instruction) {
  return operand(instruction, instruction.matrix->sparse ? 0 : kC);
}

// The wait states after an MFMA, by what happens next to its result.
struct MfmaLatencies {
  int as_accumulator;  // of which it is only a part
  int as_source;
  int in_memory;
  int overwritten;
};

MfmaLatencies latencies_of(Arch arch, const matrix::Operation& op, bool next_is_xdl) {
  const bool is_gfx950 = arch == Arch::gfx950;
  const int passes = op.cycles_b0 / 4;
  if (op.d == matrix::Element::f64) {
    MfmaLatencies latencies = is_gfx950 ? MfmaLatencies{17, 19, 18, 11} : MfmaLatencies{9, 11, 18, 11};
    if (op.m == 4) latencies = {4, 6, 9, 6};
    if (next_is_xdl) latencies.as_accumulator = 0;
    return latencies;
  }
  if (!op.xdl) return {passes, passes + 2, passes + 2, passes + 2};
  const int result = passes + 3 + static_cast<int>(is_gfx950 && passes > 2);
  return {passes + 1 + static_cast<int>(is_gfx950 && (passes > 2 || next_is_xdl)), result, result, result};
}

void after_mfma(Arch arch, const Instruction& first, const Instruction& second, Hazard& hazard) {
  const matrix::Operation& op = *first.matrix;
  const MfmaLatencies latencies = latencies_of(arch, op, second.unit == Unit::matrix && second.matrix->xdl);
  const Registers d = operand(first, 0);
  if (second.unit == Unit::matrix) {
    const Registers c = accumulator(second);
    hazard.need(reads_as_factor(second, d), latencies.as_source, "an MFMA's result is a factor of the next");
    hazard.need(c.overlaps(d) && c != d, latencies.as_accumulator,
                "an MFMA's result is part of the next one's C");
    hazard.need(c == d && op.m == 4, op.d == matrix::Element::f64 ? 4 : 2,
                "a 4x4 MFMA's result is the next one's C");
  } else if (is_valu(second)) {
    hazard.need(second.reads.overlaps(d), latencies.as_source, "a vector instruction reads an MFMA's result");
    hazard.need(second.writes.overlaps(d), latencies.overwritten,
                "a vector instruction overwrites an MFMA's result");
    hazard.need(op.xdl && second.writes.overlaps(accumulator(first)), op.cycles_b0 / 4 - 1,
                "a vector instruction overwrites an MFMA's C");
  } else {
    hazard.need(second.reads.overlaps(d), latencies.in_memory, "a memory instruction reads an MFMA's result");
  }
}

void after_valu_writes_vector(const Instruction& first, const Instruction& second, Hazard& hazard) {
  const bool is_dot = named(first, "v_dot");
  if (is_dot && first.mnemonic != second.mnemonic && is_valu(second)) {
    hazard.need(overlap(first.writes, second.writes, true), 3, "a dot product's result is overwritten");
  }
  if (!overlap(first.writes, second.reads, true)) return;
  hazard.need(second.unit == Unit::matrix, 2, "an MFMA reads a vector instruction's result");
  hazard.need(second.is_dpp, 2, "DPP reads a vector instruction's result");
  hazard.need(named(second, "v_permlane"), 2, "a permlane reads a vector instruction's result");
  hazard.need(named(second, "v_readlane") || named(second, "v_readfirstlane"), 1,
              "a lane is read from a vector instruction's result");
  hazard.need(first.unit == Unit::transcendental && second.unit == Unit::valu, 1,
              "a transcendental's result is read");
  hazard.need(first.shifts_result && is_valu(second), 1,
              "the result of a write to part of a register is read");
  const bool accumulates = first.mnemonic == second.mnemonic && !first.writes.overlaps(operand(second, 1)) &&
                           !first.writes.overlaps(operand(second, 2));
  hazard.need(is_dot && !accumulates, 3, "a dot product's result is read");
}

void after_valu_writes_scalar(const Instruction& first, const Instruction& second, Hazard& hazard) {
  const bool selects_lane = named(second, "v_readlane") || named(second, "v_writelane");
  if (first.writes.overlaps(kExecMask)) {
    hazard.need(second.is_dpp, 5, "DPP follows a vector instruction's write of EXEC");
    hazard.need(second.unit == Unit::matrix || selects_lane || named(second, "v_permlane") ||
                    named(second, "v_readfirstlane"),
                4, "an MFMA or a move across lanes follows a vector instruction's write of EXEC");
  }
  if (!overlap(first.writes, second.reads, false)) return;
  hazard.need(is_vector_memory(second), 5, "vector memory reads an SGPR that a vector instruction wrote");
  hazard.need(selects_lane && first.writes.overlaps(operand(second, 2)), 4,
              "a vector instruction wrote the lane select");
  hazard.need(named(second, "v_div_fmas"), 4, "v_div_fmas reads the VCC that a vector instruction wrote");
  // A lane mask, as opposed to a value, is forwarded. It is always the last operand.
  const bool takes_mask = named(second, "v_cndmask") || named(second, "v_addc_") || named(second, "v_subb");
  const int first_source = named(second, "v_cndmask") ? 1 : 2;
  const bool only_as_mask = takes_mask && !first.writes.overlaps(operand(second, first_source)) &&
                            !first.writes.overlaps(operand(second, first_source + 1));
  hazard.need(is_vector_alu(second) && !only_as_mask, 2,
              "a vector instruction reads an SGPR that another one wrote");
}

void after_wide_store(const Instruction& first, const Instruction& second, Hazard& hazard) {
  for (int i = 0; i < first.operand_count; ++i) {
    Registers data = operand(first, i);
    if (!data.is_vector || data.count <= 2) continue;
    // The manuals exempt a buffer store with an SGPR offset, but hardware corrupts its second dword. The
    // first is safe, which AMD's shipped kernels rely on for indexed stores.
    const bool has_sgpr_offset = named(first, "buffer_") && first.operands[3].is_scalar();
    if (has_sgpr_offset && first.modifier("idxen")) {
      ++data.first;
      --data.count;
    }
    hazard.need(second.writes.overlaps(data), has_sgpr_offset ? 1 : 2,
                "a vector instruction overwrites the data of a wide store");
  }
}

Hazard cdna_hazard(Arch arch, const Instruction& first, const Instruction& second) {
  Hazard hazard;
  if (first.unit == Unit::matrix) {
    after_mfma(arch, first, second, hazard);
  } else if (is_valu(first)) {
    after_valu_writes_vector(first, second, hazard);
    after_valu_writes_scalar(first, second, hazard);
  } else if (is_vector_memory(first) && first.stores && is_vector_alu(second)) {
    after_wide_store(first, second, hazard);
  } else if (first.unit == Unit::salu && first.writes.overlaps({kM0, 1, false})) {
    // Not buffer_load ... lds: LLVM separates it too, but AMD's shipped kernels do not.
    hazard.need(named(second, "global_load_lds") ||
                    second.mnemonic.find("_addtid_") != std::string_view::npos || named(second, "s_movrel"),
                1, "m0 is used just after a scalar instruction wrote it");
  } else if (named(first, "s_setreg") && (named(second, "s_getreg") || named(second, "s_setreg"))) {
    const auto hardware_register = [](const Instruction& instruction) {
      const std::string_view rest = instruction.text.substr(instruction.text.find('(') + 1);
      return rest.substr(0, rest.find_first_of(",)"));
    };
    hazard.need(hardware_register(first) == hardware_register(second), 2, "a hardware register was just set");
  }
  return hazard;
}

Hazard gfx1250_hazard(Stepping stepping, const Instruction& first, const Instruction& second) {
  Hazard hazard;
  if (first.unit == Unit::transcendental && second.unit == Unit::valu) {
    hazard.need(overlap(first.writes, second.reads, true), 1, "a transcendental's result is read");
    hazard.need(overlap(first.reads, second.writes, true), 1, "a transcendental's source is overwritten");
  }
  if (first.unit != Unit::matrix) return hazard;
  const matrix::Operation& op = *first.matrix;
  const int cycles = stepping == Stepping::a0 ? op.cycles_a0 : op.cycles_b0;
  const int gap = op.sparse ? cycles / 4 : cycles <= 4 ? 1 : cycles / 2;
  const Registers d = operand(first, 0);
  if (second.unit == Unit::matrix) {
    hazard.need(reads_as_factor(second, d), op.xdl && second.matrix->xdl ? gap + 1 : 1,
                "a WMMA's result is a factor of the next");
  } else if (second.unit == Unit::valu && op.xdl) {
    hazard.need(second.reads.overlaps(d) || second.writes.overlaps(d), gap,
                "a vector instruction uses a WMMA's result");
    for (const int source : {kC, kA, kB}) {
      // LLVM 22 does not pad before a v_dual, so most of what it compiles has this; later versions do.
      hazard.need(second.writes.overlaps(operand(first, source)), gap,
                  "a vector instruction overwrites a WMMA's source",
                  source != kC && named(second, "v_dual_"));
    }
  }
  return hazard;
}

Hazard hazard_between(Arch arch, Stepping stepping, const Instruction& first, const Instruction& second) {
  return arch == Arch::gfx1250 ? gfx1250_hazard(stepping, first, second) : cdna_hazard(arch, first, second);
}

}  // namespace

void HazardWindow::check(Wave& wave, const Instruction& instruction) {
  const bool is_gfx1250 = wave.arch == Arch::gfx1250;
  if (is_gfx1250 && !is_vector_alu(instruction)) {
    // s_nop does nothing for a WMMA, but AMD's shipped kernels give a transcendental its second cycle with
    // it.
    Entry& last = recent_[(count_ - 1) % kSize];
    if (instruction.unit == Unit::nop && count_ > 0 && last.instruction->unit == Unit::transcendental) {
      last.end = clock_ - 1;
      ++path_;
    }
    // Other instructions take time too, unless the wave may run ahead of its matrix instructions.
    constexpr u32 kLongestWmmaCycles = 16;
    const bool takes_a_cycle =
        instruction.unit != Unit::nop && instruction.unit != Unit::hint && !bit(wave.scheduling_mode, 2);
    if (takes_a_cycle && ++others_in_a_row_ == kLongestWmmaCycles) *this = {};
    return;
  }
  others_in_a_row_ = 0;
  // Hazards depend on nothing but the path, so each instruction remembers one that was found clear. An
  // instruction's share of the hash is shifted out after kSize others.
  path_ = (path_ << (64 / kSize)) ^ scramble(reinterpret_cast<std::uintptr_t>(&instruction));
  std::atomic<u64>& cleared = wave.launch.cleared_paths[instruction.index];
  if (cleared.load(std::memory_order_relaxed) != path_ && !report_hazards(wave, instruction)) {
    cleared.store(path_, std::memory_order_relaxed);
  }
  clock_ += !is_gfx1250 && instruction.unit == Unit::nop ? std::max<u32>(1, instruction.idle_cycles) : 1;
  recent_[count_++ % kSize] = {&instruction, clock_};
}

bool HazardWindow::report_hazards(Wave& wave, const Instruction& instruction) const {
  constexpr u32 kLongestAfterMatrix = 20, kLongestAfterOthers = 5;
  bool found = false;
  bool matrix_drained = false;
  bool exec_replaced = false;
  for (u32 back = 1; back <= std::min(count_, kSize); ++back) {
    const Entry& entry = recent_[(count_ - back) % kSize];
    const u32 between = clock_ - entry.end;
    if (between >= kLongestAfterMatrix) break;
    if (between >= kLongestAfterOthers && entry.instruction->unit != Unit::matrix) continue;
    // Packed f32 arithmetic cannot run beside an MFMA. AMD's shipped kernels let one such instruction wait
    // the MFMA out for those that follow it.
    matrix_drained = matrix_drained || (wave.arch != Arch::gfx1250 && is_packed_f32(*entry.instruction));
    if (matrix_drained && entry.instruction->unit == Unit::matrix && is_packed_f32(instruction)) continue;
    // Once a scalar instruction has set EXEC, an earlier v_cmpx no longer matters. TensileLite relies on it.
    const RegisterList& writes = entry.instruction->writes;
    if (exec_replaced && is_valu(*entry.instruction) &&
        std::ranges::all_of(writes, [](const Registers& each) { return each == kExecMask; }))
      continue;
    exec_replaced = exec_replaced || (named(*entry.instruction, "s_mov_b64") && writes.overlaps(kExecMask));
    const Hazard hazard =
        hazard_between(wave.arch, wave.launch.request.stepping, *entry.instruction, instruction);
    if (static_cast<int>(between) >= hazard.wait_states) continue;
    found = true;
    Findings& list = hazard.is_warning ? wave.workgroup.cluster.warnings : wave.workgroup.cluster.findings;
    list.add(FindingKind::hazard, wave.actor(entry.instruction->index), wave.actor(instruction.index),
             std::nullopt, [&] {
               return fmt::format(
                   "{}: that needs {} {} between them, and there are {}", hazard.cause, hazard.wait_states,
                   wave.arch == Arch::gfx1250 ? "v_nop or other vector instructions" : "wait states",
                   between);
             });
  }
  return found;
}

}  // namespace heddle::emulator
