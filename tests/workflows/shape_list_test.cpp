#include "workflows/shape_list/shape_list.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "problem/type_name.h"
#include "support/csv.h"
#include "support/error.h"
#include "tensile/problem_type.h"
#include "tensile/yaml_json.h"

namespace heddle {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

ShapeList list_of(const std::string& text, bool is_row_major = false) {
  return parse_shape_list(text, "f", Arch::gfx950, {}, is_row_major);
}

std::vector<std::string> problems_in(const std::string& text) {
  std::vector<std::string> all;
  for (const Problem& problem : list_of(text).problems)
    all.push_back(size_text(problem.shape) + " " + problem_type_name(problem.type).substr(5));
  return all;
}

TEST(ShapeList, ReadsTheScalesAndScalarsThatHipblasltOf2024Logs) {
  const std::string call = "hipblaslt-bench -m 1 -n 2 -k 3 --a_type f8_r --b_type f8_r ";
  EXPECT_EQ(problems_in(call + "--scaleA s --scaleB s\n" + call + "--scaleA v --scaleB v"),
            problems_in(call + "--scaleA 1 --scaleB 1\n" + call + "--scaleA 2 --scaleB 2"));
  const auto scalars = [&](const std::string& options) {
    return list_of(call + options).problems[0].scalars;
  };
  EXPECT_EQ(scalars(""), (tensile::TimedScalars{1, 0}));
  EXPECT_EQ(scalars("--alpha 1.000000 --beta 1.000000"), (tensile::TimedScalars{1, 1}));
  EXPECT_EQ(scalars("--alpha 0.125 --beta -1"), (tensile::TimedScalars{2, 2}));
}

TEST(ShapeList, ReadsAllThatHipblasltBenchPrints) {
  const std::string header =
      "transA,transB,grouped_gemm,batch_count,m,n,k,alpha,lda,stride_a,beta,ldb,a_type,b_type,c_type,d_type,"
      "compute_type,scaleA,scaleB,scaleD,amaxD,activation_type,bias_vector,bias_type,hipblaslt-Gflops,us\n";
  const std::string text =
      "hipBLASLt version: 1000\nwith 270.6 GB memory, max. SCLK 2200 MHz\n[0]:" + header +
      "    N,T,0,2,64,96,128,1,72,9999,0,96,f32_r,f32_r,f32_r,f32_r,xf32_r,0,0,0,0,none,0,non-supported "
      "type,9.5,2\n"
      "    --Solution index: 7\nIs supported 1 / Total solutions: 1\n[1]" +
      header +
      "    T,N,0,1,8,16,32,1,32,256,0,32,f8_r,bf8_r,f16_r,f16_r,f32_r,2,2,1,1,gelu,1,f32_r,1.5e+06,2\n";
  EXPECT_THAT(problems_in(text), ElementsAre("64x96x128x2 Ailk_Bjlk_SS_XSS_B",
                                             "8x16x32 Alik_Bljk_F8B8HS_BH_BiasS_AmaxD_A3_SABV_SCD"));
  const ShapeList list = list_of(text);
  EXPECT_EQ(list.problems[0].shape.operands[kA], (Strides{72, 9999}));
  EXPECT_THAT(list.notes, ElementsAre(HasSubstr("read: hipblaslt-Gflops, us"), HasSubstr("1, 2, 5, 6")));
}

TEST(ShapeList, ReadsCommandLinesWithTheirOwnDefaults) {
  EXPECT_THAT(
      problems_in(
          "Loading the model\nhipblaslt-bench -m 1 -n 2 -k 3\n"
          "[rank0] ./hipblaslt-bench --api_method c -m 4 -n 5 -k 6 --beta -1.5 \\\n  --transA T -r bf16_r "
          "--bias_vector --bias_source d --bias_type f32_r --activation_type swish --any_stride > log\n"
          "hipblaslt-bench --sizem=7 -n 8 -k 128 --a_type f4_r --b_type f4_r --scaleA 3 --scaleB 3\n"
          "hipblaslt-bench -m 1 -n 2 -k 3 --a_type f8_r --gradient --use_e --activation_type gelu\n"),
      ElementsAre("1x2x3 Ailk_Bljk_HHS_BH", "4x5x6 Alik_Bljk_BBS_BH_BiasS_A10",
                  "7x8x128 Ailk_Bljk_F4HS_BH_MXA32_MXB32", "1x2x3 Ailk_Bljk_F8H_HHS_BH_Grad_AuxH_A8"));
}

TEST(ShapeList, ReadsYamlLogs) {
  EXPECT_THAT(
      problems_in("- { function: matmul, M: 1, N: 2, K: 3, transA: T, transB: N, swizzleA: false, a_type: "
                  "bf16_r, b_type: bf16_r, d_type: f32_r, compute_type: c_f32_r, call_count: 7 }\n"
                  "- function: matmul\n  M: 4\n  N: 5\n  K: 6\n  batch_count: 7\n"),
      ElementsAre("1x2x3 Alik_Bljk_BSS_BH", "4x5x6x7 Ailk_Bljk_HHS_BH"));
}

TEST(ShapeList, TakesAitersSizesAsPyTorchs) {
  const std::string text =
      "M,N,K,bias,dtype,outdtype,scaleAB\n16,512,1024,False,torch.bfloat16,torch.bfloat16,False\n"
      "1,2,3,True,torch.float8_e4m3fn,torch.float16,True\n";
  EXPECT_THAT(problems_in(text),
              ElementsAre("512x16x1024 Alik_Bljk_BBS_BH", "2x1x3 Alik_Bljk_F8HS_BH_BiasH_SAB"));
  EXPECT_EQ(list_of(text, true).problems[0].shape.m, 512);
  EXPECT_THAT(
      problems_in(
          "gfx,cu_num,M,N,K,q_dtype_w,kernelId,splitK,us\ngfx950,256,1,1280,8192,torch.int8,7,0,7.6\n"),
      ElementsAre("1280x1x8192 Alik_Bljk_I8BS_BH_SABV"));
}

TEST(ShapeList, ReadsTunableOpsFiles) {
  const std::string text =
      "Validator,PT_VERSION,2.7.0\nGemmTunableOp_float_NT,nt_25088_4096_64,Gemm_Rocblas_1219,1.262\n"
      "GemmAndBiasTunableOp_BFloat16_TN,tn_1_2_3_ld_8_3_1,Default,0.1,BLAS_PARAMS: - { activation: RELU, M: "
      "1 }\n"
      "GemmStridedBatchedTunableOp_Half_NN,nn_4_5_6_B_7_ld_4_6_4\n"
      "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e5m2_BFloat16_TN,tn_1_2_3_ld_3_3_1_rw_1_bias_None\n"
      "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_Half_TN,tn_1_2_3_ld_3_3_1_rw_0_bias_BFloat16\n";
  EXPECT_THAT(problems_in(text),
              ElementsAre("25088x4096x64 Ailk_Bjlk_SSS_B", "1x2x3 Alik_Bljk_BBS_BH_BiasB_A5",
                          "4x5x6x7 Ailk_Bljk_HHS_BH", "1x2x3 Alik_Bljk_F8B8BS_BH_SABV",
                          "1x2x3 Alik_Bljk_F8HS_BH_BiasB_SAB"));
  EXPECT_EQ(list_of(text).problems[1].shape.operands[kA].leading, 8);
}

TEST(ShapeList, TellsTheTypeOfDFromDtype) {
  EXPECT_THAT(problems_in("m,n,k,d_type,note\n1,2,3,f32_r\nm,n,k,dtype\n1,2,3,f32_r\n"),
              ElementsAre("1x2x3 Alik_Bljk_BSS_BH", "1x2x3 Alik_Bljk_SSS_B"));
}

TEST(ShapeList, TakesASeparatorAtTheEndOfARow) {
  EXPECT_THAT(problems_in("m,n,k\n128,256,512,\nm,n,k,dtype\n128,256,512,f16,\n"),
              ElementsAre("128x256x512 Alik_Bljk_BBS_BH", "128x256x512 Alik_Bljk_HHS_BH"));
}

TEST(ShapeList, NamesTheLineAndCauseOfWhatItCannotHonour) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"m,n,k,note\n64,64,64,\"big one\n1,2,3,a\n4,5,6,b\n", "f:2: a quote"},
      {"m,n,k,note\n64,64,64,\"big one\n1,2,3,\"a\"\n", "f:2: a quote"},
      {"m,n,k,note\n64,64,64,\"big one\n1,2,3,a 12\"\n", "f:2: a quote"},
      {"m,n,k,note\n4,096,64,64\n", "thousands separator"},
      {"m,n,k,note\n16,384,64,64\n", "thousands separator"},
      {"m,n,k,batch\n4,096,64,64\n", "thousands separator"},
      {"m,n,k,batch\n16,384,64,64,\n", "thousands separator"},
      {"layer,m,n,k,us\n1,2,3,4\n", "f:2: this row has 4 cells"},
      {"1,2,3\nm,n,k\n4,5,6\n", "f:1: this row of numbers"},
      {"m,n,k,a_layout\n1,2,3,row\n", "f:2: 'a_layout'"},
      {"m,n,k,weights\n1,2,3,fp8\n", "f:2: 'weights'"},
      {"m,n,k,c_type,d_type\n1,2,3,f16_r,f32_r\n", "c_type and d_type differ"},
      {"m,n,k,transpose,transA\n1,2,3,TN,N\n", "transA contradicts transpose"},
      {"M,N,K,bpreshuffle\n1,2,3,False\n1,2,3,True\n", "f:3: bpreshuffle is on"},
      {"m,n,k,problem_type\n1,2,3,Cijk_Alik_Bljk_BBS_BH_Gate\n", "is not a problem type"},
      {"m,n,k,problem_type,dtype\n1,2,3,Cijk_Alik_Bljk_BBS_BH,f16\n", "keep one"},
      {"\nhipblaslt-bench -m 1 -m 2 -n 2 -k 3\n", "f:2: -m is given twice"},
      {"hipblaslt-bench -m 1 -n 2 -k\n", "-k must be a whole number"},
      {"hipblaslt-bench -m 1 -n 2 -k 3 --swizzleA\n", "--swizzleA is on"},
      {"hipblaslt-bench -m 1 -n 2 -k 3 --scaleA 5\n", "--scaleA must be"},
      {"hipblaslt-bench -m 1 -n 2 -k 3 --activation_type mish\n", "unknown activation"},
      {"hipblaslt-bench -m 1 -n 2 -k 3\n  --transA T\n", "f:2: these options belong to no command"},
      {"- {M: 1, N: 2, K: 3}\n- { function: matmul, M: 128\n", "f:2: broken YAML"},
      {"GemmTunableOp_Half_TN,tn_1_2_3_ld_3\n", "cut short"},
      {"GemmTunableOp_Half_TN,nn_1_2_3\n", "contradicts"},
      {"GroupedGemmTunableOp_Half_TN,tn_1_2_3\n", "does not know the operation"},
  };
  for (const auto& mistake : mistakes)
    EXPECT_THAT([&] { list_of(mistake.first); }, ThrowsMessage<InputError>(HasSubstr(mistake.second)))
        << mistake.first;
  EXPECT_THAT([] { list_of("m,n,k,lda\n1,2,3,4\n", true); },
              ThrowsMessage<InputError>(HasSubstr("--row-major")));
}

