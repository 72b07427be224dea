// The kernels for block scales, gates, 4-bit weights, 8-bit output and integers, under each way in which they
// are built. They run on a Hopper GPU if there is a driver, and otherwise in the stand-in's interpreter. The
// inputs are small whole numbers and the scales powers of two, so every sum is exact in any order.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <random>
#include <sstream>

#include "../bench/hopper/jobs.h"
#include "nvidia/launch/cuda_device.h"
#include "nvidia/launch/gemm.h"
#include "nvidia/sm90/generate.h"
#include "problem/number.h"
#include "problem/packed_layout.h"
#include "support/error.h"

namespace heddle::nvidia {
namespace {

// The words name the inputs, and then any gate, bias and output.
ProblemType format_named(const std::string& words) {
  using enum DataType;
  ProblemType type{.use_beta = false, .epilogue = {.convention = Convention::pytorch}};
  auto& [a, b] = type.operands;
  const auto scaled = [](DataType stored, int rows) {
    return OperandType{
        .stored = stored, .multiplied = e4m3, .scale_block = 128, .scale_type = f32, .scale_rows = rows};
  };
  std::istringstream stream(words);
  for (std::string word; stream >> word;) {
    if (word == "f16") a = b = {f16, f16}, type.output = f16;
    if (word == "int8") a = b = {i8, i8};
    if (word == "blocks") a = scaled(e4m3, 128), b = scaled(e4m3, 1);
    if (word == "rows") a = b = scaled(e4m3, 1);
    if (word == "quantising") a = scaled(e4m3, 128), b = scaled(bf16, 1);
    if (word == "pow2") type.power_of_two_scales = true;
    if (word == "int4") a.packing = Packing::int4, a.scale_block = 128, a.scale_type = bf16;
    if (word == "zeros") a.packing = Packing::int4_with_zeros, a.scale_block = 32, a.scale_type = f16;
    if (word == "mxfp4") a.packing = Packing::mxfp4, a.scale_block = 32;
    if (word == "swiglu") type.epilogue.glu = Glu::plain, type.epilogue.activation = Activation::silu;
    if (word == "clamped") type.epilogue.glu = Glu::clamped;
    if (word == "bias") type.epilogue.bias = VectorAxis::m, type.epilogue.bias_types = {bf16};
    if (word == "to_f32") type.output = f32;
    if (word == "to_i32") type.output = type.compute = i32;
    if (word == "to_fp8") type.output = e4m3, type.output_scale_block = 128;
  }
  return type;
}

// Null if the machine has neither a Hopper GPU nor the stand-in.
std::unique_ptr<Device> gpu_or_stand_in() {
  if (dlopen("libcuda.so.1", RTLD_NOW) == nullptr) {
    setenv("STAND_IN_SMS", "8", 0);  // so that a block has several tiles
    dlopen((std::filesystem::canonical("/proc/self/exe").parent_path() / "cuda/libcuda.so.1").c_str(),
           RTLD_NOW);
  }
  try {
    return open_cuda_device(0);
  } catch (const NoDevice&) {
    return nullptr;
  }
}

// One product with random inputs, each in a buffer that ends where it does.
class FormatTrial {
 public:
  FormatTrial(Device& device, const ProblemType& type, const Shape& sizes, unsigned seed)
      : device_(device), type_(type), shape_(with_least_strides(type, sizes)), random_(seed) {
    for (const Side side : kSides) {
      if (type.operands[side].is_packed())
        make_packed();
      else
        make_operand(side);
    }
    if (!type.epilogue.adds_bias()) return;
    for (double& value : bias_) value = whole(-8, 8);
    call_.epilogue_input(EpilogueInput::bias) = upload(DataType::bf16, bias_);
  }

