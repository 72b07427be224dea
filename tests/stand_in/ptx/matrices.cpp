// The tensor cores: wgmma and mma. Each warp computes its own 16 rows. An instruction's products are summed
// in f32, which is exact for integers, and more exact than the GPU is for 8-bit floats.
#include <algorithm>
#include <cstring>

#include "machine.h"
#include "opcode.h"

namespace heddle::stand_in::ptx {
namespace {

constexpr int kRows = 16;
constexpr int kMostColumns = 256;
constexpr int kDepthBytes = 32;

// The value of each code of a type of 8 or 16 bits.
const std::vector<float>& values_of(const Type& type) {
  static std::map<std::string_view, std::vector<float>> tables;
  std::vector<float>& table = tables[type.name];
  for (Word code = table.size(); code <= type.mask(); ++code) table.push_back(type.value(code));
  return table;
}

// The rows of A or the columns of B, each with up to 32 values along K.
template <int Lines>
using Matrix = std::array<std::array<float, Lines>, kDepthBytes>;

struct Factor {
  explicit Factor(const Type& type) : bits(type.bits) {
    if (bits > 16) throw Fault("operands of {} bits", bits);
    values = values_of(type).data();
  }

  // Four lanes hold 16 bytes of a line. A's registers alternate between its upper and lower 8 rows.
  template <int Lines>
  void unpack(const Lanes& lanes, int first_line, int unit, Matrix<Lines>& matrix) const {
    const int count = 32 / bits;
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < count; ++i) {
        matrix[(unit * 4 + lane % 4) * count + i][first_line + lane / 4] =
            values[lanes[lane] >> i * bits & ((1 << bits) - 1)];
      }
    }
  }

  int bits;
  const float* values;
};

// A matrix in shared memory, as its descriptor gives it.
class SharedMatrix {
 public:
  SharedMatrix(const SharedMemory& memory, Word descriptor, bool is_k_major)
      : memory_(&memory),
        issued_(memory.now()),
        start_(field(descriptor, 0)),
        leading_(field(descriptor, 16)),
        stride_(field(descriptor, 32)),
        span_(std::array{16, 128, 64, 32}[descriptor >> 62]),
        is_k_major_(is_k_major) {
    if ((descriptor >> 49 & 7) != 0) throw Fault("the interpreter does not know a descriptor's base offset");
  }

  template <int Lines>
  void read(const Factor& factor, int first, int count, Matrix<Lines>& matrix) const {
    if (!is_k_major_) {
      for (int k = 0; k < 16; ++k) {
        for (int line = 0; line < count; line += 8)
          unpack<std::uint16_t>(across(first + line, k), factor, &matrix[k][line], 1);
      }
      return;
    }
    for (int line = 0; line < count; ++line) {
      for (int unit = 0; unit < 2; ++unit) {
        if (factor.bits == 8) {
          unpack<std::uint8_t>(along_k(first + line, unit), factor, &matrix[unit * 16][line], Lines);
        } else {
          unpack<std::uint16_t>(along_k(first + line, unit), factor, &matrix[unit * 8][line], Lines);
        }
      }
    }
  }

 private:
  static Word field(Word descriptor, int shift) { return (descriptor >> shift & 0x3FFF) * kUnitBytes; }

  // The manual's canonical layouts.
  [[nodiscard]] Word along_k(int line, int unit) const {
    return line / 8 * stride_ + line % 8 * span_ + unit * (span_ == kUnitBytes ? leading_ : kUnitBytes);
  }
  [[nodiscard]] Word across(int line, int k) const {
    const int byte = line * 2;
    if (span_ == kUnitBytes) return byte / span_ * stride_ + k % 8 * span_ + k / 8 * leading_;
    return byte / span_ * leading_ + byte % span_ + k % 8 * span_ + k / 8 * stride_;
  }

  template <typename Code>
  void unpack(Word offset, const Factor& factor, float* to, int step) const {
    std::array<Code, kUnitBytes / sizeof(Code)> codes;
    std::memcpy(codes.data(), memory_->read_async(swizzle(start_ + offset, span_), issued_), kUnitBytes);
    for (std::size_t i = 0; i < codes.size(); ++i) to[i * step] = factor.values[codes[i]];
  }

  const SharedMemory* memory_;
  SharedMemory::Moment issued_;
  Word start_;
  Word leading_;
  Word stride_;
  int span_;
  bool is_k_major_;
};

// The shape and the types of an opcode.
struct Product {
  explicit Product(Opcode& opcode)
      : sum(opcode.take_type()),
        a(opcode.take_type()),
        b(opcode.take_type()),
        saturates(opcode.take("satfinite")) {
    const std::string shape(opcode.take_starting_with("m"));
    const std::size_t n = shape.find('n');
    const std::size_t k = shape.find('k');
    if (k == std::string::npos || n > k) throw Fault("the shape is missing");
    rows = std::stoi(shape.substr(1));
    columns = std::stoi(shape.substr(n + 1));
    depth = std::stoi(shape.substr(k + 1));
    if (sum.bits != 32 || columns % 8 != 0 || columns > kMostColumns || depth * a.bits > kDepthBytes * 8)
      throw Fault("no such shape or sum");
  }

