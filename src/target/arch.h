// The GPUs that Heddle writes kernels for, with the few facts of each that code outside its back end needs.
// Each back end has a table of its own for the rest.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace heddle {

enum class Arch : std::uint8_t {
  gfx942,
  gfx950,
  gfx1250,
  gfx90a,
  gfx1100,
  gfx1101,
  gfx1102,
  gfx1150,
  gfx1151,
  gfx1200,
  gfx1201,
  sm_90a,
};

struct ArchFacts {
  std::string_view name;
  std::array<std::string_view, 2> other_names = {};
  std::string_view codename = {};  // in the names of TensileLite's logic files, where that is not `name`
  int compute_units = 0;           // of the usual card
  bool has_fnuz_floats = false;    // its 8-bit floats are the FNUZ ones, so a plain "fp8" or "F8" means those
  // Its logic files began before the two encodings had numbers of their own, and give it the FNUZ ones'.
  bool has_old_float_numbers = false;
};

// In the order of Arch.
inline constexpr auto kArchs = std::to_array<ArchFacts>({
    {.name = "gfx942", .codename = "aquavanjaram", .compute_units = 304, .has_fnuz_floats = true},
    {.name = "gfx950", .compute_units = 256},
    // The others are LLVM's and TensileLite's names for stepping A0, on which the same kernels run.
    {.name = "gfx1250", .other_names = {"gfx1250-strict", "gfx1250v0"}, .compute_units = 256},
    {.name = "gfx90a", .codename = "aldebaran", .compute_units = 110},
    // On RDNA these are workgroup processors, as HIP counts them too.
    {.name = "gfx1100", .codename = "navi31", .compute_units = 48},
    {.name = "gfx1101", .codename = "navi32", .compute_units = 30},
    {.name = "gfx1102", .codename = "navi33", .compute_units = 16},
    {.name = "gfx1150", .compute_units = 8},
    {.name = "gfx1151", .compute_units = 20},
    {.name = "gfx1200", .compute_units = 16, .has_old_float_numbers = true},
    {.name = "gfx1201", .compute_units = 32, .has_old_float_numbers = true},
    {.name = "sm_90a", .compute_units = 132},
});

inline constexpr auto kArchNames = [] {
  std::array<std::string_view, kArchs.size()> names;
  std::ranges::transform(kArchs, names.begin(), &ArchFacts::name);
  return names;
}();

constexpr const ArchFacts& facts_of(Arch arch) { return kArchs.at(static_cast<std::size_t>(arch)); }
constexpr std::string_view name(Arch arch) { return facts_of(arch).name; }
constexpr bool has_fnuz_floats(Arch arch) { return facts_of(arch).has_fnuz_floats; }

std::optional<Arch> arch_named(std::string_view name);
// The same for a name that a user typed, in any letter case. Throws an InputError that lists the names.
Arch parse_arch(std::string_view name);
// "gfx942, gfx950, ... or sm_90a", for help texts.
std::string arch_choices();

}  // namespace heddle
