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

std::string lease_name(std::uint64_t number) { return fmt::format("{}{:016x}", kLeaseStart, number); }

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

std::string FolderLease::path_of(std::uint64_t number) const { return folder_ + lease_name(number); }

std::set<std::uint64_t> FolderLease::list_numbers(std::uint64_t least) const {
  std::set<std::uint64_t> numbers;
  for (const std::string& name :
       files_->list_after(folder_, std::string(kLeaseStart), least == 0 ? "" : lease_name(least - 1))) {
    std::uint64_t number = 0;
    std::from_chars(name.data() + kLeaseStart.size(), name.data() + name.size(), number, 16);
    if (name == lease_name(number)) numbers.insert(number);
  }
  return numbers;
}

/// Removes the earlier ones.
std::optional<std::uint64_t> FolderLease::find_latest() {
  // A bucket with versions keeps a marker for each file that was removed, and a listing must pass over all of them.
  std::set<std::uint64_t> numbers = list_numbers(least_number_);
  if (numbers.empty() && least_number_ != 0) numbers = list_numbers(0);
  if (numbers.empty()) return std::nullopt;
  for (const std::uint64_t number : numbers) {
    if (number != *numbers.rbegin()) files_->remove(path_of(number));
  }
  least_number_ = *numbers.rbegin();
  return least_number_;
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
    if (!std::exchange(has_waited, true)) {
      standby_callback()();
      log(LogLevel::kWarning, fmt::format("another job is working in {}; waiting as a standby", folder_));
    }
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
