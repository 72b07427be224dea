// The GPUs that Heddle writes kernels for.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace heddle {

enum class Arch : std::uint8_t { gfx942, gfx950, gfx1250, sm_90a };

inline constexpr std::array<std::string_view, 4> kArchNames = {"gfx942", "gfx950", "gfx1250", "sm_90a"};

constexpr std::string_view name(Arch arch) { return kArchNames.at(static_cast<std::size_t>(arch)); }
constexpr bool is_amd(Arch arch) { return arch != Arch::sm_90a; }
// Whether its 8-bit floats are the FNUZ ones, which a plain "fp8" or "F8" then means.
constexpr bool has_fnuz_floats(Arch arch) { return arch == Arch::gfx942; }

std::optional<Arch> arch_named(std::string_view name);
// The same for a name that a user typed, in any letter case. Throws an InputError that lists the names.
Arch parse_arch(std::string_view name);

}  // namespace heddle
