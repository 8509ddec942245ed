#include "millrace/stage/view.h"

namespace millrace::stage {

Window side_input_window(const graph::Windowing& side, const Window& main) {
  if (side.is_global()) return {};
  // Windows that never give one were refused as the pipeline was built. If a user's class gives none for some window,
  // that sees a view with no elements, which waiting for the main window's end makes ready.
  return side.window_fn->side_input_window(main).value_or(main);
}

const void* StoredView::whole(const std::function<std::shared_ptr<const void>()>& load,
                              std::string_view warning) const {
  const detail::Lock lock(mutex_);
  if (!whole_) {
    warn(warning);
    whole_ = load();
  }
  return whole_.get();
}

}  // namespace millrace::stage
