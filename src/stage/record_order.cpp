#include "stage/record_order.h"

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <vector>

namespace millrace::stage {
namespace {

constexpr std::size_t kDigitBytes = sizeof(RecordPlace::digits);

/// Records whose keys are the same up to `depth`.
struct Tie {
  std::span<RecordPlace> places;
  std::size_t depth;
};

/// Sets the digits, with zeros after a key's end. Returns false if all the keys have ended, and so are equal.
bool load_digits(const Tie& tie) {
  constexpr std::size_t kAhead = 8;
  bool has_more = false;
  for (std::size_t i = 0; i < tie.places.size(); ++i) {
    if (i + kAhead < tie.places.size()) __builtin_prefetch(tie.places[i + kAhead].start);
    const std::string_view key = tie.places[i].record().key;
    const std::string_view rest = key.substr(std::min(tie.depth, key.size()));
    std::array<unsigned char, kDigitBytes> bytes{};
    if (rest.size() >= kDigitBytes) {
      std::copy_n(rest.begin(), kDigitBytes, bytes.begin());
    } else {
      std::ranges::copy(rest, bytes.begin());
    }
    tie.places[i].digits = boost::endian::load_big_u64(bytes.data());
    has_more = has_more || !rest.empty();
  }
  return has_more;
}

}  // namespace

void sort_by_keys(std::span<RecordPlace> places) {
  // A stack takes the place of recursion, since keys may be the same for megabytes.
  std::vector<Tie> ties{{places, 0}};
  while (!ties.empty()) {
    const Tie tie = ties.back();
    ties.pop_back();
    if (!load_digits(tie)) continue;
    boost::sort::pdqsort_branchless(tie.places.begin(), tie.places.end(),
                                    [](const RecordPlace& a, const RecordPlace& b) { return a.digits < b.digits; });
    for (auto first = tie.places.begin(); first != tie.places.end();) {
      const auto end = std::find_if(first, tie.places.end(),
                                    [first](const RecordPlace& each) { return each.digits != first->digits; });
      if (end - first > 1) ties.push_back({{first, end}, tie.depth + kDigitBytes});
      first = end;
    }
  }
}

}  // namespace millrace::stage
