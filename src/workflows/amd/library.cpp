// Reads a few logic files at a time, builds their kernels into the store, and at the end links and describes
// them. Nothing in the library's folder changes before that last step.
#include "workflows/amd/library.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <thread>

#include "amd/generate.h"
#include "plan/amd/helpers.h"
#include "support/files.h"
#include "support/parallel.h"
#include "support/text.h"
#include "workflows/amd/library_kernel.h"

namespace heddle {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kSolutionsPerBatch = 32;  // for each thread
constexpr std::string_view kManifestName = "TensileManifest.txt";

// Hidden files and folders are what editors and archivers leave behind.
std::vector<fs::path> find_logic_files(const LibraryOptions& options) {
  if (!fs::is_directory(options.logic)) return {options.logic};
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator next(options.logic), end; next != end; ++next) {
    const fs::path& path = next->path();
    if (path.filename().string().starts_with('.') ||
        (!options.experimental && same_letters(path.filename().string(), "Experimental"))) {
      next.disable_recursion_pending();
      continue;
    }
    const auto has_extension = [&](const char* extension) {
      return same_letters(path.extension().string(), extension);
    };
    if (next->is_directory() || !(has_extension(".yaml") || has_extension(".yml") || has_extension(".json")))
      continue;
    const std::string below = "/" + path.lexically_relative(options.logic).replace_extension().string();
    if (fnmatch(("*/" + options.filter).c_str(), below.c_str(), 0) == 0) files.push_back(path);
  }
  if (files.empty()) {
    throw InputError("{}: there is no logic file (.yaml) in it{}", options.logic.string(),
                     options.filter == "*" ? "" : " that matches " + options.filter);
  }
  std::ranges::sort(files);
  return files;
}

class LibraryBuild {
 public:
  LibraryBuild(const LibraryOptions& options, const std::function<void(const LibraryOutcome&)>& report)
      : options_(options),
        report_(report),
        threads_(options.threads > 0 ? options.threads
                                     : std::max(1, static_cast<int>(std::thread::hardware_concurrency()))),
        store_(options.output / ".heddle-kernels"),
        summary_{options.output / "library"} {}

  LibrarySummary run() {
    const std::vector<fs::path> files = find_logic_files(options_);
    for (std::size_t first = 0; first < files.size(); first += threads_) {
      std::vector<tensile::Logic> group(std::min<std::size_t>(threads_, files.size() - first));
      parallel_for(group.size(), threads_,
                   [&](std::size_t i) { group[i] = tensile::read_logic(files[first + i]); });
      for (const tensile::Logic& logic : group) {
        if (is_wanted(logic.architecture)) add(logic);
      }
    }
    std::erase_if(parts_, [](const auto& entry) { return entry.second.solutions.empty(); });
    if (!parts_.empty()) write();
    return summary_;
  }

 private:
  [[nodiscard]] bool is_wanted(const std::string& architecture) const {
    return options_.architectures.empty() || options_.architectures.contains(architecture);
  }

  void add(const tensile::Logic& logic) {
    if (!is_amd(logic.arch))
      throw InputError("{}: hipBLASLt has no library for {}", logic.file, logic.architecture);
    ++summary_.logic_files;
    summary_.unknown_keys.insert(logic.unknown_keys.begin(), logic.unknown_keys.end());
    const tensile::LibraryPart fresh(logic, options_.loader_for(logic.arch));
    tensile::LibraryPart& part = parts_.try_emplace(fresh.stem, fresh).first->second;
    if (part.type != logic.type) throw InternalError("two problem types share the name {}", part.stem);

    std::vector<int> indices;  // in the library, by position in the file; -1 for one that is left out
    while (indices.size() < logic.solutions.size()) {
      std::vector<LibraryOutcome> batch(
          std::min(kSolutionsPerBatch * threads_, logic.solutions.size() - indices.size()));
      parallel_for(batch.size(), threads_, [&, first = indices.size()](std::size_t i) {
        build_library_kernel(logic, logic.solutions[first + i], options_, store_, batch[i]);
      });
      for (LibraryOutcome& outcome : batch) {
        outcome.position = indices.size();
        outcome.of = logic.solutions.size();
        indices.push_back(admit(outcome, part));
      }
    }
    add_sizes(logic, indices, part);
  }

  int admit(LibraryOutcome& outcome, tensile::LibraryPart& part) {
    const bool is_fit = !outcome.rejection && !outcome.is_wrong();
    outcome.entry.index = is_fit ? next_index_++ : -1;
    if (is_fit) {
      outcome.code_object = summary_.folder / (part.stem + ".co");
      part.solutions.push_back(outcome.entry);
    }
    report_(outcome);
    return outcome.entry.index;
  }

