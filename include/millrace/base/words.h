#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace millrace {

/// The runs of Unicode letters (general category L) in UTF-8 text, as views of it. A letter keeps the combining marks
/// and joiners that follow it. Bytes that are not UTF-8 separate words, as punctuation does.
class Words {
 public:
  /// Finds each word as it is reached.
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = std::string_view;
    using difference_type = std::ptrdiff_t;
    using pointer = const std::string_view*;
    using reference = std::string_view;

    Iterator() = default;
    explicit Iterator(std::string_view text) : text_(text) {
      load_block();
      ++*this;
    }

    std::string_view operator*() const { return word_; }

    Iterator& operator++() {
      const std::size_t begin = next_edge();
      word_ = begin == text_.size() ? std::string_view() : std::string_view(text_.data() + begin, next_edge() - begin);
      return *this;
    }
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }

    friend bool operator==(const Iterator& a, const Iterator& b) { return a.word_.data() == b.word_.data(); }

   private:
    // Text is classified a block at a time, so that finding a word's ends takes no branch per byte.
    static constexpr std::size_t kBlock = 64;

    /// The next offset at which a word starts or ends, or the text's size.
    std::size_t next_edge() {
      while (edges_ == 0) {
        if (block_ + kBlock >= text_.size()) return text_.size();
        block_ += kBlock;
        load_block();
      }
      const std::size_t edge = block_ + static_cast<std::size_t>(__builtin_ctzll(edges_));
      edges_ &= edges_ - 1;
      return edge;
    }

    void load_block() {
      const std::uint64_t letters = letter_bits(text_, block_, ends_in_letter_ != 0);
      edges_ = letters ^ ((letters << 1U) | ends_in_letter_);
      ends_in_letter_ = letters >> (kBlock - 1);
    }

    std::string_view text_;
    std::string_view word_;
    std::size_t block_ = 0;
    std::uint64_t edges_ = 0;
    std::uint64_t ends_in_letter_ = 0;
  };

  explicit Words(std::string_view text) : text_(text) {}

  Iterator begin() const { return Iterator(text_); }
  static Iterator end() { return {}; }

 private:
  /// Bit i is set if byte `offset + i` belongs to a word. `follows_letter` says that of the byte before `offset`.
  static std::uint64_t letter_bits(std::string_view text, std::size_t offset, bool follows_letter);

  std::string_view text_;
};

/// Returns the words of the text, which must outlive them. It suits `FlatMap`.
inline Words words(std::string_view text) { return Words(text); }

}  // namespace millrace
