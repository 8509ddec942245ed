#include <fmt/format.h>

#include <map>
#include <optional>
#include <utility>

#include "connectors/avro/container.h"
#include "connectors/avro/cut_files.h"
#include "connectors/avro/reader.h"
#include "connectors/formats/folder_columns.h"
#include "millrace/avro/avro_io.h"

namespace millrace {
namespace avro {
namespace {

/// Reads a piece's blocks in turn. A row's mark is its index within the piece.
class BlockParser final : public detail::RowParser {
 public:
  BlockParser(const ValueType& row, const formats::Conventions& conventions) : row_(row), conventions_(conventions) {}

  void start(detail::FilePiece piece) override {
    const bool is_new_file = !reader_ || piece.file.path != piece_.file.path || piece.layout != piece_.layout;
    piece_ = std::move(piece);
    if (is_new_file) open_file();
    later_blocks_ = Input(piece_.text.text());
    in_ = Input();
    next_row_ = 0;
    rows_left_ = 0;
  }

  [[gnu::flatten]] Found next_rows(const detail::RowSlots& slots, std::size_t& filled, BadInput& bad) override {
    const bool must_reset = slots.must_reset || reader_->keeps_initial_values();
    for (filled = 0; filled < slots.marks.size(); ++filled) {
      if (must_reset) slots.reset(slots.at(filled));
      if (const Found found = next(slots.at(filled), bad); found != Found::kRow) return found;
      slots.marks[filled] = mark();
    }
    return Found::kRow;
  }

  Found next(void* row, BadInput& bad) override {
    if (rows_left_ == 0) {
      if (const Found found = open_block(bad); found != Found::kRow) return found;
    }
    const char* const start = in_.position();
    try {
      reader_->read(in_, row);
      for (const formats::FolderColumn& folder : folders_)
        formats::fill_from_folder(folder, conventions_.date_order, row);
    } catch (const BadValue& error) {
      in_.move_to(start);
      return skip_bad_row(error, bad);
    }
    pass_rows(1);
    return Found::kRow;
  }

  std::int64_t mark() const override { return next_row_ - 1; }

  std::string place_of(std::int64_t mark) override {
    return fmt::format("{}, row {}", name_for_errors(piece_.file.path), first_row() + mark);
  }

 private:
  void pass_rows(std::int64_t count) {
    next_row_ += count;
    rows_left_ -= count;
  }

  [[gnu::noinline]] Found skip_bad_row(const BadValue& error, BadInput& bad) {
    try {
      in_.start_row();
      in_.skip(reader_->root());
    } catch (const BadValue& damage) {
      return give_up_block(damage, bad);
    }
    pass_rows(1);
    bad = {piece_.file.path, first_row() + mark(), "",
           fmt::format("{}, {}", place_of(mark()), error.describe("field"))};
    return Found::kBadInput;
  }

  /// Rows have no boundaries of their own, so nothing after a damaged one can be found before the next block.
  Found give_up_block(const BadValue& damage, BadInput& bad) {
    const std::string loss = rows_left_ == 0 ? "" : fmt::format(", and {} of its rows cannot be read", rows_left_);
    bad = {.path = piece_.file.path,
           .cause = fmt::format("{}, byte {}: the block is damaged{}: {}", name_for_errors(piece_.file.path),
                                block_position_, loss, damage.what())};
    pass_rows(rows_left_);
    in_ = Input();
    return Found::kBadInput;
  }

  /// Goes on to the next block that has rows.
  [[gnu::noinline]] Found open_block(BadInput& bad) {
    try {
      while (rows_left_ == 0) {
        if (in_.remaining() > 0) throw BadValue("it has more data than its rows take");
        if (later_blocks_.remaining() == 0) return Found::kEnd;
        block_position_ = piece_.position + static_cast<std::int64_t>(piece_.text.size() - later_blocks_.remaining());
        // The cutter has checked these three.
        rows_left_ = later_blocks_.zigzag();
        const std::string_view stored = later_blocks_.sized();
        later_blocks_.take(kMarkerBytes);
        in_ = Input(inflate_block(header_.codec, stored, inflated_));
        in_.require_room_for(static_cast<std::uint64_t>(rows_left_), reader_->root().takes_no_bytes);
      }
      return Found::kRow;
    } catch (const BadValue& damage) {
      return give_up_block(damage, bad);
    }
  }

  /// Plans anew only if the schema, or the fields that folders name, differ from the last file's.
  void open_file() {
    Input encoded(piece_.layout.text());
    FileHeader header = FileHeader::decode(encoded);
    folders_ = formats::folder_columns(piece_.file.path, row_);
    std::vector<const Field*> supplied = fields_of(folders_);
    if (header.schema != header_.schema || supplied != supplied_) reader_.reset();
    header_ = std::move(header);
    supplied_ = std::move(supplied);
    try {
      if (!reader_)
        reader_ = std::make_unique<Reader>(std::make_shared<Schema>(header_.schema), row_, conventions_, supplied_);
    } catch (const std::invalid_argument& error) {
      // The schema fitted when the file was cut, so the struct has changed since a checkpoint.
      throw FatalError(fmt::format("{}: {}", name_for_errors(piece_.file.path), error.what()));
    }
    std::erase_if(folders_, [&](const formats::FolderColumn& folder) { return !reader_->lacks(*folder.field); });
  }

  /// A range from the middle of a file does not know its rows' numbers. They are counted only if an error needs them.
  std::int64_t first_row() {
    if (piece_.line != 0) return piece_.line;
    std::map<std::int64_t, std::int64_t>& known = first_rows_[piece_.file.path];
    known.emplace(0, 1);
    const auto [position, row] = *std::prev(known.upper_bound(piece_.position));
    piece_.line = row;
    visit_blocks(piece_.file, header_.marker, position, piece_.position, [&](std::int64_t at, std::int64_t rows) {
      known[at] = piece_.line;
      piece_.line += rows;
    });
    return piece_.line;
  }

  const ValueType& row_;
  formats::Conventions conventions_;
  std::map<std::string, std::map<std::int64_t, std::int64_t>> first_rows_;  // By file, and by a block's position.

  // These describe the present file.
  FileHeader header_;
  std::vector<const Field*> supplied_;
  std::vector<formats::FolderColumn> folders_;
  std::unique_ptr<Reader> reader_;

  // These describe the present piece.
  detail::FilePiece piece_;
  Input later_blocks_;
  std::int64_t next_row_ = 0;

  // These describe the present block.
  std::int64_t block_position_ = 0;
  std::string inflated_;
  Input in_;
  std::int64_t rows_left_ = 0;
};

}  // namespace
}  // namespace avro

detail::RowFormat detail::avro_format(const ValueType& row, const AvroReadOptions& options) {
  const formats::Conventions conventions{.numbers = {options.decimal_mark}, .date_order = options.date_order};
  return {[&row](const PCollection<FileInfo>& files) { return avro::cut_files(files, row); },
          [&row, conventions] { return std::make_unique<avro::BlockParser>(row, conventions); }};
}

}  // namespace millrace
