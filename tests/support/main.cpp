#include <gtest/gtest.h>

#include <cstdlib>

#include <tern/eal.hpp>

#include "support/wires.hpp"

int main(int argc, char** argv) {
  // RapidCheck would pick a new seed for each run.
  setenv("RC_PARAMS", "seed=1", 0);
  testing::InitGoogleTest(&argc, argv);
  const tern::Eal eal(tern::test::eal_args());
  return RUN_ALL_TESTS();
}
