// What hipBLASLt's loader can launch, and the helper kernels that it runs after a GEMM kernel.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amd/library/hipblaslt/library.h"

namespace heddle::amd::hipblaslt {

// The loader rounds the splits up to a power of two, at most this, for the name of the reduction kernel.
inline constexpr int kReductionUnroll = 1;

// Whether the loader may run a helper kernel after the solution even if no caller asks for split-K.
bool needs_helpers(const ProblemType& type, const Solution& solution);
// Why no call can reach the source's solutions.
std::optional<Rejection> why_not_selectable(const LibrarySource& source);
// Why hipBLASLt cannot launch any kernel of the problem type, or this hand-written kernel as it is.
std::optional<Rejection> why_not_launchable(const ServedType& served);
std::optional<Rejection> why_not_launchable(const ProblemType& type, const Solution& hand_written);

// A small kernel that hipBLASLt may run after the GEMM kernels of a problem type.
struct HelperKernel {
  std::string name;
  bool sums_rows;    // for the gradient of the bias; otherwise it reduces the partial sums of split-K
  ProblemType type;  // the type that it is generated for
  DataType bias_type;
  int threads;
  int per_workgroup;  // rows, or elements of D
};

std::vector<HelperKernel> helper_kernels(const ServedType& served);
// The helper kernels that the loader picks for a call.
HelperKernel reduction_for(const ServedType& served, const Shape& shape, DataType bias_type, bool has_bias);
HelperKernel row_sums_for(const ServedType& served, const Shape& shape, DataType bias_type);
// The file in which the loader looks for helper kernels.
std::string helper_file_name(Arch arch);

}  // namespace heddle::amd::hipblaslt
