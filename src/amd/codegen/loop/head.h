// Where K ends inside a block, that block is multiplied first, as the head of the pipeline. Only the loads of
// the first block stand outside the loop, so only they can check their bounds at no cost to the others, and
// the loop then hides the latency of this block as it does that of any other.
#pragma once

#include <vector>

#include "amd/codegen/loop/feed.h"

namespace heddle::amd {

// A Work's K is whole blocks, and then a head or a tail or neither.
struct PartsOfK {
  Scalar whole_blocks;
  Scalar head;  // in elements: at most a block
  Scalar tail;
  Scalar last_block;  // at which either starts
};

// Whether the first block's loads leave room for the arithmetic of a head, or of addresses, between them.
bool has_registers_beside_loads(const Plan& plan);

// Whether PartialBlockFirst has anything to act on.
bool can_have_head(const Plan& plan);

// Not 0 if `k` takes a head or a tail.
Scalar unevenness(const Plan& plan, const Arguments& arguments, const Scalar& k);

PartsOfK divide_k(Context& context, const Arguments& arguments, const Work& work,
                  const std::vector<Source>& sources);

class Head {
 public:
  // `indices` has computed the offsets of the feeds' loads.
  Head(Feeds& feeds, const Indices& indices, const std::vector<Source>& sources, const PartsOfK& parts)
      : feeds_(feeds), context_(feeds.context), indices_(indices), sources_(sources), parts_(parts) {}

  // Cuts code that loads the first block into one piece for each slice of each tensor. Where there is a head,
  // a piece loads that instead, and moves its cursor back so that the first whole block comes next.
  struct Piece {
    Code code;
    int bytes = 0;  // of the workgroup's buffer loads
  };
  [[nodiscard]] std::vector<Piece> first_loads(const Code& code) const;

  // Leaves exact zeros beyond K in LDS. It stands between the first block's writes and the barrier that
  // publishes them.
  void mend() const;

 private:
  [[nodiscard]] Scalar k_of(const TensorPlan& tensor, int slice) const;
  [[nodiscard]] Window window(const TensorPlan& tensor, int slice) const;
  void load_by_tdm(const TensorPlan& tensor, int slice, const Code& code) const;
  void load_by_buffer(const TensorPlan& tensor, int slice, const Code& code) const;

  Feeds& feeds_;
  Context& context_;
  const Indices& indices_;
  const std::vector<Source>& sources_;
  PartsOfK parts_;
};

}  // namespace heddle::amd
