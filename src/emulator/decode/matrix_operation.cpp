#include "emulator/decode/matrix_operation.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>

namespace heddle::emulator::matrix {
namespace {

struct Name {
  std::string_view family, result, shape_and_inputs;
  int scale_block = 0;
};

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find('_'));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

Name split_name(std::string_view mnemonic) {
  Name name;
  take_word(mnemonic);
  name.family = take_word(mnemonic);
  if (mnemonic.starts_with("scale")) name.scale_block = take_word(mnemonic) == "scale16" ? 16 : 32;
  name.result = take_word(mnemonic);
  name.shape_and_inputs = mnemonic;
  return name;
}

// gfx90a has no underscore after the shape.
std::string_view inputs_of(const Name& name, const MatrixForm& form) {
  const std::string_view rest = name.shape_and_inputs.substr(form.shape.size());
  return rest.substr(rest.starts_with('_') ? 1 : 0);
}

bool matches(const Name& name, const MatrixForm& form) {
  if (name.family != form.family || !name.shape_and_inputs.starts_with(form.shape)) return false;
  const std::string_view inputs = inputs_of(name, form);
  if (form.inputs == "16") return inputs == "f16" || inputs == "bf16";
  if (form.inputs == "8")
    return inputs == "fp8_fp8" || inputs == "fp8_bf8" || inputs == "bf8_fp8" || inputs == "bf8_bf8";
  return inputs == form.inputs;
}

Element element_named(std::string_view word, const Gpu& gpu) {
  const bool fnuz = gpu.fp8 == Fp8::fnuz;
  if (word == "fp8") return fnuz ? Element::e4m3_fnuz : Element::e4m3;
  if (word == "bf8") return fnuz ? Element::e5m2_fnuz : Element::e5m2;
  constexpr std::pair<std::string_view, Element> kWords[] = {
      {"f64", Element::f64}, {"xf32", Element::xf32}, {"f16", Element::f16}, {"bf16", Element::bf16},
      {"i32", Element::i32}, {"i8", Element::i8},     {"f4", Element::e2m1}};
  for (const auto& [name, element] : kWords) {
    if (name == word) return element;
  }
  return Element::f32;
}

struct Format {
  std::string_view name;
  Element element;
};

// Both lists are in the order of the formats' codes.
constexpr Format kDataFormats[] = {{"MATRIX_FMT_FP8", Element::e4m3},
                                   {"MATRIX_FMT_BF8", Element::e5m2},
                                   {"MATRIX_FMT_FP6", Element::e2m3},
                                   {"MATRIX_FMT_BF6", Element::e3m2},
                                   {"MATRIX_FMT_FP4", Element::e2m1}};
constexpr Format kScaleFormats[] = {{"MATRIX_SCALE_FMT_E8", Element::e8m0},
                                    {"MATRIX_SCALE_FMT_E5M3", Element::e5m3},
                                    {"MATRIX_SCALE_FMT_E4M3", Element::e4m3}};

// The format that a modifier gives by name or by code.
Element chosen_format(Operation& op, std::span<const Format> formats, const Instruction& instruction,
                      std::string_view modifier) {
  const std::string_view value = instruction.modifier(modifier).value_or("0");
  for (std::size_t code = 0; code < formats.size(); ++code) {
    if (value == formats[code].name || value == std::to_string(code)) return formats[code].element;
  }
  op.undefined = "it names a format that does not exist";
  return formats[0].element;
}

void set_input_formats(Operation& op, std::string_view inputs, const Gpu& gpu,
                       const Instruction& instruction) {
  if (inputs == "f8f6f4") {
    op.a.element = chosen_format(op, kDataFormats, instruction, op.is_wmma ? "matrix_a_fmt" : "cbsz");
    op.b.element = chosen_format(op, kDataFormats, instruction, op.is_wmma ? "matrix_b_fmt" : "blgp");
    const int widest = std::max(element_bits(op.a.element), element_bits(op.b.element));
    if (widest <= 6) op.cycles_a0 /= 2;
    if (widest <= (op.is_wmma ? 4 : 6)) op.cycles_b0 /= 2;
  } else if (inputs.starts_with("iu")) {
    const auto by_sign =
        inputs == "iu8" ? std::array{Element::u8, Element::i8} : std::array{Element::u4, Element::i4};
    op.a.element = by_sign.at(field(instruction.number("neg_lo"), 0, 1));
    op.b.element = by_sign.at(field(instruction.number("neg_lo"), 1, 1));
  } else {
    op.a.element = element_named(take_word(inputs), gpu);
    op.b.element = inputs.empty() || inputs == "1k" ? op.a.element : element_named(inputs, gpu);
  }
  op.xdl = op.a.element == Element::f32 ? gpu.matrix_forms->f32_is_xdl : op.a.element != Element::f64;
  op.flushes_denormals = gpu.matrix_forms->flushes_denormals && element_bits(op.a.element) == 16;
}

void set_result_formats(Operation& op, std::string_view result, const Gpu& gpu) {
  const bool mixed = result == "bf16f32";  // the sparse form has no separate C, and stays in f32
  op.c = mixed ? Element::f32 : element_named(result, gpu);
  op.d = mixed && !op.sparse ? Element::bf16 : op.c;
  const int items = op.tiles * op.n * op.n / op.lanes;
  op.c_registers = op.repeats_factors ? items : items * element_bits(op.c) / 32;
  op.d_registers = op.repeats_factors ? items : items * element_bits(op.d) / 32;
}

// A lane holds one run if that fits in four registers, or is 32 6-bit elements. Dense 8-bit WMMA has runs
// of two registers. A and B always pair up lane by lane, so RDNA's own order along K gives the same sums.
void set_runs(Operation& op, const MatrixForm& form) {
  const int groups = op.lanes / op.lanes_per_k();
  const auto set = [&](Factor& factor, int depth, int sets) {
    const int bits = element_bits(factor.element);
    factor.run = std::min(depth / groups, bits == 6 ? 32 : 128 / bits);
    factor.registers = sets * depth / groups * bits / 32;
  };
  set(op.a, op.stored_k(), op.is_wmma ? op.tiles : 1);
  set(op.b, op.k, 1);
  if (!op.is_wmma) return;
  if (form.inputs == "8" || form.inputs == "iu8") op.a.run = op.b.run = std::min(op.a.run, 8);
  if (op.a.registers == 0) op.undefined = "half of the wave holds nothing, which the emulator does not model";
  if (op.sparse) op.b.run = 2 * op.a.run;
}

void apply_mfma_modifiers(Operation& op, const MatrixForm& form, const Instruction& instruction) {
  const int cbsz = instruction.number("cbsz");
  const int abid = instruction.number("abid");
  if (op.sparse) {
    if ((cbsz & 3) == 0) op.index_shift = abid * op.index_bits() % 32;
  } else if (form.inputs == "f8f6f4") {
    const int low = instruction.number("op_sel");
    const int high = instruction.number("op_sel_hi", 3);  // LLVM leaves out op_sel_hi:[1,1,x]
    op.a.scale_select = (low & 1) + 2 * (high & 1);
    op.b.scale_select = ((low >> 1) & 1) + (high & 2);
  } else if (form.inputs == "f64") {
    const int negated = instruction.number("neg");
    op.a.negated = negated & 1;
    op.b.negated = negated & 2;
    op.negate_c = negated & 4;
  } else {
    if ((1 << cbsz) > op.blocks || abid >= (1 << cbsz))
      op.undefined = "cbsz and abid name blocks that it does not have";
    op.broadcast = cbsz;
    op.broadcast_source = abid;
    op.b_lane_pattern = instruction.number("blgp");
  }
}

void apply_wmma_modifiers(Operation& op, const Instruction& instruction) {
  op.index_shift = op.index_bits() * static_cast<int>(instruction.number("index_key"));
  if (op.index_shift >= 32) op.undefined = "its indices fill their registers, so index_key must be 0";
  op.upper_half = op.repeats_factors && bit(instruction.number("op_sel"), 2);
  if (op.c == Element::i32) {
    op.saturate = instruction.modifier("clamp").has_value();
    return;
  }
  const int low = instruction.number("neg_lo");
  const int high = instruction.number("neg_hi");
  if ((low | high) & 3) op.undefined = "the emulator, like gfx1250, can negate only C";
  op.negate_c = low & 4;
  op.absolute_c = high & 4;
  op.a.scale_select = op.tiles == 1 && instruction.modifier("matrix_a_scale") == "MATRIX_SCALE_ROW1";
  op.b.scale_select = instruction.modifier("matrix_b_scale") == "MATRIX_SCALE_ROW1";
  op.a.scale = chosen_format(op, kScaleFormats, instruction, "matrix_a_scale_fmt");
  op.b.scale = chosen_format(op, kScaleFormats, instruction, "matrix_b_scale_fmt");
  const auto legal = [](const Factor& x) { return x.scale == Element::e8m0 || x.element == Element::e2m1; };
  if (!legal(op.a) || !legal(op.b)) op.undefined = "only fp4 data may have e4m3 or e5m3 scales";
  if (op.a.element == op.b.element && op.a.scale != op.b.scale)
    op.undefined = "two fp4 factors must have one scale format";
}

// Modifiers choose the formats, so the decoder does not check that the operands are large enough for them.
void check_register_counts(Operation& op, const Instruction& instruction) {
  const auto holds = [&](int index, int registers) {
    return instruction.operands[index].is_vector() && instruction.operands[index].count >= registers;
  };
  if (!holds(0, op.d_registers) || !holds(1, op.a.registers) || !holds(2, op.b.registers)) {
    op.undefined = "its operands have too few registers for their formats";
  }
}

}  // namespace

