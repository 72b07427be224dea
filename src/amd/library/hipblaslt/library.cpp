#include "amd/library/hipblaslt/library.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "amd/target/target.h"
#include "problem/type_name.h"

namespace heddle::amd::hipblaslt {

std::string ServedType::name() const {
  return fmt::format("{}{}{}{}", problem_type_name(type), host.high_precision_accumulate ? "_HPA" : "",
                     type.epilogue.any_activation && !host.only_hipblaslt_activations ? "_All" : "",
                     host.activation_no_guard ? "_NG" : "");
}

bool ServedType::has_product_of(const ServedType& other) const {
  return arch == other.arch && type.operands == other.type.operands && type.output == other.type.output &&
         type.grouped == other.type.grouped &&
         host.high_precision_accumulate == other.host.high_precision_accumulate;
}

bool ServedType::has_scales_of(const ServedType& other) const {
  return arch == other.arch && type.operands == other.type.operands && has_block_scales();
}

ServedType served_type(const tensile::Logic& logic, Launcher loader) {
  ServedType served{logic.arch, loader, logic.type, logic.host};
  if (!served.release().has_hipblaslt_all) served.host.only_hipblaslt_activations = false;
  return served;
}

// A loader that compares PCI IDs does so only on some targets. Every chip falls back to the solutions
// of the target's first chip, so a file for that chip serves them all.
Card card_of(const tensile::Logic& logic, Launcher loader) {
  const int first_chip = target_of(logic.arch).pci_device_id;
  Card card{.compute_units = logic.compute_units};
  if (release_of(loader).compares_pci_ids && first_chip != 0 &&
      std::ranges::count(logic.devices, first_chip) == 0) {
    std::ranges::copy_if(logic.devices, std::back_inserter(card.devices),
                         [&](int device) { return device >> 8 == first_chip >> 8; });
  }
  return card;
}

tensile::LibraryType LibrarySource::table() const {
  using enum tensile::LibraryType;
  if (tuned) return equality;
  const Release& release = served.release();
  const bool is_lacked =
      (kind == range && !release.has_range_tables) || (kind == prediction && !release.has_prediction_tables);
  return is_lacked ? free_size : kind;
}

}  // namespace heddle::amd::hipblaslt
