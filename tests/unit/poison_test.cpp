#include "mempool/poison.hpp"

#include <gtest/gtest.h>

#include "mempool/mbuf.hpp"
#include "mempool/object_pool.hpp"

namespace tern::mem {
namespace {

bool is_poisoned([[maybe_unused]] const void* address) {
  if constexpr (kAddressSanitizer) {
    return __asan_address_is_poisoned(address) != 0;
  }
  return false;
}

TEST(Poison, CoversFreeBlocksRedZonesAndFreeMbufs) {
  if (!kAddressSanitizer) {
    GTEST_SKIP() << "scripts/sanitize runs this";
  }
  BlockPool blocks(64, 2);
  auto* block = static_cast<std::byte*>(blocks.take());
  EXPECT_FALSE(is_poisoned(block + 63));
  EXPECT_TRUE(is_poisoned(block + 64));
  blocks.give(block);
  EXPECT_TRUE(is_poisoned(block));

  const MbufPool pool(1023, RTE_MBUF_DEFAULT_DATAROOM, SOCKET_ID_ANY);
  Mbuf mbuf = pool.allocate();
  const std::byte* data = mbuf.data();
  EXPECT_FALSE(is_poisoned(data));
  mbuf = {};
  EXPECT_TRUE(is_poisoned(data));
}

}  // namespace
}  // namespace tern::mem
