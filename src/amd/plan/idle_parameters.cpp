// Lists as superseded the parameters that were given but have nothing to act on in this kernel. Those that
// steer the order of an iteration are left to the generator, which alone can tell whether they changed it.
#include <algorithm>
#include <string>
#include <utility>

#include "amd/plan/release.h"
#include "amd/plan/split.h"
#include "amd/plan/stages.h"
#include "parameters/fields.h"
#include "parameters/settings.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

class IdleParameters {
 public:
  IdleParameters(Plan& plan, const Solution& asked) : plan_(plan), built_(plan.solution), asked_(asked) {}

  void list() {
    of_operands();
    if (!built_.use_subtile_impl) of_classic_loop();
    of_tile_order();
    of_split();
    of_stores();
    const auto& group = asked_.work_group;
    needs("WorkGroup", group == built_.work_group || std::pair(group[0], group[1]) == std::pair(16, 16));
    needs("MIArchVgpr", plan_.target->agprs > 0);
    needs("MaxOccupancy", plan_.lds_bytes == occupancy_claim(plan_));
  }

 private:
  // Lists the parameter as superseded if it was given and `holds` is false.
  void needs(const std::string& name, bool holds) {
    if (!holds && differs_from_default(name, asked_)) plan_.superseded.push_back(name);
  }

  template <typename Predicate>
  [[nodiscard]] bool any_tensor(const Predicate& predicate) const {
    return std::ranges::any_of(plan_.tensors, predicate);
  }

  void of_operands() {
    needs("MXScaleFormat", any_tensor(&TensorPlan::is_scale));
    for (const Side side : kSides)
      needs("NonTemporalMXS" + letter(side), plan_.type.operands[side].scale_block != 0);
    for (const TensorPlan& tensor : plan_.tensors) {
      if (tensor.is_scale()) continue;
      const std::string name(tensor.name());
      // A block size of 0 beside no pad asks for nothing.
      needs("LdsBlockSizePerPad" + name,
            tensor.lds.pad_bytes != 0 ||
                (tensor.route == Route::tdm && tensor.lds.line_bytes != tensor.line_bytes()) ||
                plan_.tuning(tensor).lds_block_size_per_pad == 0);
      // This matters only if each wave loads several lines: in several loads, or with value 2 in
      // one.
      const bool has_lines = tensor.wave_separate == 2
                                 ? tensor.line_threads < plan_.tile.lanes
                                 : tensor.loads > plan_.tuning(tensor).num_loads_coalesced;
      needs("WaveSeparateGlobalRead" + name, plan_.tile.wave_count() > 1 && has_lines);
      if (tensor.content == Content::elements) {
        needs("LocalReadVectorWidth" + name,
              tensor.local.k_contiguous ||
                  (built_.use_subtile_impl && tensor.route == Route::tdm && bits(tensor.held) < 16));
      } else {
        const bool in_lds = tensor.route != Route::direct_to_vgpr;
        needs("TransposeLDSMetadata", in_lds);
        needs("DirectToLdsMetadata", in_lds && plan_.tensors[tensor.side].writes_lds_itself() &&
                                         built_.transpose_lds_metadata == kAuto);
      }
    }
  }

