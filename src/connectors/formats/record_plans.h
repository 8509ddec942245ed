#pragma once

#include <map>
#include <optional>
#include <utility>

#include "connectors/formats/fields.h"

namespace millrace::formats {

/// Owns the plans for reading or writing each pair of a schema's record and a struct. Both may contain themselves, so a
/// plan is handed out while it is still being made, and stays where it is.
template <class Plan>
class RecordPlans {
 public:
  struct Entry {
    /// A plan that was handed out may fail afterwards, and then its users must too.
    const Plan& get() const {
      if (error) throw BadValue(*error);
      return plan;
    }

    Plan plan{};
    std::optional<BadValue> error{};
  };

  /// Calls `make` the first time that a pair is asked for. Throws `BadValue` each time, if that did.
  template <class Make>
  const Entry& find_or_make(const void* record, const ValueType& type, const Make& make) {
    const auto [found, is_new] = entries_.try_emplace({record, &type});
    Entry& entry = found->second;
    if (is_new) {
      ++depth_;
      try {
        if (depth_ > kDeepestNesting) throw BadValue("its type is nested more than 200 deep");
        entry.plan = make();
      } catch (const BadValue& error) {
        entry.error = error;
      }
      --depth_;
    }
    entry.get();
    return entry;
  }

 private:
  std::map<std::pair<const void*, const ValueType*>, Entry> entries_;
  int depth_ = 0;
};

}  // namespace millrace::formats
