#pragma once

namespace tern::mem {

/// A base class that lets an object sit in one List. `Role` tells an object's hooks apart.
template <class Role = void>
struct Hook {
  Hook* next = nullptr;
  Hook* previous = nullptr;
};

/// A Hook that costs nothing to construct, for a role whose lists are never asked is_linked().
template <class Role>
  requires Role::kUncleared
struct Hook<Role> {
  Hook* next;
  Hook* previous;
};

/// A doubly linked list of objects that it does not own. Nothing allocates.
template <class T, class Role = void>
class List {
  using Node = Hook<Role>;

 public:
  List() = default;
  List(const List&) = delete;
  List& operator=(const List&) = delete;

  [[nodiscard]] bool empty() const { return ends_.next == &ends_; }

  /// These four return null past an end.
  [[nodiscard]] T* front() const { return item(ends_.next); }
  [[nodiscard]] T* back() const { return item(ends_.previous); }
  [[nodiscard]] T* after(const T& position) const { return item(position.Node::next); }
  [[nodiscard]] T* before(const T& position) const { return item(position.Node::previous); }

  void push_back(T& object) { link(*ends_.previous, object, ends_); }
  void push_front(T& object) { link(ends_, object, *ends_.next); }
  static void insert_after(T& position, T& object) { link(position, object, *position.Node::next); }

  T* pop_front() {
    T* first = front();
    if (first != nullptr) {
      remove(*first);
    }
    return first;
  }

  /// Removes objects from the front for as long as `consume` returns true, in one step at the end.
  /// It may free an object that it takes, but must not otherwise touch this list.
  template <class Consume>
  [[gnu::always_inline]] void consume_while(Consume consume) {
    Node* node = ends_.next;
    while (node != &ends_) {
      Node* next = node->next;
      if (!consume(static_cast<T&>(*node))) {
        break;
      }
      node = next;
    }
    join(ends_, *node);
  }

  /// Moves everything in `other` to the end of this list.
  void splice_back(List& other) {
    if (!other.empty()) {
      join(*ends_.previous, *other.ends_.next);
      join(*other.ends_.previous, ends_);
      join(other.ends_, other.ends_);
    }
  }

  static bool is_linked(const T& object) { return object.Node::next != nullptr; }

  /// Takes `object` out of whichever list of this role holds it.
  static void remove(T& object) {
    Node& node = object;
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): lists are circular.
    join(*node.previous, *node.next);
    node.next = nullptr;
  }

  static void remove_if_linked(T& object) {
    if (is_linked(object)) {
      remove(object);
    }
  }

 private:
  static void join(Node& left, Node& right) {
    left.next = &right;
    right.previous = &left;
  }

  static void link(Node& left, Node& node, Node& right) {
    join(left, node);
    join(node, right);
  }

  T* item(Node* node) const { return node == &ends_ ? nullptr : &static_cast<T&>(*node); }

  Node ends_{&ends_, &ends_};
};

}  // namespace tern::mem
