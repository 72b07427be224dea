#include "emulator/loader/syntax.h"

#include <bit>
#include <charconv>

namespace heddle::emulator {
namespace {

using Kind = Operand::Kind;

bool strip(std::string_view& text, std::string_view prefix, std::string_view suffix = {}) {
  if (text.size() < prefix.size() + suffix.size() || !text.starts_with(prefix) || !text.ends_with(suffix)) {
    return false;
  }
  text = text.substr(prefix.size(), text.size() - prefix.size() - suffix.size());
  return true;
}

template <typename T, typename... Base>
bool parse_number(std::string_view text, T& value, Base... base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && end == text.data() + text.size();
}

bool parse_constant(std::string_view text, Operand& operand) {
  const bool is_wide = strip(text, "lit64(", ")");
  strip(text, "lit(", ")");
  std::int64_t integer = 0;
  float real = 0;
  if (strip(text, "0x")) {
    operand.is_literal = !is_wide;
    if (!parse_number(text, operand.value, 16)) return false;
  } else if (strip(text, "-0x")) {
    if (!parse_number(text, integer, 16)) return false;
    operand.value = -integer;
  } else if (text == "src_shared_base" || text == "src_private_base") {
    operand.value = text == "src_shared_base" ? kSharedAperture : kPrivateAperture;
  } else if (parse_number(text, integer)) {
    operand.value = integer;
  } else if (parse_number(text, real)) {
    operand.is_real = true;
    operand.value = std::bit_cast<std::uint32_t>(real);
  } else {
    return false;
  }
  operand.kind = Kind::constant;
  return true;
}

// "7" or "[4:7]".
bool parse_tuple(std::string_view text, Kind kind, int base, Operand& operand) {
  strip(text, "[", "]");
  const std::size_t colon = text.find(':');
  int first = 0;
  int last = 0;
  if (!parse_number(text.substr(0, colon), first) || !parse_number(text.substr(colon + 1), last))
    return false;
  operand.kind = kind;
  operand.reg = base + first;
  operand.count = last - first + 1;
  return true;
}

bool parse_register(std::string_view text, Arch arch, Operand& operand) {
  operand.high = strip(text, "", ".h");
  strip(text, "", ".l");
  if (std::string_view rest = text; strip(rest, "v") && parse_tuple(rest, Kind::vector, 0, operand))
    return true;
  if (std::string_view rest = text; strip(rest, "s") && parse_tuple(rest, Kind::scalar, 0, operand))
    return true;
  if (std::string_view rest = text; strip(rest, "a"))
    return parse_tuple(rest, Kind::vector, kFirstAgpr, operand);
  if (std::string_view rest = text; strip(rest, "ttmp"))
    return parse_tuple(rest, Kind::scalar, kTtmp, operand);
  struct Named {
    std::string_view name;
    int reg;
    int count;
  };
  const int mask_words = lanes_of(arch) / 32;
  for (const Named& named : {Named{"vcc", kVcc, 2},
                             {"vcc_lo", kVcc, 1},
                             {"vcc_hi", kVcc + 1, 1},
                             {"m0", kM0, 1},
                             {"exec", kExec, 2},
                             {"exec_lo", kExec, 1},
                             {"exec_hi", kExec + 1, 1},
                             {"src_scc", kScc, 1},
                             {"null", kNull, mask_words}}) {
    if (text != named.name) continue;
    operand.kind = Kind::scalar;
    operand.reg = named.reg;
    operand.count = named.count;
    return true;
  }
  return false;
}

bool parse_operand(std::string_view text, Arch arch, Operand& operand) {
  if (text == "off") return true;
  if (parse_constant(text, operand)) return true;
  operand.sext = strip(text, "sext(", ")");
  operand.neg = strip(text, "-") || strip(text, "neg(", ")");
  operand.abs = strip(text, "|", "|");
  return parse_register(text, arch, operand) || parse_constant(text, operand);
}

// Up to the next space outside brackets.
std::string_view next_word(std::string_view text) {
  int depth = 0;
  std::size_t size = 0;
  for (; size < text.size() && (text[size] != ' ' || depth > 0); ++size) {
    depth += static_cast<int>(text[size] == '(') - static_cast<int>(text[size] == ')');
  }
  return text.substr(0, size);
}

}  // namespace

Instruction parse_instruction(std::string_view text, Arch arch) {
  Instruction instruction;
  instruction.text = text;
  std::string_view rest = text;
  const auto take = [&](std::string_view word) {
    rest.remove_prefix(std::min(rest.size(), word.size() + 1));
  };

  instruction.mnemonic = next_word(rest);
  take(instruction.mnemonic);
  instruction.is_dpp = strip(instruction.mnemonic, "", "_dpp");
  for (const std::string_view encoding : {"_e32", "_e64", "_sdwa"}) strip(instruction.mnemonic, "", encoding);

  for (bool more = true; more && !rest.empty() && instruction.operand_count < instruction.operands.size();) {
    const std::string_view whole = next_word(rest);
    std::string_view word = whole;
    more = strip(word, "", ",");
    const bool known = parse_operand(word, arch, instruction.operands[instruction.operand_count]);
    if (!known && !more && instruction.operand_count == 0) break;  // only modifiers: buffer_inv sc1
    ++instruction.operand_count;
    take(whole);
  }
  instruction.modifiers = rest;
  return instruction;
}

}  // namespace heddle::emulator
