#pragma once

#include <memory>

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

std::unique_ptr<Exit> make_exit(const Resources& resources, const stage::StageSpec::Exit& exit, Edge& out);

}  // namespace millrace::harness
