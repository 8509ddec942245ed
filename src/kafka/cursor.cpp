#include "kafka/cursor.h"

#include <fmt/format.h>

#include "millrace/base/hash.h"
#include "millrace/base/log.h"

namespace millrace::kafka {

bool Cursor::includes(const Partition& partition) const {
  const std::uint64_t first_reader = detail::hash_bytes(partition.first) % readers;
  return (first_reader + static_cast<std::uint64_t>(partition.second)) % readers == reader;
}

void follow_survey(Cursor& cursor, const Consumer::Survey& survey, bool accepts_loss) {
  std::erase_if(cursor.partitions, [&](const auto& each) {
    const auto& [topic, number] = each.first;
    const std::string& id = survey.topics.at(topic).id;
    if (id.empty() || each.second.topic_id.empty() || id == each.second.topic_id) return false;
    const std::string finding = fmt::format(
        "the topic \"{}\" is not the one whose partition {} was read up to offset {}: it was created again, or this is "
        "another cluster",
        topic, number, std::max<std::int64_t>(each.second.offset, 0));
    if (!accepts_loss) {
      throw FatalError(finding +
                       ". If it has copies of records that were read, start afresh with an empty checkpoint folder and "
                       "another group. Only if all its records are new, set accept_lost_records to read them");
    }
    log(LogLevel::kWarning, finding + "; reading the new one from its beginning");
    return true;
  });
  for (const Partition& partition : survey.partitions) {
    if (!cursor.includes(partition)) continue;
    std::string& topic_id = cursor.partitions[partition].topic_id;
    if (topic_id.empty()) topic_id = survey.topics.at(partition.first).id;
  }
  cursor.surveyed_at = survey.time;
}

}  // namespace millrace::kafka
