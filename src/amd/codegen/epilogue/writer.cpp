#include "amd/codegen/epilogue/writer.h"

#include <algorithm>
#include <vector>

#include "amd/codegen/epilogue/arithmetic.h"
#include "amd/codegen/epilogue/sync.h"
#include "amd/codegen/lower/noise.h"
#include "amd/plan/cache_policy.h"
#include "amd/plan/release.h"
#include "amd/plan/split.h"
#include "problem/rounding.h"

namespace heddle::amd {
namespace {

// The offsets of the two words that the amax flags point to.
constexpr int kArrivalsOffset = 0;
constexpr int kLargestOffset = 4;

}  // namespace

EpilogueWriter::EpilogueWriter(Context& context, const Arguments& arguments, const TileBounds& bounds)
    : context_(context),
      b_(context.b),
      type_(context.plan.type),
      arguments_(arguments),
      bounds_(bounds),
      numbers_(b_, working_type(type_)),
      pairs_(numbers_.in_pairs(bounds.shape.size())) {
  const Solution& solution = context.plan.solution;
  Indices indices(context);
  if (context.plan.output.remap) remapped_.emplace(bounds, indices, context.plan.output.remap->shape);
  if (type_.use_beta) open_c();
  if (remapped_) {
    const auto [summed, stored] =
        lay_out_remap(context.target, context.tile, context.plan.output, bits(type_.output) / 8);
    const Index lane = context.tile.threads().lane;
    remap_.emplace(Remapping{{b_, indices, lane, summed}, {b_, indices, lane, stored}});
  }
  coefficients_.emplace(context, arguments, bounds);
  if (type_.use_beta && type_.epilogue.scale_cd) adds_c_ = select(adds_c_ != 0, coefficients_->beta_bits, 0);
  activation_arguments_ = {scalar_argument(context, arguments, Field::activation_alpha),
                           scalar_argument(context, arguments, Field::activation_beta)};
  d_.emplace(b_, stored_bounds(), arguments, Buffer::d,
             arguments.pointer(arguments.has(Field::final_d) ? Field::final_d : Field::pointer),
             cache_policy(solution.non_temporal_d, solution.hints_d));
  if (type_.epilogue.auxiliary) {
    e_.emplace(b_, bounds, arguments, Buffer::e, arguments.pointer(Field::pointer, Buffer::e),
               cache_policy(solution.non_temporal_e, solution.hints_e));
  }
  if (type_.epilogue.has_gate()) {
    gate_.emplace(b_, bounds, arguments, Buffer::gate, arguments.pointer(Field::pointer, Buffer::gate),
                  cache_policy(solution.non_temporal_gate, solution.hints_gate));
  }
  if (type_.epilogue.amax) largest_ = b_.in_vector(0);
  if (rounds_d_at_random(type_)) {
    // Each tile has a stream of its own, after those of the operands.
    const Scalar column = bounds.batch * arguments.rows(kB) + bounds.corner[kB];
    noise_ = start_noise(context,
                         column * arguments.rows(kA) + bounds.corner[kA] + static_cast<int>(kSides.size()));
  }
}

// C is requested a batch ahead, unless the waves share the batches out, or other workgroups may be adding
// into it. The first batch arrives before the loop, for the reason that drains_loads_before_batches gives.
void EpilogueWriter::open_c() {
  const Plan& plan = context_.plan;
  adds_c_ = magnitude_bits(b_, arguments_.registers(Field::beta), type_.compute);
  when(adds_c_ != 0, [&] {
    c_.emplace(b_, stored_bounds(), arguments_, Buffer::c, arguments_.pointer(Field::pointer, Buffer::c),
               cache_policy(plan.solution.non_temporal_c, plan.solution.hints_c));
    if (plan.tile.local_split > 1 || adds_into_d(type_, plan.solution)) return;
    early_c_ = c_->reserve(bits(type_.output) / 8);
    if (plan.output.batches.size() <= 1) return c_->request({}, *early_c_);
    // A register that carries a value round a loop must be written ahead of it.
    for (const Reg& carried : {early_c_->data.registers, early_c_->cut_runs})
      b_.copy(carried.slice(0, std::min<int>(carried.count, 1)), 0);
    c_request_.emplace(CRequest{{}, Variable(b_, 1), b_.label("request_c"), b_.label()});
    for (const Side side : kSides) {
      if (plan.output.batches.back().origin[side] != 0) c_request_->origin[side] = Variable(b_, 0);
    }
    if (drains_loads_before_batches(plan)) await_loads(b_);  // this is a way into the loop too
    b_.jump(c_request_->start);
    b_.place(c_request_->first_done);
    c_request_->is_first.set(0);
    if (plan.solution.prefetch_across_persistent != 0 && !plan.target->counters.counts_stores)
      await_loads(b_);
  });
}

void EpilogueWriter::store(Batch batch) const {
  const Epilogue& epilogue = type_.epilogue;
  batch.values = widen_sums(numbers_, accumulator_type(type_), batch.values);
  const Reg values = batch.values;
  coefficients_->apply(batch, true);
  if (c_) when(adds_c_ != 0, [&] { add_c(batch); });
  if (epilogue.gradient) {
    multiply_by_slope(batch);
  } else {
    if (e_) store_e(batch);
    run_activation(values);
  }
  if (epilogue.amax) track_largest(batch);
  for (int i = 0; epilogue.scale_cd && i < pairs_.count(values); ++i)
    pairs_.multiply(pairs_.element(values, i), coefficients_->scale_d, pairs_.element(values, i));
  if (gate_) apply_gate(batch);
  if (keeps_unrounded(type_, context_.plan.solution)) store_unrounded(batch);
  const int bytes = bits(type_.output) / 8;
  if (!remap_)
    return d_->store(batch.origin, narrow(numbers_, type_.output, values, bounds_.width(bytes), {}, noise_));
  narrow(
      numbers_, type_.output, values, bounds_.width(bytes),
      [&](const Packed& data, int first) { remap_->summed.write(data, first); }, noise_);
  d_->store(batch.origin, remap_->stored.read(bytes, stored_bounds().shape.width));
}

void EpilogueWriter::add_into_d(const Batch& batch) const {
  coefficients_->apply(batch, false);
  d_->add_atomically(batch.origin, numbers_.atomic_add(), batch.values);
}

// The next batch that lies inside the matrix is below this one, or else at the top of the next columns.
void EpilogueWriter::request_next_c(const Batch& batch) const {
  if (!c_request_) return;
  PerSide<Scalar> origin = {0, batch.next[kB]};
  if (!batch.next[kA].is_constant()) {
    const Condition is_below = batch.next[kA] < bounds_.left[kA];
    origin = {select(is_below, batch.next[kA], 0), select(is_below, batch.origin[kB], batch.next[kB])};
  }
  when(origin[kB] < bounds_.left[kB], [&] {
    for (const Side side : kSides) b_.copy(Operand(c_request_->origin[side]).reg, origin[side]);
    b_.place(c_request_->start);
    c_->request(c_request_->origin, *early_c_);
    jump_if(c_request_->is_first != 0, c_request_->first_done);
  });
}

// Where D's stores are remapped, C is loaded in the stored shape and remapped back. A few elements are
// widened together, so that no instruction waits for the one just before it.
void EpilogueWriter::add_c(const Batch& batch) const {
  constexpr int kWidenedTogether = 4;
  const int bytes = bits(type_.output) / 8;
  Packed data = early_c_ ? c_->receive(batch.origin, *early_c_) : c_->load(batch.origin, bytes);
  if (remap_) {
    remap_->stored.write(data);
    data = remap_->summed.read(bytes, bounds_.width(bytes));
    request_next_c(batch);
  }
  const int count = pairs_.count(batch.values);
  for (int first = 0; first < count; first += kWidenedTogether) {
    std::vector<Reg> addends;
    for (int i = first; i < std::min(count, first + kWidenedTogether); ++i)
      addends.push_back(widen_together(pairs_, type_.output, data, i * pairs_.together()));
    for (int i = first; const Reg& addend : addends) {
      const Reg x = pairs_.element(batch.values, i++);
      pairs_.multiply_add(x, coefficients_->beta, addend, x);
    }
  }
  if (!remap_) request_next_c(batch);
}

// Long code stands once for a part of the batch, and a loop rotates each part into those registers.
void EpilogueWriter::in_parts(Reg values, const std::function<void(Reg)>& emitter) const {
  int part = std::min<int>(values.count, values.count > 16 ? 16 : 8);
  while (values.count % part != 0) part -= numbers_.words;
  if (part == values.count) return emitter(values);
  const Variable left(b_, values.count / part);
  const Label again = b_.label();
  b_.place(again);
  emitter(values.slice(0, part));
  const Reg finished = b_.vector(part);
  const int rest = values.count - part;
  copy_registers(b_, finished, values.slice(0, part));
  copy_registers(b_, values.slice(0, rest), values.slice(part, rest));
  copy_registers(b_, values.slice(rest, part), finished);
  left.add(-1);
  jump_if(left != 0, again);
}

void EpilogueWriter::run_activation(Reg values) const {
  const Epilogue& epilogue = type_.epilogue;
  const auto apply = [&](Activation activation, Reg part) {
    activate(numbers_, activation, epilogue.convention, activation_arguments_, part);
  };
  if (!epilogue.any_activation) {
    if (!is_transcendental(epilogue.activation)) return apply(epilogue.activation, values);
    return in_parts(values, [&](Reg part) { apply(epilogue.activation, part); });
  }
  Scalar chosen = arguments_.word(Field::activation);
  if (const Release& release = release_of(context_.plan.solution.launcher); release.numbers_drelu) {
    const int inserted = activation_number(release, Activation::drelu);
    const Scalar unmoved = select(chosen > inserted, chosen - 1, chosen);
    chosen = select(chosen == inserted, static_cast<int>(Activation::drelu), unmoved);
  }
  when(chosen != 0, [&] {
    in_parts(values, [&](Reg part) {
      dispatch(chosen - 1, kLaunchActivationCount - 1,
               [&](int i) { apply(static_cast<Activation>(i + 1), part); });
    });
  });
}

void EpilogueWriter::store_e(const Batch& batch) const {
  const DataType stored = *type_.epilogue.auxiliary;
  when(!is_null(arguments_.pointer(Field::pointer, Buffer::e)), [&] {
    Reg values = batch.values;
    if (stored != numbers_.type) {
      values = b_.vector(values.count);
      copy_registers(b_, values, batch.values);
    }
    e_->store(batch.origin, narrow(numbers_, stored, values, bounds_.width(bits(stored) / 8)));
  });
}

// The reduction kernel has no argument for the copy. It overwrites the first partial sums, which it has read.
void EpilogueWriter::store_unrounded(const Batch& batch) const {
  const Wide copy = arguments_.has(Field::unrounded) ? arguments_.pointer(Field::unrounded)
                                                     : arguments_.pointer(Field::pointer, Buffer::workspace);
  when(!is_null(copy), [&] {
    const int bytes = 4 * numbers_.words;
    const Scalar m = arguments_.rows(kA);
    TileAccess(b_, bounds_, {copy, Wide(m) * arguments_.rows(kB) * bounds_.batch}, m, 0)
        .store(batch.origin, {batch.values, bytes, bounds_.width(bytes)});
  });
}

void EpilogueWriter::multiply_by_slope(const Batch& batch) const {
  const Epilogue& epilogue = type_.epilogue;
  const auto multiply = [&] {
    const Reg slopes = b_.vector(batch.values.count);
    if (e_) {
      const Packed data = e_->load(batch.origin, bits(*epilogue.auxiliary) / 8);
      for (int i = 0; i < numbers_.count(slopes); ++i)
        b_.copy(numbers_.element(slopes, i), widen(numbers_, *epilogue.auxiliary, data, i));
    } else {
      b_.copy(slopes, 0);
    }
    run_activation(slopes);
    for (int i = 0; i < numbers_.count(slopes); ++i) {
      const Reg x = numbers_.element(batch.values, i);
      numbers_.multiply(x, numbers_.element(slopes, i), x);
    }
  };
  if (epilogue.any_activation) {
    when(arguments_.word(Field::activation) != 0, multiply);
  } else if (epilogue.activates()) {
    multiply();
  }
}

void EpilogueWriter::apply_gate(const Batch& batch) const {
  const std::vector<DataType>& types = type_.epilogue.gate_types;
  const auto apply = [&](DataType stored) {
    const Packed data = gate_->load(batch.origin, bits(stored) / 8);
    for (int i = 0; i < numbers_.count(batch.values); ++i) {
      const Reg x = numbers_.element(batch.values, i);
      const Reg gate = widen(numbers_, stored, data, i);
      numbers_.multiply_add(x, gate, x, gate);
    }
  };
  when(!is_null(arguments_.pointer(Field::pointer, Buffer::gate)), [&] {
    if (types.size() == 1) return apply(types.front());
    for (const DataType type : types)
      when(arguments_.word(Field::gate_type) == tensile_number(type), [&] { apply(type); });
  });
}

void EpilogueWriter::track_largest(const Batch& batch) const {
  bounds_.for_each_case(1, [&](const TileBounds::Walk& how) {
    bounds_.walk(batch.origin, how, [&](int element) {
      const Reg magnitude = numbers_.fresh();
      numbers_.magnitude(magnitude, batch.values[element]);
      numbers_.max(largest_, magnitude, largest_);
    });
  });
}

// Magnitudes order as their bits do, so an integer atomic takes their maximum. The last wave of the launch
// stores it, and resets the word to 0.
void EpilogueWriter::close(const Scalar& tiles) const {
  if (!type_.epilogue.amax) return;
  when(!is_null(arguments_.pointer(Field::amax)), [&] {
    Indices indices(context_);
    for (int distance = 1; distance < context_.target.lanes; distance *= 2) {
      const Operand partner = indices((context_.tile.threads().lane ^ distance) * 4);
      numbers_.max(largest_, b_.v(isa::ds_bpermute_b32, partner, largest_), largest_);
    }
    const Reg flags = arguments_.registers(Field::amax_flags);
    const Scalar waves = tiles * context_.tile.wave_count();
    on_first_lane(b_, [&] {
      const Reg zero = b_.in_vector(0);
      b_.emit(isa::global_atomic_umax, {zero, largest_, flags}).offset = kLargestOffset;
      await_stores(b_);
      const Scalar before(b_, b_.in_scalar(count_arrival(b_, flags, kArrivalsOffset, waves)));
      when(before + 1 == waves, [&] {
        const Reg result = b_.vector();
        b_.emit(isa::global_atomic_swap, {result, zero, zero, flags}).offset = kLargestOffset;
        b_.emit(isa::global_store_dword, {zero, result, arguments_.registers(Field::amax)});
      });
    });
  });
}

}  // namespace heddle::amd
