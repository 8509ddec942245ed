#include "checkpoint/folder_lease.h"

#include <fmt/format.h>

#include <charconv>
#include <mutex>
#include <set>
#include <utility>

#include "base/process_name.h"
#include "millrace/base/error.h"
#include "millrace/base/log.h"
#include "millrace/base/retry.h"

namespace millrace::checkpoint {
namespace {

constexpr std::string_view kLeaseStart = "lease-";

}  // namespace

FolderLease::FolderLease(const std::string& folder, std::chrono::milliseconds failover_time)
    : folder_(folder.ends_with('/') ? folder : folder + "/"),
      files_(file_system_for(folder)),
      failover_time_(failover_time),
      name_(detail::name_this_process()) {}

FolderLease::~FolderLease() {
  if (!renewer_.joinable()) return;
  renewer_ = {};
  try {
    if (is_lost_) return;
    catch_up();
    advance("");
  } catch (const std::exception& error) {
    log(LogLevel::kWarning, fmt::format("the next job must wait for this one's lease to lapse: {}", error.what()));
  }
}

std::string FolderLease::path_of(std::uint64_t number) const {
  return fmt::format("{}{}{:016x}", folder_, kLeaseStart, number);
}

/// Removes the earlier ones.
std::optional<std::uint64_t> FolderLease::find_latest() {
  std::set<std::uint64_t> numbers;
  for (const FileInfo& file :
       files_->find(folder_, std::string(kLeaseStart), [](const std::string&) { return true; })) {
    std::uint64_t number = 0;
    std::from_chars(file.path.data() + folder_.size() + kLeaseStart.size(), file.path.data() + file.path.size(), number,
                    16);
    if (file.path == path_of(number)) numbers.insert(number);
  }
  if (numbers.empty()) return std::nullopt;
  for (const std::uint64_t number : numbers) {
    if (number != *numbers.rbegin()) files_->remove(path_of(number));
  }
  return *numbers.rbegin();
}

bool FolderLease::advance(const std::string& holder) {
  if (!files_->create_if_absent(path_of(number_ + 1), holder)) return false;
  ++number_;
  // The name is free again if a successor has gone on from it.
  return find_latest() == number_;
}

bool FolderLease::acquire(const std::stop_token& stop) {
  std::chrono::steady_clock::time_point still_since;
  bool has_waited = false;
  for (std::optional<std::uint64_t> seen;;) {
    const auto asked_at = std::chrono::steady_clock::now();
    const std::optional<std::uint64_t> latest = find_latest();
    if (std::exchange(seen, latest) != latest) still_since = std::chrono::steady_clock::now();
    std::string holder(latest ? 256 : 0, '\0');
    try {
      if (latest) holder.resize(files_->open(path_of(*latest))->read_at(0, holder));
    } catch (const std::runtime_error&) {
      if (find_latest() == latest) throw;
      continue;
    }
    number_ = latest.value_or(0);
    if ((holder.empty() || detail::is_known_to_be_dead(holder) || asked_at - still_since >= failover_time_) &&
        advance(name_))
      break;
    if (!std::exchange(has_waited, true))
      log(LogLevel::kWarning, fmt::format("another job is working in {}; waiting as a standby", folder_));
    if (!Until{stop}.wait_for(failover_time_ / 20)) return false;
  }
  if (has_waited) log(LogLevel::kWarning, fmt::format("taking {} over", folder_));
  renewer_ = std::jthread([this](const std::stop_token& ended) { renew(ended); });
  return true;
}

/// A renewal that threw may have written its file, so the series is followed as long as the latest is ours.
void FolderLease::catch_up() {
  if (std::exchange(has_failed_, false) && find_latest() == number_ + 1 && read_file(path_of(number_ + 1)) == name_)
    ++number_;
}

void FolderLease::renew(const std::stop_token& stop) {
  const InterruptScope scope(stop);
  while (!is_lost_ && Until{stop}.wait_for(failover_time_ / 4)) {
    try {
      catch_up();
      is_lost_ = !advance(name_);
    } catch (const std::exception& error) {
      has_failed_ = true;
      if (!stop.stop_requested()) log(LogLevel::kWarning, error.what());
    }
  }
}

void FolderLease::confirm(const std::stop_token&) {
  if (is_lost_) throw FatalError(fmt::format("another job has taken over the checkpoint folder {}", folder_));
}

}  // namespace millrace::checkpoint
