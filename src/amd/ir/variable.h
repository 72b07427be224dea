// A scalar that is assigned more than once, as in a loop or on one side of a branch.
#pragma once

#include "amd/ir/scalar.h"

namespace heddle::amd {

// A Scalar made from it names the same register, and so changes with it.
class Variable : public Scalar {
 public:
  Variable(Builder& builder, const Scalar& initial, std::string name = {})
      : Scalar(builder, builder.scalar(1, std::move(name))) {
    set(initial);
  }

  void set(const Scalar& value) const { builder()->copy(reg(), value); }
  void add(const Scalar& step) const { builder()->emit(isa::s_add_u32, {reg(), reg(), step}); }
  [[nodiscard]] Reg reg() const { return Operand(*this).reg; }
};

}  // namespace heddle::amd
