#pragma once

#include <array>
#include <atomic>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "millrace/stage/stored_view.h"

namespace millrace::stage {

/// What one step's instance has decoded of a view that is on disk. A function may keep a reference that a view gave it
/// until it returns, so whatever has been lent in that way stays in memory until the next call begins. Thread-safe,
/// since a function may use threads of its own.
class ViewReader {
 public:
  struct Decoded {
    std::shared_ptr<const void> object{};
    std::size_t bytes = 0;
  };

  /// The object is a vector of those items.
  struct Page {
    ItemRange range{};
    Decoded items{};
  };

  /// A multimap has both kinds.
  enum class PageKind : std::uint8_t { kValues, kEntries };

  using LoadPage = Page (*)(const StoredView&, std::size_t index);
  using LoadEntry = Decoded (*)(const StoredView&, std::string_view key);
  using LoadWhole = std::shared_ptr<const void> (*)(const StoredView&);

  explicit ViewReader(std::shared_ptr<const StoredView> view) : view_(std::move(view)) {}

  const StoredView& view() const { return *view_; }

  /// Ends the loans of the call before.
  void begin_call();

  /// The page that has the item of this number.
  Page page_at(PageKind kind, std::size_t index, LoadPage load);
  Page lend_page(PageKind kind, std::size_t index, LoadPage load);

  /// Null if the key is absent.
  const void* lend_entry(std::string_view key, LoadEntry load);

  const void* whole(LoadWhole load);

 private:
  struct Pages {
    // A reverse iterator reads through a copy of itself, so the latest pages must outlive the iterators on them.
    std::array<Page, 8> latest{};
    std::size_t oldest = 0;
    std::map<std::size_t, Page> lent{};  // By the end of the range.
  };

  Page find_or_load(Pages& pages, std::size_t index, LoadPage load) MILLRACE_REQUIRES(mutex_);
  void count_loan(std::size_t bytes) MILLRACE_REQUIRES(mutex_);

  std::shared_ptr<const StoredView> view_;
  std::atomic<const void*> whole_ = nullptr;
  detail::Mutex mutex_;
  std::array<Pages, 2> pages_ MILLRACE_GUARDED_BY(mutex_);
  std::map<std::string, Decoded, std::less<>> entries_ MILLRACE_GUARDED_BY(mutex_);
  std::string latest_key_ MILLRACE_GUARDED_BY(mutex_);
  std::size_t lent_bytes_ MILLRACE_GUARDED_BY(mutex_) = 0;
};

/// Passes over a view's items, whether they are in memory or on disk. On disk, a reference lasts while an iterator
/// points at its item; one that a temporary iterator gave lasts until the function returns.
///
/// `Source` has the container type `Items`, the page kind `kKind`, and a `load_page` whose pages are `Items`.
template <class Source>
class ViewIterator {
  using Items = typename Source::Items;

 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = typename Items::value_type;
  using difference_type = std::ptrdiff_t;
  using pointer = const value_type*;
  using reference = typename Items::const_reference;

  ViewIterator() = default;

  /// `resident` counts only if there is no reader.
  ViewIterator(const Items* resident, ViewReader* reader, std::size_t index)
      : resident_(resident), reader_(reader), index_(index) {}

  reference operator*() const& { return reader_ == nullptr ? (*resident_)[index_] : on_own_page(); }
  reference operator*() const&& { return reader_ == nullptr ? (*resident_)[index_] : on_lent_page(); }
  pointer operator->() const& { return std::addressof(**this); }
  pointer operator->() const&& { return std::addressof(*ViewIterator(*this)); }
  reference operator[](difference_type offset) const { return *(*this + offset); }

  ViewIterator& operator+=(difference_type offset) {
    index_ += static_cast<std::size_t>(offset);
    return *this;
  }
  ViewIterator& operator-=(difference_type offset) { return *this += -offset; }
  ViewIterator& operator++() { return *this += 1; }
  ViewIterator& operator--() { return *this -= 1; }
  ViewIterator operator++(int) { return std::exchange(*this, *this + 1); }
  ViewIterator operator--(int) { return std::exchange(*this, *this - 1); }

  friend ViewIterator operator+(ViewIterator at, difference_type offset) { return at += offset; }
  friend ViewIterator operator+(difference_type offset, ViewIterator at) { return at += offset; }
  friend ViewIterator operator-(ViewIterator at, difference_type offset) { return at -= offset; }
  friend difference_type operator-(const ViewIterator& a, const ViewIterator& b) {
    return static_cast<difference_type>(a.index_ - b.index_);
  }
  friend bool operator==(const ViewIterator& a, const ViewIterator& b) { return a.index_ == b.index_; }
  friend std::strong_ordering operator<=>(const ViewIterator& a, const ViewIterator& b) {
    return a.index_ <=> b.index_;
  }

 private:
  reference item_on(const ViewReader::Page& page) const {
    return (*static_cast<const Items*>(page.items.object.get()))[index_ - page.range.first];
  }

  reference on_own_page() const {
    if (!page_.range.contains(index_)) page_ = reader_->page_at(Source::kKind, index_, &Source::load_page);
    return item_on(page_);
  }

  reference on_lent_page() const { return item_on(reader_->lend_page(Source::kKind, index_, &Source::load_page)); }

  const Items* resident_ = nullptr;
  ViewReader* reader_ = nullptr;
  std::size_t index_ = 0;
  mutable ViewReader::Page page_;
};

}  // namespace millrace::stage
