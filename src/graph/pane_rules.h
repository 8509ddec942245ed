#pragma once

#include <string>

#include "millrace/graph/builder.h"

namespace millrace::graph {

/// Why the grouping that is being added would give a wrong result, because it or an earlier grouping emits a window in
/// several panes; empty if it would not.
///
/// An earlier grouping matters only as far as a step that takes the `Pane` or keeps state, since that one can choose
/// among the panes or turn them into differences.
std::string pane_fault(const Builder& builder, const Step& grouping);

}  // namespace millrace::graph
