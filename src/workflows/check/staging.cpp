#include "workflows/check/staging.h"

#include <algorithm>
#include <set>

#include "problem/number.h"
#include "problem/scale_layout.h"
#include "problem/swizzle.h"
#include "runtime/device_matrix.h"
#include "support/guest.h"
#include "workflows/check/side_outputs.h"

namespace heddle {
namespace {

// Operands are written this much of K at a time.
constexpr std::int64_t kSlice = 1024;

// The rows of an operand that a patch needs.
struct Band {
  std::int64_t batch;
  std::int64_t first;
  std::int64_t count;
  auto operator<=>(const Band&) const = default;
};

class Stager {
 public:
  Stager(Device& device, const Kernel& kernel, const TestData& data, std::span<const Patch> patches,
         const StagingOptions& options, Call& call)
      : device_(device),
        kernel_(kernel),
        data_(data),
        patches_(patches),
        options_(options),
        call_(call),
        shape_(call.shape) {
    for (int i = 0; i < part_count(kernel.type.output); ++i) parts_.push_back(data.part(i));
  }

  void stage_operand(Side side) {
    const OperandType& operand = kernel_.type.operands[side];
    const bool is_read = call_.arguments.reads_operands() && shape_.k != 0;
    const std::string name = letter(side);
    DeviceMatrix matrix{.type = operand.stored, .strides = shape_.operands[side]};
    if (is_read || !options_.null_unread) {
      const auto [length, lines] = extents_of(operand, shape_, side);
      if (operand.swizzled) matrix.strides.leading = length;  // whatever the call says
      matrix.allocate(device_, name, Access::read_only, length, lines, shape_.batch);
    }
    call_.operands[side] = matrix.address;
    const std::set<Band> bands = is_read ? bands_of(side) : std::set<Band>{};
    for (const Band& band : bands) write_band(matrix, side, band);
    if (operand.sparse && matrix.address != 0) stage_metadata(side, bands);
    if (operand.scale_block != 0)
      stage_block_scales(side, "the scales of " + name, bands, matrix.address != 0);
  }

  void stage_c_and_d() {
    DeviceMatrix d{.type = kernel_.type.output, .strides = shape_.d};
    d.allocate(device_, "D", Access::read_write, shape_.m, shape_.n, shape_.batch);
    call_.d = d.address;
    const bool is_read = call_.arguments.reads_c();
    if (!is_read && options_.null_unread) return;
    DeviceMatrix c{.type = kernel_.type.output, .strides = shape_.c};
    c.allocate(device_, "C", Access::read_only, shape_.m, shape_.n, shape_.batch);
    call_.c = c.address;
    for (const Patch& patch : is_read ? patches_ : std::span<const Patch>{}) {
      PatchValues values;
      for (std::int64_t n = patch.first[kB]; n < patch.first[kB] + patch.size[kB]; ++n) {
        for (std::int64_t m = patch.first[kA]; m < patch.first[kA] + patch.size[kA]; ++m) {
          for (const TestData& part : parts_) values.push_back(part.c(patch.batch, m, n));
        }
      }
      c.write_patch(device_, patch, values);
    }
  }

  void stage_epilogue() {
    const Epilogue& epilogue = kernel_.type.epilogue;
    const auto scale = [&](EpilogueInput input, const char* name, Scaling scaling, Side side) {
      if (scaling != Scaling::none)
        stage_vector(input, name, scaling == Scaling::vector ? std::optional(side) : std::nullopt);
    };
    const auto vector = [&](EpilogueInput input, const char* name, VectorAxis axis) {
      if (axis != VectorAxis::none)
        stage_vector(input, name, call_.arguments.resolve(axis) == VectorAxis::m ? kA : kB);
    };
    scale(EpilogueInput::scale_a, "scale A", epilogue.scale_a, kA);
    scale(EpilogueInput::scale_b, "scale B", epilogue.scale_b, kB);
    if (epilogue.scale_cd) {
      stage_vector(EpilogueInput::scale_c, "scale C", std::nullopt);
      stage_vector(EpilogueInput::scale_d, "scale D", std::nullopt);
    }
    vector(EpilogueInput::alpha_vector, "the alpha vector", epilogue.alpha_vector);
    if (epilogue.adds_bias()) vector(EpilogueInput::bias, "the bias", epilogue.bias);
  }

 private:
  [[nodiscard]] std::set<Band> bands_of(Side side) const {
    std::set<Band> bands;
    for (const Patch& patch : patches_) bands.insert({patch.batch, patch.first[side], patch.size[side]});
    return bands;
  }

  [[nodiscard]] std::int64_t source_of(Side side, std::int64_t batch) const {
    return shape_.operands[side].batch == 0 ? 0 : batch;
  }

