// Hopper's stores of D, one for each StoreRoute: direct from registers, or through shared memory, from which
// the values leave by TMA or by ordinary stores.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>

#include "nvidia/pipeline/quantise.h"
#include "nvidia/sm90/parts.h"

namespace heddle::nvidia {
namespace {

class DirectStore final : public OutputStore {
 public:
  using OutputStore::OutputStore;

  void store(const Fragment& sums, const Finish& finish, const TileCoord& /*tile*/) override {
    const Fragment values = finish(sums);
    if (plan_.type.output_scale_block != 0) return store_quantised(code_, values);
    store_fragment(code_, values, kArguments.d, plan_.type.output, plan_.store.alignment);
  }
};

// Stores 16-bit outputs through buffers in shared memory, one chunk at a time, so that memory sees whole
// lines. A line of a buffer runs along M, as D does, and is swizzled as TMA expects.
//
// When every SM ends a tile at once, L2 cannot take the outputs as fast as they come. So the last chunks of a
// tile are deferred: they are packed into half as many registers, and stored during the next main loop.
class BufferedStore : public OutputStore {
 public:
  explicit BufferedStore(GemmBuilder& code) : OutputStore(code) {
    for (int block = 0; block < plan_.row_blocks(); ++block) {
      for (int column = 0; column < plan_.output_columns(); column += kChunkWidth) {
        const int columns = std::min(kChunkWidth, plan_.output_columns() - column);
        chunks_.push_back({block, column, code.zeros(columns / 8 * row_matrices_, Type::i32)});
      }
    }
    // The deferred chunks are those that a tile is the most likely to have.
    if (cuts_columns_) std::ranges::stable_sort(chunks_, std::greater(), &Chunk::first_column);
    if (plan_.type.cuts_rows(plan_.row_side)) row_end_ = code.integer(0);
  }

  void store(const Fragment& sums, const Finish& finish, const TileCoord& tile) final {
    if (!cuts_columns_) {
      const Fragment values = finish(sums);
      set_destination(tile, in_d(consumer_origin(code_, tile)));
      store_chunks(values, 0, plan_.chunks());
      return deferred_.set(plan_.store.deferred);
    }
    // Only the chunks that reach into the group are finished.
    set_destination(tile, in_d(consumer_origin(code_, tile)));
    const Reg reached = (tile.end - tile.begin + (kChunkWidth - 1)) / kChunkWidth;
    for (int first = 0; first < plan_.chunks(); first += plan_.row_blocks()) {
      const int place = chunks_[first].first_column / kChunkWidth;
      Fragment part = sums;
      std::erase_if(part.elements, [&](const Element& element) {
        return element.offset[plan_.column_side()] / kChunkWidth != place;
      });
      const auto store_part = [&] { store_chunks(finish(part), first, plan_.row_blocks()); };
      if (place == 0) {
        store_part();
      } else {
        code_.when(reached > place, store_part);
      }
    }
    deferred_.set(min(reached * plan_.row_blocks(), plan_.store.deferred));
  }

  void overlap(const Reg& k_tiles_left) final {
    if (plan_.store.deferred == 0) return;
    code_.when((deferred_ > 0) & equal(k_tiles_left & code_.load(kArguments.deferred_store_mask), 0),
               [&] { store_next_deferred(); });
  }

  void flush() final {
    if (plan_.store.deferred == 0) return;
    code_.when(deferred_ > 0, [&] {
      code_.repeat("flush", [&] {
        store_next_deferred();
        return deferred_ > 0;
      });
    });
  }

  void drain() final { wait_for_sends(0); }

 protected:
  virtual void set_destination(const TileCoord& tile, const PerSide<Reg>& first) {
    for (const Side side : kSides) origin_[side].set(first[side]);
    batch_.set(tile.batch);
    column_end_.set(in_d(tile_end(code_, tile))[plan_.column_side()]);
    if (row_end_.exists()) row_end_.set(tile.end);
  }
  // The M or N before which the chunks end.
  Reg end_of_chunks(Side side) {
    return side == plan_.column_side() ? column_end_ : row_end_.exists() ? row_end_ : end_of_d(side);
  }
  // The place in D of a place in the product, which has twice the rows under a gate.
  [[nodiscard]] PerSide<Reg> in_d(const PerSide<Reg>& place) const {
    return {plan_.type.epilogue.has_glu() ? place[kA] / 2 : place[kA], place[kB]};
  }
  Reg end_of_d(Side side) {
    return in_d({code_.load(kArguments.rows[kA]), code_.load(kArguments.rows[kB])})[side];
  }
  // What the swizzle XORs with the offsets in a line of a buffer.
  template <typename Line>
  [[nodiscard]] Line swizzle_of(const Line& line) const {
    return line % kSwizzleLines / (kLineBytes / line_bytes_) * kUnitBytes;
  }
  // Copies the current buffer to D.
  virtual void send_buffer() = 0;
  // Waits until at most `in_flight` asynchronous copies still read their buffers.
  virtual void wait_for_sends(int /*in_flight*/) {}

  void sync_warpgroup() {
    code_.emit("bar.sync", {thread_.warpgroup + kFirstWarpgroupBarrier, kGroupThreads});
  }

