// Packs the 4-bit weights of checkpoints, for heddle.pack.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "bindings.h"
#include "problem/packed_layout.h"
#include "tensors/form.h"
#include "weights/pack.h"

namespace nb = nanobind;

namespace heddle::python {
namespace {

// A name, a type, sizes, and an address in host memory.
using GivenTensor = std::tuple<std::string, std::string, weights::Sizes, std::uintptr_t>;

// The fields of a WeightEncoding, as an operator's argument can hold them.
std::tuple<int, int, int> encoding_of(Packing packing, DataType scale_type, int scale_block) {
  return {static_cast<int>(packing), static_cast<int>(scale_type), scale_block};
}

// `allocate` is given a number of bytes, and returns their address. Returns the weight's shape, its encoding,
// and the order of its columns.
auto pack_weight(std::string_view format, const std::vector<GivenTensor>& given, bool interleaved,
                 const nb::callable& allocate) {
  std::vector<weights::HostTensor> stored;
  for (const auto& [name, type, sizes, address] : given)
    stored.push_back({name, type, sizes, std::bit_cast<const std::byte*>(address)});
  const weights::Packer packer = [&] {
    const NativeCall released;
    return weights::Packer(format, stored, interleaved);
  }();
  auto* const packed = std::bit_cast<std::byte*>(nb::cast<std::uintptr_t>(allocate(packer.bytes())));
  const NativeCall released;
  packer.write({packed, static_cast<std::size_t>(packer.bytes())});
  weights::Sizes shape = {packer.rows(), packer.k()};
  if (packer.experts() > 0) shape.insert(shape.begin(), packer.experts());
  const OperandType& operand = packer.operand();
  return std::tuple(shape, encoding_of(operand.packing, operand.scale_type, operand.scale_block),
                    packer.order());
}

}  // namespace

void bind_weights(nb::module_& module) {
  module.attr("packed_rows") = kPackedRows;
  module.def("pack", pack_weight);
  module.def("fp8_block_encoding", [](bool power_of_two_scales) {
    return encoding_of(Packing::none, power_of_two_scales ? DataType::e8m0 : DataType::f32,
                       tensors::kScaleBlock);
  });
}

}  // namespace heddle::python
