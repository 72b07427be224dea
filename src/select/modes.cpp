#include "select/modes.h"

#include <atomic>
#include <cstdlib>
#include <string_view>

namespace heddle::select {
namespace {

std::atomic<int> current_epoch = 0;

std::atomic<bool>& invariance() {
  static std::atomic<bool> on = [] {
    const char* value = std::getenv("HEDDLE_BATCH_INVARIANT");
    return value != nullptr && std::string_view(value) == "1";
  }();
  return on;
}

}  // namespace

bool batch_invariant_mode() { return invariance(); }

void set_batch_invariant_mode(bool on) {
  if (invariance().exchange(on) != on) advance_epoch();
}

int epoch() { return current_epoch; }

void advance_epoch() { ++current_epoch; }

}  // namespace heddle::select
