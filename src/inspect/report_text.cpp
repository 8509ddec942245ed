#include "inspect/report_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "status/figures.h"

namespace millrace::inspect {
namespace {

using Row = std::vector<std::string>;

std::string text_of(const Json& value) {
  if (value.is_null()) return "-";
  return value.is_string() ? printable(value.get_ref<const std::string&>()) : to_json_text(value);
}

std::string size_of(const Json& bytes) { return status::short_bytes(bytes.get<double>()); }

/// Lines up the rows' cells in columns. A row's last cell may be of any length, and widens no column.
std::string table_of(const std::vector<Row>& rows, std::string_view indent = "") {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    text += indent;
    for (std::size_t i = 0; i + 1 < row.size(); ++i) text += fmt::format("{:<{}}  ", row[i], widths[i]);
    text += row.back() + "\n";
  }
  return text;
}

std::string positions_as_text(const Json& positions, std::string_view indent) {
  constexpr std::size_t kMostShown = 50;
  std::vector<Row> rows;
  for (std::size_t i = 0; i < std::min(positions.size(), kMostShown); ++i) {
    Row& row = rows.emplace_back();
    for (const auto& field : positions[i].items()) {
      if (!field.value().is_null()) row.push_back(fmt::format("{} {}", field.key(), text_of(field.value())));
    }
  }
  if (positions.size() > kMostShown)
    rows.push_back({fmt::format("and {} more, which --json lists", positions.size() - kMostShown)});
  return table_of(rows, indent);
}

std::string heading_of(const Json& step) {
  const Json& kind = step.at("kind");
  if (kind == "positions") return "a source's positions";
  if (kind == "waiting") return text_of(step.at("description")) + ", which await a side input";
  return text_of(step.at("description"));
}

std::string step_as_text(const Json& step) {
  std::vector<Row> rows;
  if (step.at("kind") != "source" || step.at("parts") != 0) {
    std::string size = size_of(step.at("bytes"));
    if (step.at("page_bytes") != 0) size += fmt::format(", of which {} in pages", size_of(step.at("page_bytes")));
    rows.push_back({step.at("kind") == "source" ? "list of files" : "size", size});
  }
  const auto add_if_set = [&](const char* label, const char* field) {
    if (step.contains(field) && !step.at(field).is_null()) rows.push_back({label, text_of(step.at(field))});
  };
  add_if_set("key", "key_type");
  if (step.at("kind") != "positions") {
    // A timer has no value, and so an empty struct for its type.
    for (const auto& type : step.at("types").items())
      rows.push_back({type.key(), type.value() == "struct" ? "-" : text_of(type.value())});
  }
  add_if_set("input watermark", "input_watermark");
  add_if_set("output watermark", "output_watermark");
  add_if_set("earliest hold", "earliest_hold");
  add_if_set("not decoded", "positions_error");

  std::string text = fmt::format("{}: {}\n{}", text_of(step.at("name")), heading_of(step), table_of(rows, "  "));
  if (step.contains("positions")) text += positions_as_text(step.at("positions"), "  ");
  return text;
}

std::string window_as_text(const Json& key) {
  if (!key.contains("window")) return "-";
  return fmt::format("[{}, {})", text_of(key.at("window").at("start")), text_of(key.at("window").at("end")));
}

}  // namespace

std::string list_as_text(const Json& report) {
  std::vector<Row> rows{{"NUMBER", "TIME", "STATUS", "SIZE", "RUN"}};
  for (const Json& each : report.at("checkpoints")) {
    const bool is_readable = !each.contains("error");
    rows.push_back({text_of(each.at("number")), is_readable ? text_of(each.at("time")) : "-",
                    text_of(each.at("status")), is_readable ? size_of(each.at("bytes")) : "-",
                    is_readable ? text_of(each.at("run")) : "-"});
  }
  return table_of(rows);
}

std::string show_as_text(const Json& report) {
  std::vector<Row> rows{{"time", text_of(report.at("time"))},
                        {"status", text_of(report.at("status"))},
                        {"size", size_of(report.at("bytes"))},
                        {"job id", text_of(report.at("job_id"))}};
  if (report.at("run") != 1) rows.push_back({"run", text_of(report.at("run"))});
  if (!report.at("started_from").is_null()) rows.push_back({"started from", text_of(report.at("started_from"))});
  if (report.at("drains") != 0) rows.push_back({"drains", text_of(report.at("drains"))});
  for (const Json& rename : report.at("renamed_state")) rows.push_back({"renamed state", text_of(rename)});
  for (const Json& drop : report.at("dropped_state")) rows.push_back({"dropped state", text_of(drop)});

  std::string text = fmt::format("Checkpoint {} {} {}\n{}", text_of(report.at("number")),
                                 report.at("is_savepoint") == true ? "in the savepoint" : "of",
                                 text_of(report.at("folder")), table_of(rows, "  "));
  for (const Json& step : report.at("steps")) text += "\n" + step_as_text(step);
  return text;
}

std::string verify_as_text(const Json& report) {
  std::string text;
  for (const Json& each : report.at("checkpoints")) {
    text += fmt::format("Checkpoint {} ", text_of(each.at("number")));
    if (each.at("result") == "intact") {
      text += "is intact.\n";
    } else if (each.at("result") == "removed") {
      text += "was removed by its job meanwhile.\n";
    } else {
      text += "cannot be read, because of:\n";
    }
    for (const Json& fault : report.at("faults")) {
      const Json& affected = fault.at("checkpoints");
      if (std::find(affected.begin(), affected.end(), each.at("number")) != affected.end())
        text += fmt::format("  {}\n", text_of(fault.at("file")));
    }
  }
  return text + fmt::format("{} of state matched its checksums.\n", size_of(report.at("checked_bytes")));
}

std::string largest_as_text(const Json& report) {
  if (report.at("keys").empty())
    return fmt::format("Checkpoint {} has no keyed state.\n", text_of(report.at("number")));
  std::vector<Row> rows{{"SIZE", "IN PAGES", "STEP", "WINDOW", "KEY"}};
  for (const Json& key : report.at("keys")) {
    rows.push_back({size_of(key.at("bytes")), key.at("page_bytes") == 0 ? "-" : size_of(key.at("page_bytes")),
                    text_of(key.at("step")), window_as_text(key), to_json_text(key.at("key"))});
  }
  return table_of(rows);
}

}  // namespace millrace::inspect
