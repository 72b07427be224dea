#include "tensile/config.h"

#include <gmock/gmock.h>

#include "tensile/settings_text.h"
#include "tensile/yaml_json.h"

namespace heddle::tensile {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Sweep sweep_of(std::string_view type, std::string_view sweep, Arch arch = Arch::gfx950) {
  return parse_config(fmt::format("BenchmarkProblems:\n- - {{{}}}\n  - {{{}}}", type, sweep), "c.yaml", arch)
      .sweeps.at(0);
}

std::vector<std::string> solutions_of(std::string_view sweep) {
  const SolutionSpace space = sweep_of("DataType: B", sweep).solutions;
  std::vector<std::string> all;
  for (std::uint64_t i = 0; i < space.count(); ++i) all.push_back(to_string(space.at(i)));
  return all;
}

Sizes sizes_in(std::string_view entries, bool batched = true) {
  return sweep_of(fmt::format("DataType: B, Batched: {}", batched),
                  fmt::format("BenchmarkFinalParameters: [ProblemSizes: [{}]]", entries))
      .sizes;
}

std::vector<std::string> sizes_of(std::string_view entries, bool batched = true) {
  const Sizes sizes = sizes_in(entries, batched);
  std::vector<std::string> all;
  for (std::size_t i = 0; i < sizes.count(); ++i) all.push_back(size_text(sizes.at(i)));
  return all;
}

TEST(Sweep, VariesTheFirstNameFastest) {
  EXPECT_THAT(solutions_of("ForkParameters: [DepthU: [32, 64], StaggerU: [0, 4]]"),
              ElementsAre("DepthU: 32, StaggerU: 0", "DepthU: 64, StaggerU: 0", "DepthU: 32, StaggerU: 4",
                          "DepthU: 64, StaggerU: 4"));
}

TEST(Sweep, LetsForkAndTheLastRepeatWin) {
  EXPECT_THAT(solutions_of("ForkParameters: [DepthU: [16], DepthU: [64]], BenchmarkCommonParameters: "
                           "[DepthU: [32], SourceSwap: [1]]"),
              ElementsAre("DepthU: 64, SourceSwap: True"));
}

TEST(Sweep, MovesAGroupsParametersTogether) {
  EXPECT_THAT(
      solutions_of(
          "ForkParameters: [Groups: [[{DepthU: 32, StaggerU: 0}, {DepthU: 64}], [{SourceSwap: true}]]]"),
      ElementsAre("DepthU: 32, StaggerU: 0, SourceSwap: True", "DepthU: 64, SourceSwap: True"));
}

TEST(Sizes, ExpandEveryFormOfRange) {
  EXPECT_THAT(sizes_of("Exact: [1, 2, 3, 4]"), ElementsAre("1x2x4x3"));
  EXPECT_THAT(sizes_of("Exact: [1, 2, 4]", false), ElementsAre("1x2x4"));
  EXPECT_THAT(sizes_of("Range: [[16, 48], 0, [1], [8]]"), ElementsAre("16x16x8", "32x32x8", "48x48x8"));
  EXPECT_THAT(sizes_of("Range: [[1, 5, 7], [2, 4], [1], 1]"),
              ElementsAre("1x2x2", "6x2x2", "1x4x4", "6x4x4"));
  EXPECT_THAT(sizes_of("Range: [[1], [1], [1], [10, 10, 5, 56]]"),
              ElementsAre("1x1x10", "1x1x20", "1x1x35", "1x1x55"));
}

TEST(Sizes, TakeLeadingDimensionsForDCAndAB) {
  const Shape shape = sizes_in("Exact: [1, 2, 3, 4, 50, 60, 70, 80]").at(0);
  EXPECT_THAT(
      (std::array{shape.d.leading, shape.c.leading, shape.operands[kA].leading, shape.operands[kB].leading}),
      ElementsAre(50, 60, 70, 80));
  EXPECT_EQ(sizes_in("Exact: {sizes: [1, 2, 3, 4], stridesB: [1, 8, 64]}").at(0).operands[kB],
            (Strides{8, 64}));
}

TEST(ProblemType, DefaultsToNTAndReadsF8ByTarget) {
  const ProblemType type =
      sweep_of("DataType: f8b8, DestDataType: h, HighPrecisionAccumulate: 1", "", Arch::gfx942).type;
  EXPECT_EQ(type.operands[kA], (OperandType{DataType::e4m3_fnuz, DataType::e4m3_fnuz, false}));
  EXPECT_EQ(type.operands[kB], (OperandType{DataType::e5m2_fnuz, DataType::e5m2_fnuz, false}));
  EXPECT_EQ(type.compute, DataType::f32);
  EXPECT_EQ(sweep_of("DataType: F8", "").type.operands[kA].stored, DataType::e4m3);
  EXPECT_EQ(sweep_of("DataType: 11", "").type.operands[kA].stored, DataType::e4m3_fnuz);
}

TEST(ProblemType, RefusesByNameWhatHeddleLacks) {
  for (const char* type : {"DataType: I64", "DataType: B, UseRMSEpilogue: True"}) {
    const auto refusal = sweep_of(type, "").refusal;
    ASSERT_TRUE(refusal.has_value()) << type;
    EXPECT_EQ(refusal->kind(), Rejection::Kind::unsupported);
  }
}

TEST(ProblemType, IsStoredWithNumbersForItsTypes) {
  EXPECT_EQ(yaml_line(*sweep_of("DataType: f8, DestDataType: B, BiasDataTypeList: [s, h], UseScaleAB: ''", "",
                                Arch::gfx942)
                           .logic_header.problem_type),
            "{DataType: 11, DestDataType: 7, BiasDataTypeList: [0, 4], UseScaleAB: \"\"}");
}

TEST(SettingsText, ReadsWhatIsPrintedAndWhatIsTyped) {
  for (const char* text :
       {"DepthU: 64, ClusterDim: [2, 1], SourceSwap: True", "DepthU=64,ClusterDim=[2,1],SourceSwap=1",
        R"({"DepthU":64,"ClusterDim":[2,1],"SourceSwap":true})"}) {
    EXPECT_EQ(to_string(parse_settings(text)), "DepthU: 64, ClusterDim: [2, 1], SourceSwap: True");
  }
  EXPECT_TRUE(parse_settings("").empty());
  EXPECT_EQ(to_string(parse_settings(R"(MainLoopScheduleFile="a=b: \"c\", #2.json")")),
            R"(MainLoopScheduleFile: a=b: "c", #2.json)");
  EXPECT_THAT([] { parse_settings("DepthU=32, DepthU=64"); }, ThrowsMessage<InputError>(HasSubstr("twice")));
  EXPECT_THAT([] { parse_settings("DepthU:\u00a064"); },
              ThrowsMessage<InputError>(HasSubstr("no-break space")));
  EXPECT_THAT([] { parse_settings("DepthV=64"); },
              ThrowsMessage<InputError>(HasSubstr("did you mean DepthU?")));
}

}  // namespace
}  // namespace heddle::tensile
