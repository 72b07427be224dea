#include "cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

namespace heddle::cli {
namespace {

void show_line(std::string_view line) {
  if (isatty(STDERR_FILENO) != 0) std::cerr << "\r\033[K" << line << std::flush;
}

}  // namespace

void show_progress(std::string_view stage, std::uint64_t done, std::uint64_t total) {
  show_line(fmt::format("{}: {} of {}", stage, done, total));
}

void clear_progress() { show_line(""); }

}  // namespace heddle::cli
