#include "connectors/formats/conventions.h"

#include <absl/strings/numbers.h>

#include <algorithm>

namespace millrace::formats {

void FileConventions::impose(DateOrder order, DecimalMark mark) {
  const auto impose_on = [order, mark](Conventions& conventions) {
    if (order != DateOrder::kUnknown) conventions.date_order = order;
    if (mark != DecimalMark::kUnknown) conventions.numbers.mark = mark;
  };
  impose_on(others);
  for (auto& [name, conventions] : by_field) impose_on(conventions);
}

DecimalMark ConventionDetector::Votes::mark() const {
  if (points == commas) return DecimalMark::kUnknown;
  return points > commas ? DecimalMark::kPoint : DecimalMark::kComma;
}

DateOrder ConventionDetector::Votes::order() const {
  const auto* const most = std::max_element(orders.data(), orders.data() + orders.size());
  if (std::ranges::count(orders, *most) > 1) return DateOrder::kUnknown;
  return kDateOrders[static_cast<std::size_t>(most - orders.data())];
}

void ConventionDetector::count(const Field& field, Kind kind, std::string_view text) {
  const bool counts_order = is_time(kind) && given_.date_order == DateOrder::kUnknown;
  const bool counts_mark = is_number(kind) && given_.numbers.mark == DecimalMark::kUnknown;
  if (!counts_order && !counts_mark) return;
  Votes& votes = votes_by_field_[field.name];
  if (votes.is_closed) return;
  text = trimmed(text);
  if (counts_order) {
    const OrderEvidence fits = order_evidence(text);
    for (std::size_t i = 0; i < fits.size(); ++i) votes.orders[i] += fits[i] ? 1 : 0;
    const auto readings = std::ranges::count(fits, true);
    votes.has_ambiguous_date |= readings > 1;
    has_met_local_spelling_ |= readings > 0;
    return;
  }
  const MarkEvidence evidence = mark_evidence(text);
  const bool has_comma = text.find(',') != std::string_view::npos;
  votes.is_integer = kind == Kind::kSigned || kind == Kind::kUnsigned || kind == Kind::kDuration;
  votes.points += evidence.mark == DecimalMark::kPoint ? 1 : 0;
  votes.commas += evidence.mark == DecimalMark::kComma ? 1 : 0;
  votes.has_ambiguous_comma |= evidence.is_ambiguous && has_comma;
  votes.has_ambiguous_point |= evidence.is_ambiguous && !has_comma;
  has_met_local_spelling_ |= has_comma || evidence.is_ambiguous;
}

NumberStyle ConventionDetector::style_of(const Votes& votes) const {
  if (given_.numbers.mark != DecimalMark::kUnknown) return given_.numbers;
  if (votes.mark() != DecimalMark::kUnknown) return {votes.mark()};
  if (votes.commas > 0) return {.doubts_points = true};

  // With no evidence of its own, a field may learn from the others that a separator is its decimal mark. They cannot
  // tell it that one marks thousands, which would multiply its values if they were wrong.
  const auto some_field_has = [this](DecimalMark mark) {
    return std::ranges::any_of(votes_by_field_, [mark](const auto& other) { return other.second.mark() == mark; });
  };
  const bool has_points = some_field_has(DecimalMark::kPoint);
  const bool has_commas = some_field_has(DecimalMark::kComma);
  const bool has_semicolons = given_.numbers.doubts_points;
  // An integer is the exception, if the delimiter agrees, since it has no use for three decimals.
  if (votes.is_integer && has_points != has_commas && has_commas == has_semicolons)
    return {has_commas ? DecimalMark::kComma : DecimalMark::kPoint};

  NumberStyle style{.doubts_points = has_commas || (has_semicolons && !has_points),
                    .trusts_commas = has_commas && !has_points};
  // What is trusted in these rows binds the later ones, so that one field is not read in two ways.
  if (votes.has_ambiguous_point && votes.has_ambiguous_comma) return {.doubts_points = true};
  if (votes.has_ambiguous_point && !style.doubts_points) style.mark = DecimalMark::kPoint;
  if (votes.has_ambiguous_comma && style.trusts_commas) style.mark = DecimalMark::kComma;
  return style;
}

bool ConventionDetector::close_decided() {
  bool is_decided = true;
  for (auto& [name, votes] : votes_by_field_) {
    votes.is_closed = votes.mark() != DecimalMark::kUnknown || votes.order() != DateOrder::kUnknown;
    const bool has_ambiguous_number = votes.has_ambiguous_point || votes.has_ambiguous_comma;
    if (has_ambiguous_number && style_of(votes).mark == DecimalMark::kUnknown) is_decided = false;
    if (votes.has_ambiguous_date && votes.order() == DateOrder::kUnknown) is_decided = false;
  }
  return is_decided;
}

FileConventions ConventionDetector::result() const {
  FileConventions found{given_};
  for (const auto& [name, votes] : votes_by_field_) {
    const Conventions own{style_of(votes),
                          given_.date_order == DateOrder::kUnknown ? votes.order() : given_.date_order};
    if (own.numbers != given_.numbers || own.date_order != given_.date_order) found.by_field[name] = own;
  }
  return found;
}

bool is_spelt_as_value(std::string_view text, const Field& field, Kind kind) {
  text = trimmed(text);
  if (is_time(kind)) return is_date(text) || (field.epoch_unit.count() > 0 && is_numeral(text));
  if (bool truth = false; kind == Kind::kBool) return absl::SimpleAtob(text, &truth);
  if (kind == Kind::kDuration && text.find(':') != std::string_view::npos)
    return text.find_first_not_of("-.:0123456789") == std::string_view::npos;
  return is_number(kind) && is_numeral(text);
}

}  // namespace millrace::formats
