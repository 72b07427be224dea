#include "amd/codegen/work/helpers.h"

#include "amd/codegen/epilogue/arithmetic.h"
#include "amd/codegen/epilogue/sync.h"
#include "amd/codegen/epilogue/writer.h"
#include "amd/codegen/work/partial_sums.h"
#include "amd/codegen/work/placement.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

void reduce_tile(Context& context, const Arguments& arguments, const Scalar& serial) {
  const PerSide<Scalar> tiles = count_clusters(context, arguments);
  const Division columns = divide(serial, tiles[kA]);
  const Division batches =
      context.plan.type.batched ? divide(columns.quotient, tiles[kB]) : Division{0, columns.quotient};
  const TilePlace place{{columns.remainder, batches.remainder}, batches.quotient};
  const TileBounds bounds(context, arguments, place, context.plan.output.shape);
  const Batch batch{
      .values = Arithmetic(context.b, accumulator_type(context.plan.type)).fresh(bounds.shape.size())};
  const EpilogueWriter writer(context, arguments, bounds);
  PartialSums(context, arguments, bounds, arguments.pointer(Field::pointer, Buffer::workspace), 0, 0)
      .sum(batch, arguments.word(Field::splits));
  writer.store(batch);
  writer.close(count_tiles(context, arguments));
}

// Runs `body` for every `workgroups`-th of `count` serial numbers, from the workgroup's own.
void grid_stride_loop(Context& context, const Arguments& launch, const Scalar& workgroups,
                      const Scalar& count, const std::function<void(const Scalar& serial)>& body) {
  const Variable serial(context.b, launch_serial(context, launch));
  serial.set(select(serial < workgroups, serial, count));
  repeat_while(
      context.b, [&] { return serial < count; },
      [&] {
        body(serial);
        serial.add(workgroups);
      });
}

RowSource summed(const Context& context) {
  return row_source(context.plan.type, context.plan.solution.launcher);
}

// Each thread adds up every `slices`-th element of one row.
Reg sum_slice(Context& context, const Arguments& arguments, Side side, const Scalar& batch, Reg row,
              Reg slice, int slices) {
  Builder& b = context.b;
  const RowSource source = summed(context);
  const Buffer buffer = side == kA ? Buffer::a : Buffer::b;
  const Arithmetic numbers(b, working_type(context.plan.type));
  const int bytes = bits(source.type) / 8;
  const Scalar leading = arguments.word(Field::leading_stride, buffer);
  const auto [position, line] = source.rows_contiguous ? std::pair(row, slice) : std::pair(slice, row);
  const Reg address = b.vector(2);
  const Reg along = b.vector(2);
  b.emit(isa::v_mul_lo_u32, {address[0], line, leading});
  b.emit(isa::v_mul_hi_u32, {address[1], line, leading});
  b.copy(along[0], position);
  b.copy(along[1], 0);
  b.shift_and_add(address, along, 0, address);
  const auto [pointer, skipped] = arguments.start(arguments.pointer(Field::pointer, buffer), buffer, batch);
  const Wide start = pointer + skipped * bytes;
  b.shift_and_add(address, address, ceil_log2(bytes), start.pair(b));
  const Reg step = (Wide(source.rows_contiguous ? leading : 1) * (slices * bytes)).pair(b);

  constexpr int kInFlight = 8;
  const Reg sum = numbers.fresh();
  b.copy(sum, 0);
  const Variable first(b, 0);
  const Scalar length = arguments.word(Field::k);
  repeat_while(
      b, [&] { return first < length; },
      [&] {
        const Reg codes = numbers.fresh(kInFlight);
        b.copy(codes, 0);
        b.set_exec(b.into(kVcc, isa::v_cmp_gt_u32, arguments.rows(side), row));
        for (int i = 0; i < kInFlight; ++i) {
          b.set_exec(b.into(kVcc, isa::v_cmp_gt_u32, saturating_sub(length - first, i * slices), slice));
          b.emit(isa::global_load(bytes), {numbers.element(codes, i), address, kOff});
          b.shift_and_add(address, step, 0, address);
        }
        b.set_exec(-1);
        for (int i = 0; i < kInFlight; ++i)
          numbers.add(sum, widen(numbers, source.type, numbers.element(codes, i)), sum);
        first.add(kInFlight * slices);
      });
  return sum;
}

Scalar count_row_groups(const Context& context, const Arguments& arguments, Side side) {
  return divide_up(arguments.rows(side), summed(context).rows());
}

