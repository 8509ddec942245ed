#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/coders/encode.h"
#include "millrace/coders/evolution.h"
#include "millrace/coders/heap_size.h"
#include "millrace/stage/page_store.h"

namespace millrace::stage {

class EncodedPages;

/// Encoded values in pages, in the order in which they were appended. Only the newest pages are listed in memory. The
/// older ones are listed in index pages, so the directory stays small however long the list grows.
class PagedList {
 public:
  struct Page {
    PageId id = 0;
    std::size_t first = 0;  ///< The position of its first value.
    std::size_t count = 0;
  };

  /// Converts the `count` values that it is given.
  using Convert = std::function<void(Decoder& in, std::size_t count, Encoder& out)>;

  explicit PagedList(PageStore& store) : store_(store) {}
  PagedList(PageStore& store, Decoder& in);

  PageStore& store() const { return store_; }
  std::size_t size() const { return size_; }

  /// About how much memory the values would take if they were decoded.
  std::size_t decoded_bytes() const { return decoded_bytes_; }

  /// Appends the value that `value_of` gives for each of `items`.
  template <class Items, class ValueOf>
  void append(const Items& items, const ValueOf& value_of) {
    // A tail is appended when it has just passed the size of a page, and should make only one.
    const std::size_t full = store_.limits().page_bytes + (store_.limits().page_bytes / 2);
    Encoder out;
    std::size_t count = 0;
    std::size_t bytes = 0;
    for (const typename Items::value_type& item : items) {
      millrace::encode(value_of(item), out);
      ++count;
      bytes += sizeof item + detail::heap_size(value_of(item));
      if (bytes < full) continue;
      append_page(out.bytes(), count, bytes);
      out.clear();
      count = bytes = 0;
    }
    if (count != 0) append_page(out.bytes(), count, bytes);
  }

  /// Takes over the pages of `other`, which must not be used again. The values are then in no particular order.
  void splice(const PagedList& other);

  /// The page that has the value at `position`.
  Page locate(std::size_t position) const;

  /// All the values and then `count` more, to be read by any thread whatever becomes of the list.
  std::shared_ptr<const EncodedPages> pin(std::string_view more, std::size_t count) const;

  /// A copy in new pages.
  PagedList converted(const Convert& convert) const;

  /// The same, by the evolution of a container of the values.
  PagedList evolved(const detail::Evolution& of_container) const;

  std::size_t bytes() const;
  void encode(Encoder& out) const;
  void visit_pages(const PageVisitor& visit) const;

 private:
  using Pages = std::vector<Page>;

  static void encode_pages(const Pages& pages, Encoder& out);
  static Pages decode_pages(Decoder& in, std::size_t first);

  void append_page(std::string_view values, std::size_t count, std::size_t decoded_bytes);
  void list_page(PageId id, std::size_t count);
  Pages read_index(const Page& index) const;
  Pages all_pages() const;

  PageStore& store_;
  Pages indexes_;
  Pages newest_;
  std::size_t size_ = 0;
  std::size_t decoded_bytes_ = 0;
};

}  // namespace millrace::stage
