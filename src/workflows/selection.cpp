#include "workflows/selection.h"

#include "problem/plain_type.h"
#include "runtime/kernel.h"
#include "select/modes.h"
#include "support/error.h"

namespace heddle {

ProblemType PlainProduct::type(Arch arch) const {
  const bool fnuz = arch == Arch::gfx942;
  const DataType input = parse_data_type(dtype, fnuz);
  return plain_type({input, input},
                    out_dtype.empty() ? usual_output(input) : parse_data_type(out_dtype, fnuz),
                    parse_transposes(transposes));
}

Selection select_kernel(select::Request request) {
  constexpr int kMostComputeUnits = 4096;
  if (request.compute_units < 0 || request.compute_units > kMostComputeUnits) {
    throw InputError("the number of compute units must be from 1 to {}, not {}", kMostComputeUnits,
                     request.compute_units);
  }
  request.problem.shape = with_least_strides(request.problem.type, request.problem.shape);
  request.batch_invariant = request.batch_invariant || select::batch_invariant_mode();
  const select::Choice choice = select::choose(request);
  const auto kernel = runtime::plan_kernel(request.arch, request.problem.type, choice.solution);
  return {honoured_settings(request.arch, kernel->solution), kernel->name, kernel->macro_tile, choice.reason};
}

}  // namespace heddle
