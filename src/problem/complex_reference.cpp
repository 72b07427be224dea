#include "problem/complex_reference.h"

#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <vector>

#include "support/guest.h"

namespace heddle {
namespace {

using Complex = std::complex<double>;

// Each part of the result takes at most six roundings in the epilogue, and a term's allowance is worth four.
constexpr int kComplexEpilogueTerms = 2;

// It bounds both parts, and that of a product is at most the product of its factors'.
double size_of(Complex x) { return std::abs(x.real()) + std::abs(x.imag()); }

std::vector<Complex> complex_row(const TestData& data, Side side, std::int64_t batch, std::int64_t row) {
  const Problem& problem = data.problem();
  std::array<std::vector<double>, 2> parts;
  for (int i = 0; i < 2; ++i) {
    parts.at(i).resize(problem.shape.k);
    data.part(i).operand_row(side, batch, row, 0, parts.at(i));
  }
  const double sign = problem.type.operands[side].conjugated ? -1 : 1;
  std::vector<Complex> values(problem.shape.k);
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = {parts[0][k], sign * parts[1][k]};
  return values;
}

struct ComplexSum {
  Complex value;
  double size = 0;         // of all its terms
  std::int64_t terms = 0;  // the most real products other than zero in either part
};

ComplexSum sum_of_products(const std::vector<Complex>& a, const std::vector<Complex>& b) {
  ComplexSum sum;
  for (std::size_t k = 0; k < a.size(); ++k) {
    const Complex term = a[k] * b[k];
    const double size = size_of(a[k]) * size_of(b[k]);
    sum.value += term;
    sum.size += size;
    sum.terms += size != 0 ? 2 : 0;
  }
  return sum;
}

}  // namespace

Expected expected_complex(const TestData& data, const EpilogueArguments& arguments, const Patch& patch,
                          bool is_exact) {
  const Complex alpha(arguments.alpha, arguments.alpha_imaginary);
  const Complex beta(arguments.beta, arguments.beta_imaginary);
  const double unit = is_exact ? 0 : error_per_term(data.problem().type);
  const TestData imaginary = data.part(1);
  const std::int64_t rows = patch.size[kA];
  const std::int64_t count = 2 * rows * patch.size[kB];
  Expected expected{PatchValues(count), PatchValues(count)};
  std::vector<std::vector<Complex>> of_a;
  of_a.reserve(rows);
  for (std::int64_t i = 0; i < rows; ++i)
    of_a.push_back(complex_row(data, kA, patch.batch, patch.first[kA] + i));
  for (std::int64_t j = 0; j < patch.size[kB]; ++j) {
    checkpoint();
    const std::int64_t n = patch.first[kB] + j;
    const std::vector<Complex> of_b = complex_row(data, kB, patch.batch, n);
    for (std::int64_t i = 0; i < rows; ++i) {
      const std::int64_t m = patch.first[kA] + i;
      ComplexSum sum = sum_of_products(of_a[i], of_b);
      if (data.choice().values == Values::integers) sum = {sum.value, size_of(sum.value), 0};  // it is exact
      const Complex c(data.c(patch.batch, m, n), imaginary.c(patch.batch, m, n));
      const Complex d = alpha * sum.value + beta * c;
      const double size = size_of(alpha) * sum.size + size_of(beta) * size_of(c);
      const std::int64_t at = 2 * (j * rows + i);
      expected.values[at] = d.real();
      expected.values[at + 1] = d.imag();
      expected.errors[at] = expected.errors[at + 1] =
          size * unit * static_cast<double>(sum.terms + kComplexEpilogueTerms);
    }
  }
  return expected;
}

}  // namespace heddle
