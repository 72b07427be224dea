#include "amd/library/logic_inputs.h"

#include <fnmatch.h>

#include <algorithm>

#include "amd/library/hipblaslt/launches.h"
#include "amd/target/target.h"
#include "support/parallel.h"
#include "support/text.h"
#include "tensile/logic_head.h"

namespace heddle::amd {

namespace fs = std::filesystem;

namespace {

constexpr std::size_t kFilesPerBatch = 8;  // for each thread; their sizes differ a thousandfold

}  // namespace

std::optional<std::string> library_target_named(std::string_view text) {
  const std::string target = lower_case(text.substr(0, text.find(':')));
  if (const std::optional<Arch> known = arch_named(target)) return std::string(name(*known));
  if (!target.starts_with(hipblaslt::kTargetPrefix)) return std::nullopt;
  return target.substr(0, target.find('-'));
}

LibraryInputs::LibraryInputs(const LibraryOptions& options)
    : options_(options), is_folder_(fs::is_directory(options.logic)), root_(fs::absolute(options.logic)) {
  root_ = is_folder_ ? fs::canonical(root_) : fs::weakly_canonical(root_.parent_path()) / root_.filename();
}

// Hidden files and folders are what editors and archivers leave behind.
bool LibraryInputs::skips(const fs::path& name) const {
  return name.string().starts_with('.') ||
         (!options_.experimental && same_letters(name.string(), "Experimental"));
}

bool LibraryInputs::takes(const fs::path& below) const {
  const std::string extension = lower_case(below.extension().string());
  const std::string stem = "/" + fs::path(below).replace_extension().string();
  const bool is_yaml = extension == ".yaml" || extension == ".yml";
  return (is_yaml ? options_.format != "json" : extension == ".json" && options_.format != "yaml") &&
         std::ranges::none_of(below, [&](const fs::path& name) { return skips(name); }) &&
         fnmatch(("*/" + options_.filter).c_str(), stem.c_str(), 0) == 0;
}

std::vector<fs::path> LibraryInputs::files() const {
  if (!is_folder_) return {options_.logic};
  std::vector<fs::path> found;
  for (fs::recursive_directory_iterator next(options_.logic), end; next != end; ++next) {
    if (skips(next->path().filename())) next.disable_recursion_pending();
    if (takes(next->path().lexically_relative(options_.logic)) && !next->is_directory())
      found.push_back(next->path());
  }
  if (found.empty()) {
    throw InputError("{}: there is no logic file (.yaml) in it{}", options_.logic.string(),
                     options_.filter == "*" ? "" : " that matches " + options_.filter);
  }
  std::ranges::sort(found);
  return found;
}

std::set<std::string> LibraryInputs::read(std::vector<fs::path> files, LibrarySummary& summary,
                                          const std::function<void(tensile::Logic)>& take) const {
  std::set<std::string> lacked;
  const auto is_built = [&](const std::string& target) {
    if (!options_.architectures.empty() && !options_.architectures.contains(target)) return false;
    if (options_.why_not_built(target)) lacked.insert(target);
    return !lacked.contains(target);
  };
  std::erase_if(files, [&](const fs::path& file) {
    const std::optional<std::string> text = tensile::peek_logic_target(file);
    if (!text) return false;
    if (const std::optional<std::string> target = library_target_named(*text)) return !is_built(*target);
    if (options_.architectures.empty()) return false;
    summary.notes.push_back(
        fmt::format("Skipped {}: '{}' is not the name of a target.", file.string(), excerpt(*text)));
    return true;
  });

  const int threads = thread_count(options_.threads);
  for (std::size_t first = 0; first < files.size(); first += kFilesPerBatch * threads) {
    std::vector<tensile::Logic> batch(std::min(kFilesPerBatch * threads, files.size() - first));
    parallel_for(batch.size(), threads,
                 [&](std::size_t i) { batch[i] = tensile::read_logic(files[first + i]); });
    for (tensile::Logic& logic : batch) {
      if (!is_built(logic.architecture)) continue;
      if (!is_supported(logic.arch))
        throw InputError("{}: hipBLASLt has no library for {}", logic.file, logic.architecture);
      ++summary.logic_files;
      summary.unknown_keys.insert(logic.unknown_keys.begin(), logic.unknown_keys.end());
      if (!logic.refusal) logic.refusal = hipblaslt::why_not_launchable(options_.served_by(logic));
      take(std::move(logic));
    }
  }
  return lacked;
}

std::string LibraryInputs::absolute_name(const fs::path& file) const {
  return is_folder_ ? root_ / file.lexically_relative(options_.logic) : root_;
}

bool LibraryInputs::holds(const fs::path& file) const {
  return std::ranges::mismatch(root_, file).in1 == root_.end();
}

bool LibraryInputs::covers(const fs::path& file) const {
  return holds(file) && (!is_folder_ || takes(file.lexically_relative(root_)));
}

}  // namespace heddle::amd
