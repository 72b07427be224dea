// The search proper: threshold accepting over the legal orders of one loop.
#pragma once

#include <array>

#include "runtime/amd/model_run.h"
#include "runtime/amd/search/loop_model.h"

namespace heddle::runtime {

using CaseCycles = std::array<double, kLatencyCases.size()>;

// Faster in some case, and slower in none.
bool is_gain(const CaseCycles& cycles, const CaseCycles& baseline);

// Orders for each code path that gain on `generated`, the best first. The same loop always gives the same.
std::vector<std::vector<amd::custom::Order>> anneal(const amd::custom::Loop& loop,
                                                    const amd::custom::Order& generated, LoopModel& model);

}  // namespace heddle::runtime
