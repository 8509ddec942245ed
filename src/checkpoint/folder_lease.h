#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "graph/contested_lease.h"
#include "millrace/fs/file_system.h"

namespace millrace::checkpoint {

/// Stands in for a lock on a folder in an object store. Its holder keeps writing the next of a series of files, and a
/// standby writes that itself once the series has stood still. It only decides who runs: what makes a wrong decision
/// harmless is that just one job can write each manifest.
class FolderLease final : public graph::ContestedLease {
 public:
  explicit FolderLease(const std::string& folder, std::chrono::milliseconds failover_time = std::chrono::seconds(10));
  FolderLease(const FolderLease&) = delete;
  FolderLease& operator=(const FolderLease&) = delete;

  /// Lets a standby in at once.
  ~FolderLease() override;

  bool acquire(const std::stop_token& stop) override;
  void confirm(const std::stop_token& ending) override;

 private:
  std::string path_of(std::uint64_t number) const;
  std::set<std::uint64_t> list_numbers(std::uint64_t least) const;
  std::optional<std::uint64_t> find_latest();

  /// Writes the file after `number_`. Returns false if another process has.
  bool advance(const std::string& holder);
  void catch_up();
  void renew(const std::stop_token& stop);

  std::string folder_;
  std::shared_ptr<FileSystem> files_;
  std::chrono::milliseconds failover_time_;
  std::string name_;
  std::uint64_t number_ = 0;
  std::uint64_t least_number_ = 0;  // Files before this one have been removed.
  bool has_failed_ = false;         // Of the latest renewal.
  std::atomic<bool> is_lost_ = false;
  std::jthread renewer_;
};

}  // namespace millrace::checkpoint
