#include "amd/codegen/lower/complex_input.h"

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

namespace heddle::amd {

Reader::Input complex_input(Context& context, Constants& constants, Side side, Reg fragment,
                            const std::vector<int>& bytes, Reg& packed) {
  Builder& b = context.b;
  const auto& operands = context.plan.type.operands;
  const int part_bytes = bits(part_type(operands[side].multiplied)) / 8;
  std::array<std::vector<int>, 2> of_part;
  for (int i = 0; i < std::ssize(bytes); ++i) of_part.at(i / part_bytes % 2).push_back(bytes[i]);

  // A gives the sign of Ai Bi, which is plus if just one operand is conjugated.
  const bool negates = operands[side].conjugated || (side == kA && !operands[kB].conjugated);
  const bool gathers = !in_place(fragment, of_part[0]);  // a lane has several elements
  const int words = static_cast<int>(of_part[0].size()) / 4;
  const int copies = (gathers ? 2 : 0) + (negates ? 1 : 0);
  if (packed.count == 0 && copies > 0)
    packed = b.vector(copies * words, fmt::format("{}, in parts", letter(side)));

  Reader::Input input;
  const auto part = [&](int which) {
    if (!gathers) return in_place(fragment, of_part.at(which)).value();
    const Reg to = packed.slice(which * words, words);
    for (Code& piece : gather(b, constants, fragment, of_part.at(which), to))
      input.packs.push_back(std::move(piece));
    return to;
  };
  input.registers = part(0);
  input.imaginary.plus = part(1);
  if (!negates) return input;
  input.imaginary.minus = packed.slice((copies - 1) * words, words);
  for (int i = 0; i < words; ++i) {
    const bool has_sign = 4 * (i + 1) % part_bytes == 0;
    input.packs.push_back(b.capture([&] {
      b.emit(isa::v_xor_b32, {input.imaginary.minus[i], has_sign ? INT32_MIN : 0, input.imaginary.plus[i]});
    }));
  }
  return input;
}

}  // namespace heddle::amd
