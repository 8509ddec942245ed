#include "millrace/stage/paged_list.h"

#include <algorithm>
#include <utility>

#include "millrace/stage/grouping.h"
#include "stage/evolve_items.h"

namespace millrace::stage {
namespace {

class PinnedList final : public EncodedPages {
 public:
  /// `counts` has one more item than there are `pages`, which is for `last_page`.
  PinnedList(std::shared_ptr<const PinnedPages> pages, std::vector<std::size_t> counts, std::string_view last_page)
      : pages_(std::move(pages)), counts_(std::move(counts)), last_page_(last_page) {
    for (const std::size_t count : counts_) value_count_ += count;
  }

  std::size_t page_count() const override { return counts_.size(); }
  std::size_t value_count() const override { return value_count_; }

  std::size_t read(std::size_t page, std::string& bytes) const override {
    if (page + 1 == counts_.size()) {
      bytes = last_page_;
    } else {
      pages_->read(page, bytes);
    }
    return counts_[page];
  }

 private:
  std::shared_ptr<const PinnedPages> pages_;
  std::vector<std::size_t> counts_;
  std::string last_page_;
  std::size_t value_count_ = 0;
};

std::size_t end_of(const std::vector<PagedList::Page>& pages) {
  return pages.empty() ? 0 : pages.back().first + pages.back().count;
}

const PagedList::Page& page_with(const std::vector<PagedList::Page>& pages, std::size_t position) {
  return *std::prev(std::ranges::upper_bound(pages, position, {}, &PagedList::Page::first));
}

}  // namespace

PagedList::PagedList(PageStore& store, Decoder& in)
    : store_(store),
      indexes_(decode_pages(in, 0)),
      newest_(decode_pages(in, end_of(indexes_))),
      size_(std::max(end_of(indexes_), end_of(newest_))),
      decoded_bytes_(in.get_varint()) {}

void PagedList::encode(Encoder& out) const {
  encode_pages(indexes_, out);
  encode_pages(newest_, out);
  out.put_varint(decoded_bytes_);
}

void PagedList::encode_pages(const Pages& pages, Encoder& out) {
  out.put_varint(pages.size());
  for (const Page& page : pages) {
    out.put_varint(page.id);
    out.put_varint(page.count);
  }
}

PagedList::Pages PagedList::decode_pages(Decoder& in, std::size_t first) {
  const std::size_t count = in.get_varint();
  if (count > in.remaining()) Decoder::fail("a list of pages is cut short");
  Pages pages(count);
  for (Page& page : pages) {
    page = {in.get_varint(), first, in.get_varint()};
    first += page.count;
  }
  return pages;
}

void PagedList::append_page(std::string_view values, std::size_t count, std::size_t decoded_bytes) {
  list_page(store_.write(values), count);
  decoded_bytes_ += decoded_bytes;
}

void PagedList::list_page(PageId id, std::size_t count) {
  newest_.push_back({id, size_, count});
  size_ += count;
  if (newest_.size() < std::clamp<std::size_t>(store_.limits().page_bytes / 32, 4, 128)) return;
  Encoder index;
  encode_pages(newest_, index);
  const std::size_t first = newest_.front().first;
  indexes_.push_back({store_.write(index.bytes()), first, size_ - first});
  newest_.clear();
}

void PagedList::splice(const PagedList& other) {
  const Pages mine = std::exchange(newest_, {});
  for (const Page& index : other.indexes_) {
    const Page moved{index.id, end_of(indexes_), index.count};
    indexes_.push_back(moved);
  }
  size_ = end_of(indexes_);
  for (const Page& page : mine) list_page(page.id, page.count);
  for (const Page& page : other.newest_) list_page(page.id, page.count);
  decoded_bytes_ += other.decoded_bytes_;
}

PagedList::Pages PagedList::read_index(const Page& index) const {
  const auto bytes = store_.read(index.id, PageStore::Reuse::kLikely);
  Decoder in(*bytes);
  return decode_pages(in, index.first);
}

PagedList::Page PagedList::locate(std::size_t position) const {
  if (position >= end_of(indexes_)) return page_with(newest_, position);
  return page_with(read_index(page_with(indexes_, position)), position);
}

PagedList::Pages PagedList::all_pages() const {
  Pages all;
  for (const Page& index : indexes_) {
    const Pages listed = read_index(index);
    all.insert(all.end(), listed.begin(), listed.end());
  }
  all.insert(all.end(), newest_.begin(), newest_.end());
  return all;
}

std::shared_ptr<const EncodedPages> PagedList::pin(std::string_view more, std::size_t count) const {
  const Pages all = all_pages();
  std::vector<PageId> ids(all.size());
  std::vector<std::size_t> counts(all.size() + 1, count);
  std::ranges::transform(all, ids.begin(), &Page::id);
  std::ranges::transform(all, counts.begin(), &Page::count);
  return std::make_shared<const PinnedList>(store_.pin(ids), std::move(counts), more);
}

PagedList PagedList::converted(const Convert& convert) const {
  PagedList copy(store_);
  Encoder out;
  for (const Page& page : all_pages()) {
    const auto bytes = store_.read(page.id, PageStore::Reuse::kUnlikely);
    Decoder in(*bytes);
    out.clear();
    convert(in, page.count, out);
    copy.append_page(out.bytes(), page.count, 0);
  }
  copy.decoded_bytes_ = decoded_bytes_;
  return copy;
}

PagedList PagedList::evolved(const detail::Evolution& of_container) const {
  return converted([&of_container](Decoder& in, std::size_t count, Encoder& out) {
    out.put_raw(evolve_items(of_container, in.get_raw(in.remaining()), count));
  });
}

std::size_t PagedList::bytes() const {
  return detail::block_size(sizeof *this) +
         detail::block_size((indexes_.capacity() + newest_.capacity()) * sizeof(Page));
}

void PagedList::visit_pages(const PageVisitor& visit) const {
  for (const Page& index : indexes_) visit(index.id);
  for (const Page& page : all_pages()) visit(page.id);
}

}  // namespace millrace::stage
