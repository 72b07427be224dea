// What `tune --against` must know of a shipped library: the kernel that it gives a call today, and the form
// in which it would take a better one. A vendor's code answers.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/kernel.h"
#include "backend/request.h"
#include "tensile/logic.h"

namespace heddle::tune {

// The type whose kernels choose the call's activation at launch. It is the call's own if that has none, or
// one that is only ever compiled in.
inline ProblemType with_any_activation(ProblemType call) {
  Epilogue& epilogue = call.epilogue;
  if (epilogue.activates() && static_cast<int>(epilogue.activation) < kLaunchActivationCount) {
    epilogue.activation = Activation::none;
    epilogue.any_activation = true;
  }
  return call;
}

struct ShippedPick {
  std::string logic_file;
  int logic_index = 0;
  std::string kernel;
  bool was_measured = false;  // the file lists this very size, with a speed
};

struct Baseline {
  std::optional<ShippedPick> pick;                     // none if no table of the library serves the call
  Settings solution;                                   // of the pick
  std::string why_not_built;                           // empty if Heddle can build the pick
  ProblemType type;                                    // of the pick, or else of the call
  std::shared_ptr<const tensile::LogicHeader> header;  // of the logic file for a winner
  int compute_units = 0;                               // the CUCount of the pick's file; 0 if it has none
  std::string scale_layout;                            // empty if the library does not fix one
  std::string release;                                 // whose loader the library is for
  double least_gain = 1;                               // that is worth a change

  // The kernel that the library would hold for a solution. Throws a Rejection if it would hold none, or would
  // not offer it for this call. Thread safe.
  std::function<std::unique_ptr<Kernel>(const Settings&)> plan;
  // The solutions that the pick's file has for other sizes. Null without a pick.
  std::function<std::vector<Candidate>()> other_solutions;
};

// `header` is the one that the winner would get without a library.
using BaselineOf = std::function<Baseline(const Request& call, const tensile::LogicHeader& header)>;

}  // namespace heddle::tune
