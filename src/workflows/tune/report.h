// A tuning run as one page that needs no other file: the winners, and for each size a plot of its contenders.
#pragma once

#include <span>
#include <string>

#include "workflows/tune/tune.h"

namespace heddle::tune {

std::string report_page(std::span<const TunedSize> sizes);

}  // namespace heddle::tune
