#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <unordered_map>
#include <utility>
#include <vector>

#include "millrace/stage/paged_list.h"
#include "millrace/stage/paging.h"
#include "millrace/stage/user_state.h"

namespace millrace {
namespace detail {
template <class T>
class BagCell;
}

/// What `BagState::read` returns: the values in the order in which they were added. It reads as a `const std::vector`
/// does, and converts to one. A large bag is on disk, and only the page that is being read is in memory.
///
/// A copy has all the values in memory, and may be changed as a vector.
template <class T>
class BagContents {
  using Vector = std::vector<T>;

  struct Page {
    bool has(std::size_t position) const { return position - first < values.size(); }

    std::size_t first = 0;
    Vector values{};
    std::size_t bytes = 0;
    std::uint64_t loan_period = 0;
  };

 public:
  using value_type = T;
  using size_type = std::size_t;
  using difference_type = std::ptrdiff_t;
  using const_reference = typename Vector::const_reference;
  using iterator = typename Vector::iterator;

  /// Passes over the values, and loads each page as it is reached.
  class const_iterator {
   public:
    using iterator_category = std::random_access_iterator_tag;
    using value_type = T;
    using difference_type = std::ptrdiff_t;
    using pointer = const T*;
    using reference = const_reference;

    const_iterator() = default;

    reference operator*() const {
      if (position_ >= bag_->paged_size_) return bag_->tail_[position_ - bag_->paged_size_];
      if (!page_ || !page_->has(position_)) page_ = bag_->page_with(position_);
      return page_->values[position_ - page_->first];
    }
    pointer operator->() const { return std::addressof(**this); }
    reference operator[](difference_type offset) const { return (*bag_)[position_ + static_cast<std::size_t>(offset)]; }

    const_iterator& operator+=(difference_type offset) {
      position_ += static_cast<std::size_t>(offset);
      return *this;
    }
    const_iterator& operator-=(difference_type offset) { return *this += -offset; }
    const_iterator& operator++() { return *this += 1; }
    const_iterator& operator--() { return *this -= 1; }
    const_iterator operator++(int) { return std::exchange(*this, *this + 1); }
    const_iterator operator--(int) { return std::exchange(*this, *this - 1); }

    friend const_iterator operator+(const_iterator at, difference_type offset) { return at += offset; }
    friend const_iterator operator+(difference_type offset, const_iterator at) { return at += offset; }
    friend const_iterator operator-(const_iterator at, difference_type offset) { return at -= offset; }
    friend difference_type operator-(const const_iterator& a, const const_iterator& b) {
      return static_cast<difference_type>(a.position_ - b.position_);
    }
    friend bool operator==(const const_iterator& a, const const_iterator& b) { return a.position_ == b.position_; }
    friend auto operator<=>(const const_iterator& a, const const_iterator& b) { return a.position_ <=> b.position_; }

   private:
    friend BagContents;
    const_iterator(const BagContents& bag, std::size_t position) : bag_(&bag), position_(position) {}

    const BagContents* bag_ = nullptr;
    std::size_t position_ = 0;
    mutable std::shared_ptr<const Page> page_;
  };

  BagContents() = default;
  BagContents(const BagContents& other) : tail_(other.to_vector()) {}
  BagContents(BagContents&&) noexcept = default;
  BagContents& operator=(BagContents other) noexcept {
    tail_ = std::move(other.tail_);
    return *this;
  }
  ~BagContents() = default;

  std::size_t size() const { return paged_size_ + tail_.size(); }
  bool empty() const { return size() == 0; }

  const_iterator begin() const { return {*this, 0}; }
  const_iterator end() const { return {*this, size()}; }
  const_iterator cbegin() const { return begin(); }
  const_iterator cend() const { return end(); }
  auto rbegin() const { return std::make_reverse_iterator(end()); }
  auto rend() const { return std::make_reverse_iterator(begin()); }
  auto crbegin() const { return rbegin(); }
  auto crend() const { return rend(); }

