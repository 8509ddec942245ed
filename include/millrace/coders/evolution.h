#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "millrace/coders/coder_tree.h"

// Reading what an earlier form of a type wrote. The one change allowed is fields added at the end of a struct.
namespace millrace::detail {

/// What is stored of a `CoderTree`.
struct StoredCoder {
  std::string name;  ///< The node's own part of the fingerprint.
  std::vector<StoredCoder> components;

  static StoredCoder of(const CoderTree& tree);
  std::string fingerprint() const;
};

class Evolution {
 public:
  /// `now` is the tree of a C++ type.
  Evolution(StoredCoder before, CoderTree now);

  bool is_unchanged() const { return is_unchanged_; }
  bool is_possible() const;

  /// Copies one value, with the defaults of any new fields.
  void convert(Decoder& in, Encoder& out) const;

  /// The same for all the values in `bytes`.
  std::string convert_all(std::string_view bytes, std::size_t count) const;

 private:
  std::size_t old_parts_;
  bool same_kind_;
  bool is_unchanged_;
  CoderTree now_;
  std::vector<Evolution> parts_;
  std::vector<std::string> defaults_;
};

}  // namespace millrace::detail
