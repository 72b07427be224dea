#include "support/files.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "support/error.h"

namespace heddle {
namespace {

std::error_code last_error() { return {errno, std::generic_category()}; }

}  // namespace

std::string read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 1 << 16> piece;
  while (file) {
    file.read(piece.data(), piece.size());
    bytes.append(piece.data(), file.gcount());
    if (bytes.size() > max_bytes) {
      throw InputError("{}: the file is larger than the limit of {} bytes", path.string(), max_bytes);
    }
  }
  if (!file.eof()) throw InputError("{}: cannot read: {}", path.string(), last_error().message());
  return bytes;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  static std::atomic<unsigned> serial;
  const auto scratch = path.parent_path() / fmt::format(".heddle-{}-{}.tmp", getpid(), serial++);
  std::error_code error;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  if (!error) {
    std::ofstream file(scratch, std::ios::binary);
    file.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    file.close();
    if (!file) error = last_error();
  }
  if (!error) std::filesystem::rename(scratch, path, error);
  if (error) {
    std::error_code ignored;
    std::filesystem::remove(scratch, ignored);
    throw InputError("{}: cannot write: {}", path.string(), error.message());
  }
}

}  // namespace heddle