  // Throws a Rejection if the solution cannot serve.
  void check(const Solution& solution) {
    const std::int64_t lines = shape_.n * shape_.batch;
    const std::int64_t blocks = ceil_div(length_, kScaleBlock);
    shape_.d_scales = {blocks, 1, shape_.n * blocks};
    cuda::Gpu& gpu = cuda::Gpu::get(0);
    const cuda::Gemm gemm(gpu, gpu.properties(), {type_, shape_}, {}, solution);
    call_.arguments.alpha = is_integer(type_.compute) ? -3 : 1.0 / 64;
    call_.d = poisoned(lines * length_ * bytes(type_.output));
    call_.d_scales = poisoned(lines * blocks * kScaleBytes);
    gemm.launch(call_, poisoned(gemm.workspace_bytes()), nullptr);
    const std::vector<double> d = download(type_.output, call_.d, lines * length_);
    const std::vector<double> scales = download(DataType::f32, call_.d_scales, lines * blocks);
    for (std::int64_t block = 0; block < lines * blocks && !testing::Test::HasFatalFailure(); ++block) {
      const std::int64_t first = block % blocks * kScaleBlock;
      const auto values = std::span(d).subspan(block / blocks * length_ + first,
                                               std::min<std::int64_t>(kScaleBlock, length_ - first));
      check_block(block / blocks, first, values, type_.output_scale_block != 0 ? scales[block] : 1);
    }
  }

 private:
  int whole(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }
  Address poisoned(std::uint64_t bytes) { return device_.allocate("", bytes, 0xFF, Access::read_write); }

  Address upload(const std::string& content) {
    const Address address = poisoned(content.size());
    device_.write(address, content);
    return address;
  }

  Address upload(DataType type, const std::vector<double>& values) {
    std::string content(values.size() * bytes(type), '\0');
    for (std::size_t i = 0; i < values.size(); ++i)
      store_element(type, content, i * bits(type), encode(type, values[i]));
    return upload(content);
  }

  std::vector<double> download(DataType type, Address address, std::int64_t count) {
    const std::string content = device_.read(address, count * bytes(type));
    std::vector<double> values(count);
    for (std::int64_t i = 0; i < count; ++i)
      values[i] = decode(type, load_element(type, content, i * bits(type)));
    return values;
  }

  // A block that the launch quantises has a 7, so that its scale is a power of two too.
  void make_operand(Side side) {
    const OperandType& operand = type_.operands[side];
    const std::int64_t rows = shape_.rows(side);
    const std::int64_t part = rows / type_.row_parts(side);
    const std::int64_t part_scales = ceil_div(part, operand.scale_rows);
    const std::int64_t scale_rows = part_scales * type_.row_parts(side);
    const std::int64_t blocks = ceil_div(shape_.k, kScaleBlock);
    ScaleStrides& strides = shape_.scales[side];
    const std::int64_t padded = round_up(scale_rows, 4);  // which lets TMA read them
    strides = random_() % 3 == 0 ? ScaleStrides{blocks, 1, padded * blocks}
                                 : ScaleStrides{1, padded, padded * blocks};
    std::vector<double> scales(strides.batch * shape_.batch, 1);
    for (double& scale : scales) scale = operand.scale_block != 0 ? std::exp2(whole(-2, 1)) : 1;
    std::vector<double> stored;
    for (std::int64_t line = 0; line < rows * shape_.batch; ++line) {
      const std::int64_t scale_row = line % rows / part * part_scales + line % part / operand.scale_rows;
      for (std::int64_t k = 0; k < shape_.k; ++k) {
        const double code = operand.is_quantised_at_launch() && k % kScaleBlock == 0 ? 7 : whole(-3, 3);
        values_[side].push_back(
            code *
            scales[line / rows * strides.batch + scale_row * strides.row + k / kScaleBlock * strides.block]);
        stored.push_back(operand.has_strided_scales() ? code : values_[side].back());
      }
    }
    call_.operands[side] = upload(operand.stored, stored);
    if (operand.has_strided_scales()) call_.block_scales[side] = upload(DataType::f32, scales);
  }

