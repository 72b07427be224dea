#include "amd/codegen/lower/pack.h"

#include <algorithm>

namespace heddle::amd {
namespace {

constexpr std::uint32_t kSecondSource = 0x03020100;  // as v_perm_b32 numbers its bytes

}  // namespace

Reg Constants::get(File file, std::uint32_t value, int count) {
  const auto [entry, is_new] = registers_.try_emplace({file, value, count});
  if (is_new) {
    entry->second = b_.allocate(file, count, "constant");
    for (int i = 0; i < count; ++i) {
      code_.push_back(
          instruction(file == File::vector ? isa::v_mov_b32 : isa::s_mov_b32, {entry->second[i], value}));
    }
  }
  return entry->second;
}

Reg Constants::computed(const std::string& name, const std::function<Reg()>& emitter) {
  const auto [entry, is_new] = computed_.try_emplace(name);
  if (is_new) {
    Reg& result = entry->second;
    const Code code = b_.capture([&] { result = emitter(); });
    code_.insert(code_.end(), code.begin(), code.end());
  }
  return entry->second;
}

std::optional<Reg> in_place(Reg from, const std::vector<int>& bytes) {
  const bool consecutive =
      std::ranges::adjacent_find(bytes, [](int a, int b) { return b != a + 1; }) == bytes.end();
  if (!consecutive || bytes.front() % (bytes.size() > 4 ? 8 : 4) != 0) return std::nullopt;
  return from.slice(bytes.front() / 4, static_cast<int>(bytes.size() + 3) / 4);
}

std::vector<Code> gather(Builder& b, Constants& constants, Reg from, const std::vector<int>& bytes, Reg to) {
  std::vector<Code> pieces;
  for (int word = 0; word < to.count; ++word) {
    const std::span wanted =
        std::span(bytes).subspan(4 * static_cast<std::size_t>(word), std::min<std::size_t>(4, bytes.size()));
    std::vector<int> sources;
    for (const int byte : wanted) {
      if (std::ranges::count(sources, byte / 4) == 0) sources.push_back(byte / 4);
    }
    if (sources.size() == 1)
      pieces.push_back({instruction(isa::v_lshrrev_b32, {to[word], wanted[0] % 4 * 8, from[sources[0]]})});
    // The first permute merges two registers, and each further one brings in another.
    for (std::size_t n = 1; n < sources.size(); ++n) {
      std::uint32_t selector = 0;
      for (int i = 0; i < std::ssize(wanted); ++i) {
        const int source = wanted[i] / 4;
        const std::uint32_t kept =
            n == 1 && source == sources[0] ? wanted[i] % 4 : kSecondSource >> 8 * i & 0xff;
        selector |= (source == sources[n] ? 4 + wanted[i] % 4 : kept) << 8 * i;
      }
      pieces.push_back(b.capture([&] {
        b.emit(isa::v_perm_b32, {to[word], from[sources[n]], n == 1 ? from[sources[0]] : to[word],
                                 constants.scalar(selector)});
      }));
    }
  }
  return pieces;
}

}  // namespace heddle::amd
