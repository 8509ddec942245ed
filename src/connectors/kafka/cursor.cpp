#include "connectors/kafka/cursor.h"

#include <fmt/format.h>

#include <algorithm>

#include "millrace/base/hash.h"
#include "millrace/base/log.h"

namespace millrace::kafka {

bool Cursor::includes(const Partition& partition) const {
  const std::uint64_t first_reader = detail::hash_bytes(partition.first) % readers;
  return (first_reader + static_cast<std::uint64_t>(partition.second)) % readers == reader;
}

void follow_metadata(Cursor& cursor, const Consumer::Metadata& metadata, bool accepts_loss) {
  for (auto& [partition, progress] : cursor.partitions) {
    const std::string& id = metadata.topics.at(partition.first).id;
    if (id.empty() || progress.log.topic_id.empty() || id == progress.log.topic_id) continue;
    const std::string finding = fmt::format(
        "the topic \"{}\" is not the one whose partition {} was read up to offset {}: it was created again, or this is "
        "another cluster",
        partition.first, partition.second, std::max<std::int64_t>(progress.offset, 0));
    if (!accepts_loss) {
      throw FatalError(finding +
                       ". If it has copies of records that were read, start afresh with an empty checkpoint folder and "
                       "another group. Only if all its records are new, set accept_lost_records to read them");
    }
    log(LogLevel::kWarning, finding + "; going on with the new one");
    progress = {.offset = progress.offset,
                .log = {.last = progress.log.last, .topic_id = id, .is_in_former_topic = true}};
  }
  // The new topic may have fewer partitions.
  std::erase_if(cursor.partitions, [&metadata](const auto& each) {
    return each.second.log.is_in_former_topic && std::ranges::count(metadata.partitions, each.first) == 0;
  });
  for (const Partition& partition : metadata.partitions) {
    if (!cursor.includes(partition)) continue;
    std::string& topic_id = cursor.partitions[partition].log.topic_id;
    if (topic_id.empty()) topic_id = metadata.topics.at(partition.first).id;
  }
  cursor.surveyed_at = metadata.time;
}

}  // namespace millrace::kafka