ProblemType random_type(std::mt19937& random) {
  const auto coin = [&] { return random() % 2 == 0; };
  const auto any_type = [&] {
    const auto type = static_cast<DataType>(random() % static_cast<int>(DataType::e8m0));
    return type == DataType::xf32 ? DataType::f32 : type;
  };
  ProblemType type{.output = any_type(), .use_beta = coin(), .batched = coin(), .grouped = coin()};
  for (OperandType& operand : type.operands) {
    const DataType stored = any_type();
    operand = {stored, coin() ? stored : any_type(), coin(), coin() ? 32 : 0};
    if (operand.scale_block != 0 && coin()) operand.scale_type = coin() ? DataType::e4m3 : DataType::e5m3;
  }
  if (OperandType& operand = type.operands[coin()]; (operand.sparse = coin()))
    operand.metadata_k_contiguous = coin();
  Epilogue& epilogue = type.epilogue;
  epilogue.scale_a = epilogue.scale_b = static_cast<Scaling>(random() % 3);
  epilogue.alpha_vector = static_cast<VectorAxis>(random() % 4);
  epilogue.bias = static_cast<VectorAxis>(random() % 4);
  if (epilogue.bias != VectorAxis::none) epilogue.bias_types = {DataType::f32, DataType::bf16};
  for (bool* flag : {&epilogue.scale_cd, &epilogue.any_activation, &epilogue.amax, &epilogue.gradient})
    *flag = coin();
  if (!epilogue.any_activation)
    epilogue.activation = static_cast<Activation>(random() % kActivationNames.size());
  if (coin()) epilogue.auxiliary = any_type();
  if (coin()) epilogue.gate_types = {DataType::f32, DataType::e4m3};
  type.stochastic_rounding = coin();
  if (epilogue.sums_bias()) epilogue.bias_source = static_cast<BiasSource>(random() % 3);
  return type;
}

TEST(ShapeList, AnyTypeComesBackFromResultsAndFromALogicFile) {
  std::mt19937 random(1);
  for (int i = 0; i < 500; ++i) {
    const ProblemType type = random_type(random);
    const std::string name = problem_type_name(type);
    ASSERT_TRUE(list_of("m,n,k,problem_type\n1,2,3," + name).problems.at(0).type == type) << name;
    const tensile::Document stored(tensile::yaml_line(tensile::stored_problem_type(type)), "f");
    ASSERT_TRUE(tensile::read_problem_type(stored.root(), Arch::gfx950).type == type) << name;
  }
}

TEST(Csv, KeepsTextAsText) {
  const std::vector<std::string> cells = {"a, \"b\"", "", " c\nd", "-1.5"};
  const std::string text = csv_line(cells) + csv_line({"=1+1", "@x", "-x"});
  CsvReader reader(text, "f");
  EXPECT_EQ(reader.next()->cells, cells);
  const CsvRecord formulas = *reader.next();
  EXPECT_EQ(formulas.line, 3);
  EXPECT_THAT(formulas.cells, ElementsAre("'=1+1", "'@x", "'-x"));
  EXPECT_FALSE(reader.next());
}

}  // namespace
}  // namespace heddle
