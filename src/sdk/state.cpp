#include "millrace/sdk/state.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace millrace::detail {
namespace {

thread_local StateDeclaration* open_declaration = nullptr;

}  // namespace

StateDeclaration::StateDeclaration(stage::StateLayout& layout, stage::StateCursor& cursor)
    : layout_(layout), cursor_(cursor) {
  open_declaration = this;
}

StateDeclaration::~StateDeclaration() { open_declaration = nullptr; }

stage::StateCursor& StateDeclaration::cursor() {
  if (open_declaration == nullptr)
    throw std::invalid_argument("state and timers must be members of a DoFn's struct State");
  return open_declaration->cursor_;
}

StateDeclaration& StateDeclaration::current(const std::string& name) {
  const stage::StateLayout& layout = open_declaration->layout_;
  if (std::ranges::count(layout.cells, name, &stage::StateLayout::Cell::name) != 0 ||
      std::ranges::count(layout.timers, name, &stage::StateLayout::Timer::name) != 0) {
    throw std::invalid_argument(fmt::format("two members of State are named \"{}\"", name));
  }
  return *open_declaration;
}

std::size_t StateDeclaration::add_cell(stage::StateLayout::Cell cell) {
  auto& cells = current(cell.name).layout_.cells;
  cells.push_back(std::move(cell));
  return cells.size() - 1;
}

std::size_t StateDeclaration::add_timer(stage::StateLayout::Timer timer) {
  auto& timers = current(timer.name).layout_.timers;
  timers.push_back(std::move(timer));
  return timers.size() - 1;
}

}  // namespace millrace::detail
