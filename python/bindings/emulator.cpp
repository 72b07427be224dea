// The emulator for heddle._numpy, which describes a product in column-major terms.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "problem/plain_type.h"
#include "runtime/gemm.h"
#include "select/modes.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace heddle::python {
namespace {

// An address, a leading dimension and a batch stride.
using PlacedMatrix = std::array<std::int64_t, 3>;

// `types` are those of A, B and D, and `matrices` are A, B, C and D. `scales` are the addresses of two
// vectors.
void emulate_product(std::string_view arch, std::array<std::string_view, 3> types, PerSide<bool> k_contiguous,
                     std::array<std::int64_t, 4> sizes, std::array<PlacedMatrix, 4> matrices, double alpha,
                     double beta, std::optional<runtime::Address> bias, std::string_view activation,
                     std::optional<PerSide<runtime::Address>> scales, const nb::dict& solution) {
  const auto type_of = [&](int i) { return parse_data_type(types[i], false); };
  const auto address = [&](int i) { return static_cast<runtime::Address>(matrices[i][0]); };
  const auto strides = [&](int i) { return Strides{matrices[i][1], matrices[i][2]}; };
  ProblemType type = plain_type({type_of(0), type_of(1)}, type_of(2), k_contiguous);
  runtime::Call call{
      .shape = {sizes[0], sizes[1], sizes[2], sizes[3], {strides(0), strides(1)}, strides(2), strides(3)},
      .d = address(3),
      .c = address(2),
      .operands = {address(0), address(1)},
      .arguments = {.alpha = alpha, .beta = beta, .bias_type = type.compute}};
  type.epilogue.activation = activation_named(activation);
  call.arguments.activation_arguments = usual_activation_arguments(type.epilogue.activation);
  if (bias) {
    type.epilogue.bias = VectorAxis::m;
    type.epilogue.bias_types = {type.compute};
    call.epilogue_input(EpilogueInput::bias) = *bias;
  }
  if (scales) {
    type.epilogue.scale_a = type.epilogue.scale_b = Scaling::vector;
    call.epilogue_input(EpilogueInput::scale_a) = (*scales)[kA];
    call.epilogue_input(EpilogueInput::scale_b) = (*scales)[kB];
  }
  const select::Request request{.problem = {type, call.shape},
                                .forced = to_settings(solution),
                                .batch_invariant = select::batch_invariant_mode()};
  const nb::gil_scoped_release released;
  runtime::make_gemm({.emulated = parse_arch(arch)}, request, 1)->launch(call, 0, nullptr);
}

}  // namespace

void bind_emulator(nb::module_& module) {
  module.def("emulate_product", emulate_product, "arch"_a, "types"_a, "k_contiguous"_a, "sizes"_a,
             "matrices"_a, "alpha"_a, "beta"_a, "bias"_a.none(), "activation"_a, "scales"_a.none(),
             "solution"_a);
}

}  // namespace heddle::python
