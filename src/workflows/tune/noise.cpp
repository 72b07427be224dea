#include "workflows/tune/noise.h"

#include <random>

#include "problem/number.h"
#include "runtime/call_buffers.h"
#include "workflows/staging.h"

namespace heddle::tune {
namespace {

// A megabyte or so. It repeats with a period that no usual leading dimension shares.
std::string noise_of(DataType type) {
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

runtime::Call stage_noise(runtime::Device& device, const runtime::Kernel& kernel, const Shape& shape) {
  runtime::Call call{.shape = shape, .arguments = test_arguments(kernel.type)};
  call.arguments.alpha = 1;
  call.arguments.beta = 0;
  device.free_all();
  stage(device, kernel, TestData({kernel.type, shape}), {}, {.null_unread = true}, call);
  for (const runtime::CallBuffer& buffer : buffers_of(kernel.type, call)) {
    if (buffer.address == &call.d) continue;
    const std::string noise = noise_of(buffer.type);
    for (std::uint64_t done = 0; done < buffer.bytes; done += noise.size()) {
      device.write(*buffer.address + done, std::string_view(noise).substr(0, buffer.bytes - done));
    }
  }
  return call;
}

}  // namespace heddle::tune
