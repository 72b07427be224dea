// PyTorch's operators that Heddle serves, and the count of their calls. A call is served only where PyTorch's
// own kernel would run it without an error or a warning, so that those stay PyTorch's.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensors/overload.h"

namespace heddle {
class Backend;
}

namespace heddle::tensors {

// Their names, without "aten::". mv is not among them, since it calls addmv.
std::vector<std::string_view> aten_operators();

// The overload of that operator which has these arguments. It lasts as long as the process. Returns null if
// Heddle does not know what one of the arguments means.
const Overload* aten_overload(const Backend& backend, std::string_view name,
                              std::span<const std::string> arguments);

// Whether calls on which the back end expects to lose are served too.
void set_forced(bool on);

struct CallCount {
  std::uint64_t calls = 0;
  double flops = 0;
};
CallCount served_calls();
CallCount passed_calls();

}  // namespace heddle::tensors
