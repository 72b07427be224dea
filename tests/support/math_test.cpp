#include "support/math.h"

#include <gtest/gtest.h>

namespace heddle {
namespace {

TEST(CeilDiv, IsExactOnBothSidesOf32Bits) {
  constexpr std::int64_t kWord = std::int64_t{1} << 32;
  for (const std::int64_t divisor : {std::int64_t{1}, std::int64_t{7}, kWord - 1, kWord, kWord + 3}) {
    EXPECT_EQ(ceil_div(std::int64_t{0}, divisor), 0);
    for (std::int64_t value = kWord - 8; value <= kWord + 8; ++value)
      EXPECT_EQ(ceil_div(value, divisor), value / divisor + (value % divisor != 0))
          << value << " " << divisor;
  }
}

}  // namespace
}  // namespace heddle
