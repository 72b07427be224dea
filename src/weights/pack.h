// Turns a checkpoint's 4-bit weight into the layout of problem/packed_layout.h, on the host.
#pragma once

#include <cstddef>
#include <vector>

#include "problem/problem.h"
#include "weights/formats.h"

namespace heddle::weights {

class Packer {
 public:
  // The tensors must outlive it. If `interleaved`, the rows of a gate and of what it multiplies alternate,
  // and they are packed as two halves. Throws an InputError for a weight that cannot be served.
  Packer(std::string_view format, std::span<const HostTensor> tensors, bool interleaved = false);

  // All of it but `stored` and `multiplied`, which are the activations' type.
  [[nodiscard]] const OperandType& operand() const { return operand_; }
  [[nodiscard]] std::int64_t experts() const { return stored_.experts; }  // 0 without that dimension
  [[nodiscard]] std::int64_t rows() const { return stored_.rows; }
  [[nodiscard]] std::int64_t k() const { return stored_.k; }
  // Empty, unless the checkpoint's groups are scattered along K. Then the packed weight's column i is the
  // checkpoint's column order()[i], and the activations must be gathered likewise.
  [[nodiscard]] const std::vector<std::int32_t>& order() const { return order_; }
  [[nodiscard]] std::int64_t bytes() const;

  // Fills bytes(), one expert after another, on every core.
  void write(std::span<std::byte> packed) const;

 private:
  void find_groups();
  [[nodiscard]] bool has_other_zeros() const;  // than the middle code
  void choose_packing();
  void write_rows(std::span<std::byte> matrix, std::int64_t expert, std::int64_t first,
                  std::int64_t end) const;
  [[nodiscard]] std::uint16_t scale_bits(std::int64_t index) const;

  StoredWeight stored_;
  bool interleaved_;
  OperandType operand_;
  std::int64_t group_length_ = 0;
  std::vector<std::int32_t> order_;
};

}  // namespace heddle::weights
