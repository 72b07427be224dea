#include "amd/work/helpers.h"

#include "amd/epilogue/convert.h"
#include "amd/epilogue/finisher.h"
#include "amd/epilogue/scratch.h"
#include "amd/work/parts.h"
#include "amd/work/placement.h"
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
  const Finisher finisher(context, arguments, place, bounds);
  Parts(context, arguments, bounds, arguments.pointer(Field::pointer, Buffer::workspace), 0, 0)
      .sum(batch, arguments.word(Field::splits));
  finisher.finish(batch);
  finisher.close(count_tiles(context, arguments));
}

// Each thread adds up every `slices`-th element of one row.
Reg sum_slice(Context& context, const Arguments& arguments, const Scalar& batch, Reg row, Reg slice,
              int slices) {
  Builder& b = context.b;
  const RowSource source = row_source(context.plan.type);
  const Arithmetic numbers(b, working_type(context.plan.type));
  const int bytes = bits(source.type) / 8;
  const Scalar leading = arguments.word(Field::leading_stride, Buffer::a);
  const auto [position, line] = source.rows_contiguous ? std::pair(row, slice) : std::pair(slice, row);
  const Reg address = b.vector(2);
  const Reg along = b.vector(2);
  b.emit(isa::v_mul_lo_u32, {address[0], line, leading});
  b.emit(isa::v_mul_hi_u32, {address[1], line, leading});
  b.copy(along[0], position);
  b.copy(along[1], 0);
  b.emit(isa::v_lshl_add_u64, {address, along, 0, address});
  const Wide start = arguments.pointer(Field::pointer, Buffer::a) +
                     Wide(arguments.word(Field::batch_stride, Buffer::a)) * batch * bytes;
  b.emit(isa::v_lshl_add_u64, {address, address, ceil_log2(bytes), start.pair(b)});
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
        b.set_exec(b.into(kVcc, isa::v_cmp_gt_u32, arguments.rows(kA), row));
        for (int i = 0; i < kInFlight; ++i) {
          b.set_exec(b.into(kVcc, isa::v_cmp_gt_u32, saturating_sub(length - first, i * slices), slice));
          b.emit(isa::global_load(bytes), {numbers.element(codes, i), address, kOff});
          b.emit(isa::v_lshl_add_u64, {address, step, 0, address});
        }
        b.set_exec(-1);
        for (int i = 0; i < kInFlight; ++i)
          numbers.add(sum, widen(numbers, source.type, numbers.element(codes, i)), sum);
        first.add(kInFlight * slices);
      });
  return sum;
}

}  // namespace

void lower_reduction(Context& context, int elements_per_thread) {
  Builder& b = context.b;
  const Arguments launch(context);
  const Variable serial(b, launch_serial(context, launch));
  if (elements_per_thread == 0) {
    reduce_tile(context, launch, serial);
  } else {
    const int each = kHelperThreads * elements_per_thread;
    const Wide elements = Wide(launch.rows(kA)) * launch.rows(kB) * count_batches(launch) + Wide(each - 1);
    const Scalar workgroups(b, b.into(b.scalar(2), isa::s_lshr_b64, elements.pair(b), ceil_log2(each))[0]);
    const Scalar tiles = count_tiles(context, launch);
    repeat_while(
        b, [&] { return serial < tiles; },
        [&] {
          reduce_tile(context, Arguments(context), serial);
          take_over_lds(context);
          serial.add(workgroups);
        });
  }
  b.emit(isa::s_endpgm);
}

void lower_row_sums(Context& context) {
  Builder& b = context.b;
  const ProblemType& type = context.plan.type;
  const RowSource source = row_source(type);
  const Arithmetic numbers(b, working_type(type));
  const Arguments arguments(context);
  const int rows = source.rows();
  const int slices = kHelperThreads / rows;
  const auto [batch, group] = divide(launch_serial(context, arguments), divide_up(arguments.rows(kA), rows));
  Indices indices(context);
  const Index thread = Index::thread(kHelperThreads);
  const Index row = source.rows_contiguous ? thread % rows : thread / slices;
  const Index slice = source.rows_contiguous ? thread / rows : thread % slices;
  const Reg whole_row = b.v(isa::v_add_u32, group * rows, indices(row));
  const Reg sum = sum_slice(context, arguments, batch, whole_row, indices(slice).reg, slices);

  // The first slice's thread adds the others in order.
  const int bytes = 4 * numbers.words;
  b.emit(isa::ds_write(bytes), {indices((slice * rows + row) * bytes), sum});
  meet(context);
  const Operand column = indices(row * bytes);
  b.set_exec(b.into(kVcc, isa::v_cmp_gt_u32, 1, indices(slice)));
  for (int i = 1; i < slices; ++i) {
    const Reg other = numbers.fresh();
    b.emit(isa::ds_read(bytes), {other, column}).offset = i * rows * bytes;
    numbers.add(sum, other, sum);
  }
  const DataType stored = type.epilogue.bias_types.front();
  const int stored_bytes = bits(stored) / 8;
  const Wide first = Wide(arguments.word(Field::bias_stride)) * batch + Wide(group * rows);
  const Reg base = (arguments.pointer(Field::bias) + first * stored_bytes).pair(b);
  const Reg code = narrow(numbers, stored, sum, 1).of(0);
  b.set_exec(b.into(kVcc, isa::v_cmp_gt_u32, arguments.rows(kA), whole_row));
  b.emit(isa::global_store(stored_bytes), {b.in_vector(indices(row * stored_bytes)), code, base});
  b.emit(isa::s_endpgm);
}

}  // namespace heddle::amd
