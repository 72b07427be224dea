// Conversions between the type that the epilogue works in and the types in memory.
#pragma once

#include "amd/epilogue/tile_access.h"

namespace heddle::amd {

// One element of `data`, which has the type `stored`, as an f32.
Reg widen(Builder& b, DataType stored, const Packed& data, int element);

// Rounds f32 `values` to the nearest of `stored`, ties to even, in their own registers.
Packed narrow(Builder& b, DataType stored, Reg values, int width);

}  // namespace heddle::amd
