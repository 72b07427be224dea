#include "cli/long_list.h"

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "support/error.h"

namespace heddle::cli {

void LongList::add(std::string_view serialised_item) {
  constexpr std::size_t kHeldBytes = std::size_t{1} << 20;
  latest_ += std::exchange(is_empty_, false) ? "\n  " : ",\n  ";
  latest_ += serialised_item;
  if (latest_.size() < kHeldBytes) return;
  if (!earlier_) earlier_.reset(std::tmpfile());
  if (!earlier_ || std::fwrite(latest_.data(), latest_.size(), 1, earlier_.get()) != 1 ||
      std::fflush(earlier_.get()) != 0) {
    throw InputError("cannot keep the report in a temporary file: {}",
                     std::generic_category().message(errno));
  }
  latest_.clear();
}

void LongList::print(std::ostream& out) const {
  out << '[';
  if (earlier_ && std::fseek(earlier_.get(), 0, SEEK_SET) == 0) {
    std::array<char, 1 << 16> piece;
    while (const std::size_t size = std::fread(piece.data(), 1, piece.size(), earlier_.get()))
      out << std::string_view(piece.data(), size);
  }
  out << latest_ << (is_empty_ ? "]" : "\n ]");
}

}  // namespace heddle::cli
