#include "state/run_set.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace millrace::state {

void RunSet::add(Extent run, Timestamp earliest) {
  if (run.size == 0) return;
  push({.extent = std::move(run), .earliest = earliest});
  earliest_ = std::min(earliest_, earliest);
}

void RunSet::consume(Timestamp latest, const std::function<void(RunMerger&)>& read) {
  std::vector<Extent> due;
  for (const Run& run : runs()) {
    if (run.earliest <= latest) due.push_back(run.extent);
  }
  RunMerger merger(due, page_bytes());
  read(merger);

  earliest_ = kNoTime;
  auto reader = merger.readers().begin();
  for (Run& run : runs()) {
    if (run.earliest <= latest) {
      run.extent = reader->rest();
      run.earliest = reader->done() ? kNoTime : time_of_(reader->key());
      ++reader;
    }
    earliest_ = std::min(earliest_, run.earliest);
  }
  update();
}

}  // namespace millrace::state
