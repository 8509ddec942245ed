#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/base/mutex.h"
#include "millrace/coders/encode.h"

// The typed front's way to a side input or a micro-batch that is on disk. All of it is thread-safe, and failures of the
// disk throw `FatalError`.
namespace millrace::stage {

/// Some consecutive items of a sequence.
struct ItemRange {
  std::size_t first = 0;
  std::size_t count = 0;

  std::size_t end() const { return first + count; }
  bool contains(std::size_t index) const { return index >= first && index < end(); }
};

/// A sequence of encoded items, which is read a page at a time.
class StoredItems {
 public:
  virtual ~StoredItems() = default;

  virtual std::size_t size() const = 0;
  virtual std::size_t page_count() const = 0;
  virtual std::size_t page_of(std::size_t index) const = 0;

  /// Sets `bytes` to the page's items, and returns which they are.
  virtual ItemRange read(std::size_t page, std::string& bytes) const = 0;
};

/// One key's values. A few lie beside the key, and many lie among the view's `values()`.
struct StoredGroup {
  std::size_t count = 0;
  std::string_view bytes{};
  std::optional<std::size_t> first_value{};  ///< Where they start in `values()`, if they are there.
};

class StoredView {
 public:
  /// Tells the user that a function has read more of it into memory than the limit allows.
  using Warn = std::function<void(std::string_view cause)>;
  using VisitGroup = std::function<void(std::string_view key, const StoredGroup&)>;

  StoredView(std::size_t reader_bytes, Warn warn) : reader_bytes_(reader_bytes), warn_(std::move(warn)) {}
  virtual ~StoredView() = default;

  /// A list's elements, or the values of a multimap's large keys.
  virtual const StoredItems& values() const = 0;

  virtual std::size_t key_count() const = 0;

  /// The group's bytes lie in `buffer`.
  virtual std::optional<StoredGroup> find(std::string_view key, std::string& buffer) const = 0;

  /// Visits the keys on the page that has the key of this number, and returns their numbers.
  virtual ItemRange read_groups(std::size_t index, const VisitGroup& visit) const = 0;

  /// The whole of it in memory, for a function that insists on that. Only the first call loads it, and warns.
  const void* whole(const std::function<std::shared_ptr<const void>()>& load, std::string_view warning) const;

  /// How much one reader may hold decoded without a warning.
  std::size_t reader_bytes() const { return reader_bytes_; }
  void warn(std::string_view cause) const { warn_(cause); }

 private:
  std::size_t reader_bytes_;
  Warn warn_;
  mutable detail::Mutex mutex_;
  mutable std::shared_ptr<const void> whole_ MILLRACE_GUARDED_BY(mutex_);
};

/// Decodes those items, and passes each to `visit` as an rvalue.
template <class T, class Visit>
void visit_items(const StoredItems& items, ItemRange wanted, Visit&& visit) {
  std::string bytes;
  for (std::size_t next = wanted.first; next < wanted.end();) {
    const ItemRange page = items.read(items.page_of(next), bytes);
    Decoder in(bytes);
    for (next = page.first; next < page.end() && next < wanted.end(); ++next) {
      T item = millrace::decode<T>(in);
      if (next >= wanted.first) visit(std::move(item));
    }
  }
}

template <class T>
std::vector<T> decode_items(const StoredItems& items, ItemRange wanted) {
  std::vector<T> decoded;
  decoded.reserve(wanted.count);
  visit_items<T>(items, wanted, [&decoded](T&& item) { decoded.push_back(std::move(item)); });
  return decoded;
}

template <class T>
std::vector<T> decode_items(std::string_view bytes, std::size_t count) {
  std::vector<T> decoded;
  decoded.reserve(count);
  for (Decoder in(bytes); decoded.size() < count;) decoded.push_back(millrace::decode<T>(in));
  return decoded;
}

}  // namespace millrace::stage
