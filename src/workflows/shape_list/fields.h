// Names the fields of a list of shapes, which may be columns, options or YAML keys, and turns a row of them
// into a problem.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "tensile/config.h"
#include "workflows/selection.h"

namespace heddle::shape_list {

// Code relies on this order. In particular, each field of A is followed by the same field of B.
enum class Field : std::uint8_t {
  m,
  n,
  k,
  batch,
  dtype,
  d_type,
  transposes,
  problem_type,  // as results.csv names it
  // These name A and B as BLAS does, so a row that has one is column-major.
  trans_a,
  trans_b,
  a_type,
  b_type,
  multiplied_a,
  multiplied_b,
  lda,
  ldb,
  stride_a,
  stride_b,
  scale_a,
  scale_b,
  ldc,
  ldd,
  lde,
  stride_c,
  stride_d,
  stride_e,
  c_type,
  compute_type,
  scale_ab,
  scale_c,
  scale_d,
  alpha_vector,
  bias,
  bias_type,
  bias_source,
  activation,
  gradient,
  use_e,
  aux_type,
  amax,
  alpha,
  beta,
  quantised_type,  // AITER's type of both inputs, which then have a scale for each row
  unsupported,     // a feature that is refused unless it is off
  note,            // free text
  inert,           // cannot change the problem
  unknown,
};

constexpr bool is_read(Field field) { return field < Field::unsupported; }
constexpr bool names_an_operand(Field field) { return field >= Field::trans_a && field <= Field::scale_b; }

// Returns `name` in lower case, with only its letters and digits.
std::string normalised(std::string_view name);
Field field_named(std::string_view name);
// Whether an unknown field looks, by its name or its value, as if it described the problem.
bool could_change_problem(std::string_view name, std::string_view value);

struct NamedValue {
  std::string name;  // as the file has it
  std::string value;
  Field field = field_named(name);
};

using Fields = std::map<Field, NamedValue>;  // only the fields that are read and have a value

// Each throws an InputError that names the field.
bool is_on(const NamedValue& flag);
Problem problem_of(const Fields& fields, Arch arch, const PlainProduct& defaults);

tensile::TimedScalars scalars_of(const Fields& fields);

// The inverse of problem_type_name(). Throws an InputError.
ProblemType problem_type_named(std::string_view name);

}  // namespace heddle::shape_list
