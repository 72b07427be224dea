// Until the first block has arrived, the matrix unit has nothing to do and memory sets the pace. So the first
// loads go out before any address that they do not need is computed, and those of the next blocks follow for
// as long as the cache takes them without holding the wave up.
#include "amd/codegen/loop/pipeline.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "amd/codegen/loop/head.h"
#include "amd/codegen/loop/run_on.h"

namespace heddle::amd {
namespace {

// The loads that a compute unit can have in flight: the size of the smallest target's first cache.
constexpr int kBytesInFlight = 32 << 10;

// Removes the instructions ahead of `end` from `code`, and returns them.
Code take_front(Code& code, Code::iterator end) {
  Code front(std::make_move_iterator(code.begin()), std::make_move_iterator(end));
  code.erase(code.begin(), end);
  return front;
}

Code::iterator publishing_barrier(Code& first_reads) {
  const auto found =
      std::ranges::find_if(first_reads, [](const Instruction& i) { return i.in(Unit::barrier); });
  return found == first_reads.end() ? first_reads.begin() : found;
}

class PipelineEmitter {
 public:
  PipelineEmitter(Feeds& feeds, Pipeline pipeline, const Scalar& blocks)
      : feeds_(feeds),
        opening_(*feeds.opening),
        b_(feeds.context.b),
        pipeline_(std::move(pipeline)),
        blocks_(blocks),
        done_(b_.label(Region::blocks_done)),
        drains_{std::vector(pipeline_.copies, done_)} {
    for (int remaining = 1; remaining <= pipeline_.ahead; ++remaining) {
      auto& labels = drains_.emplace_back();
      for (int copy = 0; copy < pipeline_.copies; ++copy)
        labels.push_back(b_.label(remaining == 1 ? Region::nll : Region::ngll));
    }
  }

  void emit() {
    // A tensor that bypasses LDS is loaded by its reads.
    Code& reads = pipeline_.first_reads;
    const auto bypasses = [&](const Instruction& i) {
      return i.site >= 0 && feeds_.context.load_sites[i.site].tensor->route == Route::direct_to_vgpr;
    };
    const Code bypassing = take_front(reads, std::stable_partition(reads.begin(), reads.end(), bypasses));
    pipeline_.first_loads.insert(pipeline_.first_loads.end(), bypassing.begin(), bypassing.end());
    loads_into_registers_ = std::ranges::any_of(
        pipeline_.first_loads, [](const Instruction& i) { return i.in(Unit::load) && i.op->results > 0; });
    const std::vector<Head::Piece> loads = opening_.head.first_loads(pipeline_.first_loads);
    const Code writes = take_front(reads, publishing_barrier(reads));
    const Code rest = b_.capture([&] {
      std::optional<RunOn> run_on;
      if (opening_.find_next && RunOn::is_possible(feeds_, pipeline_))
        run_on.emplace(feeds_, pipeline_, blocks_);
      if (opening_.meanwhile) {
        const Label afresh = b_.label();
        const bool leaves = opening_.meanwhile(afresh) == FreshStart::jumps_to_done;
        if (run_on) run_on->resume(leaves ? std::nullopt : std::optional(afresh));
        b_.place(afresh);
      }
      feeds_.accumulators.zero();
      leave_at(0);
      fill(writes);
      main_loop(run_on ? run_on->enter_loop() : blocks_);
      if (run_on) run_on->leave_loop();
      exit_loops();
    });
    opening_.setup.add(feeds_.constants.code());
    request(loads);
    b_.append(rest);
  }

 private:
  // Without a block, the loop's addresses are skipped along with the loads.
  void request(const std::vector<Head::Piece>& loads) {
    Deferred& setup = opening_.setup;
    const bool defers = !pipeline_.first_loads.empty() && has_registers_beside_loads(feeds_.context.plan);
    defers ? setup.emit_for(loads.front().code) : setup.emit_rest();
    b_.place(b_.label(Region::preloop));
    if (pipeline_.first_loads.empty()) return;
    const Label loaded = b_.label();
    jump_if(blocks_ == 0, loaded).settles = true;
    for (int bytes = 0; const Head::Piece& piece : loads) {
      bytes < kBytesInFlight ? setup.emit_for(piece.code) : setup.emit_rest();
      b_.append(piece.code);
      bytes += piece.bytes;
    }
    setup.emit_rest();
    b_.place(loaded);
  }

