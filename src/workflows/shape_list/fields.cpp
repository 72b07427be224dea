#include "workflows/shape_list/fields.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "problem/plain_type.h"
#include "support/spelling.h"
#include "support/text.h"

namespace heddle::shape_list {
namespace {

// The normalised names of each field, separated by spaces.
constexpr auto kFieldNames = std::to_array<std::pair<Field, std::string_view>>({
    {Field::m, "m sizem"},
    {Field::n, "n sizen"},
    {Field::k, "k sizek"},
    {Field::batch, "batch b batchcount batchsize"},
    {Field::dtype, "dtype type datatype precision indtype intype inputdtype inputtype"},
    {Field::d_type, "outdtype outtype otype outputdtype outputtype destdatatype"},
    {Field::transposes, "transpose layout trans transposes"},
    {Field::problem_type, "problemtype"},
    {Field::trans_a, "transa transposea"},
    {Field::trans_b, "transb transposeb"},
    {Field::a_type, "atype adtype dtypea datatypea"},
    {Field::b_type, "btype bdtype dtypeb datatypeb"},
    {Field::multiplied_a, "computeinputtypea"},
    {Field::multiplied_b, "computeinputtypeb"},
    {Field::lda, "lda"},
    {Field::ldb, "ldb"},
    {Field::stride_a, "stridea"},
    {Field::stride_b, "strideb"},
    {Field::scale_a, "scalea"},
    {Field::scale_b, "scaleb"},
    {Field::ldc, "ldc"},
    {Field::ldd, "ldd"},
    {Field::lde, "lde"},
    {Field::stride_c, "stridec"},
    {Field::stride_d, "strided"},
    {Field::stride_e, "stridee"},
    {Field::c_type, "ctype"},
    {Field::compute_type, "computetype computedatatype"},
    {Field::scale_ab, "scaleab"},
    {Field::scale_c, "scalec"},
    {Field::scale_d, "scaled"},
    {Field::alpha_vector, "scalealphavector"},
    {Field::bias, "bias biasvector usebias hasbias"},
    {Field::bias_type, "biastype biasdtype"},
    {Field::bias_source, "biassource"},
    {Field::activation, "activation activationtype act"},
    {Field::gradient, "gradient"},
    {Field::use_e, "usee"},
    {Field::aux_type, "auxtype"},
    {Field::amax, "amaxd"},
    {Field::alpha, "alpha"},
    {Field::beta, "beta"},
    {Field::quantised_type, "qdtypew"},
    {Field::unsupported, "groupedgemm swizzlea swizzleb bpreshuffle amaxscalea amaxscaleb batchmode sparse"},
    {Field::note, "note notes comment comments description remark remarks"},
    // Labels; what is given at launch; and names that could_change_problem() would suspect.
    {Field::inert,
     "name layer group model label kernel kernelname parameters alphai betai scaletype "
     "activationarg1 activationarg2 anystride libtype function"},
});

bool any_word(std::string_view words, const auto& holds) {
  return std::ranges::any_of(std::views::split(words, ' '),
                             [&](auto word) { return holds(std::string_view(word.begin(), word.end())); });
}

}  // namespace

std::string normalised(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](char c) { return !is_ascii_alnum(c); });
  return letters;
}

Field field_named(std::string_view name) {
  const std::string letters = name == "-r" ? "precision" : normalised(name);
  // dtype is the inputs' type, and d_type D's.
  if (letters == "dtype" && lower_case(name).find("dtype") == std::string::npos) return Field::d_type;
  // The plain words "scaled" and "strided" do not mean scaleD and stride_d.
  if (lower_case(name) == "strided" || name == "scaled" || name == "Scaled") return Field::unknown;
  for (const auto& [field, names] : kFieldNames) {
    if (any_word(names, [&](std::string_view known) { return known == letters; })) return field;
  }
  return Field::unknown;
}

bool could_change_problem(std::string_view name, std::string_view value) {
  constexpr std::string_view kStems =
      "transp layout major stride leading dtype precision batch scal bias activation epilog spars swizzl "
      "shuffl quant";
  static constexpr auto kShortNames =
      std::to_array<std::string_view>({"dtype", "batch", "transa", "transb", "transpose", "outdtype"});
  const std::string letters = normalised(name);
  return any_word(kStems, [&](std::string_view stem) { return letters.find(stem) != std::string::npos; }) ||
         !misspelt_name(letters, kShortNames).empty() || data_type_spelt(value, false) ||
         any_word("TN NN NT TT", [&](std::string_view pair) { return same_letters(pair, value); });
}

}  // namespace heddle::shape_list
