#include "amd/workflows/source_tree.h"

#include <set>
#include <sstream>

#include "support/error.h"
#include "support/files.h"

namespace heddle::amd {

namespace fs = std::filesystem;

namespace {

constexpr std::array kCMakeFolders = {"cmake", "device-library", "tensilelite/Tensile/cmake"};
constexpr std::array kVersionSettings = {"HIPBLASLT_PROJECT_VERSION \"", "VERSION_STRING \""};
constexpr std::array kCustomKernelFolders = {"tensilelite/Tensile/CustomKernels",
                                             "tensilelite/tensilelite/CustomKernels",
                                             "tensilelite/tensilelite/custom_kernels"};

bool is_source_tree(const fs::path& folder) {
  std::error_code absent;
  return is_regular_file(folder / "CMakeLists.txt", absent) && is_directory(folder / "tensilelite", absent) &&
         is_directory(folder / "library", absent);
}

void append_cmake_words(const fs::path& file, std::string& text) {
  std::istringstream lines(read_file(file));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    for (std::string word; words >> word && !word.starts_with('#');) text += word + ' ';
  }
}

}  // namespace

SourceTree::SourceTree(const fs::path& folder) {
  const fs::path inner = folder / "projects/hipblaslt";
  if (!is_source_tree(folder) && !is_source_tree(inner)) {
    throw InputError(
        "{}: this is not a source tree of hipBLASLt, which has CMakeLists.txt, library and tensilelite",
        folder.string());
  }
  root_ = fs::canonical(is_source_tree(inner) ? inner : folder);
  std::set<fs::path> files;
  for (const char* below : kCMakeFolders) {
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root_ / below, absent)) {
      const fs::path& file = entry.path();
      if (file.extension() == ".cmake" || file.filename() == "CMakeLists.txt") files.insert(file);
    }
  }
  append_cmake_words(root_ / "CMakeLists.txt", cmake_);
  for (const fs::path& file : files) append_cmake_words(file, cmake_);
}

std::optional<SourceTree> SourceTree::around(const fs::path& path) {
  std::error_code unreadable;
  for (fs::path folder = fs::canonical(path, unreadable); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (is_source_tree(folder)) return SourceTree(folder);
  }
  return std::nullopt;
}

std::optional<std::array<int, 3>> SourceTree::version() const {
  for (const std::string_view setting : kVersionSettings) {
    for (std::size_t at = cmake_.find(setting); at != std::string::npos; at = cmake_.find(setting, at + 1)) {
      std::istringstream text(cmake_.substr(at + setting.size(), 32));
      text.imbue(std::locale::classic());
      std::array<int, 3> numbers = {};
      char point = 0;
      const bool is_set = cmake_.substr(0, at).ends_with("set(") || cmake_.substr(0, at).ends_with("set( ");
      if (is_set && text >> numbers[0] >> point >> numbers[1] >> point >> numbers[2]) return numbers;
    }
  }
  return std::nullopt;
}

const Release& SourceTree::release() const {
  const auto numbers = version();
  if (!numbers) {
    throw InputError("{}: its CMake files state no version of hipBLASLt; name the release with --rocm",
                     root_.string());
  }
  const Release& release = release_of_hipblaslt((*numbers)[0], (*numbers)[1]);
  // The development branch keeps a release's version for months, while its loader moves on.
  const fs::path reader = root_ / "tensilelite/include/Tensile/Serialization/ContractionSolution.hpp";
  const bool is_ahead = !release.has_input_type_per_operand && is_regular_file(reader) &&
                        read_file(reader).find("computeInputTypeA") != std::string::npos;
  return is_ahead ? hipblaslt_releases().back() : release;
}

fs::path SourceTree::custom_kernels() const {
  for (const char* below : kCustomKernelFolders) {
    if (std::error_code absent; is_directory(root_ / below, absent)) return root_ / below;
  }
  return {};
}

LibraryDefaults::LibraryDefaults(const fs::path& path, Arch arch) : loader(usual_loader(arch)) {
  const std::optional<SourceTree> tree = SourceTree::around(path);
  if (!tree) return;
  custom_kernels = tree->custom_kernels();
  try {
    if (tree->release().knows(arch)) loader = tree->release().launcher;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the logic may be for another hipBLASLt
  }
}

}  // namespace heddle::amd
