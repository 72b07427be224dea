// Lets `check` run assembly that `generate` wrote and that someone may have edited since. The last line of
// such a file is a comment with a config of its one solution, which says how to launch the kernel and what it
// must compute.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "backend/device.h"
#include "support/outputs.h"
#include "workflows/sweeps.h"

namespace heddle {

// Returns that last line. It is empty for a hand-written kernel, which describes itself, and for assembly
// that only a driver can compile.
std::string config_comment(const BuiltKernel& built);

bool is_assembly_file(const std::filesystem::path& file);

// Reads the config from the last line of `file`. `arch` is the target that the user names, if any. Throws an
// InputError.
tensile::Sweep sweep_of_assembly(const std::filesystem::path& file, std::string_view arch);

// Writes launch.json and its files to `folder`, and returns its path. The launch runs `edited` where it
// lies, so that further edits reach it; if that is empty, a copy of `code`. `original` may be null.
std::filesystem::path write_launch(const SavedLaunch& saved, const std::filesystem::path& folder,
                                   const KernelCode& code, const std::filesystem::path& edited,
                                   const KernelCode* original, Outputs& outputs);

}  // namespace heddle