  // In each 8 columns, four registers have two adjacent sums of row lane / 4, and of the row 8 further down.
  void multiply(const Matrix<kRows>& left, const Matrix<kMostColumns>& right, float sign,
                std::span<Lanes* const> sums) const {
    for (int column = 0; column < columns; ++column) {
      std::array<float, kRows> dots = {};
      for (int k = 0; k < depth; ++k) {
#pragma GCC unroll 16
        for (int row = 0; row < kRows; ++row) dots[row] += left[k][row] * right[k][column];
      }
      for (int row = 0; row < kRows; ++row) {
        Word& total = (*sums[column / 8 * 4 + row / 8 * 2 + column % 2])[row % 8 * 4 + column % 8 / 2];
        if (sum.is_float()) {
          total = as_word(as_float(total) + sign * dots[row]);
        } else {
          total =
              saturates ? sum.saturate(sum.value(total) + dots[row]) : total + static_cast<int>(dots[row]);
        }
      }
    }
  }

  Type sum;
  Factor a;
  Factor b;
  bool saturates;
  int rows;
  int columns;
  int depth;
};

std::vector<Register*> fenced_registers(Step& step, std::span<const Operand> operands) {
  std::vector<Register*> found;
  for (const Operand& operand : operands) {
    if (operand.reg < 0) throw Fault("a vector has something other than a register");
    found.push_back(&step.warp.registers[operand.reg]);
    if (step.warp.wgmma_fences == 0 || found.back()->written_after_fences == step.warp.wgmma_fences)
      throw Fault("no wgmma.fence has come since its registers were written");
  }
  return found;
}

// The operands are D, A, B and whether to add D; for floats, the signs of A and B; for 16-bit ones, whether
// each matrix in shared memory is transposed.
void issue_wgmma(Step& step, const Product& product) {
  const SharedMemory& memory = step.warp.block.shared;
  const bool a_is_shared = step.operand(1).parts.empty();
  const auto is_k_major = [&](std::size_t flag) { return product.a.bits == 8 || step.uniform(flag) == 0; };
  const auto sums = fenced_registers(step, step.vector(0, product.columns / 2));
  const auto held = a_is_shared ? std::vector<Register*>() : fenced_registers(step, step.vector(1, 4));
  const SharedMatrix a(memory, a_is_shared ? step.uniform(1) : 0, !a_is_shared || is_k_major(6));
  const SharedMatrix b(memory, step.uniform(2), is_k_major(a_is_shared ? 7 : 6));
  const bool adds = step.truth(step.operand(3)) != 0;
  const float sign = product.sum.is_float() && step.uniform(4) != step.uniform(5) ? -1 : 1;
  for (Register* sum : sums) ++sum->wgmma_writers;
  for (Register* one : held) ++one->wgmma_readers;
  step.warp.wgmmas.issue(step.instruction, [=, &product, first_row = step.warp.index % 4 * kRows] {
    Matrix<kRows> left;
    Matrix<kMostColumns> right;
    if (a_is_shared) a.read<kRows>(product.a, first_row, kRows, left);
    for (int i = 0; i < std::ssize(held); ++i) {
      product.a.unpack<kRows>(held[i]->lanes, i % 2 * 8, i / 2, left);
      --held[i]->wgmma_readers;
    }
    b.read<kMostColumns>(product.b, 0, product.columns, right);
    std::array<Lanes*, kMostColumns / 2> lanes;
    for (int i = 0; Register* sum : sums) {
      lanes[i++] = &sum->lanes;
      if (!adds) sum->lanes = {};
      --sum->wgmma_writers;
    }
    product.multiply(left, right, sign, lanes);
  });
}

void multiply_in_warp(Step& step, const Product& product) {
  const int units = product.depth * product.a.bits / (kUnitBytes * 8);
  Matrix<kRows> left;
  Matrix<kMostColumns> right;
  for (int i = 0; i < 2 * units; ++i)
    product.a.unpack<kRows>(step.read(step.vector(1, 2 * units)[i]), i % 2 * 8, i / 2, left);
  for (int i = 0; i < units; ++i)
    product.b.unpack<kMostColumns>(step.read(step.vector(2, units)[i]), 0, i, right);
  std::array<Lanes, 4> sums;
  for (int i = 0; i < 4; ++i) sums[i] = step.read(step.vector(3, 4)[i]);
  product.multiply(left, right, 1, std::array{sums.data(), &sums[1], &sums[2], &sums[3]});
  for (int i = 0; i < 4; ++i) step.write(step.vector(0, 4)[i], sums[i]);
}

Action decode_tensor_core(Opcode& opcode) {
  if (opcode.name == "mma" && opcode.take("row") && opcode.take("col")) {
    const Product product(opcode);
    if (product.rows != kRows || product.columns != 8 || !opcode.take(product.sum.name)) return {};
    return [product](Step& step) { multiply_in_warp(step, product); };
  }
  if (opcode.name != "wgmma") return {};
  if (opcode.take("fence")) return [](Step& step) { ++step.warp.wgmma_fences; };
  if (opcode.take("commit_group")) return [](Step& step) { step.warp.wgmmas.commit(); };
  if (opcode.take("wait_group")) return [](Step& step) { step.warp.wgmmas.wait(step.uniform(0)); };
  if (!opcode.take("mma_async")) return {};
  const Product product(opcode);
  if (product.rows != 4 * kRows || product.depth * product.a.bits != kDepthBytes * 8) return {};
  return [product](Step& step) { issue_wgmma(step, product); };
}

}  // namespace

Action decode_matrix(Opcode& opcode) {
  if (!opcode.take("sync") || !opcode.take("aligned")) return {};
  Action action = decode_tensor_core(opcode);
  if (!action) return {};
  return [action = std::move(action)](Step& step) {
    if (step.converge()) action(step);
  };
}

}  // namespace heddle::stand_in::ptx
