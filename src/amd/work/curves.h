// `tile_on_curves` of plan/amd/curves.h, in scalar instructions.
#pragma once

#include "amd/ir/scalar.h"
#include "plan/amd/curves.h"

namespace heddle::amd {

PerSide<Scalar> follow_curves(Builder& b, const std::vector<CurveLevel>& levels, const PerSide<Scalar>& tiles,
                              const Scalar& index);

}  // namespace heddle::amd
