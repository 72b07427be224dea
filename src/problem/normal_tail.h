// The polynomial from which the generators compute the exact GELU, x P(X < x) for a standard normal X.
#pragma once

#include <array>

namespace heddle {

// log2 P(X > t) for t >= 0, highest power first: a weighted minimax fit on [0, 6.5], beyond which it keeps
// falling. GELU is then within 4e-7, and in its negative tail within 2e-4 of its value down to -6.5.
inline constexpr std::array<float, 8> kLog2NormalTail = {
    -1.45098636e-06F, 5.44171089e-05F, -0.000879324798F, 0.00833284855F,
    -0.0536629334F,   -0.458698928F,   -1.15118027F,     -1.0F};

}  // namespace heddle
