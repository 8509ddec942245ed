#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// A key's state may be larger than memory. Its entry then keeps the bulk of it as pages: strings of bytes that never
// change, which the host stores beside the entries. The entry has only a directory of them, and what is too new or too
// little to fill one. So a checkpoint writes a page once, however often it writes the entry.
namespace millrace::stage {

using PageId = std::uint64_t;
using PageVisitor = std::function<void(PageId)>;

/// Pages that stay readable after they are freed, and after their store has gone. Thread-safe.
class PinnedPages {
 public:
  virtual ~PinnedPages() = default;

  /// Sets `bytes` to the page at that position in the list that was pinned.
  virtual void read(std::size_t position, std::string& bytes) const = 0;
};

/// The pages of one key group. One thread at a time. Failures of the disk throw `FatalError`.
class PageStore {
 public:
  struct Limits {
    std::size_t page_bytes = 0;  ///< A page ends with the value that takes it past this.
    std::size_t cell_bytes = 0;  ///< The most that one cell keeps in memory, and that one task adds to all cells.
  };

  /// How likely a page is to be read again soon, which decides whether and for how long it is cached.
  enum class Reuse : std::uint8_t { kUnlikely, kPossible, kLikely };

  explicit PageStore(const Limits& limits) : limits_(limits) {}
  PageStore(const PageStore&) = delete;
  PageStore& operator=(const PageStore&) = delete;
  virtual ~PageStore() = default;

  const Limits& limits() const { return limits_; }

  virtual PageId write(std::string_view bytes) = 0;
  virtual std::shared_ptr<const std::string> read(PageId page, Reuse reuse) = 0;
  virtual void free(PageId page) = 0;
  virtual std::shared_ptr<const PinnedPages> pin(std::span<const PageId> pages) = 0;

  /// Notes that a cell has grown in memory. Returns whether the present task has added more than it may.
  virtual bool note_growth(std::size_t bytes) = 0;
  virtual void note_release(std::size_t bytes) = 0;

  /// Keeps decoded values alive until `end_call`, since the user's code may have references to them. So that reading a
  /// whole cell does not load it, only the first and the latest `cell_bytes / 2` of a call are kept.
  void lend(std::shared_ptr<const void> values, std::size_t bytes);

  /// The same, for values that are kept however much else is read.
  void lend_for_whole_call(std::shared_ptr<const void> values) { first_loans_.push_back(std::move(values)); }

  /// This changes whenever the loans end. What has been lent since then need not be lent again.
  std::uint64_t loan_period() const { return loan_period_; }

  /// The user's function has returned.
  void end_call() {
    if (!first_loans_.empty()) end_loans();
  }

 private:
  struct Loan {
    std::shared_ptr<const void> values;
    std::size_t bytes;
  };

  void end_loans();

  Limits limits_;
  std::vector<std::shared_ptr<const void>> first_loans_;
  std::size_t first_bytes_ = 0;
  std::vector<Loan> later_loans_;  // The oldest comes first.
  std::size_t later_bytes_ = 0;
  std::uint64_t loan_period_ = 1;
};

}  // namespace millrace::stage