  void add_sizes(const tensile::Logic& logic, const std::vector<int>& indices, tensile::LibraryPart& part) {
    using enum tensile::LibraryType;
    const bool is_known =
        part.is_of_2026() || (logic.library_type != range && logic.library_type != prediction);
    const tensile::LibraryType kind = is_known ? logic.library_type : free_size;
    if (!tensile::has_sizes(kind)) {
      for (const int index : indices) {
        if (index >= 0) part.tables[kind].push_back({.winner = index});
      }
      return;
    }
    for (tensile::LogicRow row : logic.rows) {
      row.winner = indices[row.winner];
      if (row.winner < 0) {
        ++summary_.dropped_sizes;
      } else {
        part.tables[kind].push_back(row);
      }
    }
  }

  // Code before the data that points to it, so that a build cut short leaves no entry without a file.
  void write() {
    std::vector<const tensile::LibraryPart*> parts;
    for (const auto& [stem, part] : parts_) parts.push_back(&part);
    std::vector<CodeFile> code_files;
    for (const tensile::LibraryPart* part : parts) {
      CodeFile& file = code_files.emplace_back(CodeFile{part->stem + ".co", part->arch});
      for (const tensile::LibrarySolution& entry : part->solutions) file.kernels.insert(entry.kernel);
    }
    add_helpers(code_files);
    parallel_for(code_files.size(), threads_, [&](std::size_t i) { link(code_files[i]); });
    summary_.files = tensile::write_library_data(parts, options_.lazy, summary_.folder);
    std::map<Arch, std::set<std::string_view>> stored;
    for (const CodeFile& file : code_files) {
      summary_.files.push_back(file.name);
      stored[file.arch].insert(file.kernels.begin(), file.kernels.end());
    }
    std::ranges::sort(summary_.files);
    replace_manifest();
    for (const auto& [arch, kernels] : stored) store_.prune(arch, kernels);
  }

  struct CodeFile {
    std::string name;
    Arch arch;
    std::set<std::string_view> kernels;
  };

  void add_helpers(std::vector<CodeFile>& code_files) {
    std::vector<std::pair<const tensile::LibraryPart*, tensile::HelperKernel>> helpers;
    for (const auto& [stem, part] : parts_) {
      std::set<std::string>& names = helper_names_[part.arch];
      for (const tensile::HelperKernel& helper : tensile::helper_kernels(part)) {
        if (names.insert(helper.name).second) helpers.emplace_back(&part, helper);
      }
    }
    parallel_for(helpers.size(), threads_, [&](std::size_t i) {
      const auto& [part, helper] = helpers[i];
      const amd::Kernel kernel =
          helper.sums_rows ? amd::generate_row_sums(plan_row_sums(part->arch, part->type, helper.bias_type,
                                                                  part->loader, helper.threads),
                                                    helper.per_workgroup, helper.name)
                           : amd::generate_reduction(
                                 plan_reduction(part->arch, part->type, helper.bias_type, part->loader),
                                 helper.per_workgroup, helper.name);
      store_.put(part->arch, helper.name, {.code_object = kernel.code_object});
    });
    for (const auto& [arch, names] : helper_names_)
      code_files.push_back({tensile::helper_file_name(arch), arch, {names.begin(), names.end()}});
  }

  void link(const CodeFile& file) const {
    const std::vector<std::string_view> names(file.kernels.begin(), file.kernels.end());
    update_file(summary_.folder / file.name, [&](std::ostream& out) {
      amd::link(out, amd_target(file.arch), names.size(),
                [&](std::size_t i) { return store_.parts(file.arch, std::string(names[i])); });
    });
  }

  // Removes what the last build wrote and this one did not, unless it is for a target that was not asked for.
  void replace_manifest() const {
    const fs::path manifest = summary_.folder / kManifestName;
    std::set<std::string> listed(summary_.files.begin(), summary_.files.end());
    std::istringstream earlier(fs::exists(manifest) ? read_file(manifest) : "");
    for (std::string name; std::getline(earlier, name);) {
      const bool is_ours = (name.starts_with("TensileLi") || name.starts_with("Kernels.so")) &&
                           name == fs::path(name).filename();
      if (!is_ours || listed.contains(name)) continue;
      const std::size_t at = name.rfind("gfx");
      if (at != std::string::npos && !is_wanted(name.substr(at, name.find_first_of("_.", at) - at))) {
        listed.insert(name);
      } else {
        fs::remove(summary_.folder / name);
      }
    }
    update_file(manifest, [&](std::ostream& out) {
      for (const std::string& name : listed) out << name << '\n';
    });
  }

  const LibraryOptions& options_;
  const std::function<void(const LibraryOutcome&)>& report_;
  int threads_;
  KernelStore store_;
  LibrarySummary summary_;
  std::map<std::string, tensile::LibraryPart> parts_;  // by stem
  std::map<Arch, std::set<std::string>> helper_names_;
  int next_index_ = 0;
};

}  // namespace

Launcher LibraryOptions::loader_for(Arch arch) const {
  return loader.value_or(arch == Arch::gfx942 && kern_args_version < 3 ? Launcher::hipblaslt_2024
                                                                       : Launcher::hipblaslt_2026);
}

LibrarySummary build_library(const LibraryOptions& options,
                             const std::function<void(const LibraryOutcome&)>& report) {
  return LibraryBuild(options, report).run();
}

}  // namespace heddle
