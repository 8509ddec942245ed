#pragma once

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

namespace millrace {

/// The values of one key, in no particular order. They can be read any number of times, and may be more than fit in
/// memory: such a group is read a page at a time, so a reference lasts only while an iterator points at its value.
template <class V>
class Iterable {
 public:
  /// The wrapper keeps `std::vector<bool>`, which has no addressable elements, out of the way.
  struct Cell {
    V value;
  };
  using Page = std::vector<Cell>;

  /// Values that are kept elsewhere. Thread-safe; a page may be empty.
  class Pages {
   public:
    virtual ~Pages() = default;
    virtual std::size_t count() const = 0;
    virtual Page read(std::size_t page) const = 0;
  };

  /// Passes over the values, and keeps the page that it points into in memory.
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = V;
    using difference_type = std::ptrdiff_t;
    using pointer = const V*;
    using reference = const V&;

    Iterator() = default;

    const V& operator*() const { return cell_->value; }
    const V* operator->() const { return std::addressof(cell_->value); }

    Iterator& operator++() {
      --remaining_;
      if (++cell_ == page_end_ && remaining_ != 0) turn_page();
      return *this;
    }
    Iterator operator++(int) {
      Iterator before = *this;
      ++*this;
      return before;
    }

    friend bool operator==(const Iterator& a, const Iterator& b) { return a.remaining_ == b.remaining_; }

   private:
    friend Iterable;

    explicit Iterator(const Iterable& values) : remaining_(values.size()), pages_(values.pages_.get()) {
      point_at(values.cells_);
      if (values.cells_.empty() && remaining_ != 0) turn_page();
    }

    void point_at(const Page& page) {
      cell_ = page.data();
      page_end_ = cell_ + page.size();
    }

    void turn_page() {
      do {
        page_ = std::make_shared<const Page>(pages_->read(next_page_++));
      } while (page_->empty());
      point_at(*page_);
    }

    const Cell* cell_ = nullptr;
    const Cell* page_end_ = nullptr;
    std::size_t remaining_ = 0;
    const Pages* pages_ = nullptr;
    std::size_t next_page_ = 0;
    std::shared_ptr<const Page> page_;
  };

  using value_type = V;
  using iterator = Iterator;
  using const_iterator = Iterator;

  Iterable() = default;
  Iterable(std::initializer_list<V> values) {
    for (const V& value : values) push_back(value);
  }
  explicit Iterable(Page cells) : cells_(std::move(cells)) {}

  /// `size` is the number of values on all the pages.
  Iterable(std::shared_ptr<const Pages> pages, std::size_t size) : pages_(std::move(pages)), paged_size_(size) {}

  Iterator begin() const { return Iterator(*this); }
  Iterator end() const { return {}; }
  std::size_t size() const { return cells_.size() + (pages_ ? paged_size_ : 0); }
  bool empty() const { return size() == 0; }

  void push_back(const V& value) { cells_.emplace_back(value); }
  void push_back(V&& value) { cells_.emplace_back(std::move(value)); }

  /// Keeps the memory that the values took.
  void clear() {
    cells_.clear();
    pages_.reset();
  }

  /// Copies every value into memory.
  std::vector<V> to_vector() const {
    std::vector<V> values;
    values.reserve(size());
    for (const V& value : *this) values.push_back(value);
    return values;
  }

  /// The values that are in memory. Those of `pages()`, if it is not null, follow them.
  const Page& resident() const { return cells_; }
  Page& resident() { return cells_; }
  const std::shared_ptr<const Pages>& pages() const { return pages_; }

 private:
  Page cells_;
  std::shared_ptr<const Pages> pages_;
  std::size_t paged_size_ = 0;
};

}  // namespace millrace
