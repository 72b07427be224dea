// TensileCreateLibrary: `heddle library` behind the command line that hipBLASLt's build uses.
#include <algorithm>
#include <array>

#include "amd/commands/idle_flags.h"
#include "amd/commands/library_command.h"
#include "support/text.h"

namespace heddle::amd {
namespace {

constexpr const char* kNoEmbedding = "Heddle writes the library as files, not as C++";
constexpr const char* kNoClient = "Heddle has no benchmark client; heddle tune times kernels";

// Those without a refusal control a compiler, temporary files or logging, none of which Heddle has.
constexpr auto kIdleLibraryFlags = std::to_array<IdleFlag>({
    {"--merge-files"},
    {"--no-merge-files"},
    {"--short-file-names"},
    {"--no-short-file-names"},
    {"--library-print-debug"},
    {"--no-library-print-debug"},
    {"--no-enumerate"},
    {"--print-timing"},
    {"--no-compress"},
    {"--disable-asm-comments"},
    {"--enable-marker"},
    {"--no-generate-solution-table"},
    {"--address-sanitizer"},
    {"--emit-mainloop-trace-marker"},
    {"--emit-occupancy-probe"},
    {"--cxx-compiler", true},
    {"--cmake-cxx-compiler", true},
    {"--c-compiler", true},
    {"--assembler", true},
    {"--offload-bundler", true},
    {"--code-object-version", true},
    {"--build-id", true},
    {"--num-merged-files", true},
    {"--version", true},
    {"-v,--verbose", true},
    {"--embed-library", true, kNoEmbedding},
    {"--embed-library-key", true, kNoEmbedding},
    {"--build-client", false, kNoClient},
    {"--client-config", false, kNoClient},
    {"--global-parameters", true, "a library depends on its logic files and these flags alone"},
    {"--enable-gemm-a2a-fusion", false, "Heddle has no kernels that write to peers"},
    {"--gfx1250v0", false, "one library serves both revisions of that GPU"},
});

constexpr std::array kFlagsOf2026 = {"--assembler", "--offload-bundler", "--c-compiler", "--no-compress",
                                     "--disable-asm-comments"};

class TensileCreateLibrary final : public LibraryCommand {
 public:
  std::vector<cli::Option> options() override {
    std::vector<cli::Option> all = {
        {"LOGIC_DIR", &logic_, "A folder of library-logic files", true},
        {"OUTPUT_DIR", &output_, "The library goes into the folder `library` in this one", true},
        {"LANGUAGE", &language_, "HIP", true},
        {"--architecture", &architectures_, "Take only the files for these targets, such as 'gfx942;gfx950'"},
        {"--lazy-library-loading", &lazy_, "Write a .dat file for each problem type (the default)"},
        {"--no-lazy-library-loading", &eager_, "Write all solutions into the root .dat file"},
        {"--separate-architectures", &separate_, "With lazy loading, each target has its own files anyway"},
        {"--package-library", &options_.target_folders, "Give each target a folder in `library`"},
        {"--library-format", &format_, "msgpack"},
        {"--logic-format", &options_.format, "Take only the yaml files, or only the json ones"},
        {"--keep-build-tmp,--asm-debug", &options_.keep_assembly, "Also write each kernel's .s file"},
        {"--experimental", &experimental_, "Also take the folders named Experimental"},
        {"--validate-library", &validate_, "As --check"},
        {"--generate-manifest-and-exit,--generate-sources-and-exit", &stop_early_,
         "Builds everything, which is as quick"},
    };
    add_build_options(all);
    idle_.add_options(all);
    return all;
  }

  cli::Status run(Json& json, std::string& text) override {
    if (!same_letters(language_, "HIP"))
      throw InputError("the runtime language must be HIP, not {}", excerpt(language_));
    if (format_ != "msgpack")
      throw InputError("--library-format {}: Heddle writes msgpack only", excerpt(format_));
    if (!options_.format.empty() && options_.format != "yaml" && options_.format != "json")
      throw InputError("--logic-format must be yaml or json, not {}", excerpt(options_.format));
    if (lazy_ && eager_)
      throw InputError("--lazy-library-loading and --no-lazy-library-loading contradict each other");
    idle_.report(json, text);
    options_.check = options_.check || validate_;
    // The year of a command line shows in the flags that only one version has. One of 2024 asks for lazy
    // loading explicitly.
    const auto has = [&](std::string_view flag) { return idle_.has(flag); };
    const bool is_of_2024 = separate_ || has("--merge-files") || has("--no-merge-files");
    finish_options(json, text);
    if (!options_.loader && !is_of_2024 && (experimental_ || std::ranges::any_of(kFlagsOf2026, has)))
      options_.loader = Launcher::hipblaslt_2026;
    options_.lazy = lazy_ || !(eager_ || is_of_2024);
    options_.experimental = experimental_ || (is_of_2024 && !(tree_ && tree_->cmake_has("--experimental")));
    if (tree_ && options_.format.empty()) options_.format = "yaml";  // its other JSON files are no logic
    return build(json, text);
  }

 private:
  std::string language_;
  std::string format_ = "msgpack";
  bool lazy_ = false;
  bool eager_ = false;
  bool separate_ = false;
  bool experimental_ = false;
  bool validate_ = false;
  bool stop_early_ = false;
  IdleFlags idle_{kIdleLibraryFlags};
};

const cli::Registered<TensileCreateLibrary> create_library_command(
    "TensileCreateLibrary", "The library command, with TensileLite's arguments");

}  // namespace
}  // namespace heddle::amd
