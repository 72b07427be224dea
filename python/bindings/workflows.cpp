// The commands, selection, and the modes that steer it.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <iostream>
#include <sstream>

#include "bindings.h"
#include "cli/program.h"
#include "select/modes.h"
#include "select/records.h"
#include "tensile/settings_text.h"
#include "workflows/selection.h"

namespace nb = nanobind;

namespace heddle::python {
namespace {

// File names need not be UTF-8, so words are bytes.
int run_words(const std::vector<nb::bytes>& given, std::ostream& out) {
  std::vector<std::string> words;
  for (const nb::bytes& word : given) words.emplace_back(word.c_str(), word.size());
  const nb::gil_scoped_release released;
  return cli::run_program(words, out);
}

std::pair<nb::dict, std::string> selected(std::string_view arch, std::string_view size,
                                          const std::string& dtype, const std::string& out_dtype,
                                          const std::string& transposes, int compute_units,
                                          const nb::dict& solution) {
  const Arch target = parse_arch(arch);
  const Selection selection =
      select_kernel({.arch = target,
                     .problem = {PlainProduct{dtype, out_dtype, transposes}.type(target), parse_size(size)},
                     .forced = to_settings(solution),
                     .compute_units = compute_units});
  return {to_dict(selection.parameters), selection.reason};
}

}  // namespace

void bind_workflows(nb::module_& module) {
  module.def("run_program", [](const std::vector<nb::bytes>& words) { return run_words(words, std::cout); });
  module.def("program_output", [](const std::vector<nb::bytes>& words) {
    std::ostringstream out;
    run_words(words, out);
    return out.str();
  });
  module.def("select", selected);
  module.def("parse_solution", [](std::string_view text) { return to_dict(tensile::parse_settings(text)); });
  module.def("load_tuning", select::load_records);
  module.def("batch_invariant", select::batch_invariant_mode);
  module.def("set_batch_invariant", select::set_batch_invariant_mode);
}

}  // namespace heddle::python
