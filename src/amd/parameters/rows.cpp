#include "amd/parameters/rows.h"

namespace heddle::amd {

void add_parameters(ParameterTable& table) {
  table.pipelines.insert(table.pipelines.end(), Solution::kPipelines.begin(), Solution::kPipelines.end());
  add_tile_parameters(table);
  add_operand_parameters(table);
  add_loop_parameters(table);
  add_work_split_parameters(table);
  add_store_parameters(table);
  add_cache_hint_parameters(table);
  add_launch_parameters(table);
}

}  // namespace heddle::amd
