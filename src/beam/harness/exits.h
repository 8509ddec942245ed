#pragma once

#include <memory>
#include <string>

#include "beam/harness/node.h"
#include "millrace/stage/batch.h"

namespace millrace::harness {

/// Turns the batches that leave a stage into a runner's elements.
class Exit {
 public:
  virtual ~Exit() = default;

  /// It may move from `batch` if that `is_owned`.
  virtual void write(stage::Batch& batch, bool is_owned) = 0;
  virtual void finish_bundle() {}
};

/// `output` is the name of the transform's output that the exit leads to.
std::unique_ptr<Exit> make_exit(const NodeContext& context, const stage::StageSpec::Exit& exit,
                                const std::string& output);

}  // namespace millrace::harness
