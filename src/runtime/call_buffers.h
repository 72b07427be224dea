// The memory that a call reads and writes, as one list for whoever copies, fills or compares it.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/call.h"

namespace heddle::runtime {

struct CallBuffer {
  std::string_view name;
  Address* address;  // in the call
  DataType type;
  std::uint64_t bytes;  // from the first element to the end of the last
  // If all its lines, in every batch, start a multiple of `pitch_bytes` apart.
  std::uint64_t line_bytes = 0;
  std::uint64_t pitch_bytes = 0;
};

// D comes first. What the call has no use for is left out: A and B if alpha is 0, and C if beta is.
// Block scales are not covered.
std::vector<CallBuffer> buffers_of(const ProblemType& type, Call& call);

// Throws an InputError that names a buffer that is null, or that D overlaps. C may be D itself.
void check_addresses(const ProblemType& type, Call call);

}  // namespace heddle::runtime
