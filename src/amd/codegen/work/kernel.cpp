#include "amd/codegen/work/kernel.h"

#include "amd/codegen/work/helpers.h"
#include "amd/plan/split.h"

namespace heddle::amd {

bool lower_kernel(Context& context, const Accumulators& accumulators) {
  if (context.plan.solution.stream_k == 0) {
    compute_one_tile(context, accumulators);
  } else if (!stream_tiles(context, accumulators)) {
    return false;
  }
  if (sums_own_operand(context.plan.type, context.plan.solution)) sum_operand_rows(context);
  context.b.emit(isa::s_endpgm);
  return true;
}

}  // namespace heddle::amd
