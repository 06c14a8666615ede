#pragma once

#include <cstdint>
#include <functional>

namespace tern::lcore {

class Site;

/// While this exists, inspect() sees the site.
class Listing {
 public:
  explicit Listing(Site& site);
  ~Listing();
  Listing(const Listing&) = delete;
  Listing& operator=(const Listing&) = delete;

  /// Visits the sites in the order of their numbers. None can go meanwhile.
  static void for_each(const std::function<void(std::uint32_t number, Site& site)>& visit);

 private:
  std::uint32_t number_;
};

}  // namespace tern::lcore
