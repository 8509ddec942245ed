#include "state/view_store.h"

#include <utility>

#include "millrace/base/hash.h"

// A group's record is its sized key, its count of values and a flag. If the flag is set, the number of its first value
// follows. Otherwise its values do, sized.
namespace millrace::state {
namespace {

stage::StoredGroup take_stored_group(Decoder& in) {
  stage::StoredGroup group{.count = in.get_varint()};
  if (in.get_byte() != 0) {
    group.first_value = in.get_varint();
  } else {
    group.bytes = in.get_sized();
  }
  return group;
}

}  // namespace

ViewStore::ViewStore(std::size_t directory_bytes, std::size_t reader_bytes, Warn warn)
    : StoredView(reader_bytes, std::move(warn)), values_(directory_bytes), groups_(directory_bytes) {}

std::uint32_t ViewStore::hash_of(std::string_view key) { return static_cast<std::uint32_t>(detail::hash_bytes(key)); }

void ViewStore::append_values(std::string_view values, std::size_t count, SpillWriter& file) {
  values_.append(values, count, file);
}

void ViewStore::append_group(std::string_view key, const stage::StoredGroup& group, SpillWriter& file) {
  record_.clear();
  record_.put_sized(key);
  record_.put_varint(group.count);
  record_.put_byte(group.first_value ? 1 : 0);
  if (group.first_value) {
    record_.put_varint(*group.first_value);
  } else {
    record_.put_sized(group.bytes);
  }
  groups_.append(record_.bytes(), 1, file, hash_of(key));
}

void ViewStore::flush(SpillWriter& file) {
  values_.flush(file);
  groups_.flush(file);
  record_ = {};
}

std::optional<stage::StoredGroup> ViewStore::find(std::string_view key, std::string& buffer) const {
  const stage::ItemRange pages = groups_.pages_with(hash_of(key));
  for (std::size_t page = pages.first; page < pages.end(); ++page) {
    groups_.read(page, buffer);
    for (Decoder in(buffer); in.remaining() != 0;) {
      const bool is_wanted = in.get_sized() == key;
      const stage::StoredGroup group = take_stored_group(in);
      if (is_wanted) return group;
    }
  }
  return std::nullopt;
}

stage::ItemRange ViewStore::read_groups(std::size_t index, const VisitGroup& visit) const {
  std::string bytes;
  const stage::ItemRange range = groups_.read(groups_.page_of(index), bytes);
  for (Decoder in(bytes); in.remaining() != 0;) {
    const std::string_view key = in.get_sized();
    visit(key, take_stored_group(in));
  }
  return range;
}

}  // namespace millrace::state
