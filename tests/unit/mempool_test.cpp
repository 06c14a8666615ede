#include <algorithm>
#include <deque>
#include <numeric>
#include <vector>

#include "mempool/fifo.hpp"
#include "support/pattern.hpp"
#include "support/property.hpp"

namespace tern::mem {
namespace {

TEST(Copy, MovesExactlyItsBytesAtEverySize) {
  const test::Buffer source = test::pattern((2 * kLongestCopy) + 70, 1);
  for (std::size_t size = 0; size <= source.size(); ++size) {
    test::Buffer target(size + 2, std::byte{0xaa});
    test::Buffer expected = target;
    std::copy_n(source.begin(), size, expected.begin() + 1);
    copy(&target[1], std::span(source).first(size));
    ASSERT_TRUE(target == expected) << size;
  }
}

TEST(Fifo, KeepsItsOrderAsItWrapsAndGrows) {
  test::check_property([](const std::vector<std::pair<bool, std::uint8_t>>& steps) {
    constexpr std::size_t kCapacity = 100;
    Fifo<std::uint64_t> fifo(kCapacity);
    std::deque<std::uint64_t> model;
    std::uint64_t next = 0;
    for (const auto& [adds, amount] : steps) {
      if (adds) {
        std::vector<std::uint64_t> values(
            std::min<std::size_t>(amount % 24, kCapacity - model.size()));
        std::iota(values.begin(), values.end(), std::exchange(next, next + values.size()));
        fifo.append(values);
        model.append_range(values);
      } else {
        const std::size_t count = std::min<std::size_t>(amount % 24, fifo.first().size());
        fifo.remove_first(count);
        model.erase(model.begin(), model.begin() + static_cast<std::ptrdiff_t>(count));
      }
      RC_ASSERT(fifo.size() == model.size());
      RC_ASSERT(fifo.first().empty() == model.empty());
      RC_ASSERT(std::equal(fifo.first().begin(), fifo.first().end(), model.begin()));
    }
  });
}

}  // namespace
}  // namespace tern::mem