  void of_classic_loop() {
    const int algorithm = built_.schedule_iter_alg;
    const int ahead = built_.prefetch_global_read;
    const Tile& tile = plan_.tile;
    const auto is_staged = [](const TensorPlan& tensor) { return tensor.route == Route::staged; };
    const auto loads_lds = [](const TensorPlan& tensor) {
      return tensor.route != Route::direct_to_vgpr && tensor.loads > 0;
    };
    const bool uses_lds = any_tensor(loads_lds);
    const bool loads_in_flight = ahead > 1 && any_tensor(&TensorPlan::writes_lds_itself);
    // In k steps. Without PrefetchGlobalRead there is no next block to read from.
    const int lead = built_.prefetch_local_read * built_.inner_unroll;
    const int longest_lead = tile.k_steps() - (ahead == 0 ? 1 : 0);
    const auto in_lds_with = [&](bool k_contiguous) {
      return any_tensor([&](const TensorPlan& tensor) {
        return tensor.content == Content::elements && tensor.route != Route::direct_to_vgpr &&
               tensor.global.k_contiguous == k_contiguous;
      });
    };

    // Elements narrower than a byte always use transposing reads.
    needs("LDSTrInst", any_tensor([](const TensorPlan& tensor) {
            return tensor.transposing != nullptr && bits(tensor.held) >= 8;
          }));
    needs("ConvertAfterDS", any_tensor([&](const TensorPlan& tensor) {
            const DataType multiplied = tile.input(tensor.side);
            return tensor.content == Content::elements && is_staged(tensor) && tensor.stored != multiplied &&
                   multiplied != DataType::xf32;
          }));
    // TransposeLDS is idle where it gives the same layout as the derived value.
    needs("TransposeLDS", uses_lds && (built_.transpose_lds == 0 || in_lds_with(built_.transpose_lds == 1)));
    needs("ScheduleIterAlg", ahead > 0 || algorithm == 2 || algorithm == 4);
    needs("1LDSBuffer", uses_lds && ahead > 0 && algorithm != 2);
    needs("DtlPlusLdsBuf", loads_in_flight);
    needs("PrefetchLocalRead", uses_lds && lead <= longest_lead);
    needs("InnerUnroll", algorithm == 2 || built_.prefetch_local_read < longest_lead);
    const bool releases =
        any_tensor([&](const TensorPlan& tensor) { return overwrites_block_in_use(tensor, ahead); });
    // ClusterLocalRead's sets of registers must divide the reads of an iteration, so a lead of more than half
    // of those takes all of them anyway.
    const bool adds_sets = any_tensor([&](const TensorPlan& tensor) {
      const int steps = tensor.fragment.steps;
      return tensor.route != Route::direct_to_vgpr &&
             2 * (ceil_div(lead, steps) + 1) <= tile.k_steps() / steps;
    });
    needs("ClusterLocalRead", releases && adds_sets && ahead > 0 && algorithm != 2 && lead > 0);
    needs("ForceUnrollSubIter", tile.wave_tiles[kA] > 1 && tile.wave_tiles[kB] > 2);
    needs("SwapGlobalReadOrder", std::ranges::count_if(plan_.tensors, loads_lds) > 1);
  }

  void of_tile_order() {
    // The kernel regroups over a power of two of chiplets, if the hardware deals workgroups to them.
    const int chiplets = built_.work_group_mapping_xcc;
    const bool regroups =
        plan_.target->deals_to_chiplets && chiplets > 1 && chiplets < 1 << ArgumentBits{}.chiplets.count;
    needs("WorkGroupMappingXCC", regroups && is_power_of_two(chiplets));
    needs("WorkGroupMappingXCCGroup", regroups && chiplets % 2 == 0);
    needs("WorkGroupMapping", built_.space_filling_curves.empty());
    needs("SFCWGM", built_.space_filling_curves.size() > 1);
    needs("StaggerUStride", built_.stagger_u > 1);
    needs("StaggerUMapping", built_.stagger_u > 1);
  }

  void of_split() {
    const int mode = built_.stream_k;
    // Only hipBLASLt of 2026 chooses a split itself when GlobalSplitU is -1.
    needs("GlobalSplitU", asked_.global_split_u != kAuto || release_of(built_.launcher).chooses_splits);
    for (const char* name :
         {"GlobalSplitUAlgorithm", "GlobalSplitUCoalesced", "GlobalSplitUWorkGroupMappingRoundRobin"})
      needs(name, built_.global_split_u != 0);
    needs("StreamKGrid", mode != 0);
    needs("StreamKQueue", mode == 5);
    needs("StreamKPieces", mode == 4 || (mode == 5 && built_.stream_k_queue));
    needs("StreamKFixupTreeReduction", shares_tiles_in_slots(built_));
  }

  void of_stores() {
    const bool finishes = built_.stream_k_atomic == 0;
    const bool has_parts = built_.global_split_u != 0 && !adds_into_d(plan_.type, built_);
    needs("NonTemporalC", finishes && plan_.type.use_beta);
    needs("NonTemporalE", plan_.type.epilogue.auxiliary.has_value());
    needs("NonTemporalWS", has_parts || shares_tiles_in_slots(built_));
    needs("StoreVectorWidth", finishes);
    needs("StoreRemapVectorWidth", plan_.output.remap.has_value());
  }

  Plan& plan_;
  const Solution& built_;
  const Solution& asked_;
};

}  // namespace

void list_idle_parameters(Plan& plan, const Solution& asked) { IdleParameters(plan, asked).list(); }

}  // namespace heddle::amd
