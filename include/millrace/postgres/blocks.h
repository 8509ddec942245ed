#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/formats/schema.h"
#include "millrace/io/bad_input.h"
#include "millrace/postgres/change.h"
#include "millrace/transforms/par_do.h"

// The sources fetch rows in blocks of text, without knowing the struct. Only the last step makes structs of them.
namespace millrace::postgres {

/// Some rows of a snapshot, or some changes of one transaction. Blocks wait in checkpoints, so each describes itself.
struct RowBlock {
  Bytes columns{};
  Bytes records{};
  std::uint64_t lsn = 0;
  Timestamp committed_at{};
};

/// A row's values as the server writes them. An empty one is null.
using Cells = std::vector<std::optional<std::string_view>>;

class RowReader;

/// Goes through the records of one block after another.
class BlockReader {
 public:
  /// `source` names the table or the query in messages.
  BlockReader(const detail::ValueType& row, std::string source) : row_(&row), source_(std::move(source)) {}

  /// The block must outlive the calls that follow. Throws `FatalError` if its columns do not fit the struct.
  void open(const RowBlock& block);

  /// Moves to the next record, or returns false at the block's end.
  bool next();

  /// These set a new element from the record. They throw `std::invalid_argument` if a value does not fit its field.
  template <class Row>
  void read(Row& row) const {
    read_cells(after_, &row);
  }
  template <class Row>
  void read(Change<Row>& change) const {
    change.kind = kind_;
    change.lsn = block_->lsn;
    change.committed_at = block_->committed_at;
    if (!before_.empty()) read_cells(before_, &change.before.emplace(detail::FieldAccess::make_default<Row>()));
    if (!after_.empty()) read_cells(after_, &change.after.emplace(detail::FieldAccess::make_default<Row>()));
  }

  /// Describes the record, given what `read` threw.
  BadInput describe(const std::invalid_argument& error) const;

 private:
  void read_cells(const Cells& cells, void* row) const;

  const detail::ValueType* row_;
  std::string source_;
  Bytes columns_;  ///< Those that `reader_` is for.
  std::shared_ptr<const RowReader> reader_;

  const RowBlock* block_ = nullptr;
  std::string_view rest_;
  ChangeKind kind_ = ChangeKind::kSnapshot;
  Cells before_;
  Cells after_;
};

/// Makes elements of blocks, where an element is a row or a `Change` of one.
template <class Element>
class DecodeBlocks {
 public:
  static constexpr bool kPlacesItsErrors = true;

  /// With `diverts`, a record that does not fit goes to the failures. Otherwise it fails the job.
  static WithFailures<PCollection<Element>, BadInput> apply(const PCollection<RowBlock>& blocks, BlockReader reader,
                                                            bool diverts, std::optional<std::int64_t> limit) {
    const DecodeBlocks decode(std::move(reader), diverts);
    const PCollectionTuple decoded =
        blocks | named("Decode", ParDo(decode).with_output_tags(decode.elements_, decode.bad_));
    return {decoded[decode.elements_], detail::to_failures(decoded[decode.bad_], limit)};
  }

  void process(const RowBlock& block, MultiOutput& out) {
    const Output<Element> elements = out[elements_];
    for (reader_.open(block); reader_.next();) {
      auto element = detail::FieldAccess::make_default<Element>();
      try {
        reader_.read(element);
      } catch (const std::invalid_argument& error) {
        BadInput bad = reader_.describe(error);
        if (!diverts_) throw FatalError(bad.cause + ". Change the struct, or give the source .with_failures()");
        out[bad_].emit(std::move(bad));
        continue;
      }
      elements.emit(std::move(element));
    }
  }

 private:
  DecodeBlocks(BlockReader reader, bool diverts) : reader_(std::move(reader)), diverts_(diverts) {}

  BlockReader reader_;
  bool diverts_;
  TupleTag<Element> elements_{"elements"};
  TupleTag<BadInput> bad_{"bad"};
};

/// A source whose result has a second collection, of the rows that do not fit the struct.
template <class Source>
class Diverting : public LibraryTransform {
 public:
  Diverting(Source source, std::optional<std::int64_t> limit)
      : LibraryTransform(source), source_(std::move(source)), limit_(limit) {}

  auto expand(const PBegin& pipeline) const { return source_.decode(pipeline, true, limit_); }

 private:
  Source source_;
  std::optional<std::int64_t> limit_;
};

}  // namespace millrace::postgres
