#pragma once

#include <algorithm>
#include <vector>

namespace tern::fabric {

/// An endpoint, as the queues and counters that it feeds see it.
class Feeder {
 public:
  virtual ~Feeder() = default;
  virtual void progress() = 0;
};

/// Those that reading a queue or a counter has to drive.
class Feeders {
 public:
  void add(Feeder& feeder) {
    if (!std::ranges::contains(all_, &feeder)) {
      all_.push_back(&feeder);
    }
  }
  void remove(Feeder& feeder) { std::erase(all_, &feeder); }
  void progress() const { std::ranges::for_each(all_, &Feeder::progress); }

 private:
  std::vector<Feeder*> all_;
};

}  // namespace tern::fabric