  void write_band(const DeviceMatrix& matrix, Side side, const Band& band) {
    constexpr int kLargest = TestData::kLargestInteger;
    std::array<std::uint64_t, 2 * kLargest + 1> code_of{};
    for (int value = -kLargest; value <= kLargest; ++value)
      code_of[value + kLargest] = encode(matrix.type, value);
    const OperandType& operand = kernel_.type.operands[side];
    const bool k_contiguous = operand.k_contiguous;
    const bool is_real = data_.choice().values == Values::reals;
    const std::int64_t parts = std::ssize(parts_);
    std::vector<double> row;
    std::vector<std::uint64_t> codes;  // line after line
    for (std::int64_t first_k = 0; first_k < shape_.k; first_k += kSlice) {
      const std::int64_t dense = std::min(kSlice, shape_.k - first_k);
      const std::int64_t depth = operand.stored_k(dense);
      codes.resize(depth * band.count * parts);
      for (std::int64_t n = 0; n < band.count * parts; ++n) {
        const std::int64_t i = n / parts;
        row.resize(dense);
        parts_[n % parts].stored_row(side, band.batch, band.first + i, first_k, row);
        for (std::int64_t k = 0; operand.sparse && k < depth; ++k) {
          const auto places = data_.kept(source_of(side, band.batch), band.first + i, first_k / 4 + k / 2);
          row[k] = row[k / 2 * 4 + places[k % 2]];
        }
        for (std::int64_t k = 0; k < depth; ++k) {
          codes[(k_contiguous ? i * depth + k : k * band.count + i) * parts + n % parts] =
              is_real ? encode(matrix.type, row[k]) : code_of[static_cast<int>(row[k]) + kLargest];
        }
      }
      const auto [length, lines] = k_contiguous ? std::pair(depth, band.count) : std::pair(band.count, depth);
      const std::int64_t corner = k_contiguous
                                      ? matrix.index(band.batch, band.first, operand.stored_k(first_k))
                                      : matrix.index(band.batch, operand.stored_k(first_k), band.first);
      for (std::int64_t line = 0; line < lines; ++line) {
        const auto part = std::span(codes).subspan(line * length * parts, length * parts);
        operand.swizzled ? write_swizzled(matrix, band.batch, band.first + line, first_k, part)
                         : matrix.write(device_, corner + line * matrix.strides.leading, part);
      }
    }
  }

  // The padding keeps its poison.
  void write_swizzled(const DeviceMatrix& matrix, std::int64_t batch, std::int64_t row, std::int64_t first_k,
                      std::span<const std::uint64_t> codes) {
    const int piece = 8 * kSwizzlePieceBytes / bits(matrix.type);
    for (std::int64_t k = 0; k < std::ssize(codes); k += piece) {
      matrix.write(device_,
                   matrix.index(batch, row - row % kSwizzleRows, swizzled_position(row, first_k + k, piece)),
                   codes.subspan(k, std::min<std::int64_t>(piece, std::ssize(codes) - k)));
    }
  }

  // A nibble for each group of four holds the two places, the lower first.
  void stage_metadata(Side side, const std::set<Band>& bands) {
    const std::int64_t rows = shape_.rows(side);
    const std::int64_t columns = shape_.k / 8;
    const bool k_contiguous = kernel_.type.operands[side].metadata_k_contiguous;
    call_.metadata = device_.allocate("the metadata", rows * columns * shape_.batch, 0, Access::read_only);
    call_.metadata_strides = {k_contiguous ? columns : rows, rows * columns};
    for (const auto& [batch, first, count] : bands) {
      const std::int64_t source = source_of(side, batch);
      for (std::int64_t row = first; row < first + count; ++row) {
        checkpoint();
        for (std::int64_t column = 0; column < columns; ++column) {
          const auto nibble = [&](int half) {
            const auto [low, high] = data_.kept(source, row, 2 * column + half);
            return (low | high << 2) << 4 * half;
          };
          const auto code = static_cast<char>(nibble(0) | nibble(1));
          device_.write(call_.metadata + batch * rows * columns +
                            (k_contiguous ? row * columns + column : column * rows + row),
                        {&code, 1});
        }
      }
    }
  }

  void stage_block_scales(Side side, const std::string& name, const std::set<Band>& bands, bool is_present) {
    const ScaleLayout layout(kernel_.scale_format, kernel_.type.operands[side], shape_.rows(side), shape_.k,
                             options_.scale_padding[side]);
    call_.block_scale_strides[side] = layout.strides();
    if (!is_present) return;
    // The swizzled formats are meant to be padded with zeros, but a kernel must not depend on that.
    const DataType type = kernel_.type.operands[side].scale_type;
    const std::uint8_t fill = poison_byte(type);
    call_.block_scales[side] = device_.allocate(name, layout.bytes(shape_.batch), fill, Access::read_only);
    for (const auto& [batch, first, count] : bands) {
      for (std::int64_t row = first; row < first + count; ++row) {
        checkpoint();
        for (std::int64_t block = 0; block < layout.blocks(); ++block) {
          const auto code = static_cast<char>(encode(type, data_.block_scale(side, batch, row, block)));
          device_.write(call_.block_scales[side] + layout.offset(batch, row, block), {&code, 1});
        }
      }
    }
  }

  // A value for each row of `side`, or with no side a scalar.
  void stage_vector(EpilogueInput input, const char* name, std::optional<Side> side) {
    DeviceMatrix vector{.type = type_of(input, kernel_.type, call_.arguments)};
    vector.allocate(device_, name, Access::read_only, side ? shape_.rows(*side) : 1, 1, 1);
    call_.epilogue_inputs.at(static_cast<int>(input)) = vector.address;
    for (const Band& band : side ? bands_of(*side) : std::set<Band>{{0, 0, 1}}) {
      std::vector<std::uint64_t> codes(band.count);
      for (std::int64_t i = 0; i < band.count; ++i)
        codes[i] = encode(vector.type, data_.epilogue_input(input, band.first + i));
      vector.write(device_, band.first, codes);
    }
  }

  Device& device_;
  const Kernel& kernel_;
  const TestData& data_;
  std::span<const Patch> patches_;
  const StagingOptions& options_;
  Call& call_;
  const Shape& shape_;
  std::vector<TestData> parts_;  // of an element
};

}  // namespace

void stage(Device& device, const Kernel& kernel, const TestData& data, std::span<const Patch> patches,
           const StagingOptions& options, Call& call) {
  Stager stager(device, kernel, data, patches, options, call);
  for (const Side side : kSides) stager.stage_operand(side);
  stager.stage_c_and_d();
  if (!data.choice().omits_vectors) stager.stage_epilogue();
  stage_side_outputs(device, kernel.type, data, patches, call);
}

}  // namespace heddle
