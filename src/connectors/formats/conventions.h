#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "connectors/formats/scalar_text.h"

// How a file writes its dates and numbers. Its columns may come from different systems, so each is judged by itself.
namespace millrace::formats {

/// What was found out about a file. Checkpoints hold it.
struct FileConventions {
  const Conventions& of(const Field& field) const {
    if (by_field.empty()) return others;
    const auto found = by_field.find(field.name);
    return found == by_field.end() ? others : found->second;
  }

  /// Lets options that are set win over what was found, as they must when a job resumes with new ones.
  void impose(DateOrder order, DecimalMark mark);

  Conventions others{};
  std::map<std::string, Conventions> by_field{};
};

/// Counts each field's values that only one way of writing explains. The majority decides, and the rest are bad rows.
class ConventionDetector {
 public:
  /// `given` has the options, and doubts points if the file has semicolons, which go with decimal commas.
  explicit ConventionDetector(const Conventions& given) : given_(given) {}

  void count(const Field& field, Kind kind, std::string_view text);

  /// Whether any value was counted that is not written as programs write it.
  bool has_met_local_spelling() const { return has_met_local_spelling_; }

  /// Closes the count of fields that are decided. Returns whether no value so far is left ambiguous.
  bool close_decided();

  FileConventions result() const;

 private:
  struct Votes {
    DecimalMark mark() const;
    DateOrder order() const;

    std::int64_t points = 0;
    std::int64_t commas = 0;
    std::array<std::int64_t, kDateOrders.size()> orders{};
    bool has_ambiguous_point = false;
    bool has_ambiguous_comma = false;
    bool has_ambiguous_date = false;
    bool is_integer = false;
    bool is_closed = false;
  };

  NumberStyle style_of(const Votes& votes) const;

  Conventions given_;
  std::map<std::string, Votes> votes_by_field_;
  bool has_met_local_spelling_ = false;
};

inline bool is_text(Kind kind) { return kind == Kind::kText || kind == Kind::kBytes || kind == Kind::kRawJson; }
inline bool is_time(Kind kind) { return kind == Kind::kTime || kind == Kind::kDate; }

/// The kind must be a scalar's.
inline bool is_number(Kind kind) { return !is_text(kind) && !is_time(kind) && kind != Kind::kBool; }

/// Whether the text is a number, a date or a truth value, as the field needs, in any way of writing one.
bool is_spelt_as_value(std::string_view text, const Field& field, Kind kind);

}  // namespace millrace::formats
