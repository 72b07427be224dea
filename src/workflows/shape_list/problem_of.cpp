// Turns a row's fields into its problem. A field that hipblaslt-bench has takes the same values here.
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "problem/plain_type.h"
#include "support/error.h"
#include "support/spelling.h"
#include "support/text.h"
#include "workflows/shape_list/fields.h"

namespace heddle::shape_list {
namespace {

Field of_side(Field field_of_a, Side side) { return static_cast<Field>(static_cast<int>(field_of_a) + side); }

std::optional<bool> truth_in(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "y" || word == "on" || number_in<double>(word) == 1)
    return true;
  if (word == "false" || word == "no" || word == "n" || word == "off" || word == "none" ||
      number_in<double>(word) == 0)
    return false;
  return std::nullopt;
}

// Spreadsheets may write 4096 as 4,096 or 4096.0. 4.096 and 4.000 are refused, since each has two readings.
std::int64_t whole_number(const NamedValue& given, std::int64_t least, std::int64_t most) {
  std::string digits = given.value.substr(given.value.starts_with('+') ? 1 : 0);
  for (std::size_t end = digits.size();
       end > 4 && std::string_view(", _'").find(digits[end - 4]) != std::string::npos; end -= 4) {
    digits.erase(end - 4, 1);
  }
  if (digits.ends_with(",0") || digits.ends_with(",00")) digits.erase(digits.rfind(','));
  const double value = number_in<double>(digits).value_or(NAN);
  const bool is_ambiguous = may_group_thousands(digits) || (digits.size() == 3 && digits.starts_with('0') &&
                                                            value < 100 && number_in<int>(digits));
  if (is_ambiguous || value != std::floor(value) || value < static_cast<double>(least) ||
      value > static_cast<double>(most)) {
    throw InputError("{} must be a whole number from {} to {}, in plain digits{}, not '{}'",
                     excerpt(given.name), least, most, is_ambiguous ? " with no thousands separator" : "",
                     excerpt(given.value));
  }
  return static_cast<std::int64_t>(value);
}

class ProblemReader {
 public:
  ProblemReader(const Fields& fields, Arch arch) : fields_(fields), fnuz_(has_fnuz_floats(arch)) {}

  ProblemType type(const PlainProduct& defaults) {
    if (const NamedValue* name = find(Field::problem_type)) return named_type(*name);
    const DataType common =
        data_type(Field::quantised_type)
            .value_or(data_type(Field::dtype).value_or(parse_data_type(defaults.dtype, fnuz_)));
    const PerSide<DataType> inputs = {data_type(Field::a_type).value_or(common),
                                      data_type(Field::b_type).value_or(common)};
    type_ = plain_type(inputs, output(inputs, defaults), k_contiguous(defaults));
    read_arithmetic();
    read_scales();
    read_epilogue();
    return type_;
  }

  [[nodiscard]] Shape shape() const {
    const auto size = [&](Field field, const char* name) {
      return whole_number(find(field) != nullptr ? *find(field) : NamedValue{name, ""}, 1, kMaxSize);
    };
    Shape shape{size(Field::m, "m"), size(Field::n, "n"), size(Field::k, "k"),
                find(Field::batch) != nullptr ? size(Field::batch, "batch") : 1};
    const auto stride = [&](Field field, std::int64_t most) {
      return find(field) != nullptr ? whole_number(*find(field), 0, most) : 0;
    };
    const auto strides = [&](Field leading, Field batch) {
      constexpr std::int64_t kMostBatchStride = std::int64_t{1} << 48;
      const Strides given{stride(leading, kMaxSize), stride(batch, kMostBatchStride)};
      return Strides{given.leading, shape.batch > 1 ? given.batch : 0};
    };
    shape.operands = {strides(Field::lda, Field::stride_a), strides(Field::ldb, Field::stride_b)};
    shape.c = strides(Field::ldc, Field::stride_c);
    shape.d = strides(Field::ldd, Field::stride_d);
    if (flag(Field::use_e)) shape.e = strides(Field::lde, Field::stride_e);
    return shape;
  }

 private:
  [[nodiscard]] const NamedValue* find(Field field) const {
    const auto found = fields_.find(field);
    return found == fields_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] bool flag(Field field) const { return find(field) != nullptr && is_on(*find(field)); }

