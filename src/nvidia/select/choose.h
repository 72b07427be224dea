// Ranks solutions for a problem by the cost model. backend/backend.h describes the functions.
#pragma once

#include <vector>

#include "backend/request.h"
#include "nvidia/parameters/solution.h"

namespace heddle::nvidia {

Choice choose(const Request& request);
std::vector<Candidate> candidates(const Request& request);
CostOfShape cost_of(const Request& request, const Solution& solution);
bool expects_to_lose(const Request& request);
std::vector<Problem> one_problem_per_kernel(Request request, std::int64_t Shape::* size);

}  // namespace heddle::nvidia
