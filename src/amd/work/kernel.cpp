#include "amd/work/kernel.h"

#include "amd/work/one_tile.h"
#include "amd/work/stream_k.h"

namespace heddle::amd {

void lower_kernel(Context& context, const Accumulators& accumulators) {
  context.plan.solution.stream_k == 0 ? compute_one_tile(context, accumulators)
                                      : stream_tiles(context, accumulators);
  context.b.emit(isa::s_endpgm);
}

}  // namespace heddle::amd
