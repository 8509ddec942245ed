#include "stage/combining_gain.h"

#include <algorithm>

namespace millrace::stage {
namespace {

constexpr std::size_t kCachedTableBytes = std::size_t{2} << 20U;
constexpr std::size_t kLeastRowsJudged = 32'768;

/// How many tables' worth of rows go uncombined after one that did not pay, before the next try.
constexpr std::size_t kPassThroughFactor = 16;

double share(std::size_t part, std::size_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

}  // namespace

bool CombiningGain::note_batch(std::size_t rows, std::size_t keys, std::size_t bytes, const Limits& limits) {
  if (passes_through()) {
    rows_to_pass_through_ -= std::min(rows_to_pass_through_, rows);
    return false;
  }
  rows_ += rows;
  bool must_emit = bytes > limits.partial_combine_bytes;
  if (!must_emit && rows_ >= std::max(2 * rows_when_judged_, kLeastRowsJudged)) {
    // With keys that come at random, this holds if there are more than about a million.
    must_emit = bytes > kCachedTableBytes && rows_when_judged_ != 0 &&
                share(keys - keys_when_judged_, rows_ - rows_when_judged_) >=
                    0.97 * share(keys_when_judged_, rows_when_judged_);
    rows_when_judged_ = rows_;
    keys_when_judged_ = keys;
  }
  if (!must_emit) return false;
  const std::size_t to_pass_through = 4 * keys > 3 * rows_ ? kPassThroughFactor * rows_ : 0;
  *this = {};
  rows_to_pass_through_ = to_pass_through;
  return true;
}

}  // namespace millrace::stage
