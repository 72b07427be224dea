#include "runtime/device_matrix.h"

#include <algorithm>

#include "problem/number.h"
#include "support/error.h"
#include "support/guest.h"
#include "support/math.h"

namespace heddle {

std::uint64_t DeviceMatrix::bytes(std::int64_t length, std::int64_t lines, std::int64_t batches) const {
  if (length == 0 || lines == 0 || batches == 0) return 0;
  constexpr double kMaxElements = 0x1p48;
  const auto product = [](std::int64_t a, std::int64_t b) {
    return static_cast<double>(a) * static_cast<double>(b);
  };
  if (product(batches - 1, strides.batch) + product(lines - 1, strides.leading) > kMaxElements) {
    throw InputError("a matrix spans more than the limit of 2^48 elements");
  }
  return ceil_div(index(batches - 1, lines - 1, length) * bits(type), 8);
}

void DeviceMatrix::allocate(Device& device, const std::string& name, Access access, std::int64_t length,
                            std::int64_t lines, std::int64_t batches) {
  address = device.allocate(name, bytes(length, lines, batches), poison_byte(type), access);
}

void DeviceMatrix::write(Device& device, std::int64_t first_index,
                         std::span<const std::uint64_t> codes) const {
  checkpoint();
  const int width = bits(part_type(type));
  const Address first_byte = address + first_index * bits(type) / 8;
  std::size_t bit = first_index * width % 8;
  const std::size_t size = ceil_div(bit + codes.size() * width, 8);
  // Narrow elements share their first and last byte with their neighbours.
  std::string bytes = width < 8 ? device.read(first_byte, size) : std::string(size, '\0');
  for (const std::uint64_t code : codes) {
    store_element(part_type(type), bytes, bit, code);
    bit += width;
  }
  device.write(first_byte, bytes);
}

std::vector<double> DeviceMatrix::read(const Device& device, std::int64_t first_index,
                                       std::int64_t count) const {
  checkpoint();
  const int width = bits(type);
  const std::int64_t first_bit = first_index * width % 8;
  const std::string bytes =
      device.read(address + first_index * width / 8, ceil_div(first_bit + count * width, 8));
  std::vector<double> values(count * part_count(type));
  const DataType part = part_type(type);
  const int part_width = bits(part);
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = decode(part, load_element(part, bytes, first_bit + i * part_width));
  return values;
}

void DeviceMatrix::write_patch(Device& device, const Patch& patch, const PatchValues& values) const {
  std::vector<std::uint64_t> codes(patch.size[kA] * part_count(type));
  for (std::int64_t j = 0; j < patch.size[kB]; ++j) {
    std::ranges::transform(std::span(values).subspan(j * codes.size(), codes.size()), codes.begin(),
                           [&](double value) { return encode(type, value); });
    write(device, index(patch.batch, patch.first[kB] + j, patch.first[kA]), codes);
  }
}

PatchValues DeviceMatrix::read_patch(const Device& device, const Patch& patch) const {
  PatchValues values;
  for (std::int64_t j = 0; j < patch.size[kB]; ++j) {
    const auto column =
        read(device, index(patch.batch, patch.first[kB] + j, patch.first[kA]), patch.size[kA]);
    values.insert(values.end(), column.begin(), column.end());
  }
  return values;
}

}  // namespace heddle