  // Goes to the exit loops if there are just so many blocks. The analyses take the skipped loads to be in
  // flight on that path, and the epilogue would wait for their registers in every batch, so the path settles.
  void leave_at(int count) {
    const Label exit = drains_[count][0];
    if (!loads_into_registers_ || count == pipeline_.ahead) {
      jump_if(blocks_ == count, exit);
    } else {
      when(blocks_ == count, [&] { b_.jump(exit).settles = true; });
    }
  }

  // Takes from the later blocks' loads those that can be in flight while the wave waits for the first block.
  void request_early() {
    const Label requested = b_.label();
    int room = kBytesInFlight;
    for (int count = 1; count < pipeline_.ahead; ++count) {
      Code& loads = pipeline_.later_loads[count - 1];
      auto end = loads.begin();
      for (auto next = end; next != loads.end() && !next->in(Unit::barrier); ++next) {
        room -= loaded_bytes(feeds_.context, *next);
        if (room < 0) break;
        if (next->in(Unit::load) || next->in(Unit::tdm) || next + 1 == loads.end()) end = next + 1;
      }
      if (end == loads.begin()) break;
      // Only the path without these loads drains the counters.
      when(blocks_ == count, [&] { jump_if(blocks_ == count, requested).settles = true; });
      b_.append(take_front(loads, end));
      if (!loads.empty()) break;
    }
    b_.place(requested);
  }

  void fill(const Code& writes) {
    if (writes.empty()) request_early();
    if (opening_.while_waiting) opening_.while_waiting();
    b_.append(writes);
    if (!writes.empty()) request_early();
    opening_.head.mend();
    b_.append(pipeline_.first_reads);
    for (int count = 1; count <= pipeline_.ahead; ++count) {
      leave_at(count);
      if (count < pipeline_.ahead) b_.append(pipeline_.later_loads[count - 1]);
    }
  }

  // When the blocks run out, the loop jumps to the exit loops of the copy that would be next, or falls
  // through for copy 0.
  void main_loop(const Scalar& blocks) {
    const Reg more = b_.into(b_.scalar(1, "iterations to come"), isa::s_sub_u32, blocks, pipeline_.ahead + 1);
    const Label start = b_.label(Region::main_loop);
    b_.place(start);
    for (int copy = 0; copy < pipeline_.copies; ++copy) {
      Code iteration = pipeline_.iteration(copy, Pipeline::kSteady);
      Instruction count = instruction(isa::s_sub_u32, {more, more, 1});
      count.stream = {custom::StreamKind::loop_count};
      // The branch's cost is hidden by a matrix instruction that comes just before it.
      iteration.insert(iteration.end() - (iteration.back().in(Unit::matrix) ? 1 : 0), count);
      b_.append(iteration);
      copy + 1 < pipeline_.copies ? b_.jump(drains_.back()[copy + 1], isa::s_cbranch_scc1)
                                  : b_.jump(start, isa::s_cbranch_scc0);
    }
    b_.place(b_.label(Region::main_loop_end));
  }

  void exit_loops() {
    for (int first = 0; first < pipeline_.copies; ++first) {
      for (int remaining = pipeline_.ahead; remaining > 0; --remaining) {
        const int copy = (first + pipeline_.ahead - remaining) % pipeline_.copies;
        b_.place(drains_[remaining][copy]);
        b_.append(pipeline_.iteration(copy, remaining));
      }
      if (first + 1 < pipeline_.copies) b_.jump(done_);
    }
    b_.place(done_);
  }

  Feeds& feeds_;
  Opening& opening_;
  Builder& b_;
  Pipeline pipeline_;
  Scalar blocks_;
  Label done_;
  bool loads_into_registers_ = false;
  // The entries to the exit loops, by the number of blocks that remain and by copy.
  std::vector<std::vector<Label>> drains_;
};

}  // namespace

void emit_pipeline(Feeds& feeds, const Pipeline& pipeline, const Scalar& blocks) {
  PipelineEmitter(feeds, pipeline, blocks).emit();
}

}  // namespace heddle::amd
