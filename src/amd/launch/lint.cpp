// Lints the code of one kernel, for the commands that write kernels.
#include "emulator/lint/lint.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "amd/launch/kernel.h"
#include "emulator/lint/report.h"

namespace heddle::amd {

LintResult lint_code(const KernelCode& code) {
  namespace lint = emulator::lint;
  std::vector<lint::KernelReport> reports = lint::lint(code.code_object, "the kernel");
  const auto faulty = std::ranges::find_if_not(reports, &lint::KernelReport::valid);
  if (faulty == reports.end()) return {};
  lint::KernelReport report = std::move(*faulty);
  // Assembling is slow, but gives the lines.
  if (!code.assembly.empty()) {
    std::vector<lint::KernelReport> all = lint::lint(code.assembly, report.kernel);
    const auto own = std::ranges::find(all, report.kernel, &lint::KernelReport::kernel);
    if (own != all.end() && !own->valid()) report = std::move(*own);
  }
  std::string fault = report.unchecked;
  if (!report.findings.empty())
    fault = lint::to_text(report.findings[0].instructions.back()) + ": " + report.findings[0].message;
  Json details = to_json(report);
  details.erase("file");
  return {std::move(fault), to_text(report), std::make_shared<const Json>(std::move(details))};
}

LintResult Kernel::lint(const KernelCode& code) const { return lint_code(code); }

}  // namespace heddle::amd
