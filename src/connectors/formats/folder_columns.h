#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/fields.h"
#include "millrace/formats/read_rows.h"

namespace millrace::formats {

/// A folder `NAME=VALUE` in a file's path, as Hive and Spark write them. It stands in for a column that the file lacks.
struct FolderColumn {
  const Field* field = nullptr;
  std::optional<std::string> value{};  ///< Unescaped. It is absent where the folder says null.
};

/// The folders of `path` that name fields of `row`, in the order of the fields. Of two for one field, the inner counts.
std::vector<FolderColumn> folder_columns(std::string_view path, const ValueType& row);

/// Sets the folder's field in `row`. Throws `BadValue`, which names the field.
void fill_from_folder(const FolderColumn& folder, DateOrder date_order, void* row);

}  // namespace millrace::formats
