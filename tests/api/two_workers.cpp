#include "api/two_workers.hpp"

#include <array>

namespace tern::test {

using Clock = std::chrono::steady_clock;

void TestWorker::collect(std::chrono::nanoseconds timeout) {
  std::array<Completion, 64> some;
  const std::size_t count = wait(some, timeout);
  for (const Completion& completion : std::span(some).first(count)) {
    seen_.emplace(completion.user, completion);
  }
}

Completion TestWorker::await(std::uint64_t user) {
  for (const auto start = Clock::now(); !seen_.contains(user); collect(kPatience)) {
    if (Clock::now() - start > kPatience) {
      ADD_FAILURE() << "operation " << user << " did not complete";
      return {.status = Status::try_again};
    }
  }
  return seen_.extract(seen_.lower_bound(user)).mapped();
}

void TwoWorkers::open(const Settings& settings, const Faults& faults, Mode mode_of_b) {
  for (unsigned end = 0; end < 2; ++end) {
    Config config{.link = ends_.link(end),
                  .mode = end == 0 ? GetParam().mode : mode_of_b,
                  .faults = faults.loss == 0 ? given_faults() : faults,
                  .settings = settings,
                  .secret = secrets.at(end)};
    config.faults.seed += 100UL * end;
    workers_.emplace_back(contexts_.emplace_back(config));
  }
  to_b = a().connect(b().address());
}

void TwoWorkers::serve_until(const std::function<bool()>& done) {
  for (const auto start = Clock::now(); !done(); a().poll()) {
    ASSERT_LT(Clock::now() - start, kPatience);
    b().wait({}, 50us);
  }
}

void TwoWorkers::transfer(std::size_t size) {
  const Buffer message = pattern(size, size);
  Buffer arrived(size);
  ASSERT_EQ(b().receive({.tag = 77, .buffer = arrived, .user = 77}), Status::ok);
  ASSERT_EQ(a().send({to_b, 77, message, 77}), Status::ok);
  const Completion done = b().await(77);
  EXPECT_EQ(done.status, Status::ok);
  EXPECT_EQ(done.length, size);
  EXPECT_EQ(a().status_of(77), Status::ok);
  EXPECT_TRUE(arrived == message) << size;
}

std::string name_of(const testing::TestParamInfo<Variant>& info) {
  return name_of_wire(info.param.wire) + "_" + std::string(to_string(info.param.mode));
}

std::string error_from(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace tern::test
