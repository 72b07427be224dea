#include "workflows/check/side_outputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "problem/number.h"
#include "runtime/device_matrix.h"
#include "support/guest.h"

namespace heddle {
namespace {

bool is_whole(const Shape& shape, std::span<const Patch> patches) {
  std::int64_t elements = 0;
  for (const Patch& patch : patches) elements += patch.size[kA] * patch.size[kB];
  return elements > 0 && elements == shape.m * shape.n * shape.batch;
}

std::int64_t bias_rows(const Epilogue& epilogue, const Shape& shape) {
  return epilogue.bias_source == BiasSource::b ? shape.n : shape.m;
}

std::optional<std::string> wrong_e(const Device& device, const DeviceMatrix& e, const ErrorBound& bound,
                                   std::span<const Patch> patches) {
  for (const Patch& patch : patches) {
    const auto [values, errors] = bound.expected(patch, EpilogueStage::summed);
    const PatchValues actual = e.read_patch(device, patch);
    for (std::int64_t i = 0; i < std::ssize(actual); ++i) {
      if (is_within(e.type, values[i], errors[i], actual[i])) continue;
      return fmt::format("E at m {}, n {}, batch {} is {} and should be {}",
                         patch.first[kA] + i % patch.size[kA], patch.first[kB] + i / patch.size[kA],
                         patch.batch, actual[i], rounded(e.type, values[i]));
    }
  }
  return std::nullopt;
}

std::optional<std::string> wrong_amax(const Device& device, const Call& call, const ErrorBound& bound,
                                      std::span<const Patch> patches) {
  double least = 0;
  double most = 0;
  for (const Patch& patch : patches) {
    const auto [values, errors] = bound.expected(patch, EpilogueStage::activated);
    for (std::size_t i = 0; i < values.size(); ++i) {
      least = std::max(least, std::abs(values[i]) - errors[i]);
      most = std::max(most, std::abs(values[i]) + errors[i]);
    }
  }
  const double actual = DeviceMatrix{call.amax, DataType::f32}.read(device, 0, 1).front();
  const double expected = (least + most) / 2;
  if (is_within(DataType::f32, expected, most - expected, actual)) return std::nullopt;
  return fmt::format("amax is {} and should be {}", actual, static_cast<float>(expected));
}

// D has been compared already, so its sums are taken from the device's own.
std::optional<std::string> wrong_bias(const Device& device, const ProblemType& type, const Call& call,
                                      const TestData& data) {
  const Shape& shape = call.shape;
  const BiasSource source = type.epilogue.bias_source;
  const std::int64_t rows = bias_rows(type.epilogue, shape);
  const DeviceMatrix bias{call.epilogue_input(EpilogueInput::bias), call.arguments.bias_type};
  for (std::int64_t batch = 0; batch < shape.batch; ++batch) {
    const std::vector<double> actual = bias.read(device, batch * rows, rows);
    for (std::int64_t row = 0; row < rows; ++row) {
      checkpoint();
      std::vector<double> terms(shape.k);
      if (source == BiasSource::d) {
        terms =
            DeviceMatrix{call.d, type.output, shape.d}.read_patch(device, {batch, {row, 0}, {1, shape.n}});
      } else {
        data.stored_row(source == BiasSource::a ? kA : kB, batch, row, 0, terms);
      }
      double sum = 0;
      double magnitude = 0;
      for (const double term : terms) {
        sum += term;
        magnitude += std::abs(term);
      }
      // Integer data has sums that are exact, or that round only in their last few additions.
      const std::size_t roundings = data.choice().values == Values::reals ? terms.size() : 4;
      const double error = static_cast<double>(roundings) * error_per_term(type) * magnitude;
      if (!std::isfinite(sum) || is_within(bias.type, sum, error, actual[row])) continue;
      return fmt::format("the gradient of the bias at {}, batch {} is {} and should be {}", row, batch,
                         actual[row], rounded(bias.type, sum));
    }
  }
  return std::nullopt;
}

// Writes the patches of an input that has the shape of D.
void fill(Device& device, const DeviceMatrix& matrix, std::span<const Patch> patches, const TestData& data,
          decltype(&TestData::e) element) {
  for (const Patch& patch : patches) {
    PatchValues values;
    for (std::int64_t i = 0; i < patch.size[kA] * patch.size[kB]; ++i)
      values.push_back((data.*element)(patch.batch, patch.first[kA] + i % patch.size[kA],
                                       patch.first[kB] + i / patch.size[kA]));
    matrix.write_patch(device, patch, values);
  }
}

}  // namespace

void stage_side_outputs(Device& device, const ProblemType& type, const TestData& data,
                        std::span<const Patch> patches, Call& call) {
  const Epilogue& epilogue = type.epilogue;
  const Shape& shape = call.shape;
  if (epilogue.auxiliary) {
    DeviceMatrix e{.type = *epilogue.auxiliary, .strides = shape.e};
    e.allocate(device, "E", epilogue.gradient ? Access::read_only : Access::read_write, shape.m, shape.n,
               shape.batch);
    call.e = e.address;
    if (epilogue.gradient) fill(device, e, patches, data, &TestData::e);
  }
  if (epilogue.has_gate()) {
    DeviceMatrix gate{.type = call.arguments.gate_type, .strides = shape.gate};
    gate.allocate(device, "the gate", Access::read_only, shape.m, shape.n, shape.batch);
    call.gate = gate.address;
    fill(device, gate, patches, data, &TestData::gate);
  }
  const auto output = [&](const char* name, DataType element, std::int64_t count, bool is_known) {
    DeviceMatrix vector{.type = element};
    if (is_known && is_whole(shape, patches)) vector.allocate(device, name, Access::read_write, count, 1, 1);
    return vector.address;
  };
  if (epilogue.amax) call.amax = output("amax", DataType::f32, 1, true);
  if (epilogue.sums_bias()) {
    call.epilogue_input(EpilogueInput::bias) =
        output("the gradient of the bias", call.arguments.bias_type, bias_rows(epilogue, shape) * shape.batch,
               epilogue.bias_source == BiasSource::d || call.arguments.alpha != 0);
  }
}

std::vector<std::string> compare_side_outputs(const Device& device, const Call& call, const TestData& data,
                                              const ErrorBound& bound, std::span<const Patch> patches) {
  const ProblemType& type = data.problem().type;
  const Epilogue& epilogue = type.epilogue;
  std::vector<std::string> faults;
  const auto note = [&](const std::optional<std::string>& fault) {
    if (fault) faults.push_back(*fault);
  };
  if (epilogue.auxiliary && !epilogue.gradient)
    note(wrong_e(device, {call.e, *epilogue.auxiliary, call.shape.e}, bound, patches));
  if (call.amax != 0) note(wrong_amax(device, call, bound, patches));
  if (epilogue.sums_bias() && call.epilogue_input(EpilogueInput::bias) != 0)
    note(wrong_bias(device, type, call, data));
  return faults;
}

}  // namespace heddle
