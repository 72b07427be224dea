#include "amd/library/logic_tree.h"

#include <algorithm>

#include "amd/library/hipblaslt/launches.h"
#include "amd/library/hipblaslt/pick.h"
#include "amd/library/hipblaslt/predicates.h"
#include "amd/library/hipblaslt/tree.h"
#include "amd/library/logic_inputs.h"
#include "amd/library/scale_layout.h"
#include "backend/hand_written.h"
#include "support/parallel.h"

namespace heddle::amd {
namespace {

bool have_one_product(const ProblemType& a, const ProblemType& b) {
  return a.operands == b.operands && a.output == b.output && a.grouped == b.grouped;
}

// An entry that the loader offers for nearly every size.
hipblaslt::LibrarySolution stand_in_for(const tensile::LogicSolution& solution) {
  hipblaslt::LibrarySolution entry{.logic_index = solution.index, .macro_tile = {64, 64, 16}};
  entry.kernel = names_hand_written(solution.given) ? to_string(*solution.given.find("CustomKernelName"))
                                                    : "a kernel that Heddle cannot build";
  entry.solution.matrix_instruction = {16, 16, 4, 1, 1, 4, 4, 1, 1};
  entry.solution.wavefront_size = 64;
  entry.solution.global_split_u = 1;
  entry.solution.work_group[2] = 1;
  return entry;
}

}  // namespace

std::vector<tensile::Logic> read_logic_headers(const LibraryOptions& options) {
  const std::vector<std::filesystem::path> files = LibraryInputs(options).files();
  std::vector<tensile::Logic> headers(files.size());
  parallel_for(files.size(), thread_count(options.threads),
               [&](std::size_t i) { headers[i] = tensile::read_logic_header(files[i]); });
  return headers;
}

std::optional<std::string> why_passed_over(const KernelRequirements& required, const Settings& given,
                                           const LibraryOptions& options, const Problem& call) {
  LibraryOutcome outcome;
  outcome.built.given = given;
  plan_library_entry(required, options, outcome);
  const hipblaslt::LibraryCall asked{required.served.arch, required.compute_units, call};
  return hipblaslt::CallTests(asked).why_not(
      Json::from_msgpack(hipblaslt::stored(required.served, outcome.entry).record));
}

LogicTree::LogicTree(LibraryOptions options)
    : options_(std::move(options)), headers_(read_logic_headers(options_)) {}

hipblaslt::LibrarySource LogicTree::plan(const tensile::Logic& logic, const KernelRequirements& required,
                                         Branch& branch) const {
  hipblaslt::LibrarySource source = options_.source_of(logic);
  source.served = required.served;
  source.lazy = false;
  if (hipblaslt::why_not_selectable(source)) return source;
  // A tuned file's winners serve other problem types only where they can.
  const bool keeps_sizes = has_sizes(source.table()) && required.served == options_.served_by(logic);
  std::vector<std::optional<hipblaslt::StoredSolution>> planned(logic.solutions.size());
  std::vector<std::string> rejections(planned.size());
  parallel_for(planned.size(), thread_count(options_.threads), [&](std::size_t i) {
    LibraryOutcome outcome;
    outcome.start(logic, i);
    try {
      if (logic.solutions[i].refusal) throw Rejection(*logic.solutions[i].refusal);
      plan_library_entry(required, options_, outcome);
    } catch (const Rejection& rejection) {
      if (!keeps_sizes) return;
      rejections[i] = rejection.what();
      outcome.entry = stand_in_for(logic.solutions[i]);
    }
    planned[i] = hipblaslt::stored(required.served, outcome.entry);
  });
  std::vector<int> positions;
  for (std::size_t i = 0; i < planned.size(); ++i) {
    positions.push_back(static_cast<int>(source.solutions.size()));
    if (!planned[i]) continue;
    source.solutions.emplace_back(*planned[i]).index = static_cast<int>(branch.solutions.size());
    branch.solutions.push_back({&logic, &logic.solutions[i], required, planned[i]->kernel, rejections[i]});
  }
  for (const tensile::LogicRow& row : logic.rows) {
    if (planned[row.winner] && has_sizes(source.table()))
      source.rows.emplace_back(row).winner = positions[row.winner];
  }
  return source;
}

const LogicTree::Branch& LogicTree::branch_for(Arch arch, const ProblemType& type) {
  for (const Branch& branch : branches_) {
    if (branch.arch == arch && have_one_product(branch.type, type)) return branch;
  }
  std::vector<std::string> paths;
  for (const tensile::Logic& header : headers_) {
    if (!header.refusal && header.arch == arch && have_one_product(header.type, type) &&
        header.library_type != tensile::LibraryType::free_size &&
        !hipblaslt::why_not_launchable(options_.served_by(header)))
      paths.push_back(header.file);
  }
  const std::size_t first = files_.size();
  files_.resize(first + paths.size());
  parallel_for(paths.size(), thread_count(options_.threads),
               [&](std::size_t i) { files_[first + i] = tensile::read_logic(paths[i]); });

  std::vector<const tensile::Logic*> scaled;
  for (std::size_t i = first; i < files_.size(); ++i) {
    if (options_.served_by(files_[i]).has_block_scales()) scaled.push_back(&files_[i]);
  }
  const ScaleFormat scales =
      scaled.empty() ? ScaleFormat::automatic : choose_scale_layout(scaled, std::nullopt, options_);

  Branch branch{arch, type};
  std::vector<hipblaslt::LibrarySource> sources;
  for (std::size_t i = first; i < files_.size(); ++i) {
    const tensile::Logic& logic = files_[i];
    std::vector types = {options_.served_by(logic)};
    for (std::size_t j = first; j < files_.size() && options_.source_of(logic).tuned; ++j) {
      const hipblaslt::LibrarySource other = options_.source_of(files_[j]);
      if (!other.tuned && hipblaslt::may_share_winners(types.front(), other.served) &&
          std::ranges::count(types, other.served) == 0)
        types.push_back(other.served);
    }
    for (const hipblaslt::ServedType& served : types)
      sources.push_back(plan(logic, {served, scales, logic.compute_units}, branch));
  }
  std::erase_if(sources, [](const hipblaslt::LibrarySource& source) { return source.solutions.empty(); });
  hipblaslt::settle_conflicts(sources);
  branch.root = hipblaslt::library_data(hipblaslt::arrange_parts(sources));
  return branches_.emplace_back(std::move(branch));
}

std::optional<LogicPick> LogicTree::pick(Arch arch, int compute_units, const Problem& call) {
  const Branch& branch = branch_for(arch, call.type);
  const std::optional<hipblaslt::Pick> pick =
      hipblaslt::pick_solution(branch.root, {}, {arch, compute_units, call});
  if (!pick || pick->table == tensile::LibraryType::free_size) return std::nullopt;
  LogicPick found = branch.solutions.at(pick->record.at("index").get<std::size_t>());
  found.reason = pick->reason;
  found.passed_over = pick->passed_over;
  found.is_exact = pick->table == tensile::LibraryType::equality;
  found.gflops = pick->row ? pick->row->gflops : 0;
  return found;
}

}  // namespace heddle::amd
