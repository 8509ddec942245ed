#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "millrace/stage/outlet.h"

// The typed side of the steps that bring several collections to one grouping. Each gives its values a tag that says
// which input they are from.
namespace millrace::stage {

/// Thread-safe.
class Tagger {
 public:
  virtual ~Tagger() = default;

  /// Whether moving from a pair changes it.
  virtual bool consumes_pairs() const = 0;

  /// Moves from every pair, and emits it with its tag.
  virtual void tag(Values& pairs, Outlet& tagged) const = 0;
};

/// A pair of the side of a join that has been broadcast.
struct BroadcastRow {
  std::uint64_t hash;
  const void* pair;
};

/// The rows of that side that have the hash of one key.
using Candidates = std::span<const BroadcastRow>;

/// One side of a join.
class JoinTagger : public Tagger {
 public:
  virtual void hash_keys(Values& pairs, std::uint64_t* hashes) const = 0;

  /// Joins each pair to the whole of the other side, given its candidates. A pair is tagged and passed on instead if
  /// the other side's results depend on it.
  virtual void probe(Values& pairs, const Candidates* candidates, Outlet& tagged, Outlet& joined) const = 0;
};

}  // namespace millrace::stage
