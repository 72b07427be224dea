// Hopper's implementations of the parts that nvidia/pipeline leaves to a GPU. Each function returns the
// variant that the plan asks for, and generate.cpp assembles the kernel from them.
#pragma once

#include <memory>

#include "nvidia/pipeline/consumer.h"
#include "nvidia/pipeline/producer.h"

namespace heddle::nvidia {

std::unique_ptr<OperandLoader> make_loader(GemmBuilder& code, Side side);
std::unique_ptr<OperandLoader> make_packed_loader(GemmBuilder& code);
std::unique_ptr<MainLoop> make_main_loop(GemmBuilder& code);
std::unique_ptr<OutputStore> make_output_store(GemmBuilder& code);

// A consumer's warp prefetches the loaders' tensor maps while the producer locates its first tile.
void prefetch_operand_maps(GemmBuilder& code);

}  // namespace heddle::nvidia
