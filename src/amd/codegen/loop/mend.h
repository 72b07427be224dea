// Turns what loads brought into LDS of the block that K ends in into the block itself, with exact zeros
// beyond K. The mends here are the head's, and need no second trip to memory. loop/line_ends.h has the
// tail's.
#pragma once

#include <functional>
#include <vector>

#include "amd/codegen/lower/context.h"

namespace heddle::amd {

// The bytes of a line that arrive together or not at all.
int piece_bytes(const TensorPlan& tensor);
bool can_cut_a_piece(const TensorPlan& tensor);
// Of the piece in which a line of `bits` ends, the bits that lie inside the line; 0 if it ends with a piece.
Scalar bits_of_cut_piece(const TensorPlan& tensor, const Scalar& bits);
bool can_mend_line_ends(const TensorPlan& tensor);

// A change to the slice that lies `slice` buffers past the read position.
struct Mend {
  Scalar is_needed;  // if not 0
  std::function<void()> emit;
};

// Each line has `bits` inside the matrix. The piece that they end in was loaded from further back, so that it
// ends with their last byte. This moves its bytes to their places, and clears the rest.
Mend line_end_mend(Context& context, const TensorPlan& tensor, int slice, const Scalar& bits);
// A swizzled unit of scales is loaded whole. This clears the scales beyond `k`, which may be NaNs.
Mend scale_mend(Context& context, const TensorPlan& tensor, int slice, const Scalar& k);

// Every wave runs this code. `before` and `after` synchronise them, and run only if some mend is needed.
void apply_mends(const std::vector<Mend>& mends, const std::function<void()>& before,
                 const std::function<void()>& after);

}  // namespace heddle::amd
