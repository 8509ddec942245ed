#include "state/page_segments.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "millrace/base/error.h"
#include "millrace/coders/byte_stream.h"

namespace millrace::state {
namespace {

constexpr std::size_t kTableSizeBytes = 4;

/// This is enough to keep up with garbage, and to join small segments several times over.
constexpr std::int64_t kRewritesPerByte = 8;

}  // namespace

void PageSegments::Segment::note_page(stage::PageId id, std::uint64_t size) {
  constexpr std::uint64_t kEndMask = (std::uint64_t{1} << 56U) - 1;
  pages.push_back({id, (page_bytes() + size) & kEndMask, Status::kLive});
  live_bytes += size;
  ++live_pages;
}

std::size_t PageSegments::index_bytes() const {
  constexpr std::size_t kSegmentOverhead = 256;
  return (segments_.size() * kSegmentOverhead) + (page_count_ * sizeof(Page));
}

std::vector<Extent> PageSegments::extents() const {
  std::vector<Extent> all;
  all.reserve(segments_.size());
  for (const auto& [last, segment] : segments_) all.push_back(segment.extent);
  return all;
}

void PageSegments::add(const NewPages& pages, SpillWriter& file) {
  if (pages.empty()) return;
  Segment segment;
  for (const auto& [id, bytes] : pages) {
    file.append(*bytes);
    segment.note_page(id, bytes->size());
  }
  allowance_ += kRewritesPerByte * static_cast<std::int64_t>(segment.live_bytes);
  finish(std::move(segment), file);
}

void PageSegments::finish(Segment segment, SpillWriter& file) {
  Encoder table;
  stage::PageId previous = 0;
  for (std::size_t i = 0; i < segment.pages.size(); ++i) {
    table.put_varint(segment.pages[i].id - previous);
    table.put_varint(segment.size_of(i));
    previous = segment.pages[i].id;
  }
  table.put_big_endian(table.size(), kTableSizeBytes);
  file.append(table.bytes());
  segment.extent = file.finish();
  insert(std::move(segment));
}

void PageSegments::insert(Segment segment) {
  segment.pages.shrink_to_fit();
  page_bytes_ += segment.page_bytes();
  live_bytes_ += segment.live_bytes;
  page_count_ += segment.pages.size();
  const stage::PageId last = segment.pages.back().id;
  segments_.emplace(last, std::move(segment));
}

PageSegments::Segments::iterator PageSegments::erase(Segments::iterator segment) {
  page_bytes_ -= segment->second.page_bytes();
  live_bytes_ -= segment->second.live_bytes;
  page_count_ -= segment->second.pages.size();
  return segments_.erase(segment);
}

PageSegments::Place PageSegments::locate(stage::PageId page) {
  if (const auto segment = segments_.lower_bound(page); segment != segments_.end()) {
    const std::vector<Page>& pages = segment->second.pages;
    const auto found = std::ranges::lower_bound(pages, page, {}, &Page::id);
    if (found->id == page && found->status != Status::kDead)
      return {segment, static_cast<std::size_t>(found - pages.begin())};
  }
  throw FatalError("a key's state refers to a page that is not stored");
}

Extent PageSegments::find(stage::PageId page) {
  const Place place = locate(page);
  const Segment& segment = place.segment->second;
  return segment.extent.part(segment.start_of(place.index), segment.size_of(place.index));
}

void PageSegments::free(stage::PageId page) {
  const Place place = locate(page);
  Segment& segment = place.segment->second;
  segment.pages[place.index].status = Status::kDead;
  segment.live_bytes -= segment.size_of(place.index);
  live_bytes_ -= segment.size_of(place.index);
  if (--segment.live_pages == 0) erase(place.segment);
}

std::vector<stage::PageId> PageSegments::live_pages() const {
  std::vector<stage::PageId> ids;
  for (const auto& [last, segment] : segments_) {
    for (const Page& page : segment.pages) {
      if (page.status != Status::kDead) ids.push_back(page.id);
    }
  }
  return ids;
}

bool PageSegments::has_much_garbage() const {
  constexpr std::uint64_t kHarmlessBytes = std::uint64_t{64} << 10U;
  return page_bytes_ - live_bytes_ > (live_bytes_ / 2) + kHarmlessBytes;
}

bool PageSegments::has_many_segments() const {
  constexpr std::size_t kHarmlessCount = 8;
  return segments_.size() > kHarmlessCount + (4 * live_bytes_ / kFullBytes);
}

void PageSegments::compact(SpillWriter& file) {
  if (has_much_garbage()) {
    const auto live_share = [](const auto& each) {
      return static_cast<double>(each.second.live_bytes + 1) / static_cast<double>(each.second.page_bytes() + 1);
    };
    const auto emptiest = std::ranges::min_element(segments_, {}, live_share);
    return rewrite(emptiest, std::next(emptiest), file);
  }
  if (!has_many_segments()) return;

  // It starts from the smallest pair of neighbours, and takes in those that are no larger than what it has so far.
  // So a byte is rewritten only a few times before its segment is full.
  const auto pair_bytes = [](Segments::iterator left) {
    return left->second.live_bytes + std::next(left)->second.live_bytes;
  };
  auto first = segments_.begin();
  for (auto each = first; std::next(each) != segments_.end(); ++each) {
    if (pair_bytes(each) < pair_bytes(first)) first = each;
  }
  auto end = std::next(first, 2);
  std::uint64_t bytes = pair_bytes(first);
  const auto fits = [&bytes](const Segment& next) {
    return next.live_bytes <= bytes && bytes + next.live_bytes <= kFullBytes;
  };
  for (; end != segments_.end() && fits(end->second); ++end) bytes += end->second.live_bytes;
  while (first != segments_.begin() && fits(std::prev(first)->second)) {
    --first;
    bytes += first->second.live_bytes;
  }
  rewrite(first, end, file);
}

void PageSegments::rewrite(Segments::iterator first, Segments::iterator end, SpillWriter& file) {
  Segment joined;
  std::string bytes;
  for (auto each = first; each != end; each = erase(each)) {
    const Segment& segment = each->second;
    for (std::size_t i = 0; i < segment.pages.size(); ++i) {
      if (segment.pages[i].status == Status::kDead) continue;
      bytes.clear();
      segment.extent.part(segment.start_of(i), segment.size_of(i)).read(bytes);
      file.append(bytes);
      joined.note_page(segment.pages[i].id, bytes.size());
    }
  }
  allowance_ -= static_cast<std::int64_t>(joined.live_bytes);
  finish(std::move(joined), file);
}

stage::PageId PageSegments::restore(const Extent& extent) {
  constexpr const char* kDamage = "a segment of pages is damaged";
  if (extent.size < kTableSizeBytes) Decoder::fail(kDamage);
  std::string bytes;
  extent.part(extent.size - kTableSizeBytes, kTableSizeBytes).read(bytes);
  const std::uint64_t table_bytes = Decoder(bytes).get_big_endian(kTableSizeBytes);
  if (table_bytes == 0 || table_bytes > extent.size - kTableSizeBytes) Decoder::fail(kDamage);
  const std::uint64_t page_bytes = extent.size - kTableSizeBytes - table_bytes;
  bytes.clear();
  extent.part(page_bytes, table_bytes).read(bytes);

  Segment segment{.extent = extent};
  stage::PageId id = 0;
  for (Decoder table(bytes); table.remaining() != 0;) {
    id += table.get_varint();
    segment.note_page(id, table.get_varint());
    segment.pages.back().status = Status::kUnconfirmed;
  }
  if (segment.live_bytes != page_bytes) Decoder::fail(kDamage);
  insert(std::move(segment));
  return id;
}

void PageSegments::confirm(stage::PageId page) {
  const Place place = locate(page);
  place.segment->second.pages[place.index].status = Status::kLive;
}

void PageSegments::free_unconfirmed() {
  for (const stage::PageId page : live_pages()) {
    const Place place = locate(page);
    if (place.segment->second.pages[place.index].status == Status::kUnconfirmed) free(page);
  }
}

}  // namespace millrace::state
