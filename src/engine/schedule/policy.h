// The times by which the scheduler divides work. Each is a trade between throughput and how long something waits.
#pragma once

#include <chrono>

namespace millrace::engine {

/// Waking a worker does not pay for less work than this, so neither a queue nor a set of lanes is divided finer.
inline constexpr std::chrono::microseconds kLeastTaskTime{500};

/// In a live stream, a task stops taking batches from queues after this long, or sooner if new elements should come
/// first.
inline constexpr std::chrono::milliseconds kLiveTaskTime{2};

/// The same where there is a backlog, or in a batch job. Longer tasks take the scheduler's lock less often.
inline constexpr std::chrono::milliseconds kTaskTime{8};

/// In a stream, a restriction runs for this long before others have their turns. A slow step is given about this much
/// work at a time, since nothing can interrupt a batch.
inline constexpr std::chrono::milliseconds kTurnTime{10};

/// A stage whose tasks take longer than this is slow. It stops ahead of the others for a checkpoint.
inline constexpr std::chrono::milliseconds kSlowTaskTime{15};

/// In a stream, a stage that has been ready for this long goes before those that would otherwise come first.
inline constexpr std::chrono::milliseconds kLongestPassedOver{25};

/// In a stream, what a busy worker's steps keep until the end of a bundle waits no longer than this.
inline constexpr std::chrono::milliseconds kLongestBundle{50};

/// The same for a step that works off what a checkpoint has released. Its bundle may be a transaction, which is dear.
inline constexpr std::chrono::milliseconds kLongestPublishingBundle{1000};

/// In a stream, a queue is full once it holds this much work.
inline constexpr std::chrono::milliseconds kLongestBacklog{100};

/// In a stream, firing gives way to new elements for this long. A window's end can wake every key at once, and elements
/// would otherwise wait for all of that. With a backlog they wait anyway, and delay would only add to the state.
inline constexpr std::chrono::milliseconds kLongestFiringDelay{250};

/// In a busy stream, snapshots and compaction go first for at most this long at a stretch.
inline constexpr std::chrono::milliseconds kLongestBackgroundTurn{2};

}  // namespace millrace::engine