  void make_packed() {
    const OperandType& operand = type_.operands[kA];
    const PackedLayout layout(operand, shape_.m, shape_.k);
    std::string content(layout.bytes() * shape_.batch, '\0');
    for (std::int64_t line = 0; line < shape_.m * shape_.batch; ++line) {
      std::vector<std::uint8_t> codes;
      std::vector<std::uint16_t> scales;
      std::vector<std::uint8_t> zeros;
      for (std::int64_t k = 0; k < shape_.k; ++k) {
        if (k % operand.scale_block == 0) {
          scales.push_back(encode(operand.scale_type, std::exp2(whole(-2, 1))));
          zeros.push_back(operand.packing == Packing::int4 ? 8 : whole(0, 15));
        }
        codes.push_back(whole(0, 15));
        const double value = operand.packing == Packing::mxfp4 ? decode(DataType::e2m1, codes.back())
                                                               : codes.back() - zeros.back();
        values_[kA].push_back(value * decode(operand.scale_type, scales.back()));
      }
      const auto matrix =
          std::as_writable_bytes(std::span(content)).subspan(line / shape_.m * layout.bytes());
      layout.write_row(matrix, line % shape_.m, codes, scales, zeros);
    }
    call_.operands[kA] = upload(content);
  }

  [[nodiscard]] double expected(std::int64_t line, std::int64_t m) const {
    const auto linear = [&](std::int64_t row) {
      const double* const a = values_[kA].data() + (line / shape_.n * shape_.m + row) * shape_.k;
      const double* const b = values_[kB].data() + line * shape_.k;
      double sum = 0;
      for (std::int64_t k = 0; k < shape_.k; ++k) sum += a[k] * b[k];
      return call_.arguments.alpha * sum + bias_[row];
    };
    const double first = linear(m);
    if (!type_.epilogue.has_glu()) return first;
    if (type_.epilogue.glu == Glu::plain) return first / (1 + std::exp(-first)) * linear(length_ + m);
    const double gate = std::min(first, 7.0);
    return gate / (1 + std::exp(-1.702 * gate)) * (std::clamp(linear(length_ + m), -7.0, 7.0) + 1);
  }

  // Each value is one that a result within f32's error of the exact one rounds to.
  void check_block(std::int64_t line, std::int64_t first, std::span<const double> values,
                   double scale) const {
    const bool is_exact = !type_.epilogue.has_glu() && type_.output_scale_block == 0;
    double largest = 0;
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      const double exact = expected(line, first + i);
      const double slack = is_exact ? 0 : 1e-5 * std::abs(exact) + 1e-30;
      largest = std::max(largest, std::abs(exact));
      ASSERT_GE(values[i], rounded(type_.output, (exact - slack) / scale)) << line << ", " << first + i;
      ASSERT_LE(values[i], rounded(type_.output, (exact + slack) / scale)) << line << ", " << first + i;
    }
    if (type_.output_scale_block == 0) return;
    ASSERT_GE(scale, largest / 448 * (1 - 1e-5));
    ASSERT_LE(scale, largest / 448 * (1 + 1e-5) * (type_.power_of_two_scales ? 2 : 1) + 1e-30);
    if (type_.power_of_two_scales) {
      ASSERT_EQ(scale, std::exp2(std::ilogb(scale)));
    }
  }

