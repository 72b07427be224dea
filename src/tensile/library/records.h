// A problem type and a solution in the words of hipBLASLt's loader.
#pragma once

#include <string>
#include <string_view>

#include "support/json.h"
#include "tensile/library/library.h"

namespace heddle::tensile {

// The host rounds the splits up to a power of two, at most this, and puts that in the reduction kernel's
// name.
inline constexpr int kReductionUnroll = 1;

std::string activation_name(const LibraryPart& part);

// {type, value}: the form of every predicate. A null value is left out.
Json predicate(std::string_view type, const Json& value);

std::string operation_identifier(const ProblemType& type);
Json hardware_predicate(const LibraryPart& part);
// An array of the predicates that a problem must meet for the part to be loaded.
Json type_predicates(const LibraryPart& part);
Json solution_record(const LibraryPart& part, const LibrarySolution& entry);

}  // namespace heddle::tensile
