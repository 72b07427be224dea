#include "emulator/checks/ordering.h"

#include <algorithm>

namespace heddle::emulator {

void merge(Clock& into, const Clock& other) {
  if (into.size() < other.size()) into.resize(other.size());
  for (std::size_t wave = 0; wave < other.size(); ++wave) {
    into[wave].retired.merge(other[wave].retired);
    into[wave].written_back.merge(other[wave].written_back);
  }
}

const Clock* RemoteClocks::find(u32 workgroup) const {
  if (!entries_) return nullptr;
  const auto found = std::ranges::lower_bound(*entries_, workgroup, {}, &Entries::value_type::first);
  return found != entries_->end() && found->first == workgroup ? found->second.get() : nullptr;
}

void RemoteClocks::add(u32 workgroup, const Clock& clock) {
  RemoteClocks one;
  one.entries_ = std::make_shared<Entries>(Entries{{workgroup, std::make_shared<Clock>(clock)}});
  merge(one);
}

void RemoteClocks::merge(const RemoteClocks& other) {
  if (!other.entries_ || other.entries_ == entries_) return;
  if (!entries_) {
    entries_ = other.entries_;
    return;
  }
  auto merged = std::make_shared<Entries>();
  auto mine = entries_->begin();
  for (const auto& theirs : *other.entries_) {
    while (mine != entries_->end() && mine->first < theirs.first) merged->push_back(*mine++);
    merged->push_back(theirs);
    if (mine == entries_->end() || mine->first != theirs.first) continue;
    if (mine->second != theirs.second) {
      auto both = std::make_shared<Clock>(*mine->second);
      emulator::merge(*both, *theirs.second);
      merged->back().second = std::move(both);
    }
    ++mine;
  }
  merged->insert(merged->end(), mine, entries_->end());
  entries_ = std::move(merged);
}

void Knowledge::merge(const Knowledge& other) {
  emulator::merge(local, other.local);
  acquired.merge(other.acquired);
  fresh.merge(other.fresh);
}

}  // namespace heddle::emulator
