#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "connectors/formats/folder_columns.h"

namespace millrace::avro {

/// Cuts container files into pieces of whole blocks, as they are stored. A piece's layout is the file's encoded header,
/// and its line is the number of its first row. A file whose schema does not fit the row is one fault.
PCollection<detail::FilePiece> cut_files(const PCollection<FileInfo>& files, const detail::ValueType& row);

std::vector<const detail::Field*> fields_of(const std::vector<formats::FolderColumn>& folders);

/// Calls `visit` with the position and the count of rows of each readable block from `begin`, which starts one, up to
/// `end`. A `begin` of 0 means the first block.
void visit_blocks(const FileInfo& file, std::string_view marker, std::int64_t begin, std::int64_t end,
                  const std::function<void(std::int64_t position, std::int64_t rows)>& visit);

}  // namespace millrace::avro
