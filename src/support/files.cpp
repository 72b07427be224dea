#include "support/files.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <system_error>

#include "support/error.h"

namespace heddle {
namespace {

std::error_code last_error() { return {errno, std::generic_category()}; }

bool same_contents(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::ifstream first(a, std::ios::binary);
  std::ifstream second(b, std::ios::binary);
  std::error_code error;
  return std::filesystem::is_regular_file(b, error) && first && second &&
         std::equal(std::istreambuf_iterator(first), {}, std::istreambuf_iterator(second), {});
}

void replace_file(const std::filesystem::path& path, bool only_if_changed,
                  const std::function<void(std::ostream&)>& write) {
  static std::atomic<unsigned> serial;
  const struct Scratch {
    std::filesystem::path path;
    ~Scratch() {
      std::error_code already_renamed;
      std::filesystem::remove(path, already_renamed);
    }
  } scratch{path.parent_path() / fmt::format(".heddle-{}-{}.tmp", getpid(), serial++)};
  std::error_code error;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  if (!error) {
    std::ofstream file(scratch.path, std::ios::binary);
    write(file);
    file.close();
    if (!file) error = last_error();
  }
  if (!error && !(only_if_changed && same_contents(scratch.path, path)))
    std::filesystem::rename(scratch.path, path, error);
  if (error) throw InputError("{}: cannot write: {}", path.string(), error.message());
}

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
  replace_file(path, false, [&](std::ostream& file) { file << bytes; });
}

void update_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write) {
  replace_file(path, true, write);
}

}  // namespace heddle
