#include "connectors/kinesis/cursor.h"

#include <fmt/format.h>

#include <algorithm>

#include "millrace/base/error.h"

namespace millrace::kinesis {
namespace {

void require_no_state(const Source& source, std::string_view finding) {
  if (!source.keeps_state() || source.options().accept_lost_state) return;
  throw FatalError(fmt::format(
      "the lease table \"{}\" is ahead of the state that can be found: {}. Going on would give wrong results. Give the "
      "--checkpoint_dir that was last used; or rebuild the state under another application name, with an empty folder "
      "and from trim_horizon; or set accept_lost_state to go on from the table with the state that there is",
      source.options().app_name, finding));
}

}  // namespace

void follow_shard_map(Cursor& cursor, const ShardMap& shard_map, const Source& source) {
  const bool is_new = cursor.stream.empty();
  if (!is_new && cursor.stream != shard_map.stream.identity) {
    throw FatalError(
        fmt::format("the stream was recreated, or is another: the checkpoint's positions are in {}, and not in {}. "
                    "Start afresh, with an empty checkpoint folder",
                    cursor.stream, shard_map.stream.identity));
  }
  if (!shard_map.metadata.job.empty() && shard_map.metadata.job != cursor.job)
    require_no_state(source, "its positions go with checkpoints that this job did not resume from");

  // A new table knows nothing of where the application began, and a shard that is new to the checkpoint is all unread.
  const bool is_another_table = !is_new && cursor.table_created_at != shard_map.table_created_at;
  for (const auto& [id, entry] : shard_map.entries) {
    if (!cursor.includes(entry) || !entry.has_row) continue;
    const bool starts_too_late = is_another_table && entry.stored.position.kind == Position::Kind::kAtTimestamp;
    Progress& progress = cursor.shards.try_emplace(id, starts_too_late ? Progress() : entry.stored).first->second;
    // All such shards end at once, and not a generation at a time. The reader decides, because its checkpoint may be
    // from before the table's start.
    if (entry.closed_before_start && progress.position == entry.stored.position) progress.position = Position::end();
    if (!entry.stored.position.is_past(progress.position)) continue;
    require_no_state(source, fmt::format("its position in {} is past the checkpoint's", id));
    progress = entry.stored;
  }
  // With its row in another table, a shard that has expired unread would otherwise go unreported.
  // So would one whose row was deleted after the checkpoint that the job has gone back to.
  for (const auto& [id, progress] : cursor.shards) {
    if (!(is_another_table || source.has_gone_back()) || shard_map.entries.contains(id) ||
        progress.position.has_ended() || source.options().accept_lost_records)
      continue;
    throw FatalError(fmt::format(
        "records in {} may have expired unread, since the shard has. To go on, set accept_lost_records", id));
  }
  std::erase_if(cursor.shards, [&shard_map](const auto& each) { return !shard_map.entries.contains(each.first); });
  cursor.roster_version = shard_map.version;
  cursor.stream = shard_map.stream.identity;
  cursor.table_created_at = shard_map.table_created_at;
}

}  // namespace millrace::kinesis
