#include "amd/codegen/loop/multiply.h"

#include <algorithm>

#include "amd/codegen/custom/halves_loop.h"
#include "amd/codegen/loop/classic.h"
#include "amd/codegen/loop/head.h"
#include "amd/codegen/loop/pipeline.h"
#include "amd/codegen/loop/subtile.h"
#include "amd/codegen/loop/tail.h"

namespace heddle::amd {
namespace {

// The block at which StaggerU starts the loop. It uses as many starting points as fit the number of blocks,
// rounded down to a power of two.
Scalar staggered_start(Builder& b, const Stagger& stagger, const Scalar& blocks) {
  const Scalar room = max(blocks >> stagger.shift, 1);
  const Scalar points =
      min(max(stagger.count, 1), Scalar(INT32_MIN) >> Scalar(b, b.s(isa::s_flbit_i32_b32, room)));
  return (stagger.seed & (points - 1)) << stagger.shift;
}

Feed make_feed(Feeds& feeds, Indices& indices, const std::vector<Source>& sources, std::size_t index,
               const Work& work, const Walk& walk) {
  Context& context = feeds.context;
  const Solution& solution = context.plan.solution;
  const TensorPlan& tensor = context.plan.tensors[index];
  const Source& source = sources[index];
  const Window first = source.whole(work.first_block * tensor.slices);
  Feed feed{tensor};
  Wide step = source.slice_step();
  if (tensor.carries_next) {
    const Window next = sources[index + 1].whole(work.first_block);
    feed.loader = make_loader({context, indices, feeds.constants, tensor, first, 0, &next});
    const Condition odd = (context.wave & 1) != 0;
    const Wide& other = sources[index + 1].slice_step();
    step = {select(odd, other.low, step.low), select(odd, other.high, step.high)};
  } else if (tensor.loads > 0) {
    feed.loader = make_loader({context, indices, feeds.constants, tensor, first});
  }
  const auto is_split = [](const OperandTuning& operand) { return operand.partition.size() > 1; };
  const int reach = std::ranges::any_of(solution.operands, is_split) && !context.plan.goes_by_slice()
                        ? tensor.slices - 1
                        : 0;
  feed.reader = std::make_unique<Reader>(context, indices, feeds.constants, tensor, reach, &first);
  if (feed.loader || !feed.uses_lds()) {
    feed.cursor = std::make_unique<Cursor>(
        context, tensor, feed.loader ? feed.loader->address() : feed.reader->address(), step, walk);
  }
  if (solution.prefetch_gl2 > 0 && !tensor.is_scale()) {
    feed.prefetcher = std::make_unique<Prefetcher>(context, indices, tensor, source, first, walk,
                                                   solution.prefetch_gl2 + 1);
  }
  return feed;
}

void make_feeds(Feeds& feeds, Indices& indices, const std::vector<Source>& sources, const Work& work,
                const Scalar& blocks) {
  Walk walk{.blocks = blocks, .block_stride = work.block_stride};
  if (work.stagger) walk.start = staggered_start(feeds.context.b, *work.stagger, blocks);
  for (std::size_t i = 0; i < sources.size(); ++i)
    feeds.all.push_back(make_feed(feeds, indices, sources, i, work, walk));
}

std::vector<Source> locate(const Plan& plan, const Arguments& arguments, const Work& work) {
  std::vector<Source> sources;
  sources.reserve(plan.tensors.size());
  for (const TensorPlan& tensor : plan.tensors) sources.emplace_back(arguments, work, tensor);
  return sources;
}

// Of the next Work's feeds only the global addresses are used, and the rest is dead code.
auto next_finder(const Feeds& feeds, const Succession& succession) {
  return [&](int least_blocks, const std::function<void(const Scalar&, const Feeds&)>& run_on) {
    Context& context = feeds.context;
    const Plan& plan = context.plan;
    succession.find(least_blocks * plan.iteration_depth, [&](const Arguments& arguments, const Work& work) {
      const Scalar blocks = work.k / plan.iteration_depth;
      Feeds next{context, feeds.accumulators, Constants(context.b)};
      Indices indices(context);
      make_feeds(next, indices, locate(plan, arguments, work), work, blocks);
      run_on(blocks, next);
    });
  };
}

}  // namespace

void multiply(Context& context, const Arguments& arguments, const Work& work,
              const Accumulators& accumulators) {
  const Plan& plan = context.plan;
  Builder& b = context.b;
  Deferred setup(b);
  std::vector<Source> sources;
  setup.capture([&] { sources = locate(plan, arguments, work); });
  PartsOfK parts;
  const Code division = b.capture([&] { parts = divide_k(context, arguments, work, sources); });
  setup.emit_for(division);
  b.append(division);
  const Scalar blocks = parts.whole_blocks + min(parts.head, 1);

  Feeds feeds{context, accumulators, Constants(b)};
  Indices indices(context);
  setup.capture([&] { make_feeds(feeds, indices, sources, work, parts.whole_blocks); });
  const Head head(feeds, indices, sources, parts);
  Opening opening{setup, head, work.meanwhile, work.while_waiting};
  if (work.succession) {
    opening.find_next = next_finder(feeds, *work.succession);
    opening.store = work.succession->store;
  }
  feeds.opening = &opening;
  if (plan.halves) {
    halves_loop(feeds, *plan.halves, blocks);
  } else {
    plan.solution.use_subtile_impl ? subtile_loop(feeds, blocks) : classic_loop(feeds, blocks);
  }
  if (plan.has_tail) emit_tail(context, work, accumulators, parts.last_block, parts.tail);
}

}  // namespace heddle::amd