std::optional<Operation> describe(const Gpu& gpu, const Instruction& instruction) {
  const Name name = split_name(instruction.mnemonic);
  const bool wmma = name.family == "wmma" || name.family == "swmmac";
  const MatrixForms& table = *gpu.matrix_forms;
  const auto form =
      std::ranges::find_if(table.forms, [&](const MatrixForm& row) { return matches(name, row); });
  if (form == table.forms.end() || form->cycles[table.b0_column] == 0) return std::nullopt;
  Operation op{.m = wmma ? form->edge * form->tiles : form->edge,
               .n = form->edge,
               .k = form->depth,
               .blocks = wmma ? 1 : form->tiles,
               .cycles_a0 = name.scale_block == 16 ? 0 : form->cycles[table.a0_column],
               .cycles_b0 = form->cycles[table.b0_column],
               .is_wmma = wmma,
               .lanes = gpu.wave_size,
               .repeats_factors = table.repeats_factors,
               .tiles = form->tiles,
               .sparse = name.family.starts_with('s'),
               .scale_block = name.scale_block};
  set_input_formats(op, inputs_of(name, *form), gpu, instruction);
  set_result_formats(op, name.result, gpu);
  set_runs(op, *form);
  if (wmma) {
    apply_wmma_modifiers(op, instruction);
  } else {
    apply_mfma_modifiers(op, *form, instruction);
  }
  check_register_counts(op, instruction);
  return op;
}

}  // namespace heddle::emulator::matrix
