// A batch of strided matrices in a device's memory, read and written by the line.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backend/device.h"

namespace heddle {

// A line is the elements along the contiguous index: a column of C or D, a row of a K-contiguous operand.
// A complex element has two codes or values, its real part first.
struct DeviceMatrix {
  Address address = 0;
  DataType type = DataType::f32;
  Strides strides;

  // The bytes from the first element to the end of the last, for `batches` of `lines` of `length`.
  [[nodiscard]] std::uint64_t bytes(std::int64_t length, std::int64_t lines, std::int64_t batches) const;
  // Sets `address` to a buffer that ends with the last element, and is all poison_byte().
  void allocate(Device& device, const std::string& name, Access access, std::int64_t length,
                std::int64_t lines, std::int64_t batches);

  [[nodiscard]] std::int64_t index(std::int64_t batch, std::int64_t line, std::int64_t position) const {
    return batch * strides.batch + line * strides.leading + position;
  }
  void write(Device& device, std::int64_t first_index, std::span<const std::uint64_t> codes) const;
  [[nodiscard]] std::vector<double> read(const Device& device, std::int64_t first_index,
                                         std::int64_t count) const;

  // For C and D.
  void write_patch(Device& device, const Patch& patch, const PatchValues& values) const;
  [[nodiscard]] PatchValues read_patch(const Device& device, const Patch& patch) const;
};

}  // namespace heddle
