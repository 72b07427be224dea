// No load may touch an element beyond K. So a load that lies beyond the end of its line is turned into one of
// zeros, and one that the end cuts through is moved back until it ends there. loop/mend.h puts the bytes of
// such a load in their places.
#include "amd/codegen/loop/head.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <tuple>

#include "amd/codegen/epilogue/sync.h"
#include "amd/codegen/loop/mend.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

// A load of a ragged line runs up to three bytes past its end, and a line can be as short as one byte.
constexpr int kRaggedLines = 3;
// About what a tail takes beyond its matrix instructions: its addresses, and a trip to memory and through
// LDS.
constexpr int kTailOverheadCycles = 3000;

// Whether a line of the head can end inside a load. The loop itself runs over the ends of lines along the
// rows, unless they are ragged and the matrix's last.
bool head_can_cut(const TensorPlan& tensor) {
  return (tensor.global.k_contiguous || tensor.can_be_ragged()) && can_cut_a_piece(tensor);
}

// The elements of K that the loop must leave to the tail, in addition to the remainder of a block.
Scalar held_back(const Plan& plan, const std::vector<Source>& sources) {
  Scalar count = 0;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const TensorPlan& tensor = plan.tensors[i];
    if (!tensor.can_be_ragged()) continue;
    const Scalar ragged = sources[i].row_bits() & (8 * tensor.checked_bytes() - 1);
    count = select(ragged != 0, max(count, kRaggedLines * tensor.global.line_span), count);
  }
  return count;
}

// A tail skips the k steps beyond K, and a head does not. Up to this remainder, that is worth a tail's
// overhead.
int longest_cheap_tail(const Plan& plan) {
  const Tile& tile = plan.tile;
  const int step_cycles = tile.wave_tiles[kA] * tile.wave_tiles[kB] * tile.instruction.cycles *
                          ceil_div(tile.wave_count(), kSimdsPerComputeUnit);
  const int steps = tile.k_steps() * plan.iteration_depth / tile.depth;
  return std::max(0, steps - ceil_div(kTailOverheadCycles, step_cycles)) * tile.instruction.k;
}

// A load that is moved back needs some of the matrix to move into, and only a whole block shows that the
// offsets of lines beyond K fit 32 bits.
int least_k_with_head(const Plan& plan) {
  int least = 1;
  for (const TensorPlan& tensor : plan.tensors) {
    const Arrangement& global = tensor.global;
    if (!global.k_contiguous && tensor.route != Route::tdm) return plan.iteration_depth;
    if (head_can_cut(tensor))
      least = std::max(least, ceil_div(8 * piece_bytes(tensor), global.unit_bits) * global.unit_span);
  }
  return least;
}

// Jumps to `tail` where a head is impossible or slower. All tiles decide alike, since those of a cluster
// share their loads.
void rule_out_head(const Plan& plan, const Arguments& arguments, const Scalar& k, const Scalar& rest,
                   Label tail) {
  // A prefetcher needs a whole block to point at.
  jump_if(k <= (plan.solution.prefetch_gl2 > 0 ? plan.iteration_depth : 0), tail);
  jump_if(arguments.word(Field::k) < least_k_with_head(plan), tail);
  const int cheap = longest_cheap_tail(plan);
  Scalar any_cut = 0;
  for (const TensorPlan& tensor : plan.tensors) {
    if (!head_can_cut(tensor)) continue;
    const Arrangement& global = tensor.global;
    const int piece_bits = 8 * piece_bytes(tensor);
    const Scalar length = global.k_contiguous ? rest : arguments.rows(tensor.side);
    if (!global.k_contiguous) jump_if(length < ceil_div(piece_bits, global.unit_bits), tail);
    const Scalar cut = bits_of_cut_piece(tensor, divide_up(length, global.unit_span) * global.unit_bits);
    if (tensor.route == Route::direct_to_vgpr) jump_if(cut != 0, tail);
    any_cut = any_cut | cut;
  }
  if (cheap > 0) jump_if((any_cut.is(0) ? rest : select(any_cut != 0, INT32_MAX, rest)) <= cheap, tail);
}

// The head's loads are listed and timed with the tail, whose work they do.
void enter(Builder& b, Region region) { b.place({b.label().id, region}); }

bool is_part_of_load(const Instruction& instruction) {
  return instruction.stream.kind == custom::StreamKind::gr;
}

// Each lane's offset for a load of a window whose lines end after `bytes`. The descriptor starts `piece`
// bytes early, so that a load which is moved back has no negative offset.
class EndOffsets {
 public:
  EndOffsets(Builder& b, Indices indices, const Scalar& bytes, int piece, const Scalar& range)
      : b_(b), indices_(std::move(indices)), bytes_(bytes), piece_(piece), outside_(b.in_vector(range)) {}

