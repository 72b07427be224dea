// The parameters that only sm_90a has.
#pragma once

namespace heddle {

struct HopperTuning {
  bool operator==(const HopperTuning&) const = default;
};

}  // namespace heddle
