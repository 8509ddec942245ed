#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/shard_files.h"

// A block is some of a shard's records end to end, so that a sink's grouping moves few elements. Blocks wait in
// checkpoints, and the program may change meanwhile, so each has a label that says how its records were encoded.
// Those of checkpoint version 1 have none, and each form of block puts the label where they could not have it:
//
// - Lines each end in a line feed. Then come the label, its size in 4 bytes, and a zero.
// - Sized records each follow their size as a varint. Before them come the bytes 80 00, which are a varint that no
//   encoder writes, and the sized label.
namespace millrace::detail {

std::string label_of(const FileSink& sink);

void end_block_of_lines(std::string_view label, std::string& block);
void start_sized_block(std::string_view label, std::string& block);

/// Writes one shard's blocks. Records that an earlier program encoded are converted, or else go to files of their own,
/// with the header and format that fit them.
class BlockWriter {
 public:
  struct File {
    std::string temporary;
    std::string suffix;
  };

  BlockWriter(const ShardTemplate& names, const ShardWriter::Call& call);

  void add_lines(std::string_view block);
  void add_sized(std::string_view block);

  std::vector<File> finish();

 private:
  /// Where the records with one label go.
  struct Route {
    std::function<void(std::string_view, std::string&)> convert{};
    std::optional<ShardWriter> apart{};
    std::string suffix{};  ///< The suffix of the files that are kept apart.
  };

  /// An empty label stands for none.
  Route& route_for(std::string_view label);
  Route plan_route(std::string_view label) const;
  void add(std::string_view record, Route& route);

  const ShardTemplate& names_;
  ShardWriter::Call call_;
  ShardWriter main_;
  std::map<std::string, Route, std::less<>> routes_;
  std::string converted_;
};

}  // namespace millrace::detail
