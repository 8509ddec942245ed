#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/coders/coder_tree.h"

// These classes read what an earlier form of a type wrote. A struct's fields are matched by name, so they may be added,
// reordered and removed. Where either form has no names, as a tuple has none, they are matched by position, and may
// only be added at the end.
namespace millrace::detail {

/// What is stored of a `CoderTree`. It is part of the checkpoint format.
struct StoredCoder {
  std::string name{};  ///< The node's own part of the fingerprint.
  std::vector<StoredCoder> components{};
  std::vector<std::string> fields{};  ///< The components' names, if they have any.
  std::uint32_t levels_up = 0;        ///< It means the same as in `CoderTree`, and is 0 if it is not known.

  static StoredCoder of(const CoderTree& tree);
  std::string fingerprint() const;
};

/// What the user has said about changes to fields that could be meant in two ways. Each entry applies in every struct,
/// but only where the change would otherwise be impossible.
struct FieldChanges {
  std::vector<std::string> renamed{};  ///< Each is "OLD=NEW".
  std::vector<std::string> dropped{};  ///< Fields whose stored values are not wanted.
};

/// Converts encoded values from an earlier form of a type to the present one. Copies share their plan.
class Evolution {
 public:
  /// Says why values cannot be converted.
  struct Obstacle {
    std::string cause{};
    std::string field{};      ///< Dropping this field would remove the obstacle. It is empty if no field would.
    std::string successor{};  ///< A new field that may be the same one under another name.
  };

  /// `now` is the tree of a C++ type.
  Evolution(const StoredCoder& before, const CoderTree& now, const FieldChanges& changes = {});

  /// Whether the stored bytes are right as they are.
  bool is_unchanged() const { return is_unchanged_; }
  bool is_possible() const { return !obstacle_; }
  const std::optional<Obstacle>& obstacle() const { return obstacle_; }

  /// The fields whose stored values the conversion leaves out.
  const std::vector<std::string>& lost_fields() const { return lost_fields_; }

  /// Copies one value, with the defaults of any new fields.
  void convert(Decoder& in, Encoder& out) const;

  /// Converts all the values in `bytes`.
  std::string convert_all(std::string_view bytes, std::size_t count) const;

 private:
  struct Node;
  class Planner;

  std::shared_ptr<const Node> root_;
  bool is_unchanged_ = false;
  std::optional<Obstacle> obstacle_;
  std::vector<std::string> lost_fields_;
};

}  // namespace millrace::detail
