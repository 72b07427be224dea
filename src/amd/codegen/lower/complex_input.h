// A complex product is four real ones, on the parts of its inputs:
//
//   real += Ar Br - Ai Bi        imaginary += Ar Bi + Ai Br
//
// where a conjugate has the opposite imaginary part. Signs come from a negated copy of that part.
#pragma once

#include <vector>

#include "amd/codegen/lower/reader.h"

namespace heddle::amd {

// Reader::input for the complex elements that are the listed `bytes` of `fragment`.
Reader::Input complex_input(Context& context, Constants& constants, Side side, Reg fragment,
                            const std::vector<int>& bytes, Reg& packed);

}  // namespace heddle::amd
