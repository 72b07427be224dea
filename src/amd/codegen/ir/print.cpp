#include "amd/codegen/ir/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <utility>

#include "amd/plan/cache_policy.h"

namespace heddle::amd {
namespace {

constexpr std::size_t kCommentColumn = 72;

template <typename... Args>
void append(std::string& out, fmt::format_string<Args...> format, Args&&... args) {
  fmt::format_to(std::back_inserter(out), format, std::forward<Args>(args)...);
}

void print_number(std::string& out, std::string_view prefix, std::int64_t number, int base = 10) {
  std::array<char, 32> text;
  char* end =
      std::to_chars(std::ranges::copy(prefix, text.data()).out, text.data() + text.size(), number, base).ptr;
  out.append(text.data(), end - text.data());
}

// Most of a listing is these, and they have at most four digits.
void print_register_number(std::string& out, int number) {
  if (number >= 10) print_register_number(out, number / 10);
  out += static_cast<char>('0' + number % 10);
}

void print_range(std::string& out, std::string_view prefix, int first, int count) {
  for (const char letter : prefix) out += letter;
  if (count == 1) return print_register_number(out, first);
  out += '[';
  print_register_number(out, first);
  out += ':';
  print_register_number(out, first + count - 1);
  out += ']';
}

void print_operand(std::string& out, const Target& target, const Operand& operand) {
  constexpr std::array<std::string_view, 6> kFiles = {"", "s", "v", "a", "ttmp", ""};
  constexpr std::array<std::string_view, 6> kSpecials = {"m0", "exec", "vcc", "scc", "null", "off"};
  const Reg& reg = operand.reg;
  const std::string_view prefix = kFiles.at(static_cast<int>(reg.file));
  if (operand.is_literal()) {
    print_number(out, "0x", static_cast<std::uint32_t>(operand.value), 16);
  } else if (operand.is_constant()) {
    print_number(out, "", operand.value);
  } else if (reg.file == File::special) {
    out += reg == kNull && !target.encoding.has_null_register ? "0" : kSpecials.at(reg.first);
    if ((reg == kExec || reg == kVcc) && target.lanes == 32) out += "_lo";
  } else if (reg.is_virtual()) {
    append(out, "%{}{}", prefix, reg.id);
    print_range(out, ".", reg.first, reg.count);
  } else {
    // s_set_vgpr_msb supplies the rest of the number.
    print_range(out, prefix, reg.first % kRegistersPerBank, reg.count);
    if (reg.first >= kRegistersPerBank) {
      print_range(out, " /*v", reg.first, reg.count);
      out += "*/";
    }
  }
}

// TemporalHint takes the place of NonTemporal's bit for `nt`. The third hint is named after what it does: a
// last use or a write-back, or at the scope of the system a bypass.
void print_temporal_hint(std::string& out, int policy, bool stores) {
  constexpr std::array<std::string_view, 8> kHints = {"", "NT", "HT", "", "NT_RT", "RT_NT", "NT_HT", "NT_WB"};
  const int given = policy >> kTemporalHintShift & 7;
  const int hint = given != 0 ? given : policy >> 2 & 1;
  if (hint == 0) return;
  const std::string_view third = (policy & 3) == 3 ? "BYPASS" : stores ? "WB" : "LU";
  append(out, " th:TH_{}_{}", stores ? "STORE" : "LOAD", hint == 3 ? third : kHints.at(hint));
}

void print_cache_policy(std::string& out, const Target& target, const Instruction& instruction) {
  const int bits = instruction.modifiers.cache_policy;
  const bool has_scopes = target.encoding.cache_control == CacheControl::scope_and_hint;
  const bool has_glc = target.encoding.cache_control == CacheControl::glc_slc;
  if (instruction.op->has(kAtomic)) {
    if (instruction.in(Unit::load)) out += has_scopes ? " th:TH_ATOMIC_RETURN" : has_glc ? " glc" : " sc0";
    if (has_scopes) out += " scope:SCOPE_DEV";
  } else if (has_scopes) {
    constexpr std::array<std::string_view, 4> kScopes = {"", " scope:SCOPE_SE", " scope:SCOPE_DEV",
                                                         " scope:SCOPE_SYS"};
    print_temporal_hint(out, bits, instruction.in(Unit::store));
    out += kScopes.at(bits & 3);
    if (bits >> kNonVolatileShift != 0) out += " nv";
  } else if (has_glc) {
    if ((bits & 1) != 0) out += " glc";
    if ((bits & 6) != 0) out += " slc";  // which is also how these GPUs say `nt`
  } else {
    if ((bits & 1) != 0) out += " sc0";
    if ((bits & 4) != 0) out += " nt";
    if ((bits & 2) != 0) out += " sc1";
  }
}

void print_mfma_modifiers(std::string& out, const Instruction& instruction) {
  const MatrixInstruction& matrix = *instruction.matrix;
  const auto [a, b] = instruction.modifiers.scale_select;
  if (matrix.scaled) append(out, " op_sel:[{},{},0] op_sel_hi:[{},{},0]", a & 1, b & 1, a >> 1, b >> 1);
  if (matrix.names_formats) {
    append(out, " cbsz:{} blgp:{}", matrix_format(matrix.inputs[kA]), matrix_format(matrix.inputs[kB]));
  }
}

void print_wmma_modifiers(std::string& out, const Instruction& instruction) {
  constexpr std::array<std::string_view, 5> kFormats = {"FP8", "BF8", "FP6", "BF6", "FP4"};
  const MatrixInstruction& matrix = *instruction.matrix;
  for (const Side side : kSides) {
    if (matrix.names_formats)
      append(out, " matrix_{}_fmt:MATRIX_FMT_{}", "ab"[side],
             kFormats.at(matrix_format(matrix.inputs[side])));
  }
  for (const Side side : kSides) {
    if (instruction.modifiers.scale_select[side] != 0)
      append(out, " matrix_{}_scale:MATRIX_SCALE_ROW1", "ab"[side]);
  }
  for (const Side side : kSides) {
    if (const DataType scale = matrix.scale_types[side]; scale != DataType::e8m0)
      append(out, " matrix_{}_scale_fmt:MATRIX_SCALE_FMT_{}", "ab"[side],
             scale == DataType::e5m3 ? "E5M3" : "E4M3");
  }
  for (const Side side : kSides) {
    if (instruction.modifiers.reuse[side]) append(out, " matrix_{}_reuse", "ab"[side]);
  }
  if (matrix.inputs[kA] == DataType::i8) out += " neg_lo:[1,1,0]";  // signed inputs
}

}  // namespace

void print(std::string& out, const Target& target, const Instruction& instruction,
           const std::vector<std::string>* labels) {
  const Opcode& op = *instruction.op;
  if (instruction.matrix != nullptr) {
    out += instruction.matrix->mnemonic;
  } else {
    out += op.mnemonic(target);
  }
  if (instruction.is(isa::s_waitcnt)) {
    if (instruction.operand[0].value >= 0) append(out, " vmcnt({})", instruction.operand[0].value);
    if (instruction.operand[1].value >= 0) append(out, " lgkmcnt({})", instruction.operand[1].value);
    return;
  }
  if (instruction.jumps() && labels != nullptr) {
    append(out, " {}", labels->at(instruction.label()));
    return;
  }
  for (bool is_first = true; const Operand& operand : instruction.operands()) {
    if (!std::exchange(is_first, false)) out += ',';
    out += ' ';
    print_operand(out, target, operand);
  }
  if (instruction.matrix != nullptr) {
    target.matrix.kind == MatrixKind::wmma ? print_wmma_modifiers(out, instruction)
                                           : print_mfma_modifiers(out, instruction);
  }
  if (op.has(kBuffer)) out += " offen";
  if (instruction.offset != 0) print_number(out, " offset:", instruction.offset);
  print_cache_policy(out, target, instruction);
  if (op.has(kToLds)) out += " lds";
}

std::string listing(const Program& program) {
  std::string out;
  out.reserve(program.code.size() * kCommentColumn);
  for (const Instruction& instruction : program.code) {
    const std::size_t start = out.size();
    if (instruction.is(isa::label)) {
      append(out, "{}:", program.labels.at(instruction.label()));
    } else if (instruction.is(isa::align)) {
      append(out, "  .p2align {}", instruction.operand[0].value);
    } else if (instruction.is(isa::note)) {
      out += "  ; " + instruction.comment;
    } else {
      out += "  ";
      print(out, *program.target, instruction, &program.labels);
      if (!instruction.comment.empty()) {
        out.resize(std::max(out.size(), start + kCommentColumn), ' ');
        out.append(" ; ").append(instruction.comment);
      }
    }
    out += '\n';
  }
  return out;
}

}  // namespace heddle::amd
