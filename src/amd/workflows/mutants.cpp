#include "amd/workflows/mutants.h"

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <sstream>

#include "amd/launch/emulator_device.h"
#include "amd/workflows/value_faults.h"
#include "emulator/decode/machine_code.h"
#include "support/error.h"
#include "support/parallel.h"
#include "workflows/check/check.h"
#include "workflows/check/trials.h"

namespace heddle::amd {
namespace {

using Lines = std::vector<std::string>;

Lines lines_of(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

// `statement` with `change` added to the number that starts at `place`.
std::string with_count(const std::string& statement, std::size_t place, int change) {
  std::size_t digits = 0;
  const int count = std::stoi(statement.substr(place), &digits, 0);
  return statement.substr(0, place) + std::to_string(count + change) + statement.substr(place + digits);
}

// What a statement may be replaced by: nothing, or itself with one count looser by one.
Lines weakenings(const std::string& statement) {
  const std::string mnemonic = statement.substr(0, statement.find(' '));
  const std::size_t operand = mnemonic.size() + 1;
  Lines weaker = {""};
  if (mnemonic == "s_waitcnt") {
    for (std::size_t open = statement.find('('); open != std::string::npos;
         open = statement.find('(', open + 1)) {
      const int most = statement.substr(0, open).ends_with("vmcnt") ? 63 : 15;
      if (std::stoi(statement.substr(open + 1)) < most) weaker.push_back(with_count(statement, open + 1, 1));
    }
  } else if (mnemonic.starts_with("s_wait_") && mnemonic.ends_with("cnt") && mnemonic != "s_wait_xcnt") {
    weaker.push_back(with_count(statement, operand, 1));
    if (mnemonic.ends_with("cnt_dscnt")) weaker.push_back(with_count(statement, operand, 256));
  } else if (mnemonic == "s_waitcnt_vscnt") {
    weaker.push_back(with_count(statement, statement.find(',') + 1, 1));
  } else if (mnemonic == "s_nop") {
    if (std::stoi(statement.substr(operand), nullptr, 0) > 0)
      weaker.push_back(with_count(statement, operand, -1));
  } else {
    constexpr std::array<std::string_view, 12> kOthers = {
        "s_barrier",      "s_barrier_signal",   "v_nop",          "buffer_wbl2",
        "buffer_inv",     "global_wb",          "global_inv",     "s_waitcnt_depctr",
        "buffer_wbinvl1", "buffer_wbinvl1_vol", "buffer_gl0_inv", "buffer_gl1_inv"};
    if (std::ranges::count(kOthers, mnemonic) == 0) weaker.clear();
  }
  return weaker;
}

// The line of the wait that follows a signal; 0 if a label comes first.
int barrier_wait_after(const Lines& lines, int signal_line) {
  const std::string wait =
      "s_barrier_wait" +
      statement_in(lines[signal_line - 1]).substr(std::string_view("s_barrier_signal").size());
  for (int line = signal_line + 1; line <= std::ssize(lines); ++line) {
    const std::string statement = statement_in(lines[line - 1]);
    if (statement == wait) return line;
    if (statement.ends_with(':')) break;
  }
  return 0;
}

std::vector<Mutant> list_mutants(const Lines& lines) {
  std::vector<Mutant> mutants;
  bool is_in_main_loop = false;
  for (int line = 1; line <= std::ssize(lines); ++line) {
    const std::string statement = statement_in(lines[line - 1]);
    if (statement.starts_with(".Lmain_loop")) is_in_main_loop = !statement.starts_with(".Lmain_loop_end");
    const int partner = statement.starts_with("s_barrier_signal ") ? barrier_wait_after(lines, line) : 0;
    for (const std::string& weaker : weakenings(statement))
      mutants.push_back({"", line, statement, weaker, partner, is_in_main_loop});
  }
  return mutants;
}

// Takes one mutant from each of `most_waits` equal stretches of the kernel.
std::vector<Mutant> sample_mutants(const std::vector<Mutant>& all, const MutationOptions& options) {
  const std::int64_t most = options.most_waits;
  if (most < 0 || most >= std::ssize(all)) return all;
  std::mt19937_64 random(options.seed);
  std::vector<Mutant> sample;
  for (std::int64_t i = 0; i < most; ++i) {
    const std::int64_t first = i * std::ssize(all) / most;
    sample.push_back(all[first + random() % ((i + 1) * std::ssize(all) / most - first)]);
  }
  return sample;
}

struct Experiment {
  Shape shape;
  CheckOptions options;
};

// The first experiment catches most mutants, so the others are seldom run.
std::vector<Experiment> experiments_for(const Kernel& kernel) {
  const auto [m, n, depth] = kernel.macro_tile;
  std::vector<Experiment> all;
  const auto add = [&](int rows, int columns, int k, std::optional<double> beta = {},
                       const Lines& work_split = {}) {
    Experiment& added = all.emplace_back(
        Experiment{{.m = rows, .n = columns, .k = k}, {.beta = beta, .trials = false, .threads = 1}});
    for (const std::string& setting : work_split) added.options.work_split.put(parse_work_split(setting));
  };
  add(m, n, 7 * depth + depth / 2);
  add(m - 3, n - 1, 2 * depth - 1);
  add(m - 3, n - 1, depth / 2, 0.0);
  add(m / 2, n / 2, depth, 0.0);
  // This K is too short for a head, so the tail runs.
  add(m, n, 3);
  // Each length of a cut run of D, and of a load that K ends in.
  for (int cut = 1; cut < 8; ++cut) add(m - cut, n - cut, depth + cut);
  for (const int blocks : {0, 2, 3, 4, 5, 6})
    add(m, n, blocks * depth, blocks == 2 ? std::optional(0.0) : std::nullopt);
  add(m + 8, n, 9 * depth - depth / 4, {},
      {"WorkGroupMapping=-2", "WorkGroupMappingXCC=2", "WorkGroupMappingXCCGroup=2"});
  add(m, n, 5 * depth, {}, {"GlobalSplitU=2"});
  add(m - 8, n - 1, 2 * depth, {}, {"GlobalSplitU=2"});
  add(m - 3, n - 1, 3 * depth, {},
      {"GlobalSplitU=2", "GlobalSplitUCoalesced=1", "GlobalSplitUWorkGroupMappingRoundRobin=1"});
  all.back().shape.batch = 2;
  if (kernel.solution.stream_k == 0) return all;
  add(m + 8, n + 8, 3 * depth - 1, {},
      {"StreamKGrid=3", "WorkGroupMapping=-2"});  // several tiles a workgroup
  add(m + 8, n, 4 * depth, 0.0, {"StreamKGrid=1"});
  all.back().shape.batch = 2;
  return all;
}

class Experiments {
 public:
  Experiments(const Kernel& kernel, const KernelCode& code, bool weakens_waits)
      : kernel_(kernel), lines_(lines_of(code.assembly)) {
    const auto device = open_emulator_device();
    const auto passing = [&](std::vector<Experiment> experiments) {
      std::erase_if(experiments, [&](const Experiment& experiment) {
        const CheckResult result = check_kernel(*device, kernel, code, experiment.shape, experiment.options);
        if (!result.valid() && !result.not_applicable)
          throw InputError("{} fails at {} before it is mutated", kernel.name, size_text(experiment.shape));
        return result.not_applicable.has_value();
      });
      return experiments;
    };
    if (weakens_waits) for_waits_ = passing(experiments_for(kernel));
    for_values_ = passing({{one_tile_size(kernel), {.threads = 1}}});
  }

  [[nodiscard]] const Lines& lines() const { return lines_; }

  void decide(Mutant& mutant) const {
    // The erratum that this wait works round on gfx12 is only a warning.
    const bool heeds_warnings = mutant.original.starts_with("s_waitcnt_depctr");
    const auto fault_with = [&](const std::string& replacement) {
      return first_fault({{mutant.line, replacement}, {mutant.partner_line, ""}}, for_waits_, heeds_warnings);
    };
    mutant.caught_as = fault_with(mutant.replacement);
    if (!mutant.caught_as.empty()) {
      mutant.fate = Mutant::Fate::caught;
    } else if (!fault_with("s_trap 2").empty()) {
      mutant.fate = Mutant::Fate::harmless;
    }
  }

  [[nodiscard]] Mutant decide(const ValueFault& fault) const {
    const auto& [line, replacement] = *fault.edits.begin();
    Mutant mutant{fault.name, line, statement_in(lines_[line - 1]), replacement};
    try {
      mutant.caught_as = first_fault(fault.edits, for_values_);
      mutant.fate = mutant.caught_as.empty() ? Mutant::Fate::missed : Mutant::Fate::caught;
    } catch (const InputError&) {
      mutant.fate = Mutant::Fate::unreached;  // the added code puts a branch out of reach
    }
    return mutant;
  }

 private:
  [[nodiscard]] std::string first_fault(const std::map<int, std::string>& edits,
                                        const std::vector<Experiment>& experiments,
                                        bool heeds_warnings = false) const {
    std::string assembly;
    for (int line = 1; line <= std::ssize(lines_); ++line) {
      const auto edit = edits.find(line);
      assembly.append(edit == edits.end() ? lines_[line - 1] : edit->second).push_back('\n');
    }
    const KernelCode code{.code_object = emulator::assemble(assembly, kernel_.name)};
    const auto device = open_emulator_device();
    try {
      for (const Experiment& experiment : experiments) {
        const CheckResult result = check_kernel(*device, kernel_, code, experiment.shape, experiment.options);
        const std::vector<std::string>& findings = result.report.findings;
        if (!result.valid())
          return findings.empty() ? "wrong_result" : findings[0].substr(0, findings[0].find(':'));
        if (heeds_warnings && !result.report.warnings.empty()) return "hazard";
      }
    } catch (const InputError&) {
      return "error";
    }
    return "";
  }

  const Kernel& kernel_;
  Lines lines_;
  std::vector<Experiment> for_waits_;
  std::vector<Experiment> for_values_;
};

}  // namespace

std::string_view name(Mutant::Fate fate) {
  constexpr std::array<std::string_view, 4> kNames = {"caught", "harmless", "unreached", "missed"};
  return kNames.at(static_cast<std::size_t>(fate));
}

std::vector<Mutant> test_mutants(const Kernel& kernel, const KernelCode& code,
                                 const MutationOptions& options) {
  if (code.code_object.empty()) throw InputError("only AMD kernels can be mutated");
  const Experiments experiments(kernel, code, options.most_waits != 0);
  std::vector<Mutant> mutants = sample_mutants(list_mutants(experiments.lines()), options);
  const std::size_t waits = mutants.size();
  const std::vector<ValueFault> faults = value_faults(kernel, experiments.lines());
  mutants.resize(waits + faults.size());
  parallel_for(mutants.size(), options.threads, [&](std::size_t index) {
    if (index < waits) {
      experiments.decide(mutants[index]);
    } else {
      mutants[index] = experiments.decide(faults[index - waits]);
    }
  });
  return mutants;
}

}  // namespace heddle::amd
