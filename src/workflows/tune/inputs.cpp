#include "workflows/tune/inputs.h"

#include <algorithm>
#include <random>

#include "problem/number.h"
#include "runtime/call_buffers.h"
#include "support/math.h"
#include "workflows/check/staging.h"

namespace heddle::tune {
namespace {

// Returns about a megabyte of values. They repeat with a period that no usual leading dimension shares.
std::string random_elements(DataType type) {
  constexpr std::size_t kElements = 4 * 4099;
  constexpr std::size_t kBytes = std::size_t{1} << 20;
  std::mt19937 random;
  std::normal_distribution<double> normal(0, is_integer(type) ? 16 : 1);
  std::string bytes(kElements * bits(type) / 8, '\0');
  for (std::size_t i = 0; i < kElements; ++i)
    store_element(type, bytes, i * bits(type), encode(type, normal(random)));
  while (bytes.size() < kBytes) bytes += bytes;
  return bytes;
}

}  // namespace

Shape with_launchable_strides(const ProblemType& type, Shape shape) {
  constexpr std::int64_t kWholeBytes = 4;  // elements of 4 or 6 bits
  shape = with_least_strides(type, shape);
  for (const Side side : kSides) {
    Strides& strides = shape.operands[side];
    const std::int64_t leading = std::max<std::int64_t>(strides.leading, 1);
    if (leading * bits(type.operands[side].stored) % 8 != 0)
      strides = {.leading = round_up(leading, kWholeBytes)};
  }
  if (type.epilogue.auxiliary) shape.e = shape.d;
  if (type.epilogue.has_gate()) shape.gate = shape.d;
  return with_least_strides(type, shape);
}

Shape shrunk(const Kernel& kernel, const Shape& shape, std::int64_t tiles, std::int64_t iterations,
             std::int64_t batches) {
  const auto within = [](std::int64_t size, std::int64_t step, std::int64_t steps) {
    return std::min(size, steps * step + size % step);
  };
  const Shape small = with_launchable_strides(
      kernel.type,
      {within(shape.m, kernel.macro_tile[0], tiles), within(shape.n, kernel.macro_tile[1], tiles),
       within(shape.k, kernel.macro_tile[2], iterations), std::min(shape.batch, batches)});
  return kernel.why_not_applicable({.shape = small}) ? shape : small;
}

Call stage_for_timing(Device& device, const Kernel& kernel, const Shape& shape,
                      const EpilogueArguments& arguments) {
  Call call{.shape = shape, .arguments = arguments};
  device.free_all();
  stage(device, kernel, TestData({kernel.type, shape}), {}, {.null_unread = true}, call);
  return call;
}

Call stage_random(Device& device, const Kernel& kernel, const Shape& shape,
                  const EpilogueArguments& arguments) {
  Call call = stage_for_timing(device, kernel, shape, arguments);
  for (const CallBuffer& buffer : buffers_of(kernel.type, call)) {
    if (buffer.address == &call.d) continue;
    const std::string pattern = random_elements(part_type(buffer.type));
    for (std::uint64_t done = 0; done < buffer.bytes; done += pattern.size()) {
      device.write(*buffer.address + done, std::string_view(pattern).substr(0, buffer.bytes - done));
    }
  }
  return call;
}

}  // namespace heddle::tune
