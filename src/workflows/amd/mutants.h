// Weakens each wait, barrier, hazard gap and cache control of an AMD kernel in turn, and checks the result.
// That tests the emulator, which must notice, and the generator, which should emit nothing that can go.
#pragma once

#include <string>
#include <vector>

#include "runtime/kernel.h"

namespace heddle {

struct Mutant {
  enum class Fate {
    caught,
    harmless,   // it is executed, and every access is still ordered in every trial
    unreached,  // no trial executes it
  };

  int line = 0;  // from 1
  std::string original;
  std::string replacement;  // empty if it is deleted
  int partner_line = 0;     // the wait of a split barrier, which goes with its signal
  bool is_in_main_loop = false;
  Fate fate = Fate::unreached;
  std::string caught_as;  // the kind of its first finding
};

std::string_view name(Mutant::Fate fate);

// The trials are sizes that take every way through the loops and the stores. Throws an InputError if the
// kernel fails one of them as it is.
std::vector<Mutant> test_mutants(const runtime::Kernel& kernel, const runtime::KernelCode& code, int threads);

}  // namespace heddle
