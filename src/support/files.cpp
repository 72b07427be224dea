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

std::error_code write_in_place(const std::filesystem::path& path,
                               const std::function<void(std::ostream&)>& write) {
  std::ofstream file(path, std::ios::binary);
  write(file);
  file.close();
  return file ? std::error_code() : last_error();
}

std::error_code write_and_rename(const std::filesystem::path& path, bool only_if_changed,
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
  if (!error) error = write_in_place(scratch.path, write);
  if (!error && !(only_if_changed && same_contents(scratch.path, path)))
    std::filesystem::rename(scratch.path, path, error);
  return error;
}

// Renaming would put a plain file in the place of a pipe, a device or a link.
void replace_file(const std::filesystem::path& path, bool only_if_changed,
                  const std::function<void(std::ostream&)>& write) {
  std::error_code error;
  if (std::filesystem::is_other(path, error)) {
    error = write_in_place(path, write);
  } else {
    const std::filesystem::path target = std::filesystem::canonical(path, error);
    error = write_and_rename(error ? path : target, only_if_changed, write);
  }
  if (error) throw InputError("{}: cannot write: {}", path.string(), error.message());
}

}  // namespace

std::string read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  const auto check_size = [&](std::uintmax_t size) {
    if (size > max_bytes)
      throw InputError("{}: the file is larger than the limit of {} bytes", path.string(), max_bytes);
  };
  std::string bytes;
  std::error_code not_regular;
  if (const std::uintmax_t size = std::filesystem::file_size(path, not_regular); !not_regular) {
    check_size(size);
    bytes.reserve(size);
  }
  std::ifstream file(path, std::ios::binary);
  std::array<char, 1 << 16> piece;
  while (file) {
    file.read(piece.data(), piece.size());
    check_size(bytes.size() + file.gcount());
    bytes.append(piece.data(), file.gcount());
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
