#include "connectors/parquet/parquet_parser.h"

#include <arrow/array.h>
#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <numeric>
#include <utility>

#include "connectors/parquet/group_pieces.h"
#include "connectors/parquet/skipping.h"
#include "millrace/base/error.h"

namespace millrace::formats {

void ParquetParser::start(detail::FilePiece piece) {
  flat_.reset();
  read_ = nullptr;
  array_.reset();
  rest_of_array_ = {};
  piece_ = std::move(piece);
  unread_ = rows_of(piece_);
  line_of_group_ = piece_.line - unread_.begin;
  phase_ = Phase::kNew;
}

detail::RowParser::Found ParquetParser::next_rows(const detail::RowSlots& slots, std::size_t& filled, BadInput& bad) {
  filled = 0;
  Found found = Found::kRow;
  if (!read_flat(slots, filled)) found = RowParser::next_rows(slots, filled, bad);
  filled = filter_.keep_matches(slots, filled);
  return found;
}

bool ParquetParser::read_flat(const detail::RowSlots& slots, std::size_t& filled) {
  if (phase_ != Phase::kNew && phase_ != Phase::kFlat) return false;
  try {
    if (phase_ == Phase::kNew) start_flat_reader();
    if (!flat_) return false;
    if (!flat_->is_done()) {
      unread_.begin = flat_->next_row();
      filled = flat_->read(slots);
      std::iota(slots.marks.data(), slots.marks.data() + filled, line_of(unread_.begin));
      return true;
    }
    phase_ = Phase::kEnded;
  } catch (const FatalError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {
    phase_ = Phase::kHandedOver;
  }
  flat_.reset();
  return false;
}

void ParquetParser::open_file() {
  const FileInfo& wanted = piece_.file;
  if (file_ && file_->info().path == wanted.path && file_->info().size == wanted.size &&
      file_->info().version == wanted.version)
    return;
  file_.reset();
  auto file = std::make_unique<ParquetFile>(wanted, row_);
  sources_ = find_sources(*file, row_, context_.conventions);
  file_ = std::move(file);
}

void ParquetParser::start_flat_reader() {
  phase_ = Phase::kHandedOver;
  open_file();
  const RowRange rows{unread_.begin, std::min(unread_.end, file_->metadata()->RowGroup(group())->num_rows())};
  if (rows.begin >= rows.end || !are_flat(sources_)) return;
  file_->start_group(group());
  flat_ = std::make_unique<FlatReader>(*file_, sources_, group(),
                                       rows_that_may_match(*file_, sources_, filter_, group(), rows), scratch_);
  phase_ = Phase::kFlat;
}

detail::RowParser::Found ParquetParser::next(void* row, BadInput& bad) {
  if (phase_ == Phase::kEnded) return Found::kEnd;
  try {
    if (unread_.begin == unread_.end || (rest_of_array_.begin == rest_of_array_.end && !read_array())) {
      phase_ = Phase::kEnded;
      return Found::kEnd;
    }
  } catch (const std::exception&) {
    phase_ = Phase::kEnded;
    bad = detail::unreadable_file(piece_.file.path);
    bad.cause += fmt::format(" (in row group {}, from row {} on)", piece_.position, line_of(unread_.begin));
    return Found::kBadInput;
  }
  const std::int64_t line = line_of(unread_.begin++);
  try {
    context_.allowance.renew();
    read_(rest_of_array_.begin++, row);
    return Found::kRow;
  } catch (const BadValue& error) {
    bad = {piece_.file.path, line, "", fmt::format("{}, {}", place_of(line), error.describe("column"))};
    return Found::kBadInput;
  }
}

bool ParquetParser::read_array() {
  read_ = nullptr;
  array_.reset();
  if (phase_ != Phase::kGeneral) {
    open_file();
    file_->start_group(group(), unread_.begin);
    phase_ = Phase::kGeneral;
  }
  array_ = file_->next_rows();
  if (!array_) return false;
  read_ = read_column(*array_, whole_, row_, context_);
  rest_of_array_ = {0, array_->length()};
  return true;
}

std::string ParquetParser::place_of(std::int64_t mark) { return fmt::format("{}, row {}", piece_.file.path, mark); }

}  // namespace millrace::formats
