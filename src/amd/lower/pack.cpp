#include "amd/lower/pack.h"

#include <algorithm>

namespace heddle::amd {
namespace {

constexpr std::uint32_t kSecondSource = 0x03020100;  // as v_perm_b32 numbers its bytes
constexpr std::uint32_t kLowHalves = 0x05040100;

bool is_fp8(DataType type) { return bits(type) == 8; }
bool is_e4m3(DataType type) { return type == DataType::e4m3 || type == DataType::e4m3_fnuz; }

// Elements `first` and `first + 1`, as f32.
std::array<Reg, 2> widen_pair(Builder& b, const Elements& from, int first, int count) {
  const int shift = first * bits(from.type) % 32;
  const Reg word = from.registers[first * bits(from.type) / 32];
  if (from.type == DataType::f32) return {word, first + 1 < count ? from.registers[first + 1] : word};
  if (from.type == DataType::bf16)
    return {b.v(isa::v_lshlrev_b32, 16, word), b.v(isa::v_and_b32, 0xffff0000U, word)};
  if (from.type == DataType::f16)
    return {b.v(isa::v_cvt_f32_f16, word), b.v(isa::v_cvt_f32_f16, b.v(isa::v_lshrrev_b32, 16, word))};
  const Reg half = shift == 0 ? word : b.v(isa::v_lshrrev_b32, shift, word);
  const Reg pair =
      b.into(b.vector(2), is_e4m3(from.type) ? isa::v_cvt_pk_f32_fp8 : isa::v_cvt_pk_f32_bf8, half);
  return {pair[0], pair[1]};
}

void narrow_to_16_bits(Builder& b, Constants& constants, const std::array<Reg, 2>& pair, DataType from,
                       DataType type, Reg to) {
  // Every 8-bit float is exact in both, so how these round does not matter.
  if (is_fp8(from) && type == DataType::f16) {
    b.emit(isa::v_cvt_pkrtz_f16_f32, {to, pair[0], pair[1]});
  } else if (is_fp8(from)) {
    b.emit(isa::v_perm_b32, {to, pair[1], pair[0], constants.scalar(0x07060302)});
  } else if (type == DataType::bf16) {
    b.emit(isa::v_cvt_pk_bf16_f32, {to, pair[0], pair[1]});
  } else {
    const Reg low = b.v(isa::v_cvt_f16_f32, pair[0]);
    b.emit(isa::v_perm_b32, {to, b.v(isa::v_cvt_f16_f32, pair[1]), low, constants.scalar(kLowHalves)});
  }
}

}  // namespace

Reg Constants::get(File file, std::uint32_t value) {
  const auto [entry, is_new] = registers_.try_emplace({file, value});
  if (is_new) {
    entry->second = b_.allocate(file, 1, "constant");
    b_.describe(entry->second).low = file == File::vector;
    code_.push_back(
        instruction(file == File::vector ? isa::v_mov_b32 : isa::s_mov_b32, {entry->second, value}));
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

std::vector<Code> convert(Builder& b, Constants& constants, const Elements& from, const Elements& to,
                          int count) {
  std::vector<Code> pieces;
  for (int first = 0; first < count; first += 2) {
    pieces.push_back(b.capture([&] {
      const std::array<Reg, 2> pair = widen_pair(b, from, first, count);
      const Reg word = to.registers[first * bits(to.type) / 32];
      if (!is_fp8(to.type)) {
        narrow_to_16_bits(b, constants, pair, from.type, to.type, word);
        return;
      }
      const Reg narrow = b.v(isa::v_mov_b32, 0);
      b.emit(is_e4m3(to.type) ? isa::v_cvt_pk_fp8_f32 : isa::v_cvt_pk_bf8_f32, {narrow, pair[0], pair[1]});
      first % 4 == 0 ? b.copy(word, narrow)
                     : void(b.emit(isa::v_perm_b32, {word, narrow, word, constants.scalar(kLowHalves)}));
    }));
  }
  return pieces;
}

}  // namespace heddle::amd
