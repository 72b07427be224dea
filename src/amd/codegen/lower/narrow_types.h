// Emits conversions between the 8-bit and 16-bit types and f32, or i32 for the integers. Narrowing rounds to
// the nearest, ties to even, unless it is given noise. The integers and the 8-bit floats saturate.
#pragma once

#include <span>

#include "amd/codegen/lower/context.h"
#include "amd/codegen/lower/pack.h"

namespace heddle::amd {

// Widens the element that starts at `byte` of `word`. An element of 32 bits or more is returned as it is.
Reg extend(Builder& b, DataType stored, Reg word, int byte);

// Packs one, two or four values into the low end of `word`, which may be one of them. With `noise`, from
// start_noise(), an 8-bit float is rounded at random.
void narrow_into(Builder& b, Constants& constants, DataType stored, std::span<const Reg> values, Reg word,
                 Reg noise = {});

struct Elements {
  Reg registers;
  DataType type;
};

// Converts `count` floats of an operand to a type of 8 or 16 bits, as problem/rounding.h says. There is one
// piece of code for each register of the result.
std::vector<Code> convert(Context& context, Constants& constants, Side side, const Elements& from,
                          const Elements& to, int count);

}  // namespace heddle::amd
