// Which tile a workgroup computes. The host's `assignment` in runtime/amd/launch.h says the same.
#pragma once

#include <optional>

#include "amd/loop/multiply.h"

namespace heddle::amd {

inline Scalar field_of(const Scalar& word, BitField field) {
  return bit_field(word, field.first, field.count);
}

// Clusters are split and banded as units. Without ClusterDim each workgroup is one.
struct Placement {
  PerSide<Scalar> cluster;
  PerSide<Scalar> clusters;
  Scalar batch;
  Scalar splits = 1;
  Scalar part;
};

// Of a launch with one workgroup for each part of each tile.
Placement place_workgroup(Context& context, const Arguments& arguments);

PerSide<Scalar> tile_of(Context& context, const Placement& placement);
std::optional<Stagger> stagger_of(Context& context, const Arguments& arguments, const Placement& placement);

}  // namespace heddle::amd
