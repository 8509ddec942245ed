#include "inspect/keyed_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <stdexcept>

#include "inspect/type_text.h"

namespace millrace::inspect {
namespace {

struct CellKind {
  std::string_view kind;
  Cell::Shape shape;
};

/// A stateful step names a cell's schema "KIND state NAME", and a timer's "KIND NAME".
constexpr std::array kCellKinds{
    CellKind{"value", Cell::Shape::kSingle}, CellKind{"combining", Cell::Shape::kSingle},
    CellKind{"bag", Cell::Shape::kList},     CellKind{"set", Cell::Shape::kSet},
    CellKind{"map", Cell::Shape::kMap},      CellKind{"ordered list", Cell::Shape::kOrderedList}};
constexpr std::array<std::string_view, 2> kTimerKinds{"event timer", "processing timer"};

struct TimeKeyedPart {
  std::string_view name;
  CellKind cell;
};

// An entry does not name its parts, so they are listed here in the order of the steps' `for_each_part`.
constexpr CellKind kTimeList{"ordered list", Cell::Shape::kOrderedList};
constexpr std::array kTimeKeyedParts{TimeKeyedPart{"left values", kTimeList},
                                     TimeKeyedPart{"right values", kTimeList},
                                     TimeKeyedPart{"left values with no partner", kTimeList},
                                     TimeKeyedPart{"right values with no partner", kTimeList},
                                     TimeKeyedPart{"waiting events", kTimeList},
                                     TimeKeyedPart{"partial matches", {"bag", Cell::Shape::kList}}};

[[noreturn]] void refuse_unknown_state(std::string_view what) {
  throw std::runtime_error(
      fmt::format("it stores \"{}\", which this millrace does not know. Use the millrace of the "
                  "release that the job was built with",
                  printable(what)));
}

bool has_shape(const detail::StoredCoder& schema, Cell::Shape shape) {
  if (shape == Cell::Shape::kSingle) return true;
  if (schema.name != "iterable") return false;
  if (shape == Cell::Shape::kList || shape == Cell::Shape::kSet) return true;
  const detail::StoredCoder& item = schema.components.front();
  if (item.name != "kv") return false;
  return shape == Cell::Shape::kMap || describe_type(item.components.front()) == "kv<timestamp, i64>";
}

Cell make_cell(const CellKind& kind, std::optional<std::string_view> name, const detail::StoredCoder& schema,
               const CoderLayouts& coders) {
  // Compiling comes first, since it checks how many components each node has.
  Cell cell{kind.shape, ValueType::compile(schema, coders)};
  if (!has_shape(schema, kind.shape)) refuse_unknown_state(fmt::format("{} of {}", kind.kind, describe_type(schema)));
  JsonWriter label;
  label.put_raw(R"("kind":)");
  label.put_text(kind.kind);
  if (name) {
    label.put_raw(R"(,"name":)");
    label.put_text(*name);
  }
  cell.label = label.text();
  return cell;
}

void add_grouping(const checkpoint::SavedStep& step, const CoderLayouts& coders, KeyedLayout& layout) {
  const auto schema = step.schemas.find("values");
  if (schema == step.schemas.end()) refuse_unknown_state("a grouping without values");
  const std::string_view kind = step.signature.combiner == "GroupByKey" ? "element" : "accumulator";
  layout.cells.push_back(make_cell({kind, Cell::Shape::kSingle}, std::nullopt, schema->second, coders));
}

void add_time_keyed_parts(const checkpoint::SavedStep& step, const CoderLayouts& coders, KeyedLayout& layout) {
  for (const TimeKeyedPart& part : kTimeKeyedParts) {
    const auto schema = step.schemas.find(std::string(part.name));
    if (schema != step.schemas.end()) layout.cells.push_back(make_cell(part.cell, part.name, schema->second, coders));
  }
}

void add_member(const std::string& full_name, const detail::StoredCoder& schema, const CoderLayouts& coders,
                KeyedLayout& layout) {
  for (const CellKind& kind : kCellKinds) {
    const std::string start = fmt::format("{} state ", kind.kind);
    if (!full_name.starts_with(start)) continue;
    const std::string name = full_name.substr(start.size());
    layout.cell_positions[name] = layout.cells.size();
    layout.cells.push_back(make_cell(kind, name, schema, coders));
    return;
  }
  for (const std::string_view kind : kTimerKinds) {
    const std::string start = fmt::format("{} ", kind);
    if (!full_name.starts_with(start)) continue;
    layout.timer_kinds[full_name.substr(start.size())] = kind;
    return;
  }
  refuse_unknown_state(full_name);
}

}  // namespace

KeyedLayout::KeyedLayout(const checkpoint::SavedStep& step, const CoderLayouts& coders) {
  using enum checkpoint::Signature::Kind;
  const checkpoint::Signature::Kind kind = step.signature.kind;
  if (!step.key || (kind != kGroups && kind != kPanes && kind != kCells))
    refuse_unknown_state(step.signature.describe());
  key = ValueType::compile(*step.key, coders);

  if (kind != kCells) {
    form = kind == kGroups ? Form::kValues : Form::kPanes;
    add_grouping(step, coders, *this);
    return;
  }
  add_time_keyed_parts(step, coders, *this);
  if (!cells.empty()) {
    form = Form::kTimeKeyed;
    return;
  }
  form = Form::kCells;
  for (const auto& [name, schema] : step.schemas) add_member(name, schema, coders, *this);
}

const Cell& KeyedLayout::cell_named(std::string_view name) const {
  const auto found = cell_positions.find(name);
  if (found == cell_positions.end()) Decoder::fail("an entry has a cell that its step does not declare");
  return cells[found->second];
}

std::string_view KeyedLayout::kind_of_timer(std::string_view name) const {
  const auto found = timer_kinds.find(name);
  if (found == timer_kinds.end()) Decoder::fail("an entry has a timer that its step does not declare");
  return found->second;
}

}  // namespace millrace::inspect
