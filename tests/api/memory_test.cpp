#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <new>

#include "api/two_workers.hpp"

namespace {
std::atomic<std::uint64_t> allocations;
}

// Counts for the whole test program.
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  void* memory = std::malloc(std::max<std::size_t>(size, 1));
  return memory != nullptr ? memory : throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
  std::free(memory);
}

[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

namespace tern::test {
namespace {

class Memory : public TwoWorkers {
 protected:
  void expect_no_allocations();
};

void Memory::expect_no_allocations() {
  open({}, {.loss = 0.05, .duplicate = 0.05, .reorder = 0.05});
  const Buffer message(200'000);
  Buffer arrived(message.size());
  Completion done;
  Buffer region(message.size());
  const Key key = b().register_region(region, {true, true});
  auto reply = [&](Arrival& call) {
    accept(b().reply(call.caller, {}, {.level = Level::reusable}));
  };
  b().set_handler(1, reply);
  // Looking a peer up is not the data path.
  transfer(8);
  const std::uint64_t before = allocations;
  for (const std::size_t size : {0U, 32U, 5000U, 200'000U, 32U, 30'000U}) {
    ASSERT_EQ(a().send({to_b, 1, std::span(message).first(size)}), Status::ok);
    ASSERT_EQ(a().inject({to_b, 2}), Status::ok);
    ASSERT_EQ(b().receive({.tag = 1, .buffer = arrived}), Status::ok);
    ASSERT_EQ(b().wait({&done, 1}, kPatience), 1U);
    ASSERT_EQ(a().wait({&done, 1}, kPatience), 1U);
  }
  for (const std::size_t size : {8U, 5000U, 200'000U}) {
    const auto data = std::span(message).first(size);
    const auto back = std::span(arrived).first(size);
    Request request;
    const Options options{.request = &request, .timeout = kPatience};
    const auto run = [&](const Started& started) {
      accept(started);
      while (!a().test(request)) {
        b().wait({}, 50us);
      }
      EXPECT_EQ(request.result().status, Status::ok);
    };
    run(a().put({to_b, key}, data, options));
    run(a().get({to_b, key}, back, options));
    run(a().stream_send(to_b, data, options));
    run(a().call(to_b, 1, {}, {}, back, options));
  }
  EXPECT_EQ(allocations, before);
  b().deregister_region(key);
}

TEST_P(Memory, TheDataPathAllocatesNothing) {
  expect_no_allocations();
}

TEST_P(Memory, NorDoesEncryption) {
  secrets.fill(Secret(pattern(32, 1)));
  expect_no_allocations();
}

INSTANTIATE_TEST_SUITE_P(, Memory, every_variant(), name_of);

// Address space whose first 4 GiB are one small file over and over, so that it costs little memory.
class HugeBuffer {
 public:
  static constexpr std::size_t kTile = std::size_t{4} << 20U;
  static constexpr std::size_t kTiled = std::size_t{4} << 30U;
  static constexpr std::size_t kSize = kTiled + 1'000'001;

  HugeBuffer() {
    const int file = memfd_create("tile", 0);
    EXPECT_EQ(ftruncate(file, kTile), 0);
    for (std::size_t at = 0; at < kTiled; at += kTile) {
      EXPECT_NE(mmap(start_ + at, kTile, PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0),
                MAP_FAILED);
    }
    close(file);
  }
  ~HugeBuffer() { munmap(start_, kSize); }
  HugeBuffer(const HugeBuffer&) = delete;
  HugeBuffer& operator=(const HugeBuffer&) = delete;

  [[nodiscard]] std::span<std::byte> all() const { return {start_, kSize}; }
  [[nodiscard]] std::array<std::span<std::byte>, 2> parts() const {
    return {all().first(kTile), all().subspan(kTiled)};
  }

 private:
  std::byte* start_ = static_cast<std::byte*>(mmap(
      nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
};

using HugeMessage = TwoWorkers;

TEST_P(HugeMessage, OffsetsPassFourGibibytesUnderLoss) {
  const HugeBuffer message;
  const HugeBuffer arrived;
  for (const std::span<std::byte> part : message.parts()) {
    std::ranges::copy(pattern(part.size(), part.size()), part.begin());
  }
  open({}, {.loss = 0.001, .reorder = 0.001});
  ASSERT_EQ(a().send({to_b, 1, message.all()}), Status::ok);
  ASSERT_EQ(b().receive({.tag = 1, .buffer = arrived.all()}), Status::ok);
  EXPECT_EQ(b().await(0).length, HugeBuffer::kSize);
  EXPECT_EQ(a().status_of(0), Status::ok);
  for (const std::span<std::byte> part : arrived.parts()) {
    EXPECT_TRUE(std::ranges::equal(part, pattern(part.size(), part.size())));
  }
}

INSTANTIATE_TEST_SUITE_P(, HugeMessage, testing::Values(Variant{Wire::ring, Mode::dedicated}),
                         name_of);

}  // namespace
}  // namespace tern::test