  const_reference operator[](std::size_t position) const { return *const_iterator(*this, position); }
  const_reference front() const { return (*this)[0]; }
  const_reference back() const { return (*this)[size() - 1]; }
  const_reference at(std::size_t position) const {
    if (position >= size()) throw std::out_of_range("the bag has no value at that position");
    return (*this)[position];
  }

  /// Copies every value into memory.
  Vector to_vector() const {
    if (!paged_) return tail_;
    Vector values = decode_pages();
    for (const T& value : tail_) values.push_back(value);
    return values;
  }
  operator Vector() const { return to_vector(); }

  friend bool operator==(const BagContents& a, const Vector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

  // These can be called only on a copy.
  iterator begin() { return tail_.begin(); }
  iterator end() { return tail_.end(); }
  auto rbegin() { return tail_.rbegin(); }
  auto rend() { return tail_.rend(); }
  decltype(auto) operator[](std::size_t position) { return tail_[position]; }
  decltype(auto) front() { return tail_.front(); }
  decltype(auto) back() { return tail_.back(); }
  auto data() { return tail_.data(); }
  void push_back(T value) { tail_.push_back(std::move(value)); }
  void pop_back() { tail_.pop_back(); }
  void resize(std::size_t size) { tail_.resize(size); }
  void clear() { tail_.clear(); }
  iterator erase(iterator at) { return tail_.erase(at); }
  iterator erase(iterator first, iterator last) { return tail_.erase(first, last); }
  template <class... Arguments>
  iterator insert(iterator at, Arguments&&... arguments) {
    return tail_.insert(at, std::forward<Arguments>(arguments)...);
  }

 private:
  friend detail::BagCell<T>;

  struct Paged {
    explicit Paged(stage::PagedList values) : list(std::move(values)) {}

    stage::PagedList list;

    /// This is kept from one call to the next, which often reads the same value.
    std::shared_ptr<Page> latest{};

    /// The pages that may still be on loan, so that none is decoded twice.
    std::unordered_map<stage::PageId, std::weak_ptr<Page>> decoded{};
    std::size_t prune_at = 0;
  };

  void decode_page(const stage::PagedList::Page& page, Vector& values) const {
    if constexpr (HasCoder<T>) {
      const auto bytes = paged_->list.store().read(page.id, stage::PageStore::Reuse::kPossible);
      Decoder in(*bytes);
      for (std::size_t left = page.count; left > 0; --left) values.push_back(millrace::decode<T>(in));
    }
  }

  /// The values that are in pages, with room for the rest.
  Vector decode_pages() const {
    Vector values;
    values.reserve(size());
    while (values.size() < paged_size_) decode_page(paged_->list.locate(values.size()), values);
    return values;
  }

  std::shared_ptr<const Page> page_with(std::size_t position) const {
    std::shared_ptr<Page>& page = paged_->latest;
    if (!page || !page->has(position)) page = find_page(paged_->list.locate(position));
    stage::PageStore& store = paged_->list.store();
    if (std::exchange(page->loan_period, store.loan_period()) != store.loan_period()) store.lend(page, page->bytes);
    return page;
  }

  std::shared_ptr<Page> find_page(const stage::PagedList::Page& listed) const {
    if (paged_->decoded.size() >= paged_->prune_at) {
      std::erase_if(paged_->decoded, [](const auto& each) { return each.second.expired(); });
      paged_->prune_at = (2 * paged_->decoded.size()) + 16;
    }
    std::weak_ptr<Page>& known = paged_->decoded[listed.id];
    if (std::shared_ptr<Page> page = known.lock()) return page;
    auto page = std::make_shared<Page>(Page{.first = listed.first});
    page->values.reserve(listed.count);
    decode_page(listed, page->values);
    page->bytes = sizeof(Page) + detail::heap_size(page->values);
    known = page;
    return page;
  }

  Vector tail_;  // The values after those in pages.
  std::size_t paged_size_ = 0;
  std::unique_ptr<Paged> paged_;
};

namespace detail {

/// The cell of a `BagState`.
template <class T>
class BagCell final : public stage::StateCell {
 public:
  using Stored = std::vector<T>;
  using Contents = BagContents<T>;

