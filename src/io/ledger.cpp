#include "io/ledger.h"

#include <fmt/format.h>

#include <sstream>

#include "millrace/base/hash.h"

namespace millrace::detail {

Ledger::Ledger(const ShardTemplate& names) : prefix_(names.sink.prefix), suffix_(names.sink.suffix) {
  const std::string folder = folder_of(prefix_);
  path_ = fmt::format("{}{}{:016x}.ledger", folder, kTemporaryStart,
                      hash_bytes(prefix_.substr(folder.size()) + "/" + suffix_));
}

std::optional<Ledger::Entries> Ledger::read() const {
  const std::optional<FileInfo> info = file_system_for(path_)->stat(path_);
  if (!info) return std::nullopt;
  Entries entries;
  std::istringstream lines(info->size == 0 ? "" : read_file(path_));
  for (std::string job, name; lines >> job >> name;) entries.emplace(prefix_ + name + suffix_, job);
  return entries;
}

void Ledger::write(const Entries& entries, const std::string& temporary) const {
  std::string text;
  for (const auto& [path, job] : entries)
    text += fmt::format("{} {}\n", job, path.substr(prefix_.size(), path.size() - prefix_.size() - suffix_.size()));
  const std::shared_ptr<FileSystem> file_system = file_system_for(path_);
  const std::unique_ptr<WritableFile> file = file_system->create(temporary);
  file->append(text);
  file->close();
  file_system->publish(temporary, path_);
}

void Ledger::create_if_absent() const {
  const std::shared_ptr<FileSystem> file_system = file_system_for(path_);
  if (!file_system->stat(path_)) file_system->create(path_)->close();
}

}  // namespace millrace::detail
