#pragma once

#include <rte_hash.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "mempool/mbuf.hpp"

namespace tern::link {

/// A cache of what has been looked up on the network. It has a fixed size; when it is full, entries
/// make way in turn.
template <class Key, class Value>
class LookupTable {
  static_assert(std::has_unique_object_representations_v<Key>);

 public:
  /// Throws Error.
  LookupTable(std::size_t capacity, int socket) : entries_(capacity) {
    const std::string name = mem::unique_name("lookup");
    rte_hash_parameters parameters{};
    parameters.name = name.c_str();
    parameters.entries = static_cast<std::uint32_t>(capacity);
    parameters.key_len = sizeof(Key);
    parameters.socket_id = socket;
    // With this, adding fails only when every entry is taken.
    parameters.extra_flag = RTE_HASH_EXTRA_FLAGS_EXT_TABLE;
    table_.reset(rte_hash_create(&parameters));
    if (!table_) {
      mem::throw_allocation_failure("a table of neighbours");
    }
  }

  [[nodiscard]] Value* find(const Key& key) {
    const int position = rte_hash_lookup(table_.get(), &key);
    return position >= 0 ? &entries_[static_cast<std::size_t>(position)].value : nullptr;
  }

  /// Adds a default value if there is none.
  Value& operator[](const Key& key) {
    if (Value* found = find(key)) {
      return *found;
    }
    int position = rte_hash_add_key(table_.get(), &key);
    while (position < 0) {
      rte_hash_del_key(table_.get(), &entries_[next_victim_++ % entries_.size()].key);
      position = rte_hash_add_key(table_.get(), &key);
    }
    return (entries_[static_cast<std::size_t>(position)] = {key, {}}).value;
  }

 private:
  struct Entry {
    Key key;
    Value value;
  };

  std::unique_ptr<rte_hash, void (*)(rte_hash*)> table_{nullptr, rte_hash_free};
  std::vector<Entry> entries_;
  std::size_t next_victim_ = 0;
};

}  // namespace tern::link