  // hipblaslt-bench has several words for a type that was not given.
  [[nodiscard]] std::optional<DataType> data_type(Field field) const {
    const NamedValue* given = find(field);
    if (given == nullptr) return std::nullopt;
    const bool may_be_open = field > Field::b_type && field != Field::quantised_type;
    const std::string word = normalised(given->value);
    if (may_be_open &&
        (word == "nonsupportedtype" || word == "invalid" || word == "default" || word == "none"))
      return std::nullopt;
    try {
      return parse_data_type(given->value, fnuz_);
    } catch (const InputError& error) {
      throw InputError("{}: {}", excerpt(given->name), error.what());
    }
  }

  [[nodiscard]] ProblemType named_type(const NamedValue& name) const {
    for (const auto& [field, given] : fields_) {
      const bool is_of_shape = field <= Field::batch || (field >= Field::lda && field <= Field::stride_b) ||
                               (field >= Field::ldc && field <= Field::stride_e);
      if (!is_of_shape && field != Field::problem_type)
        throw InputError("{} and {} both say what the type is; keep one", excerpt(name.name),
                         excerpt(given.name));
    }
    return problem_type_named(name.value);
  }

  [[nodiscard]] DataType output(const PerSide<DataType>& inputs, const PlainProduct& defaults) const {
    const std::optional<DataType> c = data_type(Field::c_type);
    const std::optional<DataType> d = data_type(Field::d_type);
    if (c && d && c != d) throw InputError("c_type and d_type differ, and Heddle gives C and D one type");
    if (c || d) return c ? *c : *d;
    if (!defaults.out_dtype.empty()) return parse_data_type(defaults.out_dtype, fnuz_);
    if (find(Field::quantised_type) != nullptr) return DataType::bf16;
    return usual_output(std::ranges::max(inputs, {}, bits));
  }

  [[nodiscard]] PerSide<bool> k_contiguous(const PlainProduct& defaults) const {
    const NamedValue* pair = find(Field::transposes);
    PerSide<bool> contiguous = parse_transposes(pair != nullptr ? pair->value : defaults.transposes);
    for (const Side side : kSides) {
      const NamedValue* given = find(of_side(Field::trans_a, side));
      if (given == nullptr) continue;
      // The conjugate transpose of a real matrix is its transpose.
      const std::optional<bool> is_transposed =
          same_letters(given->value, "T") || same_letters(given->value, "C") ? true : truth_in(given->value);
      if (!is_transposed)
        throw InputError("{} must be N or T, not '{}'", excerpt(given->name), excerpt(given->value));
      const bool before = std::exchange(contiguous[side], *is_transposed == (side == kA));
      if (pair != nullptr && before != contiguous[side])
        throw InputError("{} contradicts {}", excerpt(given->name), excerpt(pair->name));
    }
    return contiguous;
  }

  void read_arithmetic() {
    auto& [a, b] = type_.operands;
    // An 8-bit float beside a wider input is converted.
    if (bits(a.stored) != bits(b.stored) && std::max(bits(a.stored), bits(b.stored)) > 8)
      a.multiplied = b.multiplied = bits(a.stored) > bits(b.stored) ? a.multiplied : b.multiplied;
    if (const NamedValue* given = find(Field::compute_type)) {
      std::string name = lower_case(given->value);
      if (name.starts_with("c_")) name.erase(0, 2);
      const bool converts_inputs = name.starts_with("f32_") && name != "f32_r";  // as f32_bf16_r does
      const std::optional<DataType> named = data_type_spelt(name.substr(converts_inputs ? 4 : 0), fnuz_);
      if (!named) throw InputError("{} cannot be '{}'", excerpt(given->name), excerpt(given->value));
      type_.compute = converts_inputs || named == DataType::xf32 ? DataType::f32 : *named;
      if (converts_inputs || (named == DataType::xf32 && a.multiplied == DataType::f32))
        a.multiplied = b.multiplied = *named;
    }
    for (const Side side : kSides) {
      DataType& multiplied = type_.operands[side].multiplied;
      multiplied = data_type(of_side(Field::multiplied_a, side)).value_or(multiplied);
    }
  }

