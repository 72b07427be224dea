// The reference for a complex product, whose epilogue is only alpha and beta, with its bound on the error.
#pragma once

#include "problem/error_bound.h"

namespace heddle {

// With `is_exact`, no error is allowed.
Expected expected_complex(const TestData& data, const EpilogueArguments& arguments, const Patch& patch,
                          bool is_exact);

}  // namespace heddle