  Reg of(Reg offset, const Index& byte) {
    const SharedBases::Use use = bases_.add(byte);
    const auto [checked, is_new] = offsets_.try_emplace({offset.id, use.base, use.offset});
    if (!is_new) return checked->second;
    const auto [room, is_first] = rooms_.try_emplace({use.base, use.offset});
    if (is_first) {
      const Operand start = indices_(bases_.bases()[use.base]);
      const Reg left = b_.v(isa::v_sub_u32, bytes_ - use.offset, start);
      room->second = b_.v(isa::v_min_i32, piece_, left);
    }
    const Reg inside = b_.into(b_.lane_mask(), isa::v_cmp_lt_i32, 0, room->second);
    return checked->second =
               b_.v(isa::v_cndmask_b32, outside_, b_.v(isa::v_add_u32, room->second, offset), inside);
  }

 private:
  Builder& b_;
  Indices indices_;
  Scalar bytes_;
  int piece_;
  Reg outside_;
  SharedBases bases_{INT32_MAX};
  std::map<std::pair<int, int>, Reg> rooms_;  // the bytes of a load that lie inside its line, or less than 1
  std::map<std::tuple<int, int, int>, Reg> offsets_;
};

}  // namespace

bool has_registers_beside_loads(const Plan& plan) {
  // A line's end that is mended element by element takes a register and an address for each.
  const bool all_direct = std::ranges::all_of(plan.tensors, &TensorPlan::writes_lds_itself);
  const Tile& tile = plan.tile;
  const int sums = tile.wave_tiles[kA] * tile.wave_tiles[kB] * tile.accumulator_registers();
  const int per_offset = plan.target->bounds_count_soffset ? 0 : 1;
  int count = all_direct ? 32 : 80;
  for (const TensorPlan& tensor : plan.tensors) {
    if (tensor.route == Route::staged) count += tensor.loads * (ceil_div(tensor.load_bytes, 4) + per_offset);
    if (tensor.route != Route::direct_to_vgpr) continue;
    const int reads =
        ceil_div(tile.wave_rows(tensor.side) * tensor.lines() * tensor.line_bytes() / tensor.rows,
                 tile.local_split * tile.lanes * tensor.read_bytes);
    count += reads * (ceil_div(tensor.read_bytes, 4) + per_offset);
  }
  return count <= std::min(plan.target->vgprs, plan.vector_register_budget() - sums);
}

// All of the first block must be loaded ahead of the loop.
bool can_have_head(const Plan& plan) {
  const auto suits = [](const TensorPlan& tensor) {
    return !head_can_cut(tensor) || can_mend_line_ends(tensor);
  };
  return plan.has_tail && plan.solution.prefetch_global_read > 0 && has_registers_beside_loads(plan) &&
         !plan.goes_by_slice() && std::ranges::all_of(plan.tensors, suits);
}

Scalar unevenness(const Plan& plan, const Arguments& arguments, const Scalar& k) {
  if (!plan.has_tail) return 0;
  Scalar uneven = divide(k, plan.iteration_depth).remainder;
  for (const TensorPlan& tensor : plan.tensors) {
    if (tensor.can_be_ragged())
      uneven =
          uneven | (arguments.rows(tensor.side) * tensor.global.unit_bits & (8 * tensor.checked_bytes() - 1));
  }
  return uneven;
}

PartsOfK divide_k(Context& context, const Arguments& arguments, const Work& work,
                  const std::vector<Source>& sources) {
  const Plan& plan = context.plan;
  Builder& b = context.b;
  const int depth = plan.iteration_depth;
  if (!plan.has_tail) return {work.k / depth};
  const Variable blocks(b, work.k / depth);
  const Variable tail(b, 0, "K of the tail");
  const Variable last(b, 0);
  std::optional<Variable> head;
  if (plan.solution.partial_block_first && can_have_head(plan)) head.emplace(b, 0, "K of the head");
  when(unevenness(plan, arguments, work.k) != 0, [&] {
    const Label divided = b.label();
    if (head) {
      const Label otherwise = b.label();
      blocks.set(saturating_sub(work.k, 1) / depth);
      const Scalar rest = work.k - blocks * depth;
      rule_out_head(plan, arguments, work.k, rest, otherwise);
      head->set(rest);
      b.jump(divided);
      b.place(otherwise);
    }
    blocks.set(saturating_sub(work.k, held_back(plan, sources)) / depth);
    tail.set(work.k - blocks * depth);
    b.place(divided);
    last.set(work.first_block + blocks * work.block_stride);
  });
  return {blocks, head ? Scalar(*head) : 0, tail, last};
}

Scalar Head::k_of(const TensorPlan& tensor, int slice) const {
  return saturating_sub(parts_.head, slice * tensor.depth);
}

Window Head::window(const TensorPlan& tensor, int slice) const {
  const Scalar number = parts_.last_block * tensor.slices + slice;
  return sources_[&tensor - context_.plan.tensors.data()].partial(number, k_of(tensor, slice));
}