  void read_scales() {
    Scaling both = flag(Field::scale_ab) ? Scaling::scalar : Scaling::none;
    if (find(Field::quantised_type) != nullptr) both = Scaling::vector;
    for (const Side side : kSides) {
      const NamedValue* given = find(of_side(Field::scale_a, side));
      if (given == nullptr || truth_in(given->value) == false) continue;
      const std::string mode = lower_case(given->value);
      if (mode == "3" || mode == "4" || mode == "1001") {
        type_.operands[side].scale_block = mode == "4" ? 16 : 32;
        continue;
      }
      const bool is_vector = mode == "2" || mode == "vector" || mode == "v";
      if (!is_vector && !truth_in(mode) && mode != "scalar" && mode != "s" && mode != "f32_r") {
        throw InputError("{} must be 0, 1 (a scalar), 2 (a vector), or 3, 4 or 1001 (e8m0 blocks), not '{}'",
                         excerpt(given->name), excerpt(given->value));
      }
      // A logic file's UseScaleAB covers both operands, and a scale that a call leaves out is 1.
      const Scaling kind = is_vector ? Scaling::vector : Scaling::scalar;
      if (std::exchange(both, kind) == (is_vector ? Scaling::scalar : Scaling::vector))
        throw InputError(
            "one operand's scale is a scalar and the other's a vector, which no logic file can say");
    }
    type_.epilogue.scale_a = type_.epilogue.scale_b = both;
    type_.epilogue.scale_cd = std::max(flag(Field::scale_c), flag(Field::scale_d));
    if (flag(Field::alpha_vector)) type_.epilogue.alpha_vector = VectorAxis::m;
  }

  void read_epilogue() {
    Epilogue& epilogue = type_.epilogue;
    epilogue.gradient = flag(Field::gradient);
    epilogue.amax = flag(Field::amax);
    if (flag(Field::use_e)) epilogue.auxiliary = data_type(Field::aux_type).value_or(type_.output);
    if (const NamedValue* given = find(Field::activation);
        given != nullptr && truth_in(given->value) != false)
      epilogue.activation =
          same_letters(given->value, "swish") ? Activation::silu : activation_named(given->value);
    if (epilogue.gradient && epilogue.activation == Activation::gelu) epilogue.activation = Activation::dgelu;
    if (epilogue.gradient && epilogue.activation == Activation::relu) epilogue.activation = Activation::drelu;
    if (epilogue.gradient && epilogue.activates() && epilogue.activation != Activation::dgelu &&
        epilogue.activation != Activation::drelu)
      throw InputError("the gradient of {} is not supported", name(epilogue.activation));
    if (!flag(Field::bias)) return;
    epilogue.bias = VectorAxis::m;
    epilogue.bias_types = {
        data_type(Field::bias_type).value_or(bits(type_.output) > 8 ? type_.output : type_.compute)};
    if (const NamedValue* source = find(Field::bias_source); source != nullptr && epilogue.gradient) {
      const std::size_t index =
          source->value.size() == 1 ? std::string_view("dab").find(ascii_lower(source->value[0])) : 3;
      if (index > 2)
        throw InputError("{} must be a, b or d, not '{}'", excerpt(source->name), excerpt(source->value));
      epilogue.bias_source = static_cast<BiasSource>(index);
    }
  }

  const Fields& fields_;
  bool fnuz_;
  ProblemType type_;
};

}  // namespace

bool is_on(const NamedValue& flag) {
  const std::optional<bool> truth = truth_in(flag.value);
  if (!truth)
    throw InputError("{} must be True or False, or 1 or 0, not '{}'", excerpt(flag.name),
                     excerpt(flag.value));
  return *truth;
}

// They only steer the timing, so a value that is no number is no error.
tensile::TimedScalars scalars_of(const Fields& fields) {
  using tensile::TimedScalars;
  const auto read = [&](Field field) {
    const auto given = fields.find(field);
    std::string number = given == fields.end() ? "0" : given->second.value;
    std::ranges::replace(number, ',', '.');
    return number_in<double>(number).value_or(TimedScalars::kOther);
  };
  return {TimedScalars::alpha_for(read(Field::alpha)), TimedScalars::beta_for(read(Field::beta))};
}

Problem problem_of(const Fields& fields, Arch arch, const PlainProduct& defaults) {
  ProblemReader reader(fields, arch);
  const Shape shape = reader.shape();  // first, because a row with shifted cells fails here
  return {reader.type(defaults), shape};
}

}  // namespace heddle::shape_list
