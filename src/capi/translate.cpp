#include "capi/translate.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <span>

#include "problem/plain_type.h"
#include "runtime/modes.h"
#include "support/error.h"
#include "support/math.h"
#include "tensile/settings_text.h"

namespace heddle::capi {
namespace {

constexpr std::int64_t kMaxStride = std::int64_t{1} << 40;
constexpr int kScaleBlock = 128;  // as heddle.h says

std::int64_t within(std::string_view field, std::int64_t value, std::int64_t least, std::int64_t most) {
  if (value < least || value > most)
    throw InputError("{} must be from {} to {}, not {}", field, least, most, value);
  return value;
}

template <typename T, std::size_t kCount>
T enumerated(std::string_view field, int value, int first, const std::array<T, kCount>& values) {
  return values[within(field, value, first, first + std::ssize(values) - 1) - first];
}

DataType type_from(std::string_view field, int value) {
  using enum DataType;
  return enumerated(field, value, HEDDLE_F64,
                    std::array{f64, f32, f16, bf16, e4m3, e5m2, e4m3_fnuz, e5m2_fnuz, i8, i32});
}

// Sets the scaling of one side, whose operand is a plain one so far.
void set_scaling(Product& product, Side side, int value) {
  within(side == kA ? "scale_a" : "scale_b", value, HEDDLE_UNSCALED,
         side == kA ? HEDDLE_TILE_SCALES : HEDDLE_QUANTISE);
  if (value < HEDDLE_BLOCK_SCALES) {
    product.scalings[side] = std::array{Scaling::none, Scaling::scalar, Scaling::vector}.at(value);
    return;
  }
  OperandType& operand = product.operands[side];
  if (bits(operand.stored) != (value == HEDDLE_QUANTISE ? 16 : 8))
    throw InputError("{} is {}, which cannot be scaled in blocks in that way", letter(side),
                     name(operand.stored));
  operand.scale_block = kScaleBlock;
  operand.scale_type = DataType::f32;
  operand.scale_rows = value == HEDDLE_TILE_SCALES ? kScaleBlock : 1;
  if (value == HEDDLE_QUANTISE) operand.multiplied = DataType::e4m3;
}

void set_packing(std::string_view field, OperandType& operand, const heddle_packing& packing) {
  const auto [kind, scale_type, scale_block, unused] = packing.opaque;
  if (within(field, kind, 0, static_cast<int>(Packing::mxfp4)) == 0) return;
  if (operand.scale_block != 0)
    throw InputError("{} is set, and a packed weight has its own block scales", field);
  operand.k_contiguous = true;
  operand.packing = static_cast<Packing>(kind);
  operand.scale_type = static_cast<DataType>(within(field, scale_type, 0, kDataTypeCount - 1));
  operand.scale_block = scale_block;
}

Activation activation_from(int value) {
  using enum Activation;
  return enumerated("activation", value, HEDDLE_IDENTITY,
                    std::array{none, relu, gelu, silu, sigmoid, tanh, abs, gelu_erf, squared_relu});
}

Glu glu_from(int value) {
  return enumerated("gate", value, HEDDLE_NO_GATE, std::array{Glu::none, Glu::plain, Glu::clamped});
}

Strides strides_from(std::string_view matrix, const heddle_strides& given, Extents extents) {
  const auto [length, lines] = extents;
  const std::int64_t leading =
      within(fmt::format("{}.leading", matrix), given.leading == 0 ? length : given.leading, length,
             std::max(length, kMaxStride / std::max<std::int64_t>(lines, 1)));
  return {leading, given.batch == -1 ? leading * lines
                                     : within(fmt::format("{}.batch", matrix), given.batch, 0, kMaxStride)};
}

ScaleStrides scale_strides_from(std::string_view field, const heddle_scale_strides& given, std::int64_t rows,
                                std::int64_t length) {
  const std::int64_t blocks = ceil_div(length, kScaleBlock);
  if (given.row == 0 && given.block == 0 && given.batch == 0) return {blocks, 1, rows * blocks};
  const auto checked = [&](std::int64_t stride) { return within(field, stride, 0, kMaxStride); };
  return {checked(given.row), checked(given.block), checked(given.batch)};
}

Shape shape_from(heddle_problem given, const ProblemType& type) {
  if (type.pointer_arrays) given.a.batch = given.b.batch = given.c.batch = given.d.batch = -1;
  const PerSide<OperandType>& operands = type.operands;
  Shape shape{within("m", given.m, 0, kMaxSize), within("n", given.n, 0, kMaxSize),
              within("k", given.k, 0, kMaxSize), within("batch", given.batch, 0, kMaxSize)};
  if (shape.m % type.row_parts(kA) != 0) throw InputError("m is {}, and a gate needs two halves", shape.m);
  const Extents output = output_extents(type, shape);
  shape.operands = {strides_from("a", operands[kA].is_packed() ? heddle_strides{0, -1} : given.a,
                                 extents_of(operands[kA], shape, kA)),
                    strides_from("b", given.b, extents_of(operands[kB], shape, kB))};
  shape.c = strides_from("c", given.c, output);
  shape.d = strides_from("d", given.d, output);
  for (const Side side : kSides) {
    if (!operands[side].has_strided_scales()) continue;
    const int parts = type.row_parts(side);
    const std::int64_t rows = parts * ceil_div(shape.rows(side) / parts, operands[side].scale_rows);
    shape.scales[side] = side == kA ? scale_strides_from("a_scales", given.a_scales, rows, shape.k)
                                    : scale_strides_from("b_scales", given.b_scales, rows, shape.k);
  }
  if (type.output_scale_block != 0)
    shape.d_scales = scale_strides_from("d_scales", given.d_scales, shape.n, output.length);
  const bool follow_each_other = shape.d.batch >= (shape.n - 1) * shape.d.leading + output.length;
  const bool interleave = shape.d.batch >= output.length && shape.batch > 1 &&
                          (shape.d.leading - output.length) / (shape.batch - 1) >= shape.d.batch;
  if (shape.batch > 1 && !shape.is_empty() && !type.cuts_output() && !follow_each_other && !interleave)
    throw InputError("d.batch is {}, so the batches of D overlap", shape.d.batch);
  return shape;
}

ExpertWeights weights_from(const heddle_projection& given, const ExpertLayer& layer, Projection projection) {
  const auto field = [&](std::string_view name) {
    return fmt::format("{}{}", projection == kUp ? "up" : "down", name);
  };
  const Shape shape = {.m = layer.rows(projection), .k = layer.depth(projection)};
  ExpertWeights weights{.type = plain_operand(type_from(field(".type"), given.type), /*k_contiguous=*/true)};
  OperandType& operand = weights.type;
  if (operand.stored == DataType::e4m3) {
    operand.scale_block = operand.scale_rows = kScaleBlock;
    operand.scale_type = DataType::f32;
    const int parts = projection == kUp && layer.glu != Glu::none ? 2 : 1;
    weights.scales = scale_strides_from(field(".scales"), given.scales,
                                        parts * ceil_div(shape.m / parts, kScaleBlock), shape.k);
  }
  set_packing(field(".packed"), operand, given.packed);
  weights.strides =
      strides_from(field(".strides"), operand.is_packed() ? heddle_strides{0, -1} : given.strides,
                   extents_of(operand, shape, kA));
  if (given.bias_type != HEDDLE_NO_TYPE) weights.bias = type_from(field(".bias_type"), given.bias_type);
  return weights;
}

// A caller built against an earlier header has a shorter struct, and the fields that it lacks are 0.
// One built against a later header has a longer struct, whose meaning this library cannot know.
template <typename Struct>
Struct completed(const Struct* given, std::string_view what, std::initializer_list<std::size_t> earlier_bytes,
                 std::string_view remedy) {
  if (given == nullptr) throw InputError("{} is null", what);
  std::size_t bytes = 0;
  std::memcpy(&bytes, given, sizeof bytes);
  if (bytes != sizeof(Struct) && std::ranges::count(earlier_bytes, bytes) == 0)
    throw InputError("struct_bytes is {} where this library expects {}: {}", bytes, sizeof(Struct), remedy);
  Struct whole = {};
  std::memcpy(&whole, given, bytes);
  return whole;
}

}  // namespace

heddle_problem completed(const heddle_problem* given) {
  heddle_problem whole = completed(given, "problem",
                                   {offsetof(heddle_problem, gate), offsetof(heddle_problem, grouping),
                                    offsetof(heddle_problem, workspace_limit)},
                                   "start from heddle_make_problem()");
  if (whole.struct_bytes <= offsetof(heddle_problem, workspace_limit)) whole.workspace_limit = SIZE_MAX;
  return whole;
}

heddle_arguments completed(const heddle_arguments* given) {
  return completed(given, "arguments",
                   {offsetof(heddle_arguments, scale_d), offsetof(heddle_arguments, ends),
                    offsetof(heddle_arguments, device_alpha)},
                   "start from heddle_make_arguments()");
}

heddle_stored_weight completed(const heddle_stored_weight* given) {
  return completed(given, "stored", {}, "set it to the struct's size");
}

heddle_expert_layer completed(const heddle_expert_layer* given) {
  return completed(given, "layer", {}, "start from heddle_make_expert_layer()");
}

heddle_expert_arguments completed(const heddle_expert_arguments* given) {
  return completed(given, "arguments", {}, "set it to the struct's size");
}

DeviceId device_from(int device, int ordinal) {
  const auto emulated = [](std::string_view name) { return DeviceId{.emulated = arch_named(name)}; };
  return enumerated("the device", device, HEDDLE_CUDA,
                    std::to_array<DeviceId>({{"cuda", ordinal},
                                             {"hip", ordinal},
                                             emulated("gfx942"),
                                             emulated("gfx950"),
                                             emulated("gfx1250"),
                                             emulated("gfx90a"),
                                             emulated("gfx1100"),
                                             emulated("gfx1101"),
                                             emulated("gfx1102"),
                                             emulated("gfx1150"),
                                             emulated("gfx1151"),
                                             emulated("gfx1200"),
                                             emulated("gfx1201")}));
}

Product product_from(const heddle_problem& given) {
  if (!is_power_of_two(given.alignment))
    throw InputError("alignment must be a power of two, not {}", given.alignment);
  Product product{.operands = {plain_operand(type_from("type_a", given.type_a), given.transpose_a != 0),
                               plain_operand(type_from("type_b", given.type_b), given.transpose_b == 0)},
                  .output = type_from("type_d", given.type_d),
                  .adds_c = given.uses_c != 0,
                  .activation = activation_from(given.activation),
                  .glu = glu_from(given.gate),
                  .device_alpha = given.device_alpha != 0,
                  .scale_cd = given.scale_d == HEDDLE_SCALAR_SCALE,
                  .amax = given.amax != 0,
                  .output_scale_block = given.scale_d == HEDDLE_BLOCK_SCALES ? kScaleBlock : 0,
                  .power_of_two_scales = given.power_of_two_scales != 0,
                  .grouping = enumerated("grouping", given.grouping, HEDDLE_UNGROUPED,
                                         std::array{Grouping::none, Grouping::m, Grouping::n, Grouping::k}),
                  .pointer_arrays = given.pointer_arrays != 0,
                  .alignments = {{given.alignment, given.alignment}, given.alignment}};
  if (given.scale_d != HEDDLE_UNSCALED && !product.scale_cd && product.output_scale_block == 0)
    throw InputError("scale_d must be HEDDLE_UNSCALED, HEDDLE_SCALAR_SCALE or HEDDLE_BLOCK_SCALES, not {}",
                     given.scale_d);
  if (product.pointer_arrays && product.grouping != Grouping::none)
    throw InputError("pointer_arrays is set, and a grouped product has no batch to point to");
  set_scaling(product, kA, given.scale_a);
  set_scaling(product, kB, given.scale_b);
  set_packing("packed_a", product.operands[kA], given.packed_a);
  if (given.bias_type != HEDDLE_NO_TYPE) product.bias = type_from("bias_type", given.bias_type);
  const ProblemType type = problem_of(product).type;
  if ((product.scalings != PerSide<Scaling>{} || product.scale_cd || product.amax) &&
      type.compute != DataType::f32)
    throw InputError("the scales and amax are floats, and this product is computed in {}",
                     name(type.compute));
  product.shape = shape_from(given, type);
  return product;
}

Request request_from(const heddle_problem& given, const DeviceId& device, const Product& product) {
  const Settings forced = settings_from(given.solution);
  Request request = request_for(device, product);
  request.forced = forced;
  request.batch_invariant = given.batch_invariant != 0 || batch_invariant_mode();
  request.workspace_limit = given.workspace_limit;
  return request;
}

Call call_from(const heddle_arguments& given, const Gemm& gemm) {
  const Epilogue& epilogue = gemm.problem.type.epilogue;
  const auto check_expected = [](const void* pointer, bool is_expected, std::string_view name,
                                 std::string_view need) {
    if (pointer != nullptr && !is_expected)
      throw InputError("{} is given, but the problem lacks {}", name, need);
  };
  check_expected(given.device_alpha, epilogue.device_alpha, "device_alpha", "device_alpha");
  check_expected(given.scale_c, epilogue.scale_cd, "scale_c", "a scalar scale_d");
  check_expected(given.amax, epilogue.amax, "amax", "amax");
  Call call{.d = address_of(given.d),
            .c = address_of(given.c),
            .amax = address_of(given.amax),
            .operands = {address_of(given.a), address_of(given.b)},
            .arguments = {.alpha = given.alpha, .beta = given.beta}};
  call.epilogue_input(EpilogueInput::scale_a) = address_of(given.scale_a);
  call.epilogue_input(EpilogueInput::scale_b) = address_of(given.scale_b);
  call.epilogue_input(EpilogueInput::bias) = address_of(given.bias);
  call.epilogue_input(EpilogueInput::scale_c) = address_of(given.scale_c);
  call.epilogue_input(EpilogueInput::scale_d) = address_of(given.scale_d);
  call.epilogue_input(EpilogueInput::alpha_vector) = address_of(given.device_alpha);
  call.block_scales = {address_of(given.scale_a), address_of(given.scale_b)};
  call.d_scales = address_of(given.scale_d);
  call.ends = address_of(given.ends);
  return call;
}

ExpertsRequest request_from(const heddle_expert_layer& given) {
  if (given.id_bits != 32 && given.id_bits != 64)
    throw InputError("id_bits must be 32 or 64, not {}", given.id_bits);
  const auto stride = [&](std::string_view field, std::int64_t value) {
    return value == 0 ? given.width : within(field, value, 1, kMaxStride);
  };
  ExpertLayer layer{.tokens = given.tokens,
                    .width = within("width", given.width, 0, kMaxSize),
                    .expert_width = within("expert_width", given.expert_width, 1, kMaxSize / 2),
                    .experts = given.experts,
                    .top_k = given.top_k,
                    .activations = type_from("type", given.type),
                    .x_stride = stride("x_stride", given.x_stride),
                    .out_stride = stride("out_stride", given.out_stride),
                    .has_wide_ids = given.id_bits == 64,
                    .routing_weights = type_from("routing_type", given.routing_type),
                    .activation = activation_from(given.activation),
                    .glu = glu_from(given.gate),
                    .power_of_two_scales = given.power_of_two_scales != 0};
  layer.weights = {weights_from(given.up, layer, kUp), weights_from(given.down, layer, kDown)};
  return {layer,
          {settings_from(given.up.solution), settings_from(given.down.solution)},
          given.batch_invariant != 0};
}

ExpertsCall call_from(const heddle_expert_arguments& given, const Experts& /*experts*/) {
  return {.out = address_of(given.out),
          .x = address_of(given.x),
          .ids = address_of(given.ids),
          .routing_weights = address_of(given.routing_weights),
          .weights = {address_of(given.up), address_of(given.down)},
          .block_scales = {address_of(given.up_scales), address_of(given.down_scales)},
          .biases = {address_of(given.up_bias), address_of(given.down_bias)}};
}

Settings settings_from(const char* solution) {
  return tensile::parse_settings(solution != nullptr ? solution : "");
}

std::vector<weights::HostTensor> tensors_from(const heddle_stored_weight& given) {
  constexpr std::size_t kMostDimensions = 8;
  if (given.format == nullptr || given.tensors == nullptr) throw InputError("format or tensors is null");
  std::vector<weights::HostTensor> tensors;
  for (const heddle_tensor& tensor : std::span(given.tensors, given.count)) {
    if (tensor.name == nullptr || tensor.type == nullptr || tensor.sizes == nullptr)
      throw InputError("the name, the type or the sizes of tensor {} are null", tensors.size());
    if (tensor.rank > kMostDimensions) throw InputError("{} has {} dimensions", tensor.name, tensor.rank);
    tensors.push_back({tensor.name,
                       tensor.type,
                       {tensor.sizes, tensor.sizes + tensor.rank},
                       static_cast<const std::byte*>(tensor.data)});
  }
  return tensors;
}

void describe(const weights::Packer& packer, heddle_weight* weight) {
  completed(weight, "weight", {}, "set it to the struct's size");
  const OperandType& operand = packer.operand();
  *weight = {.struct_bytes = sizeof *weight,
             .m = packer.rows(),
             .k = packer.k(),
             .experts = packer.experts(),
             .bytes = static_cast<std::size_t>(packer.bytes()),
             .packing = {{static_cast<int>(operand.packing), static_cast<int>(operand.scale_type),
                          operand.scale_block}},
             .is_reordered = packer.order().empty() ? 0 : 1};
}

}  // namespace heddle::capi