  explicit BagCell(stage::KeyEntry& entry) : entry_(entry) {}

  static std::unique_ptr<StateCell> decode(stage::KeyEntry& entry, Decoder& in) {
    auto cell = std::make_unique<BagCell>(entry);
    cell->set_tail(millrace::decode<Stored>(in));
    return cell;
  }

  static std::unique_ptr<StateCell> decode_paged(stage::KeyEntry& entry, Decoder& in, const Evolution* evolution) {
    auto cell = std::make_unique<BagCell>(entry);
    stage::PagedList list(stage::pages_of(entry), in);
    Encoder converted;
    if (evolution != nullptr) evolution->convert(in, converted);
    Decoder current(converted.bytes());
    cell->set_tail(millrace::decode<Stored>(evolution != nullptr ? current : in));
    cell->bag_.paged_size_ = list.size();
    cell->bag_.paged_ = std::make_unique<Paged>(evolution != nullptr ? list.evolved(*evolution) : std::move(list));
    return cell;
  }

  const Contents& contents() const { return bag_; }

  void add(T&& value) {
    const std::size_t bytes = sizeof(T) + detail::heap_size(value);
    bag_.tail_.push_back(std::move(value));
    if (tail_size_.add(bytes, entry_) || (is_paged() && tail_size_.bytes() >= entry_.pages()->limits().page_bytes))
      move_to_pages();
  }

  /// The cell must be cleared afterwards.
  Stored take() {
    if (!is_paged()) return std::move(bag_.tail_);
    Stored values = bag_.decode_pages();
    for (auto&& value : bag_.tail_) values.push_back(std::move(value));
    return values;
  }

  void encode(Encoder& out) const override {
    if (is_paged()) bag_.paged_->list.encode(out);
    if constexpr (HasCoder<T>) millrace::encode(bag_.tail_, out);
  }

  std::size_t bytes() const override {
    const std::size_t spare = (bag_.tail_.capacity() - bag_.tail_.size()) * sizeof(T);
    const std::size_t resident = block_size(sizeof *this) + block_size(tail_size_.bytes() + spare);
    if (!is_paged()) return resident;
    const Paged& paged = *bag_.paged_;
    return resident + sizeof paged + paged.list.bytes() + (paged.latest ? paged.latest->bytes : 0) +
           (paged.decoded.size() * (sizeof(typename Contents::Page) + (2 * kNodeOverhead)));
  }

  bool is_paged() const override { return bag_.paged_ != nullptr; }
  void page_out(stage::PageOut reason) override {
    if (stage::is_worth_paging(entry_, reason, stage::Paging::kList, tail_size_.bytes())) move_to_pages();
  }
  void visit_pages(const stage::PageVisitor& visit) const override {
    if (is_paged()) bag_.paged_->list.visit_pages(visit);
  }

 private:
  using Paged = typename Contents::Paged;

  void set_tail(Stored values) {
    bag_.tail_ = std::move(values);
    std::size_t bytes = bag_.tail_.size() * sizeof(T);
    for_each_resident_part(bag_.tail_, [&bytes](const auto& value) { bytes += detail::heap_size(value); });
    tail_size_.start_at(bytes);
  }

  void move_to_pages() {
    if (!is_paged()) bag_.paged_ = std::make_unique<Paged>(stage::PagedList(*entry_.pages()));
    if constexpr (HasCoder<T>) bag_.paged_->list.append(bag_.tail_, [](const T& value) -> const T& { return value; });
    bag_.paged_size_ = bag_.paged_->list.size();
    bag_.tail_ = Stored();
    tail_size_.clear(entry_);
  }

  Contents bag_;
  stage::ResidentSize tail_size_;
  stage::KeyEntry& entry_;
};

}  // namespace detail
}  // namespace millrace
