// Computes Stream-K's work split on the host: how many workers there are, and which steps of which tiles each
// takes. A worker is a cluster, or without ClusterDim a workgroup. A step is DepthU of K.
#pragma once

#include <cstdint>
#include <vector>

#include "amd/parameters/solution.h"
#include "backend/work_split.h"

namespace heddle::amd {

// The back ends' shared split, extended by the modes that TensileLite's arguments can describe.
struct StreamSplit : heddle::WorkSplit {
  int mode = 0;  // StreamK, with 5 resolved to 3 or 4
  // Each worker takes `share` steps of the shared tiles, and the first `longer` workers one more. With a
  // queue, `share` is the steps of one piece.
  std::int64_t share = 0;
  std::int64_t longer = 0;
  std::int64_t pieces = 1;  // of each shared tile of a queue

  [[nodiscard]] std::int64_t items() const { return tiles + stream_k_tiles * (pieces - 1); }
  [[nodiscard]] std::int64_t slots() const {
    return mode == 4 ? stream_k_tiles * pieces : stream_k_tiles > 0 ? workers : 0;
  }
};

// `room` is how many workers fit the device at one workgroup for each compute unit.
StreamSplit stream_split(const Solution& solution, std::int64_t tiles, std::int64_t steps, std::int64_t room);

struct StreamPiece {
  std::int64_t tile;  // before the workgroup mapping
  std::int64_t first_step;
  std::int64_t end_step;
};

// A worker's pieces. With a queue, only the item that has the worker's number.
std::vector<StreamPiece> stream_pieces(const StreamSplit& split, std::int64_t worker);

// StreamKXCCMapping: the worker that is launched as the `serial`-th.
std::int64_t worker_of(const StreamSplit& split, int chiplets, std::int64_t serial);

}  // namespace heddle::amd
