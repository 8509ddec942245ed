#include "millrace/stage/grouping.h"

#include <utility>

#include "millrace/stage/paging.h"

namespace millrace::stage {

void emit_paged_pane(Grouper& grouper, std::string_view key, std::unique_ptr<PaneContents>& contents, bool keep,
                     Outlet& out) {
  const PagedList& paged = *contents->paged();
  Encoder resident;
  contents->encode(resident);
  std::shared_ptr<const EncodedPages> pages = paged.pin(resident.bytes(), contents->count());
  // A pane of a few pages is handed on in memory, where it is faster to read and can be queued on disk.
  const bool is_small = paged.decoded_bytes() <= 16 * paged.store().limits().page_bytes;
  if (!keep) {
    free_pages(paged, paged.store());
    contents.reset();
  }
  if (!is_small) return grouper.emit_paged(key, std::move(pages), out);
  std::string values;
  std::string page;
  for (std::size_t i = 0; i < pages->page_count(); ++i) {
    pages->read(i, page);
    values += page;
  }
  grouper.emit_stored(key, values, pages->value_count(), out);
}

}  // namespace millrace::stage
