#pragma once

#include <atomic>
#include <deque>
#include <string>
#include <vector>

#include "fabric/domain.hpp"
#include "fabric/feeder.hpp"

namespace tern::fabric {

/// It grows as needed, so it never overruns.
class CompletionQueue final : public Object<CompletionQueue, fid_cq> {
 public:
  struct Item {
    /// Every other format is a start of this one.
    fi_cq_tagged_entry entry{};
    fi_addr_t source = FI_ADDR_NOTAVAIL;
    Status status = Status::ok;
    /// Of a truncated message.
    std::size_t bytes_lost = 0;
  };

  CompletionQueue(Domain& domain, fi_cq_attr& attributes, void* context);

  [[nodiscard]] bool empty() const { return first_ == items_.size(); }
  /// Field by field: the item was just written, and a wide load of it would stall.
  Item& add(const Item& item) {
    const auto& [context, flags, length, buffer, data, tag] = item.entry;
    Item& added = items_.emplace_back();
    added.entry = {context, flags, length, buffer, data, tag};
    added.bytes_lost = item.bytes_lost;
    return added;
  }
  void add_failure(const Item& item, Status status, std::string text);

  Feeders feeders;

 private:
  ssize_t read(void* out, std::size_t count, fi_addr_t* sources);
  ssize_t wait(void* out, std::size_t count, fi_addr_t* sources, const void* condition,
               int timeout);
  ssize_t read_failure(fi_cq_err_entry* out, std::uint64_t flags);
  [[nodiscard]] const Item& front() const { return items_[first_]; }
  void pop_front();

  Use<Domain> domain_;
  std::size_t entry_bytes_;
  /// Those before `first_` have been read.
  std::vector<Item> items_;
  std::size_t first_ = 0;
  /// One for each failure among the items.
  std::deque<std::string> texts_;
  std::string text_read_;
  bool skipped_progress_ = false;
  std::atomic<bool> signalled_{false};
};

}  // namespace tern::fabric
