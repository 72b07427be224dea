// Hopper kernels for heddle._torch.
#include "bindings.h"

namespace heddle::python {

void bind_cuda(nanobind::module_& /*module*/) {}

}  // namespace heddle::python
