#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <utility>

namespace tern::test {

/// Fails the test unless RapidCheck finds that the property holds.
template <class Property>
void check_property(Property&& property) {
  EXPECT_TRUE(rc::check(std::forward<Property>(property)));
}

}  // namespace tern::test
