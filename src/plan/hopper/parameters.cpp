// The parameters that only sm_90a has, and which of the shared ones it honours.
#include "plan/parameters.h"

namespace heddle {

void add_hopper_parameters(ParameterTable& table) {
  table.subject("Hopper");
  for (const char* name : {"MatrixInstruction", "DepthU", "ClusterDim", "WorkGroupMapping"}) {
    table.row(name).on(Pipeline::hopper, Support::honoured);
  }
}

}  // namespace heddle
