// Prints 10 million distinct words of 6 to 12 letters, each three times, in a fixed random order.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "millrace/base/hash.h"

namespace {

constexpr std::uint32_t kDistinct = 10'000'000;
constexpr std::uint32_t kRepeats = 3;
constexpr std::size_t kWordsPerLine = 10;

/// The first five letters spell the number, which makes the word unique; the rest vary its length.
void append_word(std::uint32_t number, std::string& line) {
  std::uint64_t noise = millrace::detail::hash_integer(number);
  for (int i = 0; i < 5; ++i, number /= 26) line += static_cast<char>('a' + (number % 26));
  for (std::uint64_t extra = 1 + (noise % 7); extra > 0; --extra) line += static_cast<char>('a' + ((noise /= 26) % 26));
}

}  // namespace

int main() {
  std::vector<std::uint32_t> numbers(std::size_t{kDistinct} * kRepeats);
  for (std::uint32_t i = 0; i < numbers.size(); ++i) numbers[i] = i % kDistinct;
  std::ranges::shuffle(numbers, std::mt19937_64(numbers.size()));
  std::string line;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    append_word(numbers[i], line);
    line += ' ';
    if ((i + 1) % kWordsPerLine != 0) continue;
    line.back() = '\n';
    if (std::fputs(line.c_str(), stdout) == EOF) return 1;
    line.clear();
  }
}
