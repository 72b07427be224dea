// Reads a name such as Cijk_Alik_Bljk_F8BS_BH_BiasS_SABV, which is how results.csv says what was tuned.
#include "problem/type_name.h"

#include <algorithm>
#include <vector>

#include "support/error.h"
#include "support/text.h"
#include "workflows/shape_list/fields.h"

namespace heddle::shape_list {
namespace {

class NameReader {
 public:
  explicit NameReader(std::string_view name) : rest_(name) {}

  // The parts are in the order of problem_type_name(). What is not understood is left unread.
  ProblemType read() {
    auto& [a, b] = type_.operands;
    type_.batched = take("Cijk");
    a.k_contiguous = type_.batched ? !take("_Ailk") && take("_Alik") : !take("Cij_Aik") && take("Cij_Aki");
    b.k_contiguous = type_.batched ? !take("_Bjlk") && take("_Bljk") : !take("_Bjk") && take("_Bkj");
    take("_");
    const std::vector<DataType> stored = take_types();
    const std::vector<DataType> used = stored.size() == 2 && take("_") ? take_types() : stored;
    if (used.size() < 3) return type_;
    a.multiplied = used.front();
    b.multiplied = used[used.size() - 3];
    a.stored = stored.size() == 2 ? stored[kA] : a.multiplied;
    b.stored = stored.size() == 2 ? stored[kB] : b.multiplied;
    type_.output = used[used.size() - 2];
    type_.compute = used.back();
    for (const Side side : kSides) type_.operands[side].swizzled = take("_ST" + letter(side));
    type_.use_beta = take_part("_BH") || take_part("_B");
    take_part("_H");
    for (const Side side : kSides) read_operand(type_.operands[side], letter(side));
    if (take("_MXD")) type_.output_scale_block = take_number();
    type_.power_of_two_scales = take("_Pow2");
    type_.grouped = take("_GG");
    type_.stochastic_rounding = take("_SR");
    read_epilogue(type_.epilogue);
    return type_;
  }

 private:
  bool take(std::string_view start) { return strip(rest_, start); }
  bool take_part(std::string_view part) { return rest_.substr(0, rest_.find('_', 1)) == part && take(part); }

  int take_number() {
    const std::string_view digits = rest_.substr(0, rest_.find('_'));
    take(digits);
    return number_in<std::uint8_t>(digits).value_or(0);
  }

  VectorAxis take_axis() {
    return take("MN") ? VectorAxis::either : take("N") ? VectorAxis::n : VectorAxis::m;
  }

  // DataType lists F8N after F8, and likewise for the others, so searching backwards finds the longest match.
  std::vector<DataType> take_types() {
    std::vector<DataType> types;
    for (int i = kDataTypeCount - 1; i >= 0; --i) {
      if (!take(tensile_letters(static_cast<DataType>(i)))) continue;
      types.push_back(static_cast<DataType>(i));
      i = kDataTypeCount;
    }
    return types;
  }

  void read_operand(OperandType& operand, const std::string& letter) {
    if (take("_MX" + letter)) operand.scale_block = take_number();
    if (take("_Scale")) {
      for (const DataType type : take_types()) operand.scale_type = type;
    }
    if (take("_Rows" + letter)) operand.scale_rows = take_number();
    if (take("_Pack" + letter)) {
      operand.packing = static_cast<Packing>(std::clamp(take_number(), 1, static_cast<int>(Packing::mxfp4)));
    }
    operand.sparse = take("_SP" + letter);
    operand.metadata_k_contiguous = !take("ML1");
  }

  void read_epilogue(Epilogue& epilogue) {
    if (take("_Bias")) {
      epilogue.bias = take_axis();
      epilogue.bias_types = take_types();
    }
    if (take("_BiasSrc") && !take("D"))
      epilogue.bias_source = take("B") || !take("A") ? BiasSource::b : BiasSource::a;
    epilogue.gradient = take("_Grad");
    if (take("_Aux")) {
      for (const DataType type : take_types()) epilogue.auxiliary = type;
    }
    epilogue.amax = take("_AmaxD");
    epilogue.any_activation = take("_HAS");
    if (take("_A")) epilogue.activation = static_cast<Activation>(take_number() % kActivationNames.size());
    if (take("_SAB")) epilogue.scale_a = epilogue.scale_b = take("V") ? Scaling::vector : Scaling::scalar;
    epilogue.scale_cd = take("_SCD");
    if (take("_SAV")) epilogue.alpha_vector = take_axis();
    if (take("_Gate")) epilogue.gate_types = take_types();
    if (take("_GLU")) epilogue.glu = take_number() == 1 ? Glu::plain : Glu::clamped;
  }

  std::string_view rest_;
  ProblemType type_;
};

}  // namespace

ProblemType problem_type_named(std::string_view name) {
  ProblemType type = NameReader(name).read();
  if (problem_type_name(type) != name)
    throw InputError("'{}' is not a problem type as Heddle's results.csv names one", excerpt(name));
  return type;
}

}  // namespace heddle::shape_list
