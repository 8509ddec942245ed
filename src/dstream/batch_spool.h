#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "millrace/dstream/outputs.h"
#include "state/view_store.h"

namespace millrace::detail {

/// Gathers one output's elements in one batch: in memory while they would fit there decoded, and otherwise on disk.
class BatchSpool {
 public:
  struct Settings {
    std::size_t resident_bytes;
    std::size_t element_size;
    std::string folder;
    stage::StoredView::Warn warn;
  };

  explicit BatchSpool(const Settings& settings) : settings_(settings), file_(settings.folder) {}

  void add(std::size_t count, std::string elements);
  EncodedBatch finish() &&;

 private:
  const Settings& settings_;
  SpillWriter file_;
  EncodedBatch batch_;
  std::size_t decoded_bytes_ = 0;
  std::shared_ptr<state::ViewStore> store_;
};

}  // namespace millrace::detail
