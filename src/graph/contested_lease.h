#pragma once

#include <functional>
#include <utility>

#include "millrace/graph/lease.h"

namespace millrace::graph {

/// A lease that tells when `acquire` has reached its store and found another holder. Only from then on is the job a
/// standby, which a rolling deploy may count on to take over.
class ContestedLease : public Lease {
 public:
  /// It must come before `acquire`. Any thread may then call the function, until the job has ended.
  void on_standby(std::function<void()> call) { note_standby_ = std::move(call); }

 protected:
  const std::function<void()>& standby_callback() const { return note_standby_; }

 private:
  std::function<void()> note_standby_ = [] {};
};

}  // namespace millrace::graph