  Device& device_;
  ProblemType type_;
  Shape shape_;
  std::mt19937 random_;
  std::int64_t length_ = output_extents(type_, shape_).length;
  PerSide<std::vector<double>> values_;
  std::vector<double> bias_ = std::vector<double>(shape_.m);
  Call call_;
};

struct FormatFamily {
  const char* format;
  const char* solution;
  const char* size;
};

void PrintTo(const FormatFamily& family, std::ostream* out) {
  *out << family.format << ": " << family.solution;
}

constexpr auto kFormatFamilies = std::to_array<FormatFamily>({
    {"blocks", "BlockTile=256x128 SourceSwap=1 ClusterDim=1x2", "584x260x272"},
    {"blocks bias", "BlockTile=176x128 SourceSwap=1", "456x130x400"},
    {"blocks", "BlockTile=128x256 SourceSwap=1 ClusterDim=2x1", "328x270x144"},
    {"blocks", "BlockTile=256x128 SourceSwap=1 FitTiles=1", "456x130x256"},
    {"blocks", "BlockTile=128x256", "328x261x144"},
    {"blocks to_f32", "BlockTile=64x8 DepthU=512", "712x5x1104x2"},
    {"blocks", "BlockTile=192x16 DepthU=256 ClusterSplitU=3", "392x13x400"},
    {"blocks", "BlockTile=64x64 StreamK=3 PingPong=1", "328x70x1040"},
    {"blocks bias", "BlockTile=128x32 GlobalSplitU=3", "201x33x777"},
    {"blocks", "BlockTile=128x48 SumParts=2", "136x50x400"},
    {"rows to_f32", "BlockTile=128x64", "200x70x272"},
    {"quantising to_f32", "BlockTile=128x32 DepthU=256 ClusterSplitU=2", "200x37x651x2"},
    {"quantising pow2", "BlockTile=128x128 SourceSwap=1", "136x140x264"},
    {"swiglu", "BlockTile=128x256 FitTiles=1 ClusterDim=2x1", "400x300x72"},
    {"swiglu bias", "BlockTile=208x128 SourceSwap=1 ClusterDim=2x1", "496x260x72"},
    {"swiglu", "BlockTile=128x128 PingPong=1 ClusterDim=2x1", "528x400x72"},
    {"swiglu", "BlockTile=160x128 SourceSwap=1 PingPong=1 ClusterDim=1x2", "592x400x72"},
    {"swiglu", "BlockTile=256x128 SourceSwap=1 FitTiles=1 ClusterDim=1x2", "880x256x72"},
    {"f16 clamped bias", "BlockTile=64x24", "202x30x136x2"},
    {"swiglu", "BlockTile=144x64 SourceSwap=1 ClusterDim=2x1", "404x70x72"},
    {"swiglu bias to_f32", "BlockTile=128x24 GlobalSplitU=2", "202x30x136"},
    {"swiglu", "BlockTile=128x16 ClusterSplitU=2", "304x9x200"},
    {"swiglu", "BlockTile=64x8 StreamK=3", "592x3x600"},
    {"blocks swiglu", "BlockTile=256x128 SourceSwap=1", "656x130x256"},
    {"quantising clamped bias", "BlockTile=64x16 DepthU=256", "330x19x400"},
    {"blocks swiglu bias to_fp8", "BlockTile=256x128 SourceSwap=1", "656x130x256"},
    {"blocks to_fp8 pow2", "BlockTile=128x64 SourceSwap=1 ClusterSplitU=2", "333x70x256"},
    {"blocks swiglu to_fp8", "BlockTile=64x16", "330x19x256"},
    {"to_fp8", "BlockTile=128x64 GlobalSplitU=2", "264x70x200x2"},
    {"int4", "BlockTile=128x8 DepthU=256", "200x5x872"},
    {"int4", "BlockTile=128x256 DepthU=64 ClusterDim=2x1", "200x270x136"},
    {"f16 zeros bias", "BlockTile=64x16 DepthU=128 ClusterSplitU=2", "201x37x416x2"},
    {"zeros", "BlockTile=256x64 DepthU=128 GlobalSplitU=2", "264x37x288"},
    {"mxfp4", "BlockTile=64x64 DepthU=128 PingPong=1 StreamK=3", "328x70x608"},
    {"f16 mxfp4", "BlockTile=192x24 DepthU=64", "200x37x160"},
    {"int4 swiglu", "BlockTile=128x32 DepthU=128", "400x37x256x2"},
    {"mxfp4 clamped bias", "BlockTile=64x8 DepthU=256 ClusterSplitU=2", "208x3x608"},
    {"int8 to_i32", "BlockTile=128x256 FitTiles=1 ClusterDim=2x1", "200x840x144"},
    {"int8 to_i32", "BlockTile=128x48 ClusterSplitU=2", "201x50x401"},
    {"int8 to_i32", "BlockTile=64x8 StreamK=3", "328x21x1040"},
    {"int8 bias", "BlockTile=64x24 GlobalSplitU=2", "200x30x400"},
    {"int8 swiglu", "BlockTile=128x128 SourceSwap=1", "400x130x144"},
});

class Formats : public testing::TestWithParam<FormatFamily> {};

TEST_P(Formats, AreRight) {
  const std::unique_ptr<Device> device = gpu_or_stand_in();
  if (device == nullptr) GTEST_SKIP() << "there is neither a Hopper GPU nor the stand-in driver";
  const auto& [format, solution, size] = GetParam();
  FormatTrial(*device, format_named(format), parse_size(size), 1).check(bench::parse_solution(solution));
}

// Serialised wgmma, an added wait and an ignored setmaxnreg are only remarks, C7508 and up.
TEST_P(Formats, HaveNoSpillAndNoSerialisedWgmma) {
  const auto succeeds = [](const std::string& command) {
    return std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
  };
  if (!succeeds("ptxas --version > /dev/null 2>&1")) GTEST_SKIP() << "there is no ptxas";
  const std::string path = fmt::format("{}heddle_formats_{}", testing::TempDir(), std::random_device()());
  std::ofstream(path) << generate_ptx(
      make_plan(format_named(GetParam().format), bench::parse_solution(GetParam().solution)), "product");
  EXPECT_TRUE(succeeds(fmt::format("ptxas -v -arch=sm_90a -o /dev/null '{0}' 2> '{0}.txt'", path)));
  std::stringstream report;
  report << std::ifstream(path + ".txt").rdbuf();
  EXPECT_THAT(report.str(), testing::HasSubstr(" 0 bytes spill stores"));
  EXPECT_THAT(report.str(), testing::Not(testing::ContainsRegex("[1-9][0-9]* bytes spill|[(]C75")));
  for (const std::string& each : {path, path + ".txt"}) std::filesystem::remove(each);
}

INSTANTIATE_TEST_SUITE_P(Hopper, Formats, testing::ValuesIn(kFormatFamilies));

// Each run of --gtest_repeat takes other problems.
TEST(FormatsAtRandom, AnyFormatIsRightUnderAnySolutionOrRefusesIt) {
  const std::unique_ptr<Device> device = gpu_or_stand_in();
  if (device == nullptr) GTEST_SKIP() << "there is neither a Hopper GPU nor the stand-in driver";
  static std::mt19937 random(1);
  const auto up_to = [](int most) { return std::uniform_int_distribution(1, most)(random); };
  const auto any_family = [&] { return kFormatFamilies.at(up_to(kFormatFamilies.size()) - 1); };
  int served = 0;
  for (int i = 0; i < 40 && !HasFailure(); ++i) {
    const char* const format = any_family().format;
    const char* const solution = any_family().solution;
    const ProblemType type = format_named(format);
    const std::int64_t unit = up_to(2) == 1 ? 16 : type.row_parts(kA);
    const Shape shape = {round_up(up_to(400), unit), up_to(150), round_up(up_to(500), unit), up_to(2)};
    SCOPED_TRACE(fmt::format("{}: {} {}", format, solution, size_text(shape)));
    try {
      FormatTrial(*device, type, shape, i).check(bench::parse_solution(solution));
      ++served;
    } catch (const Rejection&) {  // NOLINT(bugprone-empty-catch): not every pair can be planned
    }
    device->free_all();
  }
  EXPECT_GE(served, 20);
}

TEST(FormatsWithoutK, GiveTheEpilogueOfZero) {
  const std::unique_ptr<Device> device = gpu_or_stand_in();
  if (device == nullptr) GTEST_SKIP() << "there is neither a Hopper GPU nor the stand-in driver";
  for (const char* format : {"quantising swiglu bias to_fp8", "int4 clamped bias", "int8 to_i32"})
    FormatTrial(*device, format_named(format), {272, 9, 0}, 1).check({});
}

}  // namespace
}  // namespace heddle::nvidia
