#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>

#include "millrace/coders/sort_key.h"
#include "millrace/io/file_sink.h"
#include "millrace/stage/record_sorter.h"
#include "millrace/transforms/par_do.h"

namespace millrace::detail {

/// The bytes that start each of a sorted sink's blocks. They say how its records were encoded.
std::string sorted_block_label(const FileSink& sink);

/// The same elements, all in one window and one pane. Refuses a stream, which has no last element.
graph::CollectionId in_one_window_to_sort(graph::Builder& builder, graph::CollectionId elements);

/// Returns the paths of the files, once they are published.
PCollection<std::string> write_sorted_blocks(const PCollection<std::string>& blocks, FileSink sink);

/// Encodes each element and its sort key, and packs them into blocks of `stage::SortRecord`.
template <class T, class Encode, class KeyFn>
struct ToSortBlocks {
  void process(const T& element, MemoryBudget budget, Output<std::string>& out) {
    key.clear();
    append_to_sort_key(std::invoke(key_of, element), key);
    record.clear();
    encode(element, record);
    if (block.size() == 0) block.put_raw(label);
    stage::SortRecord{key.bytes(), record}.append_to(block);
    if (block.size() >= std::min<std::size_t>(budget.buffer_bytes / 4, KiB(256).bytes)) finish_bundle(out);
  }

  void finish_bundle(Output<std::string>& out) {
    if (block.size() != 0) out.emit_in(Window(), kEndOfGlobalWindow, block.bytes());
    block.clear();
  }

  Encode encode;
  KeyFn key_of;
  std::string label;
  Encoder key{};
  std::string record{};
  Encoder block{};
};

template <class T, class Encode, class KeyFn>
PCollection<std::string> write_sorted(const PCollection<T>& elements, Encode encode, KeyFn key_of, FileSink sink) {
  const PCollection<T> all(elements.pipeline(), in_one_window_to_sort(builder_of(elements), elements.id()));
  const ToSortBlocks<T, Encode, KeyFn> to_blocks{std::move(encode), std::move(key_of), sorted_block_label(sink)};
  return write_sorted_blocks(all | named("Encode", ParDo(to_blocks)), std::move(sink));
}

}  // namespace millrace::detail
