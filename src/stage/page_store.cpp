#include "millrace/stage/page_store.h"

#include <utility>

namespace millrace::stage {

void PageStore::lend(std::shared_ptr<const void> values, std::size_t bytes) {
  // However low the limit, a function may hold a few references at once.
  constexpr std::size_t kFewestLoans = 16;
  const std::size_t share = limits_.cell_bytes / 2;
  if (first_bytes_ < share || first_loans_.size() < kFewestLoans) {
    first_loans_.push_back(std::move(values));
    first_bytes_ += bytes;
    return;
  }
  later_loans_.push_back({std::move(values), bytes});
  later_bytes_ += bytes;

  // The oldest loans end many at a time, since that shifts the others.
  if (later_bytes_ <= share + (share / 4)) return;
  std::size_t ended = 0;
  for (const std::size_t count = later_loans_.size(); count - ended > kFewestLoans; ++ended) {
    if (later_bytes_ - later_loans_[ended].bytes < share) break;
    Loan loan = std::move(later_loans_[ended]);
    later_bytes_ -= loan.bytes;
    // An iterator still points at these values, and a reference that it gives may outlast it. They are lent anew.
    if (loan.values.use_count() > 1) later_loans_.push_back({std::move(loan.values), 0});
  }
  later_loans_.erase(later_loans_.begin(), later_loans_.begin() + static_cast<std::ptrdiff_t>(ended));
}

void PageStore::end_loans() {
  // The lists' buffers go too, since every key group has its own.
  first_loans_ = std::vector<std::shared_ptr<const void>>();
  later_loans_ = std::vector<Loan>();
  first_bytes_ = 0;
  later_bytes_ = 0;
  ++loan_period_;
}

}  // namespace millrace::stage
