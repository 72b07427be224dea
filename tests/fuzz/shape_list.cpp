// libFuzzer's entry for lists of shapes. Bad input may only ever be an InputError or a Rejection.
#include "workflows/tune/shape_list.h"

#include <cstdint>
#include <string>

#include "support/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace heddle;
  const std::string text(data, data + size);
  try {
    tune::parse_shape_list(text, "fuzz", Arch::sm_90a, {});
  } catch (const InputError&) {
    return 0;
  } catch (const Rejection&) {
    return 0;
  }
  return 0;
}
