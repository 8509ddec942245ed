#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include "millrace/stage/grouping.h"
#include "millrace/stage/paging.h"

// What one key has in one window, in a grouping with triggers. `typed_grouping.h` says what a `Reducer` is.
namespace millrace::detail {

/// Whether a reducer keeps every value, in an `Iterable`, where any other merges them into one.
template <class Reducer>
inline constexpr bool kGathers = !std::is_same_v<typename Reducer::Value, typename Reducer::Accumulator>;

/// The accumulator of a combine.
template <class Reducer>
struct CombinedPane final : stage::PaneContents {
  using Value = typename Reducer::Value;

  explicit CombinedPane(Value initial) : accumulator(std::move(initial)) {}

  std::size_t bytes() const override { return block_size(sizeof *this) + heap_size(accumulator); }
  std::size_t count() const override { return 1; }
  void encode(Encoder& out) const override { millrace::encode(accumulator, out); }

  static std::size_t size() { return 1; }
  void add(Value&& value, Reducer& reducer, stage::KeyEntry&) { reducer.merge(accumulator, value); }
  void merge(CombinedPane& other, Reducer& reducer, stage::KeyEntry&) { reducer.merge(accumulator, other.accumulator); }

  Value accumulator;
};

/// The values of a GroupByKey. The newest are in memory, and any others are in pages.
template <class Reducer>
class GatheredPane final : public stage::PaneContents {
 public:
  using Value = typename Reducer::Value;

  explicit GatheredPane(Iterable<Value> values, std::unique_ptr<stage::PagedList> paged = nullptr)
      : accumulator(std::move(values)), paged_(std::move(paged)) {
    std::size_t bytes = 0;
    for (const Cell& cell : accumulator.resident()) bytes += bytes_of(cell);
    resident_.start_at(bytes);
  }

  std::size_t bytes() const override {
    const std::size_t spare = (accumulator.resident().capacity() - count()) * sizeof(Cell);
    return block_size(sizeof *this) + block_size(resident_.bytes() + spare) + (paged_ ? paged_->bytes() : 0);
  }
  std::size_t count() const override { return accumulator.resident().size(); }
  void encode(Encoder& out) const override {
    for (const Cell& cell : accumulator.resident()) millrace::encode(cell.value, out);
  }

  const stage::PagedList* paged() const override { return paged_.get(); }
  void page_out(stage::PageOut reason, stage::KeyEntry& entry) override {
    if (stage::is_worth_paging(entry, reason, stage::Paging::kList, resident_.bytes())) move_to_pages(entry);
  }

  std::size_t size() const { return count() + (paged_ ? paged_->size() : 0); }

  void add(Value&& value, Reducer&, stage::KeyEntry& entry) {
    accumulator.push_back(std::move(value));
    note_growth(bytes_of(accumulator.resident().back()), entry);
  }

  void merge(GatheredPane& other, Reducer&, stage::KeyEntry& entry) {
    Reducer::merge(accumulator, other.accumulator);
    if (paged_ && other.paged_) {
      paged_->splice(*other.paged_);
    } else if (other.paged_) {
      paged_ = std::move(other.paged_);
    }
    note_growth(other.resident_.bytes(), entry);
  }

  /// The values that are in memory.
  Iterable<Value> accumulator;

 private:
  using Cell = typename Iterable<Value>::Cell;

  static std::size_t bytes_of(const Cell& cell) { return sizeof cell + heap_size(cell.value); }

  void note_growth(std::size_t bytes, stage::KeyEntry& entry) {
    if (resident_.add(bytes, entry) || (paged_ && resident_.bytes() >= paged_->store().limits().page_bytes))
      move_to_pages(entry);
  }

  void move_to_pages(stage::KeyEntry& entry) {
    if (!paged_) paged_ = std::make_unique<stage::PagedList>(*entry.pages());
    paged_->append(accumulator.resident(), [](const Cell& cell) -> const Value& { return cell.value; });
    accumulator = Iterable<Value>();
    resident_.clear(entry);
  }

  std::unique_ptr<stage::PagedList> paged_;
  stage::ResidentSize resident_;
};

template <class Reducer>
using PaneContentsOf = std::conditional_t<kGathers<Reducer>, GatheredPane<Reducer>, CombinedPane<Reducer>>;

}  // namespace millrace::detail
