// Which kernel a plain product gets, for `heddle select` and heddle.select().
#pragma once

#include <string>

#include "select/select.h"

namespace heddle {

// As people type it.
struct PlainProduct {
  std::string dtype = "bf16";
  std::string out_dtype;  // empty: the usual one
  std::string transposes = "TN";

  [[nodiscard]] ProblemType type(Arch arch) const;
};

struct Selection {
  Settings parameters;  // with the derived ones
  std::string kernel;
  std::array<int, 3> macro_tile;
  std::string reason;
};

// Strides that are 0 are made dense. Throws a Rejection.
Selection select_kernel(select::Request request);

}  // namespace heddle
