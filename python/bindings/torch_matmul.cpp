// heddle.matmul on PyTorch's tensors, and warming up.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <map>

#include "bindings.h"
#include "problem/plain_type.h"
#include "tensors/compile_ahead.h"
#include "tensors/prepared.h"
#include "torch_host.h"

namespace nb = nanobind;

namespace heddle::python {
namespace {

// A form names its forced parameters by their address.
const Settings& lasting_solution(const nb::dict& solution) {
  static std::map<std::string, Settings> solutions;  // the GIL guards it
  Settings settings = to_settings(solution);
  return solutions.try_emplace(to_string(settings), std::move(settings)).first->second;
}

// `given` has a tensor or None for each slot. Returns nothing if they cannot be those of a form.
std::optional<tensors::TensorCall> matmul_call(const Torch& torch, const nb::tuple& given) {
  using namespace tensors;
  TensorCall call;
  Form& form = call.form;
  for (std::size_t slot = 0; slot < kSlotNames.size(); ++slot) {
    const nb::handle tensor = given[slot];
    if (tensor.is_none()) continue;
    call.set(static_cast<Slot>(slot), torch.describe(tensor));
    if (form.layouts.at(slot).gpu == Layout::kForeign) return std::nullopt;
  }
  const auto [least_rank, rank] = std::minmax(form.layouts[kLeft].rank, form.layouts[kRight].rank);
  if (least_rank < 2) return std::nullopt;
  form.result_rank = rank;
  form.result_type =
      form.layouts[kOut].is_given() ? form.layouts[kOut].type : usual_output(form.layouts[kLeft].type);
  form.backend = &torch.backend;
  return call;
}

// Returns the result, or the names of the tensors that must be copied first, or None if the call is to be
// checked first: only a form that has been checked is prepared.
nb::object multiply(const Torch& torch, const nb::tuple& given, nb::handle out_dtype, double alpha,
                    double beta, std::optional<std::string_view> activation, const Settings* forced,
                    bool is_checked) {
  using namespace tensors;
  std::optional<TensorCall> call = matmul_call(torch, given);
  if (!call) return nb::none();
  Form& form = call->form;
  const bool has_out = form.layouts[kOut].is_given();
  if (!out_dtype.is_none()) {
    const std::optional<DataType> type = torch.type_of(out_dtype);
    if (!type || (has_out && type != form.result_type)) return nb::none();
    form.result_type = *type;
  }
  if (activation && !activation->empty()) form.activation = activation_named(*activation);
  form.forced = forced;
  form.reads_addend = beta != 0;
  call->alpha = alpha;
  call->beta = beta;

  TorchHost<Host> host(torch);
  void* const stream = host.current_stream(form.gpu());
  set_conditions(form, stream);
  std::shared_ptr<const Prepared> prepared = find_prepared(form);
  if (prepared == nullptr) {
    if (!is_checked) return nb::none();
    prepared = prepare(form, host);
  }
  if (!prepared->to_copy.empty()) {
    nb::list names;
    for (const Slot slot : prepared->to_copy) names.append(kSlotNames.at(slot));
    return names;
  }
  run(*prepared, *call, stream, host);
  return has_out ? nb::borrow(given[std::size_t{kOut}]) : host.result;
}

using MatrixLayout = std::pair<std::array<std::int64_t, 2>, std::array<std::int64_t, 2>>;  // sizes, strides
// The GPU, the dtype, a, b, and whether there is a bias.
using LayerProduct = std::tuple<int, nb::handle, MatrixLayout, MatrixLayout, bool>;

void warm_up_products(const Torch& torch, const std::vector<LayerProduct>& products) {
  using namespace tensors;
  std::vector<Form> forms;
  for (const auto& [gpu, dtype, a, b, has_bias] : products) {
    Form form{.backend = &torch.backend, .result_type = torch.type_of(dtype).value()};
    const Layout scalar{.gpu = static_cast<std::int16_t>(gpu), .type = form.result_type};
    (form.layouts[kLeft] = scalar).set_shape(a.first, a.second);
    (form.layouts[kRight] = scalar).set_shape(b.first, b.second);
    if (has_bias)
      (form.layouts[kBias] = scalar).set_shape(std::array{b.first[1]}, std::array{std::int64_t{1}});
    set_conditions(form, torch.current_stream(gpu));
    forms.push_back(form);
  }
  const NativeCall released;
  warm_up(forms);
}

}  // namespace

void bind_torch_matmul(nb::module_& module) {
  const nb::class_<Settings> opaque(module, "Solution");
  module.def("solution", lasting_solution, nb::rv_policy::reference);
  nb::class_<Torch>(module, "Torch")
      .def(nb::init<const std::string&, const nb::object&>())
      .def("multiply", multiply, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg().none(), nb::arg())
      .def("warm_up", warm_up_products);
}

}  // namespace heddle::python
