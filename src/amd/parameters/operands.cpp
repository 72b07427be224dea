// The parameters that say how A, B and their scales travel from memory to the matrix instructions.
#include "amd/parameters/rows.h"
#include "parameters/settings.h"

namespace heddle::amd {
namespace {

void add_side(ParameterTable& table, Side side) {
  const std::string x = letter(side);
  table.add("GlobalReadVectorWidth" + x, Domain::range(-2, 64), "Elements of " + x + " in one lane's load")
      .field<Solution>(of_operand(side, &OperandTuning::global_read_vector_width));
  table.add("LocalReadVectorWidth" + x, Domain::range(-1, 64), "Elements of " + x + " in one lane's LDS read")
      .field<Solution>(of_operand(side, &OperandTuning::local_read_vector_width));
  table
      .add("LdsPad" + x, Domain::range(-1, 256),
           "Elements of padding in " + x + "'s LDS, against bank conflicts")
      .field<Solution>(of_operand(side, &OperandTuning::lds_pad));
  table
      .add("LdsBlockSizePerPad" + x, Domain::range(-1, 16384),
           "Bytes of " + x + " between two pads; 0 pads each row")
      .field<Solution>(of_operand(side, &OperandTuning::lds_block_size_per_pad));
  table
      .add("WaveSeparateGlobalRead" + x, Domain::range(0, 2),
           "1 gives each wave a block of " + x + " to load, 2 interleaves the waves")
      .field<Solution>(of_operand(side, &OperandTuning::wave_separate_global_read))
      .refused_on(kSubtile);
  table
      .add("NumLoadsCoalesced" + x, Domain::range(-1, 64),
           "A lane's loads along the contiguous index of " + x)
      .field<Solution>(of_operand(side, &OperandTuning::num_loads_coalesced))
      .refused_on(kSubtile)
      .also_neutral(kAuto);
  table.add("DirectToVgpr" + x, Domain::flag(), "Load " + x + " straight into the instruction's registers")
      .field<Solution>(of_operand(side, &OperandTuning::direct_to_vgpr))
      .refused_on(kSubtile);
  table.add("NonTemporal" + x, Domain::range(0, 7), "Cache policy bits of " + x + "'s loads")
      .field<Solution>(of_operand(side, &OperandTuning::non_temporal));
  table.add("NonTemporalMXS" + x, Domain::range(0, 7), "Cache policy bits of the loads of " + x + "'s scales")
      .field<Solution>(of_operand(side, &OperandTuning::non_temporal_scale));
  table
      .add("LdsPadMXS" + x, Domain::range(-1, 256),
           "Bytes of padding in the LDS of " + x + "'s scales; -1 is none")
      .field<Solution>(of_scales(side, &OperandTuning::lds_pad))
      .also_neutral(0);
  table
      .add("LdsBlockSizePerPadMXS" + x, Domain::range(-1, 16384),
           "Bytes of " + x + "'s scales between two pads")
      .field<Solution>(of_scales(side, &OperandTuning::lds_block_size_per_pad))
      .also_neutral(0);
  table.add("DirectToVgprMXS" + x, Domain::flag(), "Load " + x + "'s scales straight into registers")
      .refused(false);
}

// Other ways to fill and to lay out the LDS. None changes a result, or what a launch must pass.
void add_other_layouts(ParameterTable& table) {
  table.add("TDMSplit", Domain::flag(), "Cut each tensor load in two").superseded(false);
  table.add("TDMFuse", Domain::range(0, 3), "Which tensors share one tensor load").superseded(0);
  table.add("TDMLoadWaveSync", Domain::flag(), "Put a barrier between urgent tensor loads and the others")
      .superseded(false);
  table.add("TDMPlusLdsBuf", Domain::range(-1, 1), "One more LDS buffer for tensor loads").superseded(0);
  table.add("LDSSegmentInterleave", Domain::range(-1, 1), "Spread an operand over the segments of the LDS")
      .superseded(0);
  table.add("LDSSegmentBRotate", Domain::range(0, 1), "Let pairs of waves read those segments in turn")
      .superseded(0);
  table
      .add("MaxLDS", Domain::range(-1, 1 << 20), "The bytes of LDS to plan for; the global MaxLDS is a limit")
      .superseded(-1);
  table
      .add("BAddrInterleave", Domain::flag(),
           "Interleave the columns of neighbouring tiles, to align B's loads")
      .superseded(false);
  table.add("KRingShift", Domain::flag(), "Start each tile at a k whose address is aligned")
      .superseded(false);
}

// A dense problem has no metadata, and planning lists these as superseded. The subtile pipeline has only
// those.
void add_sparse_metadata(ParameterTable& table) {
  constexpr std::string_view kSubject = "Sparse metadata";
  table.subject(kSubject);
  table.add("Sparse", Domain::range(0, 2), "Restates the ProblemType's").superseded(0);
  table.add("LdsPadMetadata", Domain::range(-1, 256), "Bytes of LDS padding")
      .field<Solution>(of_metadata(&OperandTuning::lds_pad));
  table.add("LdsBlockSizePerPadMetadata", Domain::range(-1, 16384), "Bytes between two pads")
      .field<Solution>(of_metadata(&OperandTuning::lds_block_size_per_pad));
  table.add("TransposeLDSMetadata", Domain::range(-1, 2), "As TransposeLDS")
      .field(&Solution::transpose_lds_metadata);
  table.add("WaveSeparateGlobalReadMetadata", Domain::range(0, 2), "Which wave loads what")
      .field<Solution>(of_metadata(&OperandTuning::wave_separate_global_read));
  table.add("NonTemporalMetadata", Domain::range(0, 7), "Cache policy bits")
      .field<Solution>(of_metadata(&OperandTuning::non_temporal));
  table.add("DirectToVgprSparseMetadata", Domain::flag(), "Load it straight into registers")
      .field<Solution>(of_metadata(&OperandTuning::direct_to_vgpr));
  table.add("DirectToLdsMetadata", Domain::range(0, 1), "Load it straight into LDS if its operand is")
      .field(&Solution::direct_to_lds_metadata);
  for (const Parameter& row : table.rows()) {
    if (row.subject == kSubject) table.row(row.name).superseded_on(kSubtile);
  }
}

}  // namespace

void add_pair_spelling(ParameterTable& table, const std::string& name) {
  table
      .add(name, table.row(name + "A").domain,
           "Whichever of " + name + "A and " + name + "B is left to be derived")
      .spelling(kAuto, [name](const ParameterValue& value, Settings& settings) {
        for (const Side side : kSides) {
          const ParameterValue* own = settings.find(name + letter(side));
          if (own == nullptr || std::get<int>(*own) == kAuto) settings.put(name + letter(side), value);
        }
      });
}

void add_operand_parameters(ParameterTable& table) {
  table.subject("Operands");
  for (const Side side : kSides) add_side(table, side);
  for (const char* name : {"GlobalReadVectorWidth", "LocalReadVectorWidth", "LdsPad", "LdsBlockSizePerPad"}) {
    add_pair_spelling(table, name);
  }
  add_spelling_for_all(table, "NonTemporal", 7);
  table
      .add("DirectToLds", Domain::range(0, 3),
           "Loads write LDS without passing through registers: 1 both operands, 2 A, 3 B")
      .field(&Solution::direct_to_lds)
      .fixed_on(kSubtile);
  table.add("TDMInst", Domain::range(0, 3), "The tensor data mover loads 1 A, 2 B, 3 both")
      .field(&Solution::tdm_inst)
      .fixed_on(kSubtile);
  table
      .add("TransposeLDS", Domain::range(-1, 2),
           "What is contiguous in LDS: 0 M or N, 1 the same as in memory, 2 K")
      .field(&Solution::transpose_lds)
      .fixed_on(kSubtile);
  table.add("LDSTrInst", Domain::flag(), "Use transposing LDS reads")
      .field(&Solution::lds_tr_inst)
      .superseded_on(kSubtile);
  table
      .add("1LDSBuffer", Domain::range(-1, 1),
           "1 keeps one LDS buffer instead of two; -1 does so if two do not fit")
      .field(&Solution::one_lds_buffer)
      .refused_on(kSubtile)
      .also_neutral(kAuto);
  table
      .add("MXScaleFormat", Domain::choice({kScaleFormatNames.begin(), kScaleFormatNames.end()}),
           "The order of block scales in memory; HostPreSwizzle128x4 is refused")
      .field(&Solution::mx_scale_format);
  table
      .add("Use64bShadowLimit", Domain::flag(),
           "Keep a 64-bit limit. Heddle bounds each block of K by itself, so an operand may always exceed 4 "
           "GiB")
      .superseded(true);
  table.add("Use64bShadowLimitMX", Domain::flag(), "The same for block scales").superseded(false);
  table
      .add("MXLoadInst", Domain::choice({"Auto", "TDM", "BufferLoad", "GlobalLoad"}),
           "What loads the operands and their scales. TDM turns TDMInst 0 into 3; GlobalLoad is refused")
      .field(&Solution::mx_load_inst)
      .fixed_on(kSubtile);
  table
      .add("TDMIterateMode", Domain::range(-1, 3),
           "The tensor data mover pads by repeating itself, and so at any interval of whole rows: 1 A, 2 B, "
           "3 both, -1 where it must")
      .field(&Solution::tdm_iterate_mode);
  table.add("DtlPlusLdsBuf", Domain::range(-1, 1), "One more LDS buffer for direct-to-LDS loads")
      .field(&Solution::dtl_plus_lds_buf)
      .superseded_on(kSubtile);
  table.add("BufferLoad", Domain::flag(), "Load through buffer descriptors").refused(true);
  table
      .add("ConvertAfterDS", Domain::flag(),
           "Widen a narrow operand after the LDS read, not before the write")
      .field(&Solution::convert_after_ds)
      .superseded_on(kSubtile);
  table.add("UseSgprForGRO", Domain::range(-1, 1), "Keep load offsets in scalar registers").superseded(-1);
  table.add("UseInstOffsetForGRO", Domain::range(-1, 1), "Keep load offsets in the instructions")
      .superseded(0);
  table.add("EdgeType", Domain::choice({"ShiftPtr", "Branch", "None"}), "How loads stay inside the matrix")
      .superseded("ShiftPtr");
  add_other_layouts(table);
  add_sparse_metadata(table);
}

}  // namespace heddle::amd
