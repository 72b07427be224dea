#include "problem/problem.h"

#include <algorithm>
#include <charconv>

#include "problem/packed_layout.h"
#include "problem/swizzle.h"
#include "support/error.h"
#include "support/math.h"
#include "support/text.h"

namespace heddle {
namespace {

void raise(Strides& strides, Extents extents) {
  strides.leading = std::max(strides.leading, extents.length);
  if (strides.batch == 0) strides.batch = strides.leading * extents.lines;
}

}  // namespace

Extents extents_of(const OperandType& operand, const Shape& shape, Side side) {
  const std::int64_t k = operand.stored_k(shape.k);
  const std::int64_t rows = shape.rows(side);
  if (operand.is_packed()) return {PackedLayout(operand, rows, k).bytes() * 8 / bits(operand.stored), 1};
  if (operand.swizzled) return {round_up(k, swizzle_depth(operand.stored)), round_up(rows, kSwizzleRows)};
  return operand.k_contiguous ? Extents{k, rows} : Extents{rows, k};
}

Shape parse_size(std::string_view text) {
  Shape shape;
  const char* at = text.data();
  const char* const end = at + text.size();
  for (std::int64_t* size : {&shape.m, &shape.n, &shape.k, &shape.batch}) {
    const auto [next, error] = std::from_chars(at, end, *size);
    if (error == std::errc::invalid_argument || *size < 0) break;
    if (error != std::errc{} || *size > kMaxSize) {
      throw InputError("the size {} is past the limit of {} for each index", excerpt(text), kMaxSize);
    }
    if (next == end && (size == &shape.k || size == &shape.batch)) return shape;
    if (next == end || (*next != 'x' && *next != 'X')) break;
    at = next + 1;
  }
  throw InputError("'{}' is not a size: write MxNxK or MxNxKxBATCH, such as 263x520x333", excerpt(text));
}

std::string size_text(const Shape& shape) {
  const std::string text = fmt::format("{}x{}x{}", shape.m, shape.n, shape.k);
  return shape.batch == 1 ? text : fmt::format("{}x{}", text, shape.batch);
}

DataType accumulator_type(const ProblemType& type) {
  const DataType input = type.operands[kA].multiplied;
  if (is_complex(input)) return input;
  return is_integer(input) ? DataType::i32 : input == DataType::f64 ? DataType::f64 : DataType::f32;
}

Shape with_least_strides(const ProblemType& type, Shape shape) {
  for (const Side side : kSides) raise(shape.operands[side], extents_of(type.operands[side], shape, side));
  raise(shape.c, output_extents(type, shape));
  raise(shape.d, output_extents(type, shape));
  return shape;
}

}  // namespace heddle