  int line_bytes_ = plan_.chunk_length() * 2;
  int row_matrices_ = 2 / plan_.type.row_parts(plan_.row_side);  // of 8 rows, that a warp has of a chunk
  int chunk_rows_ = kWgmmaRows / plan_.type.row_parts(plan_.row_side);
  Reg deferred_ = code_.integer(0);  // how many chunks have yet to be stored
  Reg buffer_index_ = code_.integer(0);
  // The destination of the consumer's share of the tile, which deferred chunks need after the tile has ended.
  PerSide<Reg> origin_ = {code_.integer(0), code_.integer(0)};
  Reg batch_ = code_.integer(0);
  Reg map_ = code_.integer(0);  // 0 for Arguments::output_map; the inner maps follow it
  Reg inner_tile_ = code_.integer(0);
  Reg column_end_ = code_.integer(0);
  Reg row_end_;  // only where groups cut the rows
  // The current buffer, and the first M and N of the chunk in it.
  Reg buffer_;
  PerSide<Reg> first_ = {code_.reg(Type::i32), code_.reg(Type::i32)};

 private:
  struct Chunk {
    int row_block;
    int first_column;
    std::vector<Reg> packed;  // one for each 8x8 matrix
  };

  void store_chunks(const Fragment& values, int first, int count) {
    for (int i = first; i < first + count; ++i) {
      pack_chunk(values, chunks_[i]);
      if (i >= plan_.chunks() - plan_.store.deferred) continue;
      acquire_buffer();
      fill_buffer(chunks_[i]);
      send_buffer();
    }
  }

  void pack_chunk(const Fragment& values, const Chunk& chunk) {
    auto packed = chunk.packed.begin();
    for (std::size_t i = 0; i < values.elements.size(); i += 2) {
      const auto& [value, offset] = values.elements[i];
      if (offset[plan_.row_side] / chunk_rows_ == chunk.row_block &&
          offset[plan_.column_side()] / kChunkWidth == chunk.first_column / kChunkWidth)
        (packed++)->set(pack(plan_.type.output, value, values.elements[i + 1].value));
    }
  }

  void store_next_deferred() {
    acquire_buffer();
    const Operand filled = code_.label("filled");
    for (int left = plan_.store.deferred; left > 1; --left) {
      code_.when(equal(deferred_, left), [&] {
        fill_buffer(chunks_[chunks_.size() - left]);
        code_.jump(filled);
      });
    }
    fill_buffer(chunks_.back());
    code_.place(filled);
    send_buffer();
    deferred_.set(deferred_ - 1);
  }

  void acquire_buffer() {
    const Reg buffers = code_.store_buffers();
    buffer_ = thread_.shared + (thread_.warpgroup * buffers + buffer_index_) * plan_.chunk_bytes() +
              code_.store_offset();
    if (plan_.store.buffers > 1) buffer_index_.set(select(buffer_index_ + 1 < buffers, buffer_index_ + 1, 0));
    if (plan_.store.reuses_stages) return;  // every chunk has a buffer of its own
    wait_for_sends(plan_.store.buffers - 1);
    if (plan_.fits_stages() && plan_.store.buffers > 1)
      code_.when(equal(buffers, 1), [&] { wait_for_sends(0); });
    sync_warpgroup();
  }

  // One stmatrix writes up to four 8x8 matrices: this warp's rows of 8 columns, then those of the next 8
  // columns. Each lane gives the address of one line of one of the matrices.
  void fill_buffer(const Chunk& chunk) {
    const Reg line_in_matrix = thread_.lane % 8;
    const Reg matrix_row = thread_.warp * row_matrices_ + thread_.lane / 8 % row_matrices_;
    const Reg matrix_column = thread_.lane / (8 * row_matrices_);
    const bool transposed = plan_.row_side == kA;
    const Reg line = (transposed ? matrix_column : matrix_row) * 8 + line_in_matrix;
    const Reg unit = transposed ? matrix_row : matrix_column;
    const Reg swizzle = swizzle_of(line_in_matrix);
    const Reg start = buffer_ + line * line_bytes_;
    const Reg first = start + (unit * kUnitBytes ^ swizzle);
    for (std::span left(chunk.packed); !left.empty();) {
      const int i = static_cast<int>(chunk.packed.size() - left.size()) / row_matrices_;
      const Operand address = transposed ? at(first, i * 8 * line_bytes_) : at(first ^ i * kUnitBytes);
      const auto matrices = left.first(std::bit_floor(std::min<std::size_t>(left.size(), 4)));
      left = left.subspan(matrices.size());
      code_.emit(fmt::format("stmatrix.sync.aligned.m8n8.x{}{}.shared.b16", matrices.size(),
                             transposed ? ".trans" : ""),
                 {address, ptx::braced(matrices)});
    }
    first_[plan_.row_side].set(origin_[plan_.row_side] + chunk.row_block * chunk_rows_);
    first_[plan_.column_side()].set(origin_[plan_.column_side()] + chunk.first_column);
  }

