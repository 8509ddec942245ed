#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "state/view_pages.h"

namespace millrace::state {

/// A view on disk. A list is a sequence of values. A map or a multimap is a sequence of groups in the order of their
/// keys' hashes, so that a look-up reads one page. It is written by one thread at a time, and read only after the last
/// `flush`.
class ViewStore final : public stage::StoredView {
 public:
  ViewStore(std::size_t directory_bytes, std::size_t reader_bytes, Warn warn);

  static std::uint32_t hash_of(std::string_view key);

  void append_values(std::string_view values, std::size_t count, SpillWriter& file);

  /// Keys must come in the order of `hash_of`.
  void append_group(std::string_view key, const stage::StoredGroup& group, SpillWriter& file);

  void flush(SpillWriter& file);

  std::size_t buffered_bytes() const { return values_.buffered_bytes() + groups_.buffered_bytes(); }
  std::size_t directory_bytes() const { return values_.directory_bytes() + groups_.directory_bytes(); }

  const stage::StoredItems& values() const override { return values_; }
  std::size_t key_count() const override { return groups_.size(); }
  std::optional<stage::StoredGroup> find(std::string_view key, std::string& buffer) const override;
  stage::ItemRange read_groups(std::size_t index, const VisitGroup& visit) const override;

 private:
  ViewPages values_;
  ViewPages groups_;
  Encoder record_;
};

}  // namespace millrace::state
