#include "workflows/tune/outputs.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "plan/kernel_name.h"
#include "plan/settings_json.h"
#include "support/files.h"
#include "workflows/tune/report.h"

namespace heddle::tune {
namespace {

bool is_won(const TunedSize& size) { return size.outcome && size.outcome->winner; }

// 0 for an estimate: a model's cycles say nothing of the clock.
double gflops(const select::Record& record) {
  const Shape& shape = record.shape;
  const double products = static_cast<double>(shape.m * shape.n) * static_cast<double>(shape.k * shape.batch);
  return record.is_estimate || record.microseconds == 0 ? 0 : 2e-3 * products / record.microseconds;
}

std::string_view cost_unit(Arch arch) { return is_amd(arch) ? "cycles" : "us"; }

std::unique_ptr<runtime::Kernel> winning_kernel(const TunedSize& size) {
  const select::Request& request = size.job->request;
  return runtime::plan_kernel(request.arch, request.problem.type,
                              make_solution(request.arch, size.outcome->winner->parameters));
}

std::vector<select::Record> winners_of(std::span<const TunedSize> sizes) {
  std::vector<select::Record> records;
  for (const TunedSize& size : sizes) {
    if (is_won(size)) records.push_back(*size.outcome->winner);
  }
  return records;
}

// No cell holds text of the user's.
std::string table_text(std::span<const TunedSize> sizes) {
  std::string text =
      "m,n,k,batch,arch,problem_type,basis,microseconds,gflops,model_cost,model_unit,verified,kernel,"
      "parameters\n";
  for (const TunedSize& size : sizes) {
    if (!is_won(size)) continue;
    const Outcome& outcome = *size.outcome;
    const select::Record& record = *outcome.winner;
    const auto kernel = winning_kernel(size);
    const Shape& shape = record.shape;
    const std::string basis =
        record.is_estimate ? "model estimate,,"
                           : fmt::format("measured,{:.3f},{:.1f}", record.microseconds, gflops(record));
    text += fmt::format("{},{},{},{},{},{},{},{:.2f},{},{},{},\"{}\"\n", shape.m, shape.n, shape.k,
                        shape.batch, name(record.arch), problem_type_name(kernel->type), basis, outcome.cost,
                        cost_unit(record.arch), outcome.is_verified, kernel->name,
                        to_string(without_defaults(
                            honoured_settings(record.arch, make_solution(record.arch, record.parameters)))));
  }
  return text;
}

std::vector<std::filesystem::path> write_logic_files(std::span<const TunedSize> sizes,
                                                     const std::filesystem::path& folder) {
  std::map<std::string, tensile::LogicWriter> writers;
  for (const TunedSize& size : sizes) {
    if (!is_won(size)) continue;
    const select::Request& request = size.job->request;
    const tensile::LogicHeader& header = *size.job->header;
    const auto kernel = winning_kernel(size);
    const std::string file = tensile::logic_file_name(header, request.arch, request.problem.type);
    writers.try_emplace(file, header, request.arch, request.problem.type.batched)
        .first->second.add(request.problem.shape, kernel->name, kernel->solution, kernel->macro_tile,
                           gflops(*size.outcome->winner));
  }
  std::vector<std::filesystem::path> paths;
  for (const auto& [file, writer] : writers) write_file(paths.emplace_back(folder / file), writer.text());
  return paths;
}

Json winner_json(const TunedSize& size) {
  const Outcome& outcome = *size.outcome;
  const select::Record& record = *outcome.winner;
  const auto kernel = winning_kernel(size);
  Json json = to_json(record);
  json["parameters"] = heddle::to_json(honoured_settings(record.arch, kernel->solution));
  json["kernel"] = kernel->name;
  json["macro_tile"] = kernel->macro_tile;
  if (!record.is_estimate) json["gflops"] = gflops(record);
  json[is_amd(record.arch) ? "model_cycles" : "model_microseconds"] = outcome.cost;
  json["verified"] = outcome.is_verified;
  json["contenders"] = outcome.contenders;
  json["timed"] = record.is_estimate ? 0 : outcome.trials.size();
  json["resumed"] = size.is_resumed;
  return json;
}

}  // namespace

OutputFiles write_outputs(std::span<const TunedSize> sizes, const OutputFolders& folders) {
  const OutputFiles files{folders.data / select::kRecordsFile, folders.data / "results.csv",
                          folders.data / "report.html", write_logic_files(sizes, folders.logic)};
  write_file(files.records, select::records_text(winners_of(sizes)));
  write_file(files.table, table_text(sizes));
  write_file(files.report, report_page(sizes));
  return files;
}

std::filesystem::path install_records(std::span<const TunedSize> sizes) {
  const std::filesystem::path folder = select::installed_records_folder();
  if (folder.empty()) throw InputError("there is nowhere to install records: set HOME or XDG_DATA_HOME");
  const std::filesystem::path path = folder / select::kRecordsFile;
  std::vector<select::Record> records =
      std::filesystem::exists(path) ? select::read_records(path) : std::vector<select::Record>{};
  for (const select::Record& winner : winners_of(sizes)) {
    std::erase_if(records, [&](const select::Record& old) {
      const bool is_same = old.arch == winner.arch && old.type == winner.type &&
                           size_text(old.shape) == size_text(winner.shape);
      return is_same && (old.is_estimate || !winner.is_estimate);
    });
    records.push_back(winner);
  }
  write_file(path, select::records_text(records));
  return path;
}

void describe(std::span<const TunedSize> sizes, Json& json, std::string& text) {
  for (const char* list : {"winners", "unsolved", "unfinished", "faults"}) json[list] = Json::array();
  for (const TunedSize& size : sizes) {
    const std::string label = size_text(size.job->request.problem.shape);
    if (!size.outcome) {
      json["unfinished"].push_back(label);
      continue;
    }
    const Outcome& outcome = *size.outcome;
    if (outcome.winner) {
      json["winners"].push_back(winner_json(size));
      text += fmt::format("{}: {}\n  {}\n", label, speed_text(outcome), outcome.kernel);
    } else {
      Json& unsolved = json["unsolved"].emplace_back();
      unsolved["size"] = label;
      unsolved["reason"] = outcome.reason;
      text += fmt::format("{}: no solution is left: {}\n", label, outcome.reason);
    }
    for (const std::string& fault : outcome.faults) {
      json["faults"].push_back(fmt::format("{}: {}", label, fault));
      text += fmt::format("  WRONG, and passed over: {}\n", fault);
    }
  }
}

std::string speed_text(const Outcome& outcome) {
  const select::Record& record = *outcome.winner;
  if (!record.is_estimate)
    return fmt::format("{:.2f} us, {:.1f} TFLOP/s", record.microseconds, gflops(record) / 1000);
  return fmt::format("{:.{}f} {} (model estimate{})", outcome.cost, is_amd(record.arch) ? 0 : 1,
                     cost_unit(record.arch), outcome.is_verified ? "" : ", unchecked");
}

}  // namespace heddle::tune
