#include "soak/board.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <new>
#include <system_error>

namespace tern::soak {

// A lock would stay taken when its holder is killed.
static_assert(std::atomic<Clock::time_point>::is_always_lock_free);

std::unique_ptr<Board, Board::Unmap> Board::make() {
  void* memory =
      mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(), "cannot map shared memory");
  }
  return std::unique_ptr<Board, Unmap>(new (memory) Board{});
}

void Board::Unmap::operator()(Board* board) const {
  munmap(board, sizeof(Board));
}

}  // namespace tern::soak
