// Integer arithmetic, logic, and the moves, which treat every type as bits.
#include <algorithm>
#include <bit>

#include "machine.h"
#include "opcode.h"

namespace heddle::stand_in::ptx {
namespace {

template <std::size_t Sources, typename Function>
Action lanewise(Function function) {
  return [function](Step& step) { step.compute<Sources>(function); };
}

Word low_bits(Word count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }
Word low_word(Word word) { return word & 0xFFFFFFFF; }

// mov also joins and splits registers.
Action move(const Type& type) {
  return [type](Step& step) {
    const std::vector<Operand>& joined = step.operand(1).parts;
    const std::vector<Operand>& split = step.operand(0).parts;
    if (joined.empty() && split.empty()) return step.write(step.operand(0), step.read(1));
    const int bits = type.bits / (joined.size() + split.size());
    Lanes whole = joined.empty() ? step.read(1) : Lanes{};
    for (std::size_t i = 0; i < joined.size(); ++i) {
      const Lanes& part = step.read(joined[i]);
      for (int lane = 0; lane < kLanes; ++lane) whole[lane] |= (part[lane] & low_bits(bits)) << (i * bits);
    }
    if (split.empty()) step.write(step.operand(0), whole);
    for (std::size_t i = 0; i < split.size(); ++i)
      step.set(split[i], [&](int lane) { return whole[lane] >> (i * bits); });
  };
}

template <typename Product>
Action with_addend(bool adds, Product product) {
  return adds ? lanewise<3>([=](Word a, Word b, Word c) { return product(a, b) + c; }) : lanewise<2>(product);
}

Action multiply(Opcode& opcode) {
  const Type type = opcode.take_type();
  const bool adds = opcode.name == "mad";
  if (!opcode.take_any({"lo", "wide"}).empty())
    return with_addend(adds, [=](Word a, Word b) { return type.extend(a) * type.extend(b); });
  if (!opcode.take("hi")) return {};
  return with_addend(adds, [=](Word a, Word b) -> Word {
    const auto wide = [&](Word x) -> __uint128_t {
      return type.is_signed() ? __int128_t{static_cast<std::int64_t>(type.extend(x))} : type.extend(x);
    };
    return wide(a) * wide(b) >> type.bits;
  });
}

Action divide(const Type& type, bool gives_remainder) {
  return lanewise<2>([=](Word a, Word b) {
    a = type.extend(a), b = type.extend(b);
    if (b == 0) return kPoison;
    const auto magnitude = [&](Word x) { return (x & type.sign()) != 0 ? -x : x; };
    const Word quotient = magnitude(a) / magnitude(b) * (((a ^ b) & type.sign()) != 0 ? -1 : 1);
    return gives_remainder ? a - quotient * b : quotient;
  });
}

Word permute_bytes(Word a, Word b, Word selectors) {
  const Word bytes = low_word(a) | b << 32;
  Word result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const Word byte = bytes >> (selectors & 7) * 8 & 0xFF;
    result |= ((selectors & 8) != 0 ? (byte >> 7) * 0xFF : byte) << i * 8;
  }
  return result;
}

Word look_up_bits(Word a, Word b, Word c, Word table) {
  Word result = 0;
  for (int i = 0; i < 8; ++i)
    result |= -(table >> i & 1) & ((i & 4) != 0 ? a : ~a) & ((i & 2) != 0 ? b : ~b) & ((i & 1) != 0 ? c : ~c);
  return result;
}

Action extract_field(const Type& type) {
  return lanewise<3>([=](Word a, Word position, Word length) -> Word {
    position &= 0xFF, length &= 0xFF;
    if (length == 0) return 0;
    const Word top = type.bits - 1;
    const Word kept = position > top ? 0 : low_bits(std::min(length, top + 1 - position));
    const bool is_negative = type.is_signed() && (a >> std::min(position + length - 1, top) & 1) != 0;
    return (a >> std::min(position, top) & kept) | (is_negative ? ~kept : 0);
  });
}

Word insert_field(Word field, Word into, Word position, Word length) {
  position &= 0xFF;
  if (position >= 64) return into;
  const Word mask = low_bits(length & 0xFF) << position;
  return (into & ~mask) | (field << position & mask);
}

Action funnel_shift(Opcode& opcode) {
  const bool is_left = opcode.take_any({"l", "r"}) == "l";
  const bool clamps = opcode.take_any({"clamp", "wrap"}) == "clamp";
  return lanewise<3>([=](Word low, Word high, Word count) {
    count = clamps ? std::min<Word>(low_word(count), 32) : count % 32;
    return (low_word(low) | high << 32) >> (is_left ? 32 - count : count);
  });
}

Action dot_product(const Type& of_a, const Type& of_b) {
  const Type a_byte = type_named(of_a.is_signed() ? "s8" : "u8");
  const Type b_byte = type_named(of_b.is_signed() ? "s8" : "u8");
  return lanewise<3>([=](Word a, Word b, Word sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += a_byte.extend(a >> shift) * b_byte.extend(b >> shift);
    return sum;
  });
}

Action decode_bits(Opcode& opcode, const Type type) {
  const std::string_view name = opcode.name;
  if (name == "and") return lanewise<2>(std::bit_and<>());
  if (name == "or") return lanewise<2>(std::bit_or<>());
  if (name == "xor") return lanewise<2>(std::bit_xor<>());
  if (name == "not") return lanewise<1>(std::bit_not<>());
  if (name == "copysign")
    return lanewise<2>([=](Word a, Word b) { return (b & type.mask() >> 1) | (a & ~(type.mask() >> 1)); });
  if (name == "lop3") return lanewise<4>(look_up_bits);
  if (name == "prmt") return lanewise<3>(permute_bytes);
  if (name == "bfe") return extract_field(type);
  if (name == "bfi") return lanewise<4>(insert_field);
  if (name == "shf") return funnel_shift(opcode);
  if (name == "shl")
    return lanewise<2>([](Word a, Word count) { return low_word(count) < 64 ? a << count % 64 : 0; });
  if (name == "shr") {
    return lanewise<2>([=](Word a, Word count) {
      const Word fill = (a & type.sign()) != 0 ? ~Word{0} : 0;
      return low_word(count) < 64 ? ((type.extend(a) ^ fill) >> count % 64) ^ fill : fill;
    });
  }
  if (name == "popc") return lanewise<1>([=](Word a) { return std::popcount(a & type.mask()); });
  if (name == "clz") return lanewise<1>([=](Word a) { return type.bits - std::bit_width(a & type.mask()); });
  if (name == "bfind") {
    return lanewise<1>([=](Word a) {
      return static_cast<Word>(std::bit_width(((a & type.sign()) != 0 ? ~a : a) & type.mask())) - 1;
    });
  }
  if (name != "brev") return {};
  return lanewise<1>([=](Word a) {
    Word reversed = 0;
    for (int i = 0; i < type.bits; ++i) reversed = reversed << 1 | (a >> i & 1);
    return reversed;
  });
}

}  // namespace

Action decode_integer(Opcode& opcode) {
  const std::string_view name = opcode.name;
  if (name == "mul" || name == "mad") return multiply(opcode);
  if (opcode.modifiers.empty() || find_type(opcode.modifiers.back()) == nullptr) return {};
  const Type type = opcode.take_type();
  if (name == "mov") return move(type);
  if (name == "selp") return lanewise<3>([](Word a, Word b, Word p) { return b ^ ((a ^ b) & -(p & 1)); });
  if (name == "add") return lanewise<2>(std::plus<>());
  if (name == "sub") return lanewise<2>(std::minus<>());
  if (name == "neg") return lanewise<1>(std::negate<>());
  if (name == "abs") return lanewise<1>([=](Word a) { return (a & type.sign()) != 0 ? -a : a; });
  if (name == "min" || name == "max") return lanewise<2>(combination(name, type));
  if (name == "div" || name == "rem") return divide(type, name == "rem");
  if (name == "dp4a") return dot_product(type, opcode.take_type());
  return decode_bits(opcode, type);
}

}  // namespace heddle::stand_in::ptx
