#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>

#include <tern/eal.hpp>

#include "support/wires.hpp"

int main(int argc, char** argv) {
  // RapidCheck would pick a new seed for each run.
  setenv("RC_PARAMS", "seed=1", 0);
  // virtio-user writes to its socket as it closes, after the vhost end has.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  testing::InitGoogleTest(&argc, argv);
  const tern::Eal eal(tern::test::eal_args());
  return RUN_ALL_TESTS();
}