  bool cuts_columns_ = plan_.type.cuts_rows(plan_.column_side());
  std::vector<Chunk> chunks_;
};

class TmaStore final : public BufferedStore {
 public:
  explicit TmaStore(GemmBuilder& code) : BufferedStore(code) {
    const Reg first_thread = equal(thread_.index, 0);
    code.emit_if(first_thread, "prefetch.tensormap", {at(code.address_of(kArguments.output_map))});
    const int inner_maps = !plan_.has_inner_maps() ? 0 : plan_.fits_tiles() ? kMaxRegions : 1;
    for (int i = 0; i < inner_maps; ++i)
      code.emit_if(first_thread, "prefetch.tensormap", {at(code.address_of(kArguments.inner_maps.at(i)))});
  }

 private:
  // A tile that ends inside a chunk is stored through its region's inner map, unless it also ends with D.
  void set_destination(const TileCoord& tile, const PerSide<Reg>& first) override {
    BufferedStore::set_destination(tile, first);
    if (!plan_.has_inner_maps()) return;
    const Side columns = plan_.column_side();
    const Reg is_last = column_end_ >= end_of_d(columns);
    map_.set(select(!is_last, tile.region + 1, 0));
    inner_tile_.set(select(!is_last, tile.column_tile, 0));
    origin_[columns].set(select(is_last, first[columns], 0));
  }

  void send_buffer() override {
    code_.emit("fence.proxy.async.shared::cta");
    sync_warpgroup();
    code_.elect_one(equal(thread_.warp, 0), [&] {
      const Reg map = code_.address_of(kArguments.output_map, map_);
      code_.tma("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group",
                {tensor_at(map, coordinates()), at(buffer_)}, code_.load(kArguments.store_policy));
      code_.emit("cp.async.bulk.commit_group");
    });
  }

  // Arguments::output_map says how a group's end clips a chunk.
  std::array<Reg, 4> coordinates() {
    if (!plan_.type.cuts_rows(kB)) return {first_[kA], first_[kB], inner_tile_, batch_};
    const Reg box = code_.load(kArguments.groups.stored_lines);
    const Reg count = min(max(end_of_chunks(kB) - first_[kB], 0), box);
    return {first_[kA], box - count, inner_tile_, first_[kB] + count};
  }

  void wait_for_sends(int in_flight) override { code_.emit("cp.async.bulk.wait_group.read", {in_flight}); }
};

// Copies the buffers with ordinary loads and stores, for a D that is not aligned for TMA.
class StagedStore final : public BufferedStore {
 public:
  using BufferedStore::BufferedStore;

 private:
  // Adjacent threads take adjacent elements of a line, and the warpgroup covers a few lines in each pass.
  void send_buffer() override {
    constexpr int kElementBytes = 2;
    constexpr int kLinesPerIteration = 16;
    const int width = plan_.store.alignment;
    const int threads_per_line = plan_.chunk_length() / width;
    const int lines_per_pass = kGroupThreads / threads_per_line;
    sync_warpgroup();
    const Reg index = thread_.index % kGroupThreads;
    const PerSide<Reg> place = {index % threads_per_line * width, index / threads_per_line};
    PerSide<Reg> extent;
    for (const Side side : kSides) {
      extent[side] = min(end_of_chunks(side) - first_[side], side == kA ? plan_.chunk_length() : kChunkWidth);
    }
    const Reg lines_left = select(place[kA] < extent[kA], extent[kB] - place[kB], 0);
    const Reg swizzle = swizzle_of(place[kB]);
    const Reg start = buffer_ + place[kB] * line_bytes_;
    const Reg from = start + (place[kA] * kElementBytes ^ swizzle);
    const Reg to = code_.element_address(kArguments.d, kElementBytes, first_[kA] + place[kA],
                                         first_[kB] + place[kB], batch_);
    const Type type = width == 1 ? Type::b16 : width == 2 ? Type::i32 : Type::i64;
    const int store_bits = width * kElementBytes * 8;
    code_.repeat_times("send", kChunkWidth / kLinesPerIteration, [&] {
      std::vector<Reg> values;
      for (int line = 0; line < kLinesPerIteration; line += lines_per_pass) {
        values.push_back(code_.make(type, fmt::format("ld.shared.b{}", store_bits),
                                    {at(from ^ swizzle_of(line), line * line_bytes_)}));
      }
      for (int line = 0; line < kLinesPerIteration; line += lines_per_pass) {
        code_.emit_if(lines_left > line, fmt::format("st.global.b{}", store_bits),
                      {at(to), values[line / lines_per_pass]});
        to.set(to + code_.load(kArguments.d.leading_bytes) * lines_per_pass);
      }
      from.set(from + kLinesPerIteration * line_bytes_);
      lines_left.set(lines_left - kLinesPerIteration);
    });
  }
};

}  // namespace

std::unique_ptr<OutputStore> make_output_store(GemmBuilder& code) {
  if (code.plan.store.route == StoreRoute::tma) return std::make_unique<TmaStore>(code);
  if (code.plan.store.route == StoreRoute::staged) return std::make_unique<StagedStore>(code);
  return std::make_unique<DirectStore>(code);
}

}  // namespace heddle::nvidia
