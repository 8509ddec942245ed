#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "io/record_blocks.h"
#include "millrace/base/bytes.h"
#include "millrace/coders/byte_stream.h"

namespace millrace::detail {

// Under a plain shard number, a block's records are lines. Under a folder and a number they are sized.
using FolderAndShard = KV<std::string, std::int64_t>;

/// Deals each folder's records to its shards in turn, and packs them into blocks. The records are first gathered end to
/// end, since thousands of blocks that each grew a record at a time would miss the processor's cache at every step.
template <class Record, class Key>
class DealToShards {
 public:
  using Block = KV<Key, Bytes>;

  /// A trigger that counts records must see each on its own.
  DealToShards(const FileSink& sink, bool packs) : shards_(sink.shards.value_or(1)), packs_(packs) {
    if constexpr (kIsSized) {
      start_sized_block(label_of(sink), block_start_);
    } else {
      end_block_of_lines(label_of(sink), block_end_);
    }
  }

  /// Taking the pane says that the records of every pane are wanted, even if they repeat an earlier one's.
  void process(const Record& record, const Window& window, const Pane&, MemoryBudget budget, Output<Block>& out) {
    if constexpr (std::is_same_v<Record, std::string>) {
      add(windows_[window], "", record);
    } else {
      add(windows_[window], record.key, record.value);
    }
    // Gathering more than it takes to make the blocks long would only push them out of the cache.
    const std::size_t enough = std::min<std::size_t>(blocks_.size() * KiB(128).bytes, MiB(8).bytes);
    if (!packs_ || bytes_ >= std::max<std::size_t>(std::min(budget.buffer_bytes / 8, enough), KiB(128).bytes))
      emit_blocks(out);
  }

  void finish_bundle(Output<Block>& out) {
    emit_blocks(out);
    records_.shrink_to_fit();
    dealt_.shrink_to_fit();
  }

 private:
  static constexpr bool kIsSized = std::is_same_v<Key, FolderAndShard>;
  static constexpr std::size_t kBytesOfAnEntry = 160;

  struct Folder {
    std::size_t first_shard;
    std::vector<std::size_t> blocks{};  ///< They are for the shards from the first on, as far as records have come.
    std::size_t next = 0;               ///< Which of them the next record goes to.
  };

  struct PendingBlock {
    std::size_t size = 0;
    std::string text{};
  };

  struct Dealt {
    std::size_t block;
    std::size_t size;
  };

  using Folders = std::unordered_map<std::string, Folder>;

  void add(Folders& folders, const std::string& name, std::string_view record) {
    auto entry = std::is_same_v<Record, std::string> ? folders.begin() : folders.find(name);
    if (entry == folders.end()) entry = folders.emplace(name, Folder{count_ % shards_}).first;
    Folder& folder = entry->second;
    if (folder.next == folder.blocks.size()) {
      folder.blocks.push_back(blocks_.size());
      blocks_.emplace_back();
      bytes_ += kBytesOfAnEntry + name.size() + block_start_.size() + block_end_.size();
    }
    const std::size_t block = folder.blocks[folder.next];
    folder.next = folder.next + 1 == shards_ ? 0 : folder.next + 1;
    const std::size_t size = gather(record);
    if (dealt_.empty() || dealt_.back().block != block) dealt_.push_back({block, 0});
    dealt_.back().size += size;
    blocks_[block].size += size;
    bytes_ += size + sizeof(Dealt);
    ++count_;
  }

  /// Appends the record in the form that a block has it, and returns the size of that.
  std::size_t gather(std::string_view record) {
    constexpr std::size_t kLargestVarintOfOneByte = 127;
    const std::size_t start = records_.size();
    if constexpr (!kIsSized) {
      records_.append(record).push_back('\n');
    } else if (record.size() <= kLargestVarintOfOneByte) {
      records_.push_back(static_cast<char>(record.size()));
      records_.append(record);
    } else {
      size_.clear();
      size_.put_varint(record.size());
      records_.append(size_.bytes()).append(record);
    }
    return records_.size() - start;
  }

  void fill_blocks() {
    for (PendingBlock& block : blocks_) {
      block.text.reserve(block_start_.size() + block.size + block_end_.size());
      block.text.append(block_start_);
    }
    for (std::size_t at = 0; const Dealt& each : dealt_) {
      blocks_[each.block].text.append(&records_[at], each.size);
      at += each.size;
    }
    for (PendingBlock& block : blocks_) block.text.append(block_end_);
    records_.clear();
    dealt_.clear();
    bytes_ = 0;
  }

  void emit_blocks(Output<Block>& out) {
    fill_blocks();
    std::vector<PendingBlock> blocks = std::exchange(blocks_, {});
    for (const auto& [window, folders] : std::exchange(windows_, {})) {
      const Timestamp time = std::min(window.max_timestamp(), kEndOfGlobalWindow);
      for (const auto& [name, folder] : folders) {
        for (std::size_t index = 0; index < folder.blocks.size(); ++index) {
          const auto shard = static_cast<std::int64_t>((folder.first_shard + index) % shards_);
          Bytes block(std::move(blocks[folder.blocks[index]].text));
          if constexpr (kIsSized) {
            out.emit_in(window, time, Block{{name, shard}, std::move(block)});
          } else {
            out.emit_in(window, time, Block{shard, std::move(block)});
          }
        }
      }
    }
  }

  std::size_t shards_;
  bool packs_;
  std::string block_start_;
  std::string block_end_;
  std::map<Window, Folders> windows_;
  std::vector<PendingBlock> blocks_;
  std::string records_;
  std::vector<Dealt> dealt_;  ///< Where each successive part of `records_` goes.
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
  Encoder size_;
};

}  // namespace millrace::detail
