// The parameters of the epilogue and its stores.
#include "amd/parameters/rows.h"

namespace heddle::amd {

void add_store_parameters(ParameterTable& table) {
  table.subject("Stores");
  table.add("StoreVectorWidth", Domain::range(-1, 16), "Elements of D in one lane's store")
      .field(&Solution::store_vector_width);
  table.add("NonTemporalC", Domain::range(0, 7), "Cache policy bits of C's loads")
      .field(&Solution::non_temporal_c);
  table.add("NonTemporalD", Domain::range(0, 7), "Cache policy bits of D's stores")
      .field(&Solution::non_temporal_d);
  table.add("NonTemporalE", Domain::range(0, 7), "Cache policy bits of the auxiliary output")
      .field(&Solution::non_temporal_e);
  table.add("NonTemporalGate", Domain::range(0, 7), "Cache policy bits of the gate's loads")
      .field(&Solution::non_temporal_gate);
  table.add("NonTemporalWS", Domain::range(0, 7), "Cache policy bits of the workspace")
      .field(&Solution::non_temporal_workspace);
  table
      .add("StoreRemapVectorWidth", Domain::range(-1, 8),
           "Pass the results through LDS and store them at this width; -1, or 0 in a subtile kernel, if that "
           "is free")
      .field(&Solution::store_remap_vector_width)
      .also_neutral(-1);
  table.add("BufferStore", Domain::flag(), "Store through buffer descriptors").refused(true);
  table.add("ActivationFused", Domain::flag(), "Apply the activation in the same kernel").refused(true);
  table.add("ActivationAlt", Domain::flag(), "Compute the slope of GELU by another formula")
      .superseded(false);
  table.add("ActivationFuncCall", Domain::flag(), "Call the activation instead of repeating its code")
      .superseded(true);
  table.add("VectorStore", Domain::range(-1, 1), "Allow stores of several elements").superseded(-1);
  table.add("NumElementsPerBatchStore", Domain::range(-1, 1024), "The most elements in one batch of stores")
      .superseded(0);
  table.add("StorePriorityOpt", Domain::flag(), "Store at a lower wave priority").superseded(false);
  table.add("StoreSyncOpt", Domain::range(0, 1024), "Pause between batches of stores").superseded(0);
  table.add("GroupLoadStore", Domain::flag(), "Keep C's loads next to D's stores").superseded(false);
  table.add("InterleaveAlpha", Domain::range(0, 2), "Multiply by alpha between the stores").superseded(0);
  table.add("AdaptiveGemm", Domain::range(0, 1), "Choose the store width at launch").superseded(0);
  table.add("CompactLoopStore", Domain::flag(), "Store in a loop, as Heddle always does").superseded(false);
  table
      .add("LDSTrStoreShuffle", Domain::range(0, 2),
           "Reorder the results of transposing reads for wide stores")
      .superseded(0);
  table.add("TDMStoreInst", Domain::range(0, 3), "Store D with the tensor data mover").superseded(0);
  table.add("RMSEpilogue", Domain::flag(), "Fuse a part of RMS normalisation").refused(false);
}

}  // namespace heddle::amd