// TDM writes zeros beyond a window by itself. It takes the whole of a byte that K ends in.
void Head::load_by_tdm(const TensorPlan& tensor, int slice, const Code& code) const {
  std::vector<Window> windows = {window(tensor, slice)};
  if (tensor.carries_next) windows.push_back(window(*(&tensor + 1), slice));
  for (Window& each : windows) each.bits = divide_up(each.bits, 8) * 8;
  Indices indices = indices_;
  const std::unique_ptr<Loader> loader =
      make_loader({context_, indices, feeds_.constants, tensor, windows.front(), slice,
                   tensor.carries_next ? &windows.back() : nullptr});
  context_.b.append({code.begin(), std::ranges::find_if(code, is_part_of_load)});
  for (const Code& piece :
       feeds_.all[&tensor - context_.plan.tensors.data()].in_stream(custom::StreamKind::gr, loader->load(0)))
    context_.b.append(piece);
}

// The descriptor's range keeps out the lines beyond the window.
void Head::load_by_buffer(const TensorPlan& tensor, int slice, const Code& code) const {
  Builder& b = context_.b;
  Window part = window(tensor, slice);
  const Scalar bytes = divide_up(part.bits, 8);
  const int piece = tensor.global.k_contiguous || tensor.can_be_ragged() ? piece_bytes(tensor) : 0;
  if (piece > 0) part.corner = part.corner + Wide(-piece, -1);
  const Scalar range = range_of(part, 1) + piece;
  const Reg descriptor = buffer_descriptor(context_, part.corner, range, {});
  EndOffsets offsets(b, indices_, bytes, piece, range);
  for (Instruction instruction : code) {
    if (instruction.site >= 0) {
      const auto address = instruction.operands().subspan(instruction.op->results);
      if (piece > 0) address[0] = offsets.of(address[0].reg, context_.load_sites[instruction.site].byte);
      address[1] = descriptor;
    }
    b.append({std::move(instruction)});
  }
}

std::vector<Head::Piece> Head::first_loads(const Code& code) const {
  struct Run {
    const TensorPlan* tensor = nullptr;
    int slice = 0;
    Piece piece;
  };
  std::vector<Run> runs;
  std::map<std::pair<const TensorPlan*, int>, int> slices;  // how often each load has been seen
  Code pending;
  for (const Instruction& instruction : code) {
    pending.push_back(instruction);
    const bool by_tdm = instruction.in(Unit::tdm);
    if (!by_tdm && instruction.site < 0) continue;
    const TensorPlan* tensor = by_tdm ? &context_.plan.tensors[instruction.lds.tensor]
                                      : context_.load_sites[instruction.site].tensor;
    // A load by TDM may take several instructions, and an advance lies between two slices.
    const bool goes_on = by_tdm && !runs.empty() && runs.back().tensor == tensor &&
                         std::ranges::all_of(pending, is_part_of_load);
    const int slice = goes_on ? runs.back().slice : slices[{tensor, instruction.site}]++;
    if (runs.empty() || runs.back().tensor != tensor || runs.back().slice != slice)
      runs.push_back({tensor, slice});
    Piece& piece = runs.back().piece;
    piece.code.insert(piece.code.end(), pending.begin(), pending.end());
    piece.bytes += loaded_bytes(context_, instruction);
    pending.clear();
  }

  std::vector<Piece> pieces;
  std::vector<const TensorPlan*> begun;
  for (Run& run : runs) {
    const auto of_head = [&] {
      enter(context_.b, Region::tail);
      run.tensor->route == Route::tdm ? load_by_tdm(*run.tensor, run.slice, run.piece.code)
                                      : load_by_buffer(*run.tensor, run.slice, run.piece.code);
      if (std::ranges::count(begun, run.tensor) == 0)
        feeds_.all[run.tensor - context_.plan.tensors.data()].cursor->step_back();
    };
    const auto of_whole = [&] { context_.b.append(run.piece.code); };
    if (!parts_.head.is(0))
      run.piece.code = context_.b.capture([&] {
        when(parts_.head == 0, of_whole, of_head);
        enter(context_.b, Region::preloop);
      });
    begun.push_back(run.tensor);
    pieces.push_back(std::move(run.piece));
  }
  pieces.push_back({std::move(pending)});
  return pieces;
}

void Head::mend() const {
  if (parts_.head.is(0)) return;
  Builder& b = context_.b;
  std::vector<Mend> mends;
  const Code survey = b.capture([&] {
    for (const TensorPlan& tensor : context_.plan.tensors) {
      for (int slice = 0; slice < tensor.slices && tensor.route != Route::direct_to_vgpr; ++slice) {
        if (head_can_cut(tensor))
          mends.push_back(line_end_mend(context_, tensor, slice, window(tensor, slice).bits));
        if (tensor.is_scale() && tensor.global.swizzle != ScaleFormat::no_swizzle)
          mends.push_back(scale_mend(context_, tensor, slice, min(k_of(tensor, slice), tensor.depth)));
      }
    }
  });
  if (mends.empty()) return;
  when(parts_.head != 0, [&] {
    b.append(survey);
    apply_mends(mends, [&] { b.barrier(); }, [&] { await_lds(b); });
  });
}

}  // namespace heddle::amd
