// Heat spreads around a cylinder that is cut into strips, one for each thread. At every step the
// strips swap their edge columns, which are strided in memory. The total heat must not change.
#include <array>
#include <cmath>
#include <future>
#include <iostream>
#include <numeric>
#include <vector>

#include "require.hpp"

namespace {

constexpr std::size_t kStrips = 4;
constexpr std::size_t kRows = 64;
// With a halo column on each side.
constexpr std::size_t kColumns = 8 + 2;
constexpr int kSteps = 200;
constexpr tern::Tag kGoingLeft = 0;
constexpr tern::Tag kGoingRight = 1;

using Grid = std::array<std::array<double, kColumns>, kRows>;

tern::Layout column(Grid& grid, std::size_t index) {
  return tern::Layout::strided(&grid[0][index], kRows, sizeof(double), sizeof grid[0]);
}

void swap_edges(tern::Worker& worker, tern::Peer left, tern::Peer right, Grid& grid) {
  std::array<tern::Request, 4> all;
  require(worker.receive({left, kGoingRight}, column(grid, 0), {.request = &all.at(0)}).status);
  require(worker.receive({right, kGoingLeft}, column(grid, kColumns - 1), {.request = &all.at(1)})
              .status);
  require(worker.send(left, kGoingLeft, column(grid, 1), {.request = &all.at(2)}).status);
  require(
      worker.send(right, kGoingRight, column(grid, kColumns - 2), {.request = &all.at(3)}).status);
  for (tern::Request& request : all) {
    require(worker.wait(request));
  }
}

// Returns the strip's heat at the end.
double run_strip(tern::Worker& worker, tern::Address left, tern::Address right, double heat) {
  const tern::Peer to_left = worker.connect(left);
  const tern::Peer to_right = worker.connect(right);
  Grid grid{};
  grid[0][1] = heat;
  for (int step = 0; step < kSteps; ++step) {
    swap_edges(worker, to_left, to_right, grid);
    Grid next{};
    for (std::size_t y = 0; y < kRows; ++y) {
      for (std::size_t x = 1; x + 1 < kColumns; ++x) {
        next[y][x] = (grid[y][x - 1] + grid[y][x] + grid[y][x + 1] + grid[(y + 1) % kRows][x] +
                      grid[(y + kRows - 1) % kRows][x]) /
                     5;
      }
    }
    grid = next;
  }
  return std::accumulate(grid.begin(), grid.end(), 0.0, [](double sum, const auto& row) {
    return std::accumulate(row.begin(), row.end(), sum);
  });
}

}  // namespace

int main() try {
  tern::Context context;
  std::vector<tern::Worker> workers;
  while (workers.size() < kStrips) {
    workers.emplace_back(context);
  }
  std::array<std::future<double>, kStrips> strips;
  for (std::size_t i = 0; i < kStrips; ++i) {
    strips.at(i) = std::async(std::launch::async, run_strip, std::ref(workers[i]),
                              workers[(i + kStrips - 1) % kStrips].address(),
                              workers[(i + 1) % kStrips].address(), i == 0 ? 1000 : 0);
  }
  double total = 0;
  for (std::future<double>& strip : strips) {
    const double heat = strip.get();
    std::cout << std::lround(heat) << ' ';
    total += heat;
  }
  std::cout << "in all " << std::lround(total) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
