// What tests of the command cannot reach: lint's short cut in decoding, and a fault in generated code.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <random>
#include <regex>
#include <set>

#include "emulator/decode/machine_code.h"
#include "emulator/isa/binder.h"
#include "emulator/lint/decoder.h"
#include "support/outputs.h"
#include "workflows/reports.h"
#include "workflows/sweeps.h"

namespace heddle::emulator::lint {
namespace {

std::string effects_of(const Instruction& instruction) {
  std::string text = fmt::format("{} {} {:x} {}", instruction.mnemonic, instruction.bytes, instruction.word,
                                 instruction.half ? instruction.half->reg : -1);
  for (const Operand& operand : instruction.operands)
    text += fmt::format(" {}/{}/{}/{}", static_cast<int>(operand.kind), operand.reg, operand.count,
                        operand.value);
  for (const RegisterList* list : {&instruction.reads, &instruction.writes}) {
    std::set<std::string> names;
    for (const auto [first, count, is_vector] : *list) {
      for (int i = 0; i < count; ++i) names.insert(fmt::format("{}{}", is_vector ? 'v' : 's', first + i));
    }
    text += fmt::format("; {}", fmt::join(names, " "));
  }
  return text;
}

TEST(LintDecoder, APatternGivesWhatLlvmDecodes) {
  constexpr std::array<u32, 15> kFamilies = {0x00, 0x1F, 0x20, 0x23, 0x2C, 0x2D, 0x2F, 0x31,
                                             0x33, 0x34, 0x35, 0x36, 0x37, 0x38, 0x3B};
  std::mt19937 random(1);
  for (const Gpu& gpu : all_gpus()) {
    Decoder decoder(gpu);
    Disassembler disassembler(gpu);
    int restored = 0;
    for (int trial = 0; trial < 20'000; ++trial) {
      // Few encodings are valid unless their unused fields are 0.
      std::array<u32, 5> words = {};
      for (u32& word : words) {
        word = random();
        for (int byte = 0; byte < 4; ++byte)
          word = random() % 3 == 0 ? with_field(word, 8 * byte, 8, 0) : word;
      }
      if (trial % 8 != 0) words[0] = with_field(words[0], 26, 6, kFamilies[random() % kFamilies.size()]);
      if (trial % 16 == 1) words[0] = with_field(words[0], 23, 9, 0x17D + random() % 3);  // SOP1, SOPC, SOPP
      if (trial % 5 == 0) words[trial % 2] = with_field(words[trial % 2], 0, 9, 255);     // a literal
      const std::string_view code(reinterpret_cast<const char*>(words.data()), sizeof words);
      const u32 mode = gpu.vgpr_msb && trial % 2 == 0 ? 0x1B : 0;
      const Decoded decoded = decoder.decode(code, mode);
      if (!decoded.pattern) continue;
      ++restored;
      std::vector<Step> steps;
      decoded.append_to(steps);
      std::string text;
      const auto bytes = static_cast<u8>(disassembler.decode(code, text));
      Instruction whole{.text = text, .bytes = bytes, .word = words[0], .register_mode = mode};
      bind_alone(gpu, whole);
      ASSERT_EQ(steps[0].unit, whole.unit) << gpu.name << ": " << text;
      ASSERT_EQ(effects_of(steps[0]), effects_of(whole)) << gpu.name << ": " << text;
    }
    EXPECT_GT(restored, 500) << gpu.name;
  }
}

// Generates a kernel into an empty folder, after `pattern` is cut from its code. Returns the rejections, and
// the number of files.
std::pair<std::vector<Rejection>, std::ptrdiff_t> generate_without(const char* pattern) {
  const tensile::Config config = tensile::parse_config(R"(
BenchmarkProblems:
- - {OperationType: GEMM, DataType: s, TransposeA: true, TransposeB: false, UseBeta: true, Batched: true}
  - ForkParameters: [{MatrixInstruction: [[16, 16, 4, 1, 1, 1, 1, 2, 2]]}, {DepthU: [16]}])",
                                                       "config", Arch::gfx942);
  const auto folder = std::filesystem::temp_directory_path() / fmt::format("heddle-lint-{}", getpid());
  std::filesystem::create_directory(folder);
  std::vector<Rejection> rejections;
  Outputs outputs;
  const auto spoil_and_write = [&](BuiltKernel& built, int) {
    const std::string spoilt = std::regex_replace(built.code.assembly, std::regex(pattern), "");
    built.kernel->adopt(spoilt, "kernel.s", built.code);
    built.run_lint();
    write_kernel(built, folder, outputs);
    return [] {};
  };
  for_each_kernel(config.sweeps, {.threads = 1}, spoil_and_write,
                  [&](const RejectedSolution& each) { rejections.push_back(each.rejection); });
  outputs.commit();
  const std::ptrdiff_t files = std::distance(std::filesystem::directory_iterator(folder), {});
  std::filesystem::remove_all(folder);
  return {rejections, files};
}

TEST(LintInGenerate, ACleanKernelIsWritten) {
  const auto [rejections, files] = generate_without("; Generated.*");
  EXPECT_TRUE(rejections.empty());
  EXPECT_EQ(files, 2);
}

TEST(LintInGenerate, AKernelThatFailsIsRejectedAndNotWritten) {
  for (const auto& [pattern, fault] :
       {std::pair("s_waitcnt .*", "known to have finished"), std::pair("s_nop .*", "wait states"),
        std::pair("s_endpgm", "s_endpgm missing")}) {
    const auto [rejections, files] = generate_without(pattern);
    ASSERT_EQ(rejections.size(), 1U) << pattern;
    EXPECT_EQ(name(rejections[0].kind()), "unsupported");
    EXPECT_THAT(rejections[0].what(),
                testing::AllOf(testing::HasSubstr("fails lint"), testing::HasSubstr(fault)));
    EXPECT_EQ(files, 0);
  }
}

}  // namespace
}  // namespace heddle::emulator::lint