// Sums one workgroup's rows of the operand on `side`. A helper kernel passes its matrix as A.
void sum_row_group(Context& context, const Arguments& arguments, Side side, const Scalar& serial) {
  Builder& b = context.b;
  const ProblemType& type = context.plan.type;
  const RowSource source = summed(context);
  const Arithmetic numbers(b, working_type(type));
  const int rows = source.rows();
  const int slices = context.plan.threads() / rows;
  const auto [batch, group] = divide(serial, count_row_groups(context, arguments, side));
  Indices indices(context);
  const Index thread = Index::thread(context.plan.threads());
  const Index row = source.rows_contiguous ? thread % rows : thread / slices;
  const Index slice = source.rows_contiguous ? thread / rows : thread % slices;
  const Reg whole_row = b.v(isa::v_add_u32, group * rows, b.in_vector(indices(row)));
  const Reg own_slice = b.in_vector(indices(slice));
  const Reg sum = sum_slice(context, arguments, side, batch, whole_row, own_slice, slices);

  // The first slice's thread adds the others in order.
  const int bytes = 4 * numbers.words;
  b.emit(isa::ds_write(bytes), {indices((slice * rows + row) * bytes), sum});
  lds_barrier(context);
  const Operand column = indices(row * bytes);
  b.set_exec(b.into(kVcc, isa::v_cmp_gt_u32, 1, own_slice));
  for (int i = 1; i < slices; ++i) {
    const Reg other = numbers.fresh();
    b.emit(isa::ds_read(bytes), {other, column}).offset = i * rows * bytes;
    numbers.add(sum, other, sum);
  }
  b.set_exec(b.into(kVcc, isa::v_cmp_gt_u32, arguments.rows(side), whole_row));
  const std::vector<DataType>& types = type.epilogue.bias_types;
  for (const DataType stored : types) {
    const auto store = [&] {
      const int stored_bytes = bits(stored) / 8;
      const Wide first = Wide(arguments.word(Field::bias_stride)) * batch;
      const Reg base = (arguments.pointer(Field::bias) + first * stored_bytes).pair(b);
      const Reg offset = b.v(isa::v_lshlrev_b32, ceil_log2(stored_bytes), whole_row);
      b.emit(isa::global_store(stored_bytes), {offset, narrow(numbers, stored, sum, 1).of(0), base});
    };
    types.size() == 1 ? store() : when(arguments.word(Field::bias_type) == tensile_number(stored), store);
  }
  b.set_exec(-1);
}

void sum_row_groups(Context& context, const Arguments& launch, Side side, const Scalar& workgroups) {
  grid_stride_loop(context, launch, workgroups,
                   count_row_groups(context, launch, side) * count_batches(launch),
                   [&](const Scalar& serial) {
                     context.b.fence();
                     sum_row_group(context, launch, side, serial);
                   });
}

}  // namespace

void lower_reduction(Context& context, int per_workgroup) {
  Builder& b = context.b;
  const Arguments launch(context);
  if (per_workgroup == 0) {
    reduce_tile(context, launch, launch_serial(context, launch));
  } else {
    const Wide elements =
        Wide(launch.rows(kA)) * launch.rows(kB) * count_batches(launch) + Wide(per_workgroup - 1);
    const Scalar workgroups(
        b, b.into(b.scalar(2), isa::s_lshr_b64, elements.pair(b), ceil_log2(per_workgroup))[0]);
    grid_stride_loop(context, launch, workgroups, count_tiles(context, launch), [&](const Scalar& serial) {
      reduce_tile(context, Arguments(context), serial);
      take_over_lds(context);
    });
  }
  b.emit(isa::s_endpgm);
}

void lower_row_sums(Context& context, int per_workgroup) {
  const Arguments launch(context);
  if (per_workgroup == 0) {
    sum_row_group(context, launch, kA, launch_serial(context, launch));
  } else {
    sum_row_groups(context, launch, kA, divide_up(launch.rows(kA), per_workgroup));
  }
  context.b.emit(isa::s_endpgm);
}

void sum_operand_rows(Context& context) {
  const Arguments arguments(context);
  when(!is_null(arguments.pointer(Field::bias)), [&] {
    sum_row_groups(context, arguments, context.plan.type.epilogue.bias_source == BiasSource::a ? kA : kB,
                   arguments.word(Field::workgroups));
  });
}

}  // namespace heddle::amd
