// The annealer walks over the legal orders of one loop by threshold accepting, and times each in the loop
// model.
#pragma once

#include <array>

#include "amd/search/loop_model.h"
#include "amd/search/model_run.h"

namespace heddle::amd::custom {

using CaseCycles = std::array<double, kLatencyCases.size()>;

// Whether `cycles` is faster in some latency case, and slower in none.
bool is_gain(const CaseCycles& cycles, const CaseCycles& baseline);

// The best schedule found, with an order for every code path; nothing if none beats `generated`. The result
// depends only on what LoopModel::identity describes.
std::optional<std::vector<Order>> anneal(const Loop& loop, const Order& generated, LoopModel& model);

}  // namespace heddle::amd::custom
